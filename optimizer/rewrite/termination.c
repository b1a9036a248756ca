/* Telling rules that never end from rules that have much to do. There are three signs:
 *
 * - The graph is as it was some rounds ago. Comparing with one earlier state, which moves up
 *   whenever its age doubles, finds a cycle of any length (Brent's method).
 * - There have been far more rewrites than the graph has nodes.
 * - A user's rule recomputes the constants of one node again and again, and removes nothing. Such a
 *   rule would stop only when they overflow or vanish, or folding runs out of memory. */
#include "optimizer/graph/merge.h"
#include "optimizer/rewrite/folding.h"

enum {
    REWRITES_PER_NODE = 32,
    LEAST_REWRITES = 100000,
    DRAFTS_PER_REWRITE = 8, /* one that builds more counts as several */
    MOST_REPEATS = 8,       /* of recomputing one node's weights */
};

void termination_start(Driver *driver)
{
    Termination *state = &driver->termination;
    uint64_t limit = driver->options->max_rewrites;
    if (limit == 0)
        limit = driver->fired + LEAST_REWRITES + REWRITES_PER_NODE * (uint64_t)driver->graph->count;
    state->rewrites_left =
        (limit < INT64_MAX ? (int64_t)limit : INT64_MAX) - (int64_t)driver->fired;
    state->fingerprint = graph_fingerprint(driver->graph);
    state->round = driver->round;
    state->patience = 1;
    state->is_over = false;
}

static _Noreturn void refuse_endless(Worker *worker, const DriverRule *rule, const char *remedy)
{
    fail(worker, REGRAFT_ERROR_RULE,
         "rule '%s' keeps matching what it builds, and has fired %llu times; mark it `once`, or "
         "give it a guard that stops it%s",
         str_shown(worker, rule->facts->name), (unsigned long long)rule->fired, remedy);
}

static const char raise_limit[] = " (if it does end, raise --max-rewrites)";

/* What a patch computes from constants alone. A few integers may be a count that runs down. */
typedef enum Recomputing { RECOMPUTES_NOTHING, RECOMPUTES_COUNTS, RECOMPUTES_WEIGHTS } Recomputing;

/* A patch that leaves fewer calls than it found is on its way to an end, whatever it computes. */
static Recomputing recomputing(Worker *worker, const Graph *graph, const Patch *patch)
{
    ScratchMark mark = scratch_mark(worker);
    bool *varies = SCRATCH(worker, bool, patch->draft_count);
    Recomputing found = RECOMPUTES_NOTHING;
    uint32_t calls = 0;
    for (uint32_t index = 0; index < patch->draft_count; index++) {
        const Node *draft = &patch->drafts[index];
        for (const Value *at = draft->operands; at < draft->operands + draft->operand_count; at++)
            if (*at != NO_VALUE)
                varies[index] |= value_is_draft(*at) ? varies[*at - FIRST_DRAFT]
                                                     : graph->nodes[*at].kind != NODE_CONSTANT;
        calls += varies[index];
        if (!varies[index] && found != RECOMPUTES_WEIGHTS)
            found = draft->type->constant && !dtype_is_float(draft->type->dtype)
                        ? RECOMPUTES_COUNTS
                        : RECOMPUTES_WEIGHTS;
    }
    scratch_reset(worker, mark);
    return calls < patch->rewrite.count + patch->rewrite.matched_count ? RECOMPUTES_NOTHING : found;
}

static void count_repeat(Worker *worker, Driver *driver, const DriverRule *rule, const Patch *patch)
{
    Termination *state = &driver->termination;
    Recomputing what = recomputing(worker, driver->graph, patch);
    if (what == RECOMPUTES_NOTHING)
        return;
    if (!state->repeats)
        state->repeats = BLOCK(worker, uint8_t, graph_origin_count(driver->graph));
    uint32_t origin = driver->graph->nodes[patch->rewrite.roots[0]].origin;
    uint8_t *repeats = &state->repeats[origin];
    *repeats += *repeats <= MOST_REPEATS;
    if (*repeats > 1)
        state->repeater = rule;
    /* All nodes that rules added share origin 0, so their count says nothing of one node. */
    if (*repeats > MOST_REPEATS && origin != 0 && what == RECOMPUTES_WEIGHTS &&
        !driver->options->max_rewrites)
        refuse_endless(worker, rule, raise_limit);
}

void termination_count(Worker *worker, Driver *driver, const Patch *patch)
{
    const DriverRule *rule = &driver->rules[patch->rewrite.rule];
    driver->termination.rewrites_left -=
        1 + (driver->options->max_rewrites ? 0 : patch->draft_count / DRAFTS_PER_REWRITE);
    if (!rule->facts->builtin && rule->facts->stage != STAGE_ONCE)
        count_repeat(worker, driver, rule, patch);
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
    compile_rules(worker, driver);
    return builtin;
}

/* Names the user's rule that fired most in the last round. The model is right after every rewrite,
 * so if only built-in rules ran on, there is nothing to refuse. */
static void give_up(Worker *worker, const Driver *driver)
{
    const DriverRule *busiest = NULL;
    for (const DriverRule *rule = driver->rules; rule < driver->rules + driver->rule_count; rule++)
        if (rule->last_round == driver->round && (!busiest || rule->fired > busiest->fired) &&
            !rule->facts->builtin)
            busiest = rule;
    if (busiest)
        refuse_endless(worker, busiest, raise_limit);
    if (driver->options->verify && !driver->options->max_rewrites)
        fail(worker, REGRAFT_ERROR_INTERNAL, "built-in rules do not end: %s",
             rules_fired_since(worker, driver, driver->round - 1));
}

void termination_check(Worker *worker, Driver *driver)
{
    Termination *state = &driver->termination;
    if (state->repeater && driver->rules[PASS_FOLD].enabled && room_to_fold(driver) == 0)
        refuse_endless(worker, state->repeater, "");
    Hash fingerprint = graph_fingerprint(driver->graph);
    bool is_cycle = hash_equal(fingerprint, state->fingerprint);
    state->is_over = is_cycle && !break_cycle(worker, driver, state->round);
    if (is_cycle || driver->round - state->round >= state->patience) {
        state->fingerprint = fingerprint;
        state->round = driver->round;
        state->patience = is_cycle ? 1 : state->patience * 2;
    }
    if (state->rewrites_left < 0)
        give_up(worker, driver);
    state->is_over |= state->rewrites_left < 0;
}
