/* Rounds: regions match at once on a graph that stands still, their rewrites are carried out in
 * order, and a merge makes the next graph. A region sees the whole graph, so a pattern that
 * straddles a seam matches like any other. */
#include "optimizer/graph/merge.h"
#include "optimizer/rewrite/likeness.h"
#include "optimizer/rewrite/steps.h"
#include "parallel/regions.h"

enum {
    HEAVY_MODEL = 4 << 20, /* bytes of weights; each fold then has much to do */
    HEAVY_REGION_SIZE = 64,
    REGION_SIZE = 2048,
    LARGE_REGION_SIZE = 8192,
    BUSY_SHARE = 256,       /* a round is busy if it rewrites more than one node in so many */
    MOST_BUSY_ROUNDS = 16,  /* after which even a busy round is finished in order */
    LARGE_GRAPH = 1 << 14,  /* values in the file; from here on, what repeats or has not changed is
                               passed over */
    REWRITES_PER_NODE = 32, /* with the next: when rules are taken never to end */
    LEAST_REWRITES = 100000,
};

static bool is_large(const Graph *graph)
{
    return graph_origin_count(graph) >= LARGE_GRAPH;
}

static size_t region_size(const Driver *driver)
{
    if (driver->options->region_size)
        return driver->options->region_size;
    if (is_large(driver->graph))
        return LARGE_REGION_SIZE;
    return driver->input_bytes >= HEAVY_MODEL ? HEAVY_REGION_SIZE : REGION_SIZE;
}

typedef struct Matching {
    const Driver *driver;
    const Readers *readers;
    const uint8_t *distances; /* from changes; NULL to look everywhere */
    Patch **patches;          /* a list for each region */
} Matching;

static void match_region(Worker *worker, void *context, Region region)
{
    const Matching *matching = context;
    Patch **tail = &matching->patches[region.index];
    const Graph *graph = matching->driver->graph;
    const uint32_t *firsts = is_large(graph) ? find_likenesses(worker, graph, region) : NULL;
    uint32_t *verdicts = SCRATCH(worker, uint32_t, region.end - region.begin);
    for (Value root = (Value)region.begin; root < region.end; root++) {
        if (graph->nodes[root].uses == 0 ||
            (matching->distances && matching->distances[root] == REACH))
            continue;
        size_t at = root - region.begin;
        Patch *patch = propose(worker, matching->driver, matching->readers, root,
                               &verdicts[firsts ? firsts[at] : at]);
        if (patch) {
            *tail = patch;
            tail = &patch->next;
        }
    }
}

/* Matches, and carries out what does not clash. Returns how many rewrites that was. */
static uint64_t rewrite_regions(Worker *worker, Driver *driver, bool everywhere)
{
    Graph *graph = driver->graph;
    driver_enter(worker, driver, PHASE_MATCH);
    size_t size = region_size(driver);
    size_t regions = region_count(graph->count, size);
    Readers readers = driver->pass.needs_readers ? readers_new(worker, graph) : (Readers){0};
    /* The cascade wants this round's changes alone. A large graph has none after linking. */
    uint8_t *distances = everywhere && is_large(graph) ? NULL : graph_take_changes(worker, graph);
    Matching matching = {driver, readers.at ? &readers : NULL, everywhere ? NULL : distances,
                         BLOCK(worker, Patch *, regions)};
    for_each_region(worker, graph->count, size, match_region, &matching);
    readers_free(readers);
    block_free(distances);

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
    uint64_t fired = driver->pass.builtin.count > 0 ? rewrite_regions(worker, driver, true) : 0;
    driver->pass = main;
    return fired;
}

static void merge(Worker *worker, Driver *driver)
{
    driver_enter(worker, driver, PHASE_MERGE);
    graph_merge(worker, driver->graph);
}

static const char *rules_fired_since(Worker *worker, const Driver *driver, uint32_t round)
{
    const char *names = "";
    for (const DriverRule *rule = driver->rules; rule < driver->rules + driver->rule_count; rule++)
        if (rule->fired > 0 && rule->last_round > round)
            names = str_format(worker, "%s%s'%s'", names, *names ? ", " : "",
                               str_shown(worker, rule->facts->name))
                        .at;
    return names;
}

/* The graph is as it was after `round`, so the rules that have fired since undo each other. Where
 * built-in ones undo the user's, they give way. Returns whether there is a point in going on. */
static bool break_cycle(Worker *worker, Driver *driver, uint32_t round)
{
    bool own = false, builtin = false;
    for (DriverRule *rule = driver->rules; rule < driver->rules + driver->rule_count; rule++) {
        if (rule->fired == 0 || rule->last_round <= round || !rule->rule)
            continue;
        own |= !rule->facts->builtin;
        builtin |= rule->facts->builtin;
        rule->enabled = !rule->facts->builtin;
    }
    if (own ? !builtin : driver->options->verify)
        fail(worker, own ? REGRAFT_ERROR_RULE : REGRAFT_ERROR_INTERNAL,
             "a cycle of rules that undo each other: %s; mark one `once`, or give one a guard",
             rules_fired_since(worker, driver, round));
    driver->pass = compile_pass(worker, driver, PASS_MAIN);
    driver->siblings = compile_pass(worker, driver, PASS_SIBLINGS);
    return builtin;
}

/* Names the user's rule that fired most in the last round. The model is right at every step, so if
 * only built-in rules ran on, there is nothing to refuse. */
static void give_up(Worker *worker, const Driver *driver)
{
    const DriverRule *busiest = NULL;
    for (const DriverRule *rule = driver->rules; rule < driver->rules + driver->rule_count; rule++)
        if (rule->last_round == driver->round && (!busiest || rule->fired > busiest->fired) &&
            !rule->facts->builtin)
            busiest = rule;
    if (busiest)
        fail(
            worker, REGRAFT_ERROR_RULE,
            "rule '%s' keeps matching what it builds, and has fired %llu times; mark it `once`, or "
            "give it a guard that stops it (if it does end, raise --max-rewrites)",
            str_shown(worker, busiest->facts->name), (unsigned long long)busiest->fired);
    if (driver->options->verify && !driver->options->max_rewrites)
        fail(worker, REGRAFT_ERROR_INTERNAL, "built-in rules do not end: %s",
             rules_fired_since(worker, driver, driver->round - 1));
}

/* The graph's fingerprint after a round. Comparing with one earlier state, which moves up whenever
 * its age doubles, finds a cycle of any length (Brent's method). */
typedef struct Landmark {
    Hash fingerprint;
    uint32_t round, patience;
} Landmark;

static void rewrite_to_fixpoint(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    uint64_t limit = driver->options->max_rewrites;
    if (limit == 0)
        limit = driver->fired + LEAST_REWRITES + REWRITES_PER_NODE * (uint64_t)graph->count;
    driver->rewrites_left =
        (limit < INT64_MAX ? (int64_t)limit : INT64_MAX) - (int64_t)driver->fired;
    Landmark landmark = {graph_fingerprint(graph), driver->round, 1};
    driver->pass = compile_pass(worker, driver, PASS_MAIN);
    driver->siblings = compile_pass(worker, driver, PASS_SIBLINGS);
    for (uint32_t rounds = 0;; rounds++) {
        driver->round++;
        uint64_t fired = rewrite_regions(worker, driver, rounds == 0 || !is_large(graph));
        if (fired == 0)
            fired = join_siblings(worker, driver);
        if (fired == 0 && !(room_to_fold(driver) > 0 && fold_growing(worker, driver)))
            return;
        if (fired * BUSY_SHARE <= graph->count || rounds >= MOST_BUSY_ROUNDS)
            cascade(worker, driver);
        merge(worker, driver);

        Hash fingerprint = graph_fingerprint(graph);
        bool repeats = hash_equal(fingerprint, landmark.fingerprint);
        if (repeats && !break_cycle(worker, driver, landmark.round))
            return;
        if (repeats || driver->round - landmark.round == landmark.patience)
            landmark = (Landmark){fingerprint, driver->round, repeats ? 1 : landmark.patience * 2};
        if (driver->rewrites_left < 0) {
            give_up(worker, driver);
            return;
        }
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
        rewrite_regions(worker, driver, true);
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
