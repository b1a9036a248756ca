#include "optimizer/rewrite/folding.h"

#include "optimizer/ops/fold/fold.h"
#include "optimizer/ops/infer/infer.h"

uint64_t room_to_fold(const Driver *driver)
{
    uint64_t allowance = (256 << 20) + 2 * driver->input_bytes;
    bool may = driver->rules[PASS_FOLD].enabled && driver->folded_bytes < allowance;
    return may ? allowance - driver->folded_bytes : 0;
}

bool may_fold(const Driver *driver, Value value)
{
    const Node *node = &driver->graph->nodes[value];
    return call_folds(node->call, node->type) &&
           !(call_approximates(node->call, node->type) && must_be_exact(driver->exactness, value));
}

bool result_size(const Type *type, size_t *size)
{
    if (type->kind != TYPE_TUPLE)
        return type_size(type, size);
    *size = 0;
    for (int32_t index = 0; index < type->length; index++) {
        size_t item;
        if (!type_size(type->items[index], &item) || __builtin_add_overflow(*size, item, size))
            return false;
    }
    return true;
}

static bool has_constant_operands(const Graph *graph, const Node *node)
{
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        if (operand != NO_VALUE && graph->nodes[operand].kind != NODE_CONSTANT)
            return false;
    }
    return true;
}

/* Folds a call on constants if the result is no larger than the constants that die with it. */
static Value fold(Builder *builder, const Node *node, Rewrite *rewrite)
{
    Worker *worker = builder->worker;
    const Constant **inputs = SCRATCH(worker, const Constant *, node->operand_count);
    Value *dying = SCRATCH(worker, Value, node->operand_count);
    size_t room = NODE_BYTES, size;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        if (node->operands[index] == NO_VALUE)
            continue;
        const Node *operand = &builder->graph->nodes[node->operands[index]];
        inputs[index] = operand->constant;
        if (operand->uses == 1 && !operand->type->constant)
            dying[rewrite->matched_count++] = node->operands[index];
        room += operand->uses == 1 ? operand->constant->tensor.size : 0;
    }
    const Constant **results = SCRATCH(worker, const Constant *, node->call->output_count);
    if ((result_size(node->type, &size) && size > room) ||
        !fold_call(worker, node->call, inputs, node->operand_count, room, results))
        return REFUSED;
    rewrite->matched = dying;
    if (node->call->output_count == 1 && node->operand_count > 0 && results[0] == inputs[0])
        return node->operands[0]; /* it keeps its own name */
    Value *values = SCRATCH(worker, Value, node->call->output_count);
    for (uint32_t index = 0; index < node->call->output_count; index++)
        values[index] = build_constant(builder, results[index]);
    return node->call->output_count == 1 ? values[0]
                                         : build_tuple(builder, values, node->call->output_count);
}

/* The results of the one body that a call is sure to run once, as it is. */
static Value open_body(const Graph *graph, const Node *node, Rewrite *rewrite)
{
    const Call *call = node->call;
    if (!call->op || !call->op->chosen_body || node_input(node, 0) == NO_VALUE)
        return REFUSED;
    int32_t body = call->op->chosen_body(call, graph->nodes[node->operands[0]].type);
    if (body < 0)
        return REFUSED;
    Value value = node->operands[node_input_count(node) + (uint32_t)body];
    const Node *results = &graph->nodes[value];
    const GraphRecord *record = graph->scopes[results->scope].record;
    if (results->operand_count != call->output_count ||
        record->output_count != call->output_count || record->input_count > 0)
        return REFUSED;
    rewrite->opened = results->scope;
    return call->output_count == 1 ? results->operands[0] : value;
}

Value fold_at(const Driver *driver, Builder *builder, Value root, Rewrite *rewrite)
{
    const Graph *graph = builder->graph;
    const Node *node = &graph->nodes[root];
    rewrite->rule = PASS_FOLD;
    if (node->kind == NODE_OUTPUT && graph->nodes[node->operands[0]].kind == NODE_TUPLE)
        return graph->nodes[node->operands[0]].operands[node->position];
    if (node->kind != NODE_CONSTANT && node->type->constant && graph->options.fold)
        return build_constant(builder, node->type->constant);
    if (node->kind != NODE_CALL)
        return REFUSED;
    if (node->call->body_count > 0) {
        rewrite->rule = PASS_CONSTANT_IF;
        return driver->rules[PASS_CONSTANT_IF].enabled ? open_body(graph, node, rewrite) : REFUSED;
    }
    if (!has_constant_operands(graph, node) || room_to_fold(driver) == 0 || !may_fold(driver, root))
        return REFUSED;
    return fold(builder, node, rewrite);
}
