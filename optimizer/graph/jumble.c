/* The merge would miss the cache twice for each step from node to node, one step after the other.
 * This walks a copy of the edges that fits the cache, so that the merge knows what to fetch. */
#include "optimizer/graph/jumble.h"

#include "optimizer/graph/state.h"

enum { LEAST_NODES = 1 << 16, SAMPLES = 64, FAR = 1024 };

/* A node's first edge lies with it, so that a step along a chain takes one load. */
typedef struct Start {
    Value lead;    /* or 0 */
    uint32_t more; /* where its other edges begin; 0 once it is seen */
} Start;

typedef struct Edges {
    Start *starts;
    Value *to; /* each node's edges end with a 0 */
} Edges;

enum { NO_MORE = 1 };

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
    Edges edges = {BLOCK(worker, Start, end), BLOCK(worker, Value, total)};
    uint32_t used = NO_MORE + 1;
    for (Value value = 1; value < end; value++) {
        const Node *node = &nodes[value];
        Start start = {0, used};
        for (uint32_t index = 0; index < node->operand_count; index++)
            if (node->operands[index] < end)
                *(start.lead ? &edges.to[used++] : &start.lead) = node->operands[index];
        if (used == start.more)
            start.more = NO_MORE;
        else
            used++;
        edges.starts[value] = start;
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
    size_t total = graph->state->operand_total + end + NO_MORE + 1;
    if (end < LEAST_NODES || total > UINT32_MAX || !is_jumbled(nodes, end))
        return NULL;
    Edges edges = edges_new(worker, nodes, end, total);
    Value *order = BLOCK(worker, Value, end), *ordered = order + 1;
    Step *stack = BLOCK(worker, Step, end);
    for (Value first = 1; first < end; first++) {
        uint32_t depth = 0;
        for (Value value = first; value || depth > 0;) {
            Start start = edges.starts[value];
            if (start.more) {
                stack[depth++] = (Step){value, start.more};
                edges.starts[value].more = 0;
                value = start.lead;
            } else {
                value = depth > 0 ? edges.to[stack[depth - 1].edge++] : 0;
            }
            if (!value && depth > 0)
                *ordered++ = stack[--depth].value;
        }
    }
    block_free(edges.starts);
    block_free(edges.to);
    block_free(stack);
    return order;
}
