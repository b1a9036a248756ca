/* Stores once a matrix that the model holds twice, once transposed, as exporters do with an
 * embedding that is also the last layer. A Transpose of one replaces the other. */
#include "optimizer/graph/merge.h"
#include "optimizer/passes/building.h"
#include "optimizer/passes/mirrors.h"
#include "optimizer/stages/stages.h"

/* The one that is read first stays, since that is the embedding, which runtimes read in place. */
static void tie(Worker *worker, Driver *driver, Mirror mirror)
{
    const Graph *graph = driver->graph;
    if (graph->nodes[mirror.first].kind != NODE_CONSTANT) /* it was in an earlier pair */
        return;
    bool keeps_first = graph->last_readers[mirror.first] < graph->last_readers[mirror.second];
    Value kept = keeps_first ? mirror.first : mirror.second;
    Value root = keeps_first ? mirror.second : mirror.first;
    ScratchMark mark = scratch_mark(worker);
    Builder builder = {.worker = worker, .graph = graph};
    Value transposed = build_transposed(&builder, kept, (int64_t[]){1, 0}, 2);
    Rewrite rewrite = {PASS_TIE_WEIGHTS, 1, &root, &transposed};
    if (transposed != REFUSED)
        carry_out(worker, driver, patch_new(&builder, &rewrite, &worker->scratch));
    scratch_reset(worker, mark);
}

void tie_weights(Worker *worker, Driver *driver)
{
    Mirrors mirrors = mirrors_find(worker, driver->graph);
    if (mirrors.count == 0)
        return;
    termination_start(driver); /* no round may have run yet */
    driver->exactness = exactness_find(worker, driver->graph, driver->exactness);
    for (uint32_t index = 0; index < mirrors.count; index++)
        tie(worker, driver, mirrors.at[index]);
    graph_merge(worker, driver->graph);
}

bool wants_tied_weights(const Driver *driver)
{
    return driver->rules[PASS_TIE_WEIGHTS].enabled;
}
