/* The merge would miss the cache twice for each step from node to node, one step after the other.
 * This walks a copy of the edges that fits the cache, so that the merge knows what to fetch. */
#include "optimizer/graph/jumble.h"

#include "optimizer/graph/state.h"

enum { LEAST_NODES = 1 << 16, SAMPLES = 64, FAR = 1024 };

typedef struct Edges {
    uint32_t *first; /* each node's first edge; 0 once it is seen */
    Value *to;       /* each node's edges end with a 0 */
} Edges;

static bool is_jumbled(const Node *nodes, uint32_t end)
{
    uint32_t far = 0;
    for (uint32_t sample = 0; sample < SAMPLES; sample++) {
        Value value = (Value)(1 + hash_stir(1, sample) % (end - 1));
        bool reads_far = false;
        for (uint32_t index = 0; index < nodes[value].operand_count && index < FAR; index++) {
            Value operand = nodes[value].operands[index];
            reads_far |= operand < end && operand > value + FAR;
        }
        far += reads_far;
    }
    return far >= SAMPLES / 16;
}

static Edges edges_new(Worker *worker, const Node *nodes, uint32_t end, size_t total)
{
    Edges edges = {BLOCK(worker, uint32_t, end), BLOCK(worker, Value, total)};
    uint32_t used = 1;
    for (Value value = 1; value < end; value++, used++) {
        const Node *node = &nodes[value];
        edges.first[value] = used;
        for (uint32_t index = 0; index < node->operand_count; index++)
            if (node->operands[index] < end)
                edges.to[used++] = node->operands[index];
    }
    return edges;
}

typedef struct Step {
    Value value;
    uint32_t edge;
} Step;

Value *jumble_order(Worker *worker, const Graph *graph, const Node *nodes)
{
    uint32_t end = graph->scopes[0].results;
    size_t total = graph->state->operand_total + end + 1;
    if (end < LEAST_NODES || total > UINT32_MAX || !is_jumbled(nodes, end))
        return NULL;
    Edges edges = edges_new(worker, nodes, end, total);
    Value *order = BLOCK(worker, Value, end), *ordered = order + 1;
    Step *stack = BLOCK(worker, Step, end);
    for (Value first = 1; first < end; first++) {
        uint32_t depth = 0;
        for (Value value = first; value || depth > 0;) {
            if (edges.first[value]) {
                stack[depth++] = (Step){value, edges.first[value]};
                edges.first[value] = 0;
            }
            value = depth > 0 ? edges.to[stack[depth - 1].edge++] : 0;
            if (!value && depth > 0)
                *ordered++ = stack[--depth].value;
        }
    }
    block_free(edges.first);
    block_free(edges.to);
    block_free(stack);
    return order;
}
