/* What a model demands of its inputs' dims.
 *
 * A Reshape to [batch, -1] fails when batch is 0, and a Conv fails on an image that is smaller than
 * its kernel. If the main graph has such a node, no input that the model accepts has such a dim, so
 * every type may assume that there is none. That settles what computed Reshape targets mean, and
 * lets more of them become constants. */
#include "optimizer/ops/shape/demands.h"

#include "optimizer/graph/map.h"
#include "optimizer/graph/merge.h"
#include "optimizer/graph/state.h"

enum { MOST_PASSES = 4 };

typedef struct Demands {
    Map places;        /* a symbol to its index in `bounded`, plus one */
    LIST(Dim) bounded; /* each with the highest bound that has been found for it */
} Demands;

static Dim *bounded_symbol(const Demands *demands, Dim symbol)
{
    uint32_t place = map_find(&demands->places, (uintptr_t)symbol.terms, 0);
    return place ? &demands->bounded.at[place - 1] : NULL;
}

static void note_demand(Worker *worker, Demands *demands, Dim demanded)
{
    Dim symbol, bounded;
    if (!dim_demand(worker, demanded, &symbol, &bounded))
        return;
    Dim *known = bounded_symbol(demands, symbol);
    if (!known) {
        LIST_PUSH(worker, demands->bounded, bounded);
        map_add(worker, &demands->places, (uintptr_t)symbol.terms, 0, demands->bounded.count);
    } else if (dim_least(bounded) > dim_least(*known)) {
        *known = bounded;
    }
}

static void find_demands(Worker *worker, const Graph *graph, Demands *demands)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->kind != NODE_CALL || node->scope != 0 || node->uses == 0 ||
            !call_has(node->call, OP_MAY_DEMAND) || node_input(node, 0) == NO_VALUE ||
            node_input(node, 1) == NO_VALUE)
            continue;
        const Type *data = graph->nodes[node->operands[0]].type;
        const Type *operand = graph->nodes[node->operands[1]].type;
        Dim demanded[MAX_RANK];
        uint32_t count = call_demands(worker, node->call, data, operand, node->type, demanded);
        for (uint32_t at = 0; at < count; at++)
            note_demand(worker, demands, demanded[at]);
    }
}

/* Returns whether its type has changed. */
static bool bound_input(Worker *worker, const Demands *demands, Node *input)
{
    const Type *type = input->type;
    Dim dims[MAX_RANK];
    for (int32_t axis = 0; axis < type->rank; axis++) {
        const Dim *bounded = bounded_symbol(demands, type->dims[axis]);
        dims[axis] = bounded ? *bounded : type->dims[axis];
    }
    if (type->rank > 0)
        input->type = type_tensor(worker, type->dtype, type->rank, dims);
    return input->type != type;
}

/* Raises the inputs' bounds as far as the nodes demand, and marks what may follow as stale. */
static bool raise_bounds(Worker *worker, Graph *graph)
{
    Demands demands = {map_new(worker, 0)};
    find_demands(worker, graph, &demands);
    const Scope *main = &graph->scopes[0];
    bool raised = false;
    for (uint32_t position = 0; position < main->record->input_count; position++)
        if (main->parameters[position] != NO_VALUE)
            raised |= bound_input(worker, &demands, &graph->nodes[main->parameters[position]]);
    map_free(&demands.places);
    for (Node *node = graph->nodes; raised && node < graph->nodes + graph->count; node++)
        node->stale = node->kind != NODE_CONSTANT && node->operand_count > 0;
    return raised;
}

bool graph_assume_demands(Worker *worker, Graph *graph)
{
    uint32_t pass = 0;
    for (; pass < MOST_PASSES && raise_bounds(worker, graph); pass++)
        graph_merge(worker, graph);
    return pass > 0;
}
