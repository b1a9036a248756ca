/* Composites claim nodes one rule after another, each from the outputs backwards. Targets then mark
 * what they support, in parallel. */
#include "optimizer/partition/claims.h"

#include "optimizer/partition/domains.h"
#include "parallel/regions.h"

enum { MATCH_REGION = 8192, FIRST_OPSET_OF_ANY_CONSTANT = 9 };

bool can_outline(const Graph *graph, Value value)
{
    const Node *node = &graph->nodes[value];
    return node->kind == NODE_CALL && node->call->body_count == 0 && node->call->output_count > 0 &&
           in_main_graph(graph, node) && target_of_domain(node->call->record.domain).size == 0;
}

bool can_embed(const Graph *graph, Value value, uint32_t scope, bool read_elsewhere)
{
    const Node *node = &graph->nodes[value];
    if (node->kind != NODE_CONSTANT || !node->origin || node->scope != scope)
        return false;
    if (read_elsewhere && !tensor_is_small(&node->constant->tensor))
        return false;
    int64_t opset = opsets_version(graph->model->opsets, STR(""));
    return record_of(graph, value) || opset >= FIRST_OPSET_OF_ANY_CONSTANT ||
           (opset > 0 && dtype_is_float(node->constant->tensor.dtype));
}

/* Lists the calls in an order that follows the operands and not the file, so that equal bodies are
 * listed alike. `visits` counts a call's operands that have been followed, from 1. */
Composite *claims_add(Worker *worker, Claims *claims, uint32_t rule, Value root, uint32_t count)
{
    const Graph *graph = claims->graph;
    Value *calls = NEW(worker, Value, count); /* the list grows up, and the stack down */
    uint32_t listed = 0;
    uint32_t top = count;
    calls[--top] = producer_of(graph, root);
    claims->visits[calls[top]] = 1;
    while (top < count) {
        Value call = calls[top];
        uint32_t position = claims->visits[call]++ - 1;
        if (position == graph->nodes[call].operand_count) {
            calls[listed++] = calls[top++];
            continue;
        }
        Value operand = graph->nodes[call].operands[position];
        Value next = operand == NO_VALUE ? call : producer_of(graph, operand);
        if (claims->taken_by[next] == claims->composites.count + 1 && !claims->visits[next]) {
            claims->visits[next] = 1;
            calls[--top] = next;
        }
    }
    for (uint32_t at = 0; at < listed; at++)
        claims->visits[calls[at]] = 0;
    LIST_PUSH(worker, claims->composites, (Composite){rule, root, {calls, listed}});
    return &claims->composites.at[claims->composites.count - 1];
}

static bool find_match(Worker *worker, const Claims *claims, const Matcher *matcher, Value root,
                       MatchFilter filter, void *context, Match *match)
{
    const Graph *graph = claims->graph;
    Builder builder = {worker, graph, graph->nodes[root].scope};
    return can_outline(graph, producer_of(graph, root)) &&
           matcher_find(matcher, &builder, &claims->readers, root, filter, context, match);
}

/* Composites */

typedef struct Claiming {
    Claims *claims;
    bool duplicate;
    uint32_t *reads;  /* of each call's outputs, by anything */
    uint32_t *inside; /* the same, by the calls that the match at hand would take away */
    bool *stays;      /* for the match's calls: it is read outside, so the composite needs a copy */
} Claiming;

static void count_operands(const Graph *graph, Value call, uint32_t *counts)
{
    const Node *node = &graph->nodes[call];
    for (uint32_t at = 0; at < node->operand_count; at++)
        if (node->operands[at] != NO_VALUE)
            counts[producer_of(graph, node->operands[at])]++;
}

static bool accepts_match(void *context, const Match *match)
{
    const Claiming *claiming = context;
    const Graph *graph = claiming->claims->graph;
    Value root = match->roots[0];
    Value head = producer_of(graph, root);
    if (match->node_count == 0 || match->nodes[match->node_count - 1] < head)
        return false; /* the pattern is a bare name */
    for (uint32_t at = 0; at < match->node_count; at++)
        claiming->inside[match->nodes[at]] = 0;
    claiming->inside[head] = root == head ? claiming->reads[head] : graph->nodes[root].uses;

    for (uint32_t at = match->node_count; at-- > 0;) {
        Value call = match->nodes[at];
        if (graph->nodes[call].kind == NODE_OUTPUT)
            continue;
        if (!can_outline(graph, call) || claiming->claims->taken_by[call])
            return false;
        claiming->stays[call] = claiming->inside[call] < claiming->reads[call];
        if (!claiming->stays[call])
            count_operands(graph, call, claiming->inside);
        else if (!claiming->duplicate || call == head || !graph->nodes[call].call->pure)
            return false;
    }
    return true;
}

static void claim_match(Worker *worker, Claiming *claiming, uint32_t rule, const Match *match)
{
    Claims *claims = claiming->claims;
    const Graph *graph = claims->graph;
    for (uint32_t at = 0; at < match->node_count; at++)
        if (graph->nodes[match->nodes[at]].kind == NODE_CALL)
            claims->taken_by[match->nodes[at]] = claims->composites.count + 1;
    Composite *composite = claims_add(worker, claims, rule, match->roots[0], match->node_count);
    for (uint32_t at = 0; at < composite->calls.count; at++) {
        Value call = composite->calls.at[at];
        if (claiming->stays[call]) {
            claims->taken_by[call] = 0;
            count_operands(graph, call, claiming->reads);
        }
    }
    Value *constants = NEW(worker, Value, match->leaf_count);
    composite->constants.at = constants;
    for (const Leaf *leaf = match->leaves; leaf < match->leaves + match->leaf_count; leaf++)
        if (leaf->embedded && can_embed(graph, leaf->value, graph->nodes[composite->root].scope,
                                        graph->nodes[leaf->value].uses > 1))
            constants[composite->constants.count++] = leaf->value;
}

static void claim_composites(Worker *worker, Claims *claims, const RuleSet *rules, bool duplicate)
{
    const Graph *graph = claims->graph;
    Claiming claiming = {claims, duplicate, BLOCK(worker, uint32_t, graph->count),
                         BLOCK(worker, uint32_t, graph->count), BLOCK(worker, bool, graph->count)};
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        if (node->kind != NODE_CALL || node->call->output_count == 1)
            claiming.reads[producer_of(graph, value)] += node->uses;
    }
    for (uint32_t rule = 0; rule < rules->composite_count; rule++) {
        const Matcher *matcher = matcher_compile(worker, &rules->composites[rule], 1);
        for (Value root = graph->count; root-- > 0;) {
            ScratchMark mark = scratch_mark(worker);
            Match match;
            if (find_match(worker, claims, matcher, root, accepts_match, &claiming, &match))
                claim_match(worker, &claiming, rule, &match);
            scratch_reset(worker, mark);
            if (root % MATCH_REGION == 0)
                job_progress(worker, graph->count - root, graph->count);
        }
    }
    block_free(claiming.reads);
    block_free(claiming.inside);
    block_free(claiming.stays);
}

/* Targets */

typedef struct Marking {
    const Claims *claims;
    const RuleSet *rules;
    const Matcher *matcher;    /* of all targets' patterns */
    LIST(uint32_t) of_pattern; /* the target of each */
    uint32_t *of_composite;    /* the first target that lists each */
} Marking;

static void offer_target(uint32_t *held, uint32_t target)
{
    uint32_t seen = __atomic_load_n(held, __ATOMIC_RELAXED);
    while (target < seen && !__atomic_compare_exchange_n(held, &seen, target, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

/* Declines every match, so that each other pattern gets to mark its nodes too. */
static bool mark_match(void *context, const Match *match)
{
    const Marking *marking = context;
    const Claims *claims = marking->claims;
    for (uint32_t at = 0; at < match->node_count; at++)
        if (claims->taken_by[match->nodes[at]])
            return false;
    for (uint32_t at = 0; at < match->node_count; at++)
        if (can_outline(claims->graph, match->nodes[at]))
            offer_target(&claims->targets[match->nodes[at]], marking->of_pattern.at[match->rule]);
    return false;
}

/* A composite that an earlier run outlined is supported like a new one. */
static uint32_t target_of_outlined(const Marking *marking, const Call *call)
{
    if (!call->function || !str_is(call->record.domain, COMPOSITE_DOMAIN))
        return HOST;
    Str stem = composite_of_function(call->record.type);
    uint32_t target = HOST;
    for (uint32_t rule = 0; rule < marking->rules->composite_count; rule++)
        if (str_equal(stem, rule_facts(marking->rules->composites[rule])->name))
            target = marking->of_composite[rule];
    return target;
}

static void mark_region(Worker *worker, void *context, Region region)
{
    const Marking *marking = context;
    const Claims *claims = marking->claims;
    for (Value value = (Value)region.begin; value < region.end; value++) {
        ScratchMark mark = scratch_mark(worker);
        uint32_t taker = claims->taken_by[value];
        if (taker)
            claims->targets[value] = marking->of_composite[claims->composites.at[taker - 1].rule];
        else if (can_outline(claims->graph, value))
            offer_target(&claims->targets[value],
                         target_of_outlined(marking, claims->graph->nodes[value].call));
        find_match(worker, claims, marking->matcher, value, mark_match, context, &(Match){0});
        scratch_reset(worker, mark);
    }
}

static void mark_targets(Worker *worker, const Claims *claims, const RuleSet *rules)
{
    Marking marking = {claims, rules,
                       .of_composite = NEW(worker, uint32_t, rules->composite_count)};
    for (uint32_t rule = 0; rule < rules->composite_count; rule++)
        marking.of_composite[rule] = HOST;
    LIST(const Rule *) patterns = {0};
    for (uint32_t index = 0; index < rules->target_count; index++) {
        const Target *target = &rules->targets[index];
        for (uint32_t at = 0; at < target->composite_count; at++)
            offer_target(&marking.of_composite[target->composites[at]], index);
        for (uint32_t at = 0; at < target->pattern_count; at++) {
            LIST_PUSH(worker, patterns, target->patterns[at]);
            LIST_PUSH(worker, marking.of_pattern, index);
        }
    }
    marking.matcher = matcher_compile(worker, patterns.at, patterns.count);
    for_each_region(worker, claims->graph->count, MATCH_REGION, mark_region, &marking);
}

Claims claims_new(Worker *worker, const Graph *graph, const RuleSet *rules, bool duplicate)
{
    Claims claims = {graph, readers_new(worker, graph),
                     .taken_by = BLOCK(worker, uint32_t, graph->count),
                     .targets = BLOCK(worker, uint32_t, graph->count),
                     .visits = BLOCK(worker, uint32_t, graph->count)};
    for (Value value = 0; value < graph->count; value++)
        claims.targets[value] = HOST;
    if (rules->composite_count > 0)
        claim_composites(worker, &claims, rules, duplicate);
    if (rules->target_count > 0)
        mark_targets(worker, &claims, rules);
    return claims;
}

void claims_free(Claims *claims)
{
    readers_free(claims->readers);
    block_free(claims->taken_by);
    block_free(claims->targets);
    block_free(claims->visits);
}
