/* What a model demands of its inputs' dims.
 *
 * A Reshape to [batch, -1] fails when batch is 0, and a Conv fails on an image that is smaller than
 * its kernel. If the main graph has such a node, no input that the model accepts has such a dim, so
 * every type may assume that there is none. That settles what computed Reshape targets mean, and
 * lets more of them become constants. */
#include "optimizer/ops/shape/demands.h"

#include "optimizer/graph/merge.h"
#include "optimizer/graph/state.h"

enum { MOST_SYMBOLS = 32, SEEN_SLOTS = 256, MOST_PASSES = 4 };

/* The inputs' symbols, and each with the highest bound that has been found for it. */
typedef struct Demands {
    Dim symbols[MOST_SYMBOLS], bounded[MOST_SYMBOLS];
    uint32_t count;
    bool raised;
} Demands;

/* `demands->count` if it is not among them. */
static uint32_t place_of(const Demands *demands, Dim symbol)
{
    uint32_t place = 0;
    while (place < demands->count && !dim_equal(symbol, demands->symbols[place]))
        place++;
    return place;
}

/* The inputs are the first nodes, also while the first merge is under way. */
static Node *input_node(const Graph *graph, uint32_t position)
{
    Node *node = position < graph->count ? &graph->nodes[position] : NULL;
    return node && node->kind == NODE_PARAMETER && node->scope == 0 ? node : NULL;
}

static void list_symbols(const Graph *graph, Demands *demands)
{
    for (uint32_t position = 0; position < graph->scopes[0].record->input_count; position++) {
        const Node *input = input_node(graph, position);
        for (int32_t axis = 0; input && axis < input->type->rank; axis++) {
            Dim dim = input->type->dims[axis];
            uint32_t place = place_of(demands, dim);
            if (!dim_is_number(dim) && place == demands->count && place < MOST_SYMBOLS) {
                demands->symbols[place] = demands->bounded[place] = dim;
                demands->count++;
            }
        }
    }
}

static void note_demand(Worker *worker, Demands *demands, Dim demanded)
{
    Dim symbol, bounded;
    if (!dim_demand(worker, demanded, &symbol, &bounded))
        return;
    uint32_t place = place_of(demands, symbol);
    if (place < demands->count && dim_least(bounded) > dim_least(demands->bounded[place])) {
        demands->bounded[place] = bounded;
        demands->raised = true;
    }
}

static void find_demands(Worker *worker, const Graph *graph, Demands *demands)
{
    const void *seen[SEEN_SLOTS][3] = {{NULL}}; /* layers repeat */
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->kind != NODE_CALL || node->scope != 0 ||
            (node->uses == 0 && graph->state->linked) || !call_has(node->call, OP_MAY_DEMAND) ||
            node_input(node, 0) == NO_VALUE || node_input(node, 1) == NO_VALUE)
            continue;
        const Type *data = graph->nodes[node->operands[0]].type;
        const Type *operand = graph->nodes[node->operands[1]].type;
        const void *key[] = {node->call, data, operand};
        const void **slot =
            seen[hash_stir(hash_stir(0, (uintptr_t)data), (uintptr_t)operand) % SEEN_SLOTS];
        if (memcmp(slot, key, sizeof key) == 0)
            continue;
        memcpy(slot, key, sizeof key);
        Dim demanded[MAX_RANK];
        uint32_t count = call_demands(worker, node->call, data, operand, node->type, demanded);
        for (uint32_t at = 0; at < count; at++)
            note_demand(worker, demands, demanded[at]);
    }
}

static void retype_inputs(Worker *worker, const Graph *graph, const Demands *demands)
{
    for (uint32_t position = 0; position < graph->scopes[0].record->input_count; position++) {
        Node *input = input_node(graph, position);
        if (!input || input->type->rank < 0)
            continue;
        Dim dims[MAX_RANK];
        for (int32_t axis = 0; axis < input->type->rank; axis++) {
            uint32_t place = place_of(demands, input->type->dims[axis]);
            dims[axis] = place < demands->count ? demands->bounded[place] : input->type->dims[axis];
        }
        input->type = type_tensor(worker, input->type->dtype, input->type->rank, dims);
    }
}

/* Raises the inputs' bounds as far as the nodes demand, and marks what may follow as stale. */
static bool raise_bounds(Worker *worker, Graph *graph)
{
    Demands demands = {0};
    list_symbols(graph, &demands);
    if (demands.count > 0)
        find_demands(worker, graph, &demands);
    if (!demands.raised)
        return false;
    retype_inputs(worker, graph, &demands);
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        node->stale = node->kind != NODE_CONSTANT && node->operand_count > 0;
    return true;
}

bool graph_assume_demands(Worker *worker, Graph *graph)
{
    uint32_t pass = 0;
    for (; pass < MOST_PASSES && raise_bounds(worker, graph); pass++)
        graph_merge(worker, graph);
    return pass > 0;
}

void graph_assume_early_demands(Worker *worker, Graph *graph)
{
    for (uint32_t pass = 0; pass < MOST_PASSES && raise_bounds(worker, graph); pass++)
        for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
            if (node->stale)
                node->type = type_refined(worker, node_infer_in(worker, graph, node), node->type);
}
