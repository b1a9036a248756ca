/* What a model demands of its inputs' dims.
 *
 * A Reshape to [batch, -1] fails when batch is 0. If the main graph has one, no input that the
 * model accepts has such a batch, so every type may assume that there is none. That settles what a
 * computed Reshape target means, and lets more of them become constants. */
#include "optimizer/graph/merge.h"
#include "optimizer/graph/state.h"
#include "optimizer/ops/shape/reshape.h"

enum { MOST_SYMBOLS = 32, SEEN_SLOTS = 256, MOST_PASSES = 4 };

/* The inputs' symbols that may be 0. The first `demanded` of them turned out not to be. */
typedef struct OpenSymbols {
    Dim at[MOST_SYMBOLS];
    uint32_t count, demanded;
} OpenSymbols;

static bool is_among(Dim dim, const Dim *dims, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++)
        if (dim_equal(dim, dims[at]))
            return true;
    return false;
}

static Node *input_node(const Graph *graph, uint32_t position)
{
    Value input = graph->scopes[0].parameters[position];
    return input == NO_VALUE ? NULL : &graph->nodes[input];
}

static OpenSymbols open_symbols(Worker *worker, const Graph *graph)
{
    OpenSymbols open = {0};
    for (uint32_t position = 0; position < graph->scopes[0].record->input_count; position++) {
        const Node *input = input_node(graph, position);
        for (int32_t axis = 0; input && axis < input->type->rank; axis++) {
            Dim dim = input->type->dims[axis];
            if (open.count < MOST_SYMBOLS && !is_among(dim, open.at, open.count) &&
                dim_is_known(dim) && !dim_equal(dim, dim_positive(worker, dim)))
                open.at[open.count++] = dim;
        }
    }
    return open;
}

static void note_demands(Worker *worker, const Call *call, const Type *data, const Type *operand,
                         OpenSymbols *open)
{
    ZeroCauses causes = {0};
    Cases failures = call_failures(worker, &causes, call, data, operand);
    for (uint32_t at = open->demanded; failures && at < open->count; at++) {
        Dim symbol = open->at[at];
        if (is_among(symbol, causes.causes, causes.count) &&
            !(dim_zero_cases(worker, &causes, symbol) & ~failures)) {
            open->at[at] = open->at[open->demanded];
            open->at[open->demanded++] = symbol;
        }
    }
}

static void find_demands(Worker *worker, const Graph *graph, OpenSymbols *open)
{
    const void *seen[SEEN_SLOTS][3] = {{NULL}}; /* layers repeat */
    const Node *end = graph->nodes + graph->count;
    for (const Node *node = graph->nodes; node < end && open->demanded < open->count; node++) {
        if (node->kind != NODE_CALL || node->scope != 0 || node->uses == 0 ||
            !call_has(node->call, OP_RESHAPES) || node_input(node, 0) == NO_VALUE ||
            node_input(node, 1) == NO_VALUE)
            continue;
        const Type *data = graph->nodes[node->operands[0]].type;
        const Type *operand = graph->nodes[node->operands[1]].type;
        const void *key[] = {node->call, data, operand};
        const void **slot =
            seen[hash_stir(hash_stir(0, (uintptr_t)data), (uintptr_t)operand) % SEEN_SLOTS];
        if (memcmp(slot, key, sizeof key) != 0)
            note_demands(worker, node->call, data, operand, open);
        memcpy(slot, key, sizeof key);
    }
}

static void retype_inputs(Worker *worker, const Graph *graph, const OpenSymbols *open)
{
    for (uint32_t position = 0; position < graph->scopes[0].record->input_count; position++) {
        Node *input = input_node(graph, position);
        if (!input || input->type->rank < 0)
            continue;
        Shape shape;
        shape_of_type(&shape, input->type);
        for (Dim *dim = shape.dims; dim < shape.dims + shape.rank; dim++)
            if (is_among(*dim, open->at, open->demanded))
                *dim = dim_positive(worker, *dim);
        input->type = type_tensor(worker, input->type->dtype, shape.rank, shape.dims);
    }
}

void graph_assume_demands(Worker *worker, Graph *graph)
{
    for (uint32_t pass = 0; pass < MOST_PASSES; pass++) {
        OpenSymbols open = open_symbols(worker, graph);
        find_demands(worker, graph, &open);
        if (open.demanded == 0)
            return;
        retype_inputs(worker, graph, &open);
        for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
            node->stale = node->kind != NODE_CONSTANT && node->operand_count > 0;
        graph_merge(worker, graph);
    }
}
