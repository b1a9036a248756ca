/* Rounds: regions match at once on a graph that stands still, their rewrites are carried out in
 * order, and a merge makes the next graph. A region sees the whole graph, so a pattern that
 * straddles a seam matches like any other.
 *
 * Every round tries every root. Apart from the region size, which never shows, nothing here may
 * depend on the graph's size or on how much a round did: one part of a model would then decide how
 * another is rewritten. */
#include "optimizer/graph/merge.h"
#include "optimizer/rewrite/folding.h"
#include "parallel/regions.h"

enum {
    REGION_SIZE = 2048,
    HEAVY_REGION_SIZE = 64,
    HEAVY_NODE = 1024, /* bytes of weights for each node, from which a fold has much to do */
};

static size_t region_size(const Driver *driver)
{
    if (driver->options->region_size)
        return driver->options->region_size;
    bool is_heavy = driver->input_bytes / HEAVY_NODE >= graph_origin_count(driver->graph);
    return is_heavy ? HEAVY_REGION_SIZE : REGION_SIZE;
}

typedef struct Matching {
    const Driver *driver;
    RuleStage stage;
    const Readers *readers; /* NULL unless a rule has several roots */
    Patch **patches;        /* a list for each region */
} Matching;

static void match_region(Worker *worker, void *context, Region region)
{
    const Matching *matching = context;
    Patch **tail = &matching->patches[region.index];
    for (Value root = (Value)region.begin; root < region.end; root++) {
        if (matching->driver->graph->nodes[root].uses == 0)
            continue;
        Patch *patch = propose(worker, matching->driver, matching->stage, matching->readers, root);
        if (patch) {
            *tail = patch;
            tail = &patch->next;
        }
    }
}

/* Tries the stage's rules at every root, and carries out what does not clash. Returns whether there
 * was any such rewrite. */
static bool sweep(Worker *worker, Driver *driver, RuleStage stage)
{
    Graph *graph = driver->graph;
    driver->round++;
    size_t size = region_size(driver), regions = region_count(graph->count, size);
    bool needs_readers = driver->stages[stage].needs_readers;
    Readers readers = needs_readers ? readers_new(worker, graph) : (Readers){0};
    Matching matching = {driver, stage, needs_readers ? &readers : NULL,
                         BLOCK(worker, Patch *, regions)};
    if (stage != STAGE_LOWER)
        driver->exactness = exactness_find(worker, graph, driver->exactness);
    for_each_region(worker, graph->count, size, match_region, &matching);
    readers_free(readers);

    uint64_t fired = driver->fired;
    for (size_t region = 0; region < regions; region++) {
        job_progress(worker, region, regions);
        for (const Patch *patch = matching.patches[region]; patch; patch = patch->next) {
            patch_prefetch(patch->next);
            if (stage == STAGE_ONCE || patch_is_current(graph, patch))
                carry_out(worker, driver, patch);
            else /* for the cascade to try again */
                graph->nodes[patch->rewrite.roots[0]].touched = true;
        }
    }
    block_free(matching.patches);
    passing_reset(worker);
    return driver->fired > fired;
}

enum { REACH_PER_ROUND = 3 };

/* Ends a round that has changed the graph. */
static void finish_round(Worker *worker, Driver *driver, RuleStage stage, uint32_t reach)
{
    if (reach > 0)
        cascade(worker, driver, stage, reach);
    graph_merge(worker, driver->graph);
    termination_check(worker, driver);
}

/* Runs rounds until one finds nothing, and returns whether the first found anything. The first does
 * most of the work, and is left to the threads. The longer they go on, the further the cascade
 * looks. */
static bool run_rounds(Worker *worker, Driver *driver, RuleStage stage)
{
    uint32_t done = 0;
    for (; !driver->termination.is_over && sweep(worker, driver, stage); done++)
        finish_round(worker, driver, stage, done * REACH_PER_ROUND);
    return done > 0;
}

/* Returns whether any fired. */
static bool run_sibling_rules(Worker *worker, Driver *driver, uint32_t *done)
{
    uint64_t fired = driver->fired;
    while (!driver->termination.is_over && has_rules(driver, STAGE_SIBLINGS) &&
           sweep(worker, driver, STAGE_SIBLINGS))
        finish_round(worker, driver, STAGE_SIMPLIFY, (*done)++ > 0 ? REACH_PER_ROUND : 0);
    return driver->fired > fired;
}

/* Sibling rules and folds that grow would stand in the way of other rules, so they wait until none
 * of those matches. */
static void run_to_fixpoint(Worker *worker, Driver *driver)
{
    for (uint32_t sibling_rounds = 0;;) {
        run_rounds(worker, driver, STAGE_SIMPLIFY);
        bool changed = driver->waiting_pass && driver->waiting_pass(worker, driver);
        driver->waiting_pass = NULL;
        while ((run_sibling_rules(worker, driver, &sibling_rounds) || changed) &&
               run_rounds(worker, driver, STAGE_SIMPLIFY))
            changed = false;
        if (driver->termination.is_over || !fold_growing(worker, driver))
            return;
        finish_round(worker, driver, STAGE_SIMPLIFY, REACH_PER_ROUND);
    }
}

void run_once_rules(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    driver->claimed = BLOCK(worker, bool, graph_origin_count(graph));
    sweep(worker, driver, STAGE_ONCE);
    graph->options.fold = driver->rules[PASS_FOLD].enabled;
    graph->options.merge_values = driver->rules[PASS_EQUAL_VALUES].enabled;
    graph_merge(worker, graph);
}

/* Brings the types up to what a second run would find. Returns whether there was a need. */
static bool update_types(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    bool stale = false; /* a reader of two nodes that the last merge found to be one */
    for (Value value = 0; value < graph->count && !stale; value++)
        stale = graph->nodes[value].stale && graph->nodes[value].uses > 0;
    if (stale)
        graph_merge(worker, graph);
    /* Nodes that have left a branch now always run, so their demands count too. */
    bool opened = driver->rules[PASS_CONSTANT_IF].fired > 0;
    return (opened && graph_assume_demands(worker, graph)) || stale;
}

static void simplify_with_types(Worker *worker, Driver *driver)
{
    run_to_fixpoint(worker, driver);
    if (update_types(worker, driver))
        run_to_fixpoint(worker, driver);
}

void simplify(Worker *worker, Driver *driver)
{
    graph_assume_demands(worker, driver->graph);
    termination_start(driver);
    simplify_with_types(worker, driver);
}

void run_stage_rules(Worker *worker, Driver *driver, RuleStage stage)
{
    termination_start(driver);
    while (run_rounds(worker, driver, stage))
        simplify_with_types(worker, driver);
}

bool run_round(Worker *worker, Driver *driver, RuleStage stage)
{
    if (driver->termination.is_over || !sweep(worker, driver, stage))
        return false;
    finish_round(worker, driver, stage, 0);
    return true;
}
