/* Helpers that every topic may call. */
#include <assert.h>

#include "optimizer/ops/fold/fold.h"
#include "optimizer/ops/infer/infer.h"
#include "optimizer/passes/digits.h"
#include "optimizer/passes/slices.h"

enum { LARGEST_COMPUTED = 4 << 20 }; /* bytes */

/* The constant that a value is, or that a draft on constants will fold to. Else NULL. */
static const Constant *constant_of(Builder *builder, Value value)
{
    const Node *node = builder_node(builder, value);
    if (node_constant(node))
        return node_constant(node);
    if (!value_is_draft(value) || node->kind != NODE_CALL || node->call->output_count != 1 ||
        !call_folds(node->call, node->type))
        return NULL;
    const Constant **inputs = SCRATCH(builder->worker, const Constant *, node->operand_count);
    for (uint32_t position = 0; position < node->operand_count; position++) {
        if (node->operands[position] == NO_VALUE)
            continue;
        inputs[position] = constant_of(builder, node->operands[position]);
        if (!inputs[position])
            return NULL;
    }
    const Constant *result;
    return fold_call(builder->worker, node->call, inputs, node->operand_count, LARGEST_COMPUTED,
                     &result)
               ? result
               : NULL;
}

/* The same for a value or a number. */
static const Tensor *tensor_of(Builder *builder, Datum datum)
{
    const Constant *constant = NULL;
    double number;
    if (datum.kind == DATUM_VALUE)
        constant = constant_of(builder, datum.value);
    else if (datum_as_real(builder, datum, &number))
        constant = constant_of_double(builder->worker, DTYPE_DOUBLE, number);
    return constant ? &constant->tensor : NULL;
}

/* computed(c): what a rule has built of constants, folded now. */
static Datum computed(Builder *builder, const Argument *arguments)
{
    const Constant *constant = constant_of(builder, arguments[0].value);
    return constant ? datum_value(build_constant(builder, constant)) : UNDEFINED;
}

/* keeps_digits(x, [step, constant, step, constant, ...]): whether these steps, applied to `x` in
 * turn, may become one factor and one term. A step whose constant is none is left out. */
static Datum keeps_digits(Builder *builder, const Argument *arguments)
{
    static const char *const names[AFFINE_OP_COUNT] = {"Add", "Sub",   "Mul",
                                                       "Div", "layer", "spread"};
    Affine affine = {arguments[0].type->dtype, is_rounded(builder, arguments[0].value)};
    Datum list = arguments[1].datum;
    for (uint32_t at = 0; at + 1 < list.count; at += 2) {
        if (list.items[at + 1].kind == DATUM_NONE)
            continue;
        AffineStep step = {0, tensor_of(builder, list.items[at + 1])};
        if (!step.constant || list.items[at].kind != DATUM_TEXT)
            return UNDEFINED;
        while (step.op < AFFINE_OP_COUNT && !str_is(text_in(list.items[at]), names[step.op]))
            step.op++;
        assert(step.op < AFFINE_OP_COUNT && affine.count < MOST_AFFINE_STEPS);
        affine.steps[affine.count++] = step;
    }
    return datum_bool(affine_keeps_digits(builder->worker, &affine));
}

/* takes_factors(w, [axis, groups], factors, normalizes): see `Scaling`. */
static Datum takes_factors(Builder *builder, const Argument *arguments)
{
    Scaling scaling = {tensor_of(builder, arguments[0].datum),
                       tensor_of(builder, arguments[2].datum), arguments[1].ints.at[0],
                       arguments[1].ints.at[1], arguments[3].integer};
    return scaling.weights && scaling.factors
               ? datum_bool(weights_keep_digits(builder->worker, &scaling))
               : UNDEFINED;
}

/* is_spare(c) */
static Datum is_spare(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_bool(constant_is_spare(arguments[0].node));
}

/* fill_value(fill): the value of a ConstantOfShape, as a constant of rank 0. */
static Datum fill_value(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    const Attribute *value = call_attribute(arguments[0].call, "value");
    if (!value)
        return datum_value(build_constant(builder, constant_of_double(worker, DTYPE_FLOAT, 0)));
    if (value->tensors->opaque || tensor_count(&value->tensors->tensor) != 1)
        return UNDEFINED;
    Tensor scalar = tensor_loaded(worker, &value->tensors->tensor);
    scalar.rank = 0;
    return datum_value(build_constant(builder, constant_copy(worker, &scalar)));
}

/* only_reshapes(node) */
static Datum is_only_reshape(Builder *builder, const Argument *arguments)
{
    return datum_bool(only_reshapes(builder, arguments[0].node));
}

/* reshaped_like(x, node): `x` in the shape of the node's result, by one node at most. */
static Datum reshaped_like(Builder *builder, const Argument *arguments)
{
    return datum_value(
        build_reshaped(builder, arguments[0].value, arguments[1].type, arguments[1].node));
}

/* reshaped(x, dims) */
static Datum reshaped(Builder *builder, const Argument *arguments)
{
    Shape shape = {0};
    shape_append(&shape, arguments[1].dims, (int32_t)arguments[1].count);
    return datum_value(build_with_dims(builder, arguments[0].value, &shape));
}

/* span(piece): [axis, start, end] */
static Datum span(Builder *builder, const Argument *arguments)
{
    Span found;
    if (!span_of(builder, arguments[0].value, &found))
        return UNDEFINED;
    return datum_dims(builder->worker, (Dim[]){dim_of(found.axis), found.start, found.end}, 3);
}

const Helper prelude_helpers[] = {
    {"computed", computed, {AS_VALUE}},
    {"keeps_digits", keeps_digits, {AS_VALUE, AS_LIST}},
    {"takes_factors", takes_factors, {AS_DATUM, AS_INTS, AS_DATUM, AS_INT}},
    {"is_spare", is_spare, {AS_VALUE}},
    {"fill_value", fill_value, {AS_CALL}},
    {"only_reshapes", is_only_reshape, {AS_VALUE}},
    {"reshaped_like", reshaped_like, {AS_VALUE, AS_VALUE}},
    {"reshaped", reshaped, {AS_VALUE, AS_DIMS}},
    {"span", span, {AS_VALUE}},
    {0},
};
