/* A node's signature is the sum of its own label and its operands' signatures, shifted by 8 bits.
 * So it covers all that lies a dozen operands down, and nothing from 16 on: a chain of equal layers
 * has equal signatures, although no two of its nodes are equal. */
#include "optimizer/rewrite/likeness.h"

enum { FADE = 8, FETCH_AHEAD = 16 };

typedef __uint128_t Signature;

/* What a reader sees of an operand, apart from its signature. Distances stand for the wiring. */
static uint64_t edge_label(const Graph *graph, Region region, Value reader, Value operand)
{
    if (operand == NO_VALUE)
        return 0;
    const Node *node = &graph->nodes[operand];
    if (node->varies && node->uses == 1)
        return node->type->hash; /* a weight, whose values no rule has a use for */
    if (node->kind == NODE_CONSTANT || node->kind == NODE_PARAMETER || operand < region.begin)
        return hash_stir(1, operand);
    return hash_stir(2 + (node->scope != graph->nodes[reader].scope), reader - operand);
}

static uint64_t node_label(const Graph *graph, Region region, Value value)
{
    const Node *node = &graph->nodes[value];
    uint64_t what = node->kind == NODE_CALL     ? node->call->hash.low + (uint64_t)node->call->opset
                    : node->kind == NODE_OUTPUT ? node->position
                                                : 0;
    uint64_t label = hash_stir(hash_stir(what, node->type->hash), node->uses << 3 | node->kind);
    for (uint32_t index = 0; index < node->operand_count; index++)
        label = hash_stir(label, edge_label(graph, region, value, node->operands[index]));
    return label;
}

static bool is_inside(const Graph *graph, Region region, Value operand)
{
    return operand != NO_VALUE && operand >= region.begin &&
           graph->nodes[operand].kind != NODE_CONSTANT &&
           graph->nodes[operand].kind != NODE_PARAMETER;
}

static const Signature *sign_nodes(Worker *worker, const Graph *graph, Region region)
{
    size_t count = region.end - region.begin;
    uint64_t *labels = SCRATCH(worker, uint64_t, count),
             *readers = SCRATCH(worker, uint64_t, count);
    for (Value value = (Value)region.begin; value < region.end; value++) {
        const Node *node = &graph->nodes[value];
        if (value + FETCH_AHEAD < region.end)
            __builtin_prefetch(&node[FETCH_AHEAD].type->hash);
        if (node->uses == 0)
            continue;
        uint64_t label = labels[value - region.begin] = node_label(graph, region, value);
        for (uint32_t index = 0; index < node->operand_count; index++)
            if (is_inside(graph, region, node->operands[index]))
                readers[node->operands[index] - region.begin] += label; /* rules look at siblings */
    }
    char *room = SCRATCH(worker, char, (count + 1) * sizeof(Signature));
    Signature *signatures = (Signature *)(room + -(uintptr_t)room % _Alignof(Signature));
    for (size_t at = 0; at < count; at++) {
        const Node *node = &graph->nodes[region.begin + at];
        uint64_t label = hash_stir(labels[at], readers[at]);
        signatures[at] = (Signature)hash_stir(label, 1) << 64 | label;
        for (uint32_t index = 0; node->uses > 0 && index < node->operand_count; index++)
            if (is_inside(graph, region, node->operands[index]))
                signatures[at] += signatures[node->operands[index] - region.begin] *
                                  ((hash_stir(label, index) | 1) << FADE);
    }
    return signatures;
}

const uint32_t *find_likenesses(Worker *worker, const Graph *graph, Region region)
{
    const Signature *signatures = sign_nodes(worker, graph, region);
    uint32_t count = (uint32_t)(region.end - region.begin), size = 2;
    while (size < 2 * count)
        size *= 2;
    uint32_t *slots = SCRATCH(worker, uint32_t, size), *firsts = SCRATCH(worker, uint32_t, count);
    for (uint32_t at = 0; at < count; at++) {
        size_t slot = (size_t)(signatures[at] >> 64) & (size - 1);
        while (slots[slot] && signatures[slots[slot] - 1] != signatures[at])
            slot = (slot + 1) & (size - 1);
        slots[slot] = slots[slot] ? slots[slot] : at + 1;
        firsts[at] = slots[slot] - 1;
    }
    return firsts;
}
