/* Leaves the names of dims out of value_info where they would slow a model down.
 *
 * ONNX Runtime makes SkipLayerNormalization of a sum and the normalization that alone reads it, if
 * it knows both terms to have one shape. On its CPU provider that takes three times as long as the
 * two nodes. So a model that did not tell it so does not tell it afterwards either. A runtime
 * infers one value's dims from another's, so all names go. Ranks and sizes stay. */
#include "optimizer/stages/stages.h"

enum { NORMALIZED_RANK = 3 };

/* Whether the input told that the values have one shape, by a number or a name for each dim. */
static bool were_declared_alike(const Graph *graph, const Node *a, const Node *b)
{
    const TypeRecord *types[2];
    for (int side = 0; side < 2; side++) {
        const ValueRecord *declared = graph_declared(graph, side ? b : a);
        types[side] = declared ? declared->type : NULL;
        if (!types[side] || types[side]->rank != NORMALIZED_RANK)
            return false;
    }
    for (int axis = 0; axis < NORMALIZED_RANK; axis++) {
        const DimRecord *first = &types[0]->dims[axis], *second = &types[1]->dims[axis];
        if (!(first->has_value && second->has_value) &&
            !(first->name.size > 0 && str_equal(first->name, second->name)))
            return false;
    }
    return true;
}

/* In steps, a normalization begins with a mean that it subtracts. */
static bool is_normalized_sum(const Graph *graph, const Node *reader)
{
    if (reader->kind != NODE_CALL || reader->uses == 0 || node_input(reader, 0) == NO_VALUE)
        return false;
    const Node *sum = &graph->nodes[reader->operands[0]];
    if (sum->type->rank != NORMALIZED_RANK || sum->operand_count != 2 || !node_is(sum, "Add") ||
        !node_is(reader, sum->uses == 1 ? "LayerNormalization" : "ReduceMean"))
        return false;
    const Node *a = &graph->nodes[sum->operands[0]], *b = &graph->nodes[sum->operands[1]];
    return sum->uses <= 2 && a->type == b->type && !were_declared_alike(graph, a, b);
}

bool dim_names_would_cost(const Graph *graph)
{
    uint32_t count = 0; /* a single one is the end of a model that normalizes before its layers */
    for (Value value = 0; value < graph->count && count < 2; value++)
        count += is_normalized_sum(graph, &graph->nodes[value]);
    return count == 2;
}

static const TypeRecord *without_names(Worker *worker, const TypeRecord *type)
{
    if (type->rank == 0)
        return type;
    TypeRecord *bare = lasting_copy(worker, type, 1, sizeof *bare);
    DimRecord *dims = lasting_copy(worker, type->dims, type->rank, sizeof *dims);
    for (uint32_t axis = 0; axis < type->rank; axis++)
        dims[axis].name = (Str){0};
    bare->dims = dims;
    return bare;
}

const Model *model_without_dim_names(Worker *worker, const Model *model)
{
    Model *copy = lasting_copy(worker, model, 1, sizeof *copy);
    GraphRecord *graph = &copy->graph;
    ValueRecord *infos =
        lasting_copy(worker, graph->value_infos, graph->value_info_count, sizeof *infos);
    for (uint32_t index = 0; index < graph->value_info_count; index++)
        infos[index].type = without_names(worker, infos[index].type);
    graph->value_infos = infos;
    return copy;
}
