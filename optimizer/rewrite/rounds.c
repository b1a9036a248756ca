/* Rounds: regions match at once on a graph that stands still, their rewrites are carried out in
 * order, and a merge makes the next graph. A region sees the whole graph, so a pattern that
 * straddles a seam matches like any other. */
#include "optimizer/graph/merge.h"
#include "optimizer/rewrite/steps.h"
#include "parallel/regions.h"

enum {
    HEAVY_MODEL = 4 << 20, /* bytes of weights; each fold then has much to do */
    HEAVY_REGION_SIZE = 64,
    REGION_SIZE = 2048,
    LARGE_REGION_SIZE = 8192,
    LARGE_GRAPH = 1 << 14, /* nodes */
};

static size_t region_size(const Driver *driver)
{
    if (driver->options->region_size)
        return driver->options->region_size;
    if (driver->graph->count >= LARGE_GRAPH)
        return LARGE_REGION_SIZE;
    return driver->input_bytes >= HEAVY_MODEL ? HEAVY_REGION_SIZE : REGION_SIZE;
}

typedef struct Matching {
    const Driver *driver;
    const Readers *readers;
    Patch **patches; /* a list for each region */
} Matching;

static void match_region(Worker *worker, void *context, Region region)
{
    const Matching *matching = context;
    Patch **tail = &matching->patches[region.index];
    const Graph *graph = matching->driver->graph;
    for (Value root = (Value)region.begin; root < region.end; root++) {
        if (graph->nodes[root].uses == 0)
            continue;
        Patch *patch = propose(worker, matching->driver, matching->readers, root);
        if (patch) {
            *tail = patch;
            tail = &patch->next;
        }
    }
}

/* Matches, and carries out what does not clash. Returns how many rewrites that was. */
static uint64_t rewrite_regions(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    driver_enter(worker, driver, PHASE_MATCH);
    size_t size = region_size(driver);
    size_t regions = region_count(graph->count, size);
    Readers readers = driver->pass.needs_readers ? readers_new(worker, graph) : (Readers){0};
    Matching matching = {driver, readers.at ? &readers : NULL, BLOCK(worker, Patch *, regions)};
    for_each_region(worker, graph->count, size, match_region, &matching);
    readers_free(readers);

    driver_enter(worker, driver, PHASE_APPLY);
    uint64_t fired = driver->fired;
    for (size_t region = 0; region < regions; region++) {
        job_progress(worker, region, regions);
        for (const Patch *patch = matching.patches[region]; patch; patch = patch->next) {
            patch_prefetch(patch->next);
            Node *root = &graph->nodes[patch->rewrite.roots[0]];
            if (driver->pass.kind == PASS_ONCE || patch_is_current(graph, patch))
                carry_out(worker, driver, patch);
            else
                root->touched = true;
        }
    }
    block_free(matching.patches);
    passing_reset(worker);
    return driver->fired - fired;
}

static uint64_t join_siblings(Worker *worker, Driver *driver)
{
    Pass main = driver->pass;
    driver->pass = driver->siblings;
    uint64_t fired = driver->pass.builtin.count > 0 ? rewrite_regions(worker, driver) : 0;
    driver->pass = main;
    return fired;
}

static void merge(Worker *worker, Driver *driver)
{
    driver_enter(worker, driver, PHASE_MERGE);
    graph_merge(worker, driver->graph);
}

/* Every round tries every root. Nothing here may depend on the graph's size or on how much a round
 * did, or one part of a model would decide how another is rewritten. The first round does most of
 * the work, and is left to the threads; later ones are finished in order. */
static void rewrite_to_fixpoint(Worker *worker, Driver *driver)
{
    termination_start(driver);
    driver->pass = compile_pass(worker, driver, PASS_MAIN);
    driver->siblings = compile_pass(worker, driver, PASS_SIBLINGS);
    for (bool is_first = true;; is_first = false) {
        driver->round++;
        bool matched = rewrite_regions(worker, driver) > 0;
        if (!matched && join_siblings(worker, driver) == 0 &&
            !(room_to_fold(driver) > 0 && fold_growing(worker, driver)))
            return;
        if (!(is_first && matched))
            cascade(worker, driver);
        merge(worker, driver);
        if (!termination_allows(worker, driver))
            return;
    }
}

/* Brings the types up to what a second run would find. Returns whether there was a need. */
static bool learn_more(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    bool stale = false; /* a reader of two nodes that the last merge found to be one */
    for (Value value = 0; value < graph->count && !stale; value++)
        stale = graph->nodes[value].stale && graph->nodes[value].uses > 0;
    if (stale)
        merge(worker, driver);
    /* Nodes that have left a branch now always run, so their demands count too. */
    bool opened = driver->rules[STEP_CONSTANT_IF].fired > 0;
    return (opened && graph_assume_demands(worker, graph)) || stale;
}

void run_rounds(Worker *worker, Driver *driver)
{
    if (driver->pass.own.count > 0) {
        driver->round++;
        driver->claimed = BLOCK(worker, bool, graph_origin_count(driver->graph));
        rewrite_regions(worker, driver);
        driver->graph->options.fold = driver->rules[STEP_FOLD].enabled;
        driver->graph->options.merge_values = driver->rules[STEP_EQUAL_VALUES].enabled;
        merge(worker, driver);
    }
    graph_assume_demands(worker, driver->graph);
    rewrite_to_fixpoint(worker, driver);
    if (learn_more(worker, driver))
        rewrite_to_fixpoint(worker, driver);
    passing_free(worker);
}
