/* ONNX Runtime 1.32 joins a DequantizeLinear of constants and the product that reads it into one
 * fast kernel. Two things get in its way:
 *
 *   - It passes over a product that only a Relu reads, and then dequantizes the weight on every
 *     run. Max(x, 0) is the same function.
 *   - It refuses the model if the two lie in a body and the constants outside it, where linking
 *     puts them all. It folds a Transpose that changes nothing into a constant of the body first.
 *
 * It also quantizes again what is only moved after a DequantizeLinear, and crashes if a body reads
 * that. A Sum of one operand is in its way. */
#include "optimizer/graph/edit.h"
#include "optimizer/graph/merge.h"
#include "optimizer/passes/quantize/weights.h"

/* The DequantizeLinear that a product would be joined with, or NO_VALUE. */
static Value joined_weight(const Graph *graph, const Node *node)
{
    if (node->uses == 0 || !(node_is(node, "MatMul") || node_is(node, "Gemm")) ||
        node_input(node, 1) == NO_VALUE)
        return NO_VALUE;
    const Node *weight = &graph->nodes[node->operands[1]];
    if (!node_is(weight, "DequantizeLinear") || weight->scope != node->scope ||
        weight->type->rank != 2 || weight->operand_count > 3 || node_input(weight, 0) == NO_VALUE)
        return NO_VALUE;
    const Node *codes = &graph->nodes[weight->operands[0]];
    if (node_is(codes, "Transpose") && node_input(codes, 0) != NO_VALUE) /* those of a tied head */
        codes = &graph->nodes[codes->operands[0]];
    return codes->kind == NODE_CONSTANT ? node->operands[1] : NO_VALUE;
}

/* The runtime may first take a sum into the product. */
static bool follows_product(const Graph *graph, const Node *relu)
{
    const Node *node = &graph->nodes[relu->operands[0]];
    bool is_sum = node_is(node, "Add") && node->uses == 1;
    for (uint32_t side = 0; side <= is_sum; side++) {
        const Node *product = is_sum ? &graph->nodes[node->operands[side]] : node;
        Value weight = joined_weight(graph, product);
        if (weight != NO_VALUE && product->uses == 1 &&
            call_int(graph->nodes[weight].call, "block_size") > 0)
            return true;
    }
    return false;
}

void weights_respell_relus(Worker *worker, Graph *graph)
{
    uint32_t count = graph->count;
    for (Value value = 0; value < count; value++) {
        const Node *node = &graph->nodes[value];
        if (node->uses == 0 || !node_is(node, "Relu") || !dtype_is_float(node->type->dtype) ||
            !follows_product(graph, node))
            continue;
        ScratchMark mark = scratch_mark(worker);
        Builder builder = {worker, graph, node->scope};
        Value zero = build_constant(&builder, constant_of_double(worker, node->type->dtype, 0));
        Value max = build_op(&builder, "Max", (Value[]){node->operands[0], zero}, 2, NULL, 0);
        Rewrite rewrite = {.count = 1, .roots = &value, .replacements = &max};
        if (max != REFUSED)
            graph_apply(worker, graph, patch_new(&builder, &rewrite, &worker->scratch));
        scratch_reset(worker, mark);
    }
    if (graph->count > count)
        graph_merge(worker, graph);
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
    if (copy != REFUSED && count > 0) {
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
        if (weight != NO_VALUE && graph->scopes[graph->nodes[value].scope].depth > 0)
            copy_operands(worker, graph, weight);
    }
    if (graph->count > count)
        graph_merge(worker, graph);
}

static bool is_moved_after_dequantizing(const Graph *graph, const Node *node)
{
    enum { DEEPEST = 16 };
    for (int depth = 0; depth < DEEPEST && node->kind == NODE_CALL; depth++) {
        if (node_is(node, "DequantizeLinear"))
            return depth > 0;
        bool moves = call_has(node->call, OP_RESHAPES) || node_is(node, "Transpose") ||
                     node_is(node, "Slice") || node_is(node, "MaxPool");
        if (!moves || node_input(node, 0) == NO_VALUE)
            break;
        node = &graph->nodes[node->operands[0]];
    }
    return false;
}

static void shield(Worker *worker, Graph *graph, Value root)
{
    ScratchMark mark = scratch_mark(worker);
    const Node *node = &graph->nodes[root];
    Builder builder = {worker, graph, node->scope};
    Value copy = build_call(&builder, node->call, node->operands, node->operand_count);
    Value sum = build_op(&builder, "Sum", &copy, 1, NULL, 0);
    Rewrite rewrite = {.count = 1, .roots = &root, .replacements = &sum};
    if (sum != REFUSED)
        graph_apply(worker, graph, patch_new(&builder, &rewrite, &worker->scratch));
    scratch_reset(worker, mark);
}

void shield_dequantized_from_bodies(Worker *worker, Graph *graph)
{
    uint32_t count = graph->count;
    bool *is_captured = BLOCK(worker, bool, count);
    for (const Node *node = graph->nodes; node < graph->nodes + count; node++)
        for (uint32_t at = 0; node->uses > 0 && at < node->operand_count; at++)
            if (node->operands[at] != NO_VALUE &&
                graph->nodes[node->operands[at]].scope != node->scope)
                is_captured[node->operands[at]] = true;
    for (Value value = count; value-- > 0;)
        if (is_captured[value] && is_moved_after_dequantizing(graph, &graph->nodes[value]))
            shield(worker, graph, value);
    block_free(is_captured);
    if (graph->count > count)
        graph_merge(worker, graph);
}
