#include "optimizer/graph/failures.h"

#include "optimizer/graph/edit.h"
#include "optimizer/graph/merge.h"
#include "optimizer/model/declared.h"
#include "optimizer/ops/infer/failure.h"

static Failure node_failure(Worker *worker, const Graph *graph, const Node *node)
{
    if (node->kind != NODE_CALL || node->uses == 0)
        return NO_FAILURE;
    ScratchMark mark = scratch_mark(worker);
    uint32_t count = node_input_count(node);
    const Type **types = SCRATCH(worker, const Type *, count);
    for (uint32_t index = 0; index < count; index++)
        if (node->operands[index] != NO_VALUE)
            types[index] = graph->nodes[node->operands[index]].type;
    Failure failure = call_failure(worker, node->call, types, count);
    scratch_reset(worker, mark);
    return failure;
}

void graph_require_fit(Worker *worker, const Graph *graph)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->scope != 0 || node_failure(worker, graph, node) != FAILS)
            continue;
        const char *operands = "";
        for (uint32_t index = 0; index < 2 && node_input(node, index) != NO_VALUE; index++)
            operands = str_format(worker, "%s%s%s", operands, index ? " and " : "",
                                  type_shown(worker, graph->nodes[node->operands[index]].type))
                           .at;
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "the model cannot run with these input shapes: the %s that makes %s cannot take %s",
             str_shown(worker, node->call->record.type), graph_describe(worker, graph, node),
             operands);
    }
}

/* A float[1] that holds 0, from a random op. ONNX Runtime has no RandomUniform from opset 22 on, so
 * there a Dropout in training gives it. */
static Value build_random_zero(Builder *builder)
{
    static const int64_t one = 1;
    static const float zero = 0;
    const Attribute range[] = {{STR("high"), ATTRIBUTE_FLOAT, 1, .floats = &zero},
                               {STR("shape"), ATTRIBUTE_INTS, 1, .ints = &one}};
    if (opsets_version(builder_dialect(builder)->opsets, STR("")) < 22)
        return build_op(builder, "RandomUniform", NULL, 0, range, COUNT_OF(range));
    Tensor zeros = {DTYPE_FLOAT, .rank = 1, .dims = &one, .data = &zero, .size = sizeof zero};
    Value operands[] = {build_constant(builder, constant_copy(builder->worker, &zeros)), NO_VALUE,
                        build_constant(builder, constant_of_int(builder->worker, DTYPE_BOOL, 1))};
    return build_op(builder, "Dropout", operands, COUNT_OF(operands), NULL, 0);
}

/* The shape of a scalar, whose length no tool can foresee: it comes from a random op, and nothing
 * folds those. */
static Value build_unforeseeable_shape(Builder *builder)
{
    static const int64_t one = 1, int64 = DTYPE_INT64;
    Value random = build_random_zero(builder);
    Value operands[] = {build_constant(builder, constant_of_ints(builder->worker, (Ints){&one, 1})),
                        build_op(builder, "Cast", &random, 1,
                                 &(Attribute){STR("to"), ATTRIBUTE_INT, 1, .ints = &int64}, 1)};
    return build_op(builder, "Tile", operands, 2, NULL, 0);
}

/* `value` as it is, by way of that shape. Opset 7 has no Expand. */
static Value build_hidden(Builder *builder, Value value, Value shape)
{
    Value hidden = build_op(builder, "Expand", (Value[]){value, shape}, 2, NULL, 0);
    if (hidden != REFUSED)
        return hidden;
    Value dims[] = {build_op(builder, "Shape", &value, 1, NULL, 0), shape};
    Attribute axis = {STR("axis"), ATTRIBUTE_INT, 1, .ints = &(int64_t){0}};
    Value operands[] = {value, build_op(builder, "Concat", dims, 2, &axis, 1)};
    return build_op(builder, "Reshape", operands, 2, NULL, 0);
}

static void hide_operands(Worker *worker, Graph *graph, Value root)
{
    ScratchMark mark = scratch_mark(worker);
    const Node *node = &graph->nodes[root];
    Builder builder = {.worker = worker, .graph = graph, .scope = node->scope};
    Value shape = build_unforeseeable_shape(&builder);
    Value *operands = SCRATCH(worker, Value, node->operand_count);
    uint32_t end = node->call->first_implied ? node->call->first_implied : node->operand_count;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = operands[index] = node->operands[index];
        if (index < end && operand != NO_VALUE && graph->nodes[operand].type->rank >= 0)
            operands[index] = build_hidden(&builder, operand, shape);
    }
    Value hidden = build_call(&builder, node->call, operands, node->operand_count);
    Rewrite rewrite = {.count = 1, .roots = &root, .replacements = &hidden};
    if (hidden != REFUSED)
        graph_apply(worker, graph, patch_new(&builder, &rewrite, &worker->scratch));
    scratch_reset(worker, mark);
}

void graph_hide_failures(Worker *worker, Graph *graph)
{
    uint32_t count = graph->count;
    bool functions_have_bodies = false;
    for (uint32_t index = 0; index < graph->scope_count; index++)
        functions_have_bodies |= graph->scopes[index].depth > 0 && graph->scopes[index].function;
    for (Value value = 0; value < count; value++) {
        const Node *node = &graph->nodes[value];
        bool in_body = graph->scopes[node->scope].depth > 0;
        if (!in_body && !(functions_have_bodies && node->kind == NODE_CALL && node->call->function))
            continue;
        Failure failure = node_failure(worker, graph, node);
        if (failure == FAILS_IN_BODY || (failure == FAILS && in_body))
            hide_operands(worker, graph, value);
    }
    if (graph->count > count)
        graph_merge(worker, graph);
}
