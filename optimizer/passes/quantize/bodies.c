/* ONNX Runtime 1.32 joins a DequantizeLinear of constants with the product that reads it, and then
 * refuses the model if the two lie in a body and the constants outside it. Linking puts all
 * constants there. A Transpose that changes nothing is the remedy: the runtime folds it into a
 * constant of the body first, and so keeps its fast kernel too. */
#include "optimizer/graph/edit.h"
#include "optimizer/graph/merge.h"
#include "optimizer/passes/quantize/weights.h"

/* The DequantizeLinear that a product in a body would be joined with, or NO_VALUE. */
static Value joined_weight(const Graph *graph, const Node *node)
{
    if (node->uses == 0 || graph->scopes[node->scope].depth == 0 ||
        !(node_is(node, "MatMul") || node_is(node, "Gemm")) || node_input(node, 1) == NO_VALUE)
        return NO_VALUE;
    const Node *weight = &graph->nodes[node->operands[1]];
    bool is_joined = node_is(weight, "DequantizeLinear") && weight->scope == node->scope &&
                     weight->type->rank == 2 && weight->operand_count <= 3 &&
                     graph->nodes[weight->operands[0]].kind == NODE_CONSTANT;
    return is_joined ? node->operands[1] : NO_VALUE;
}

/* If the file has such a Transpose for this operand of the node, its origin; else 0. So a second
 * run gives the same names. */
static uint32_t earlier_origin(const Graph *graph, const Node *node, uint32_t position)
{
    const NodeRecord *record = graph->origins[node->origin].record;
    if (!record || position >= record->input_count)
        return 0;
    for (uint32_t origin = node->origin; origin-- > graph->scopes[node->scope].first_origin;) {
        const Origin *earlier = &graph->origins[origin];
        if (earlier->name && earlier->record && str_equal(*earlier->name, record->values[position]))
            return str_is(earlier->record->op->type, "Transpose") &&
                           origin != graph->nodes[node->operands[position]].origin
                       ? origin
                       : 0;
    }
    return 0;
}

static void copy_operands(Worker *worker, Graph *graph, Value root)
{
    static const int64_t in_order[] = {0, 1};
    ScratchMark mark = scratch_mark(worker);
    const Node *node = &graph->nodes[root];
    Builder builder = {worker, graph, node->scope};
    Value operands[3];
    uint32_t origins[COUNT_OF(operands)], count = 0;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        operands[index] = node->operands[index];
        const Node *operand = operands[index] == NO_VALUE ? NULL : &graph->nodes[operands[index]];
        Attribute perm = {STR("perm"), ATTRIBUTE_INTS, 2, .ints = in_order};
        if (!operand || operand->kind != NODE_CONSTANT)
            continue;
        origins[count++] = earlier_origin(graph, node, index);
        operands[index] = build_op(&builder, "Transpose", &node->operands[index], 1, &perm,
                                   operand->type->rank == 2);
    }
    Value copy = build_call(&builder, node->call, operands, node->operand_count);
    Rewrite rewrite = {.count = 1, .roots = &root, .replacements = &copy};
    if (copy != REFUSED) {
        Value first = graph->count;
        graph_apply(worker, graph, patch_new(&builder, &rewrite, &worker->scratch));
        for (uint32_t index = 0; index < count; index++)
            graph->nodes[first + index].origin = origins[index];
    }
    scratch_reset(worker, mark);
}

void weights_copy_into_bodies(Worker *worker, Graph *graph)
{
    uint32_t count = graph->count;
    /* Or the Transpose of a few scales would become their constant again. */
    graph->options.fold = graph->options.merge_values = false;
    for (Value value = 0; value < count; value++) {
        Value weight = joined_weight(graph, &graph->nodes[value]);
        if (weight != NO_VALUE)
            copy_operands(worker, graph, weight);
    }
    if (graph->count > count)
        graph_merge(worker, graph);
}
