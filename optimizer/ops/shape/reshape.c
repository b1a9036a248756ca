/* Ops that keep their operand's bytes, and those that read its shape.
 *
 * In a Reshape's target a 0 copies the operand's dim, and that holds also for an element that is
 * computed and happens to be 0. So a symbolic element is the result's dim only where each case in
 * which it is 0 either copies a 0 or is an error. */
#include "optimizer/ops/shape/reshape.h"
#include "optimizer/ops/infer/failure.h"

Cases empty_cases(Worker *worker, ZeroCauses *causes, const Type *type)
{
    Cases empty = 0;
    for (int32_t axis = 0; axis < type->rank; axis++)
        empty |= dim_zero_cases(worker, causes, type->dims[axis]);
    return empty;
}

static int32_t inferred_axis(const Shape *target)
{
    for (int32_t axis = 0; axis < target->rank; axis++)
        if (dim_is(target->dims[axis], -1))
            return axis;
    return -1;
}

/* Whether element `axis` of the target cannot be -1 without saying so. */
static bool is_plain_size(Worker *worker, const Type *data, const Shape *target, int32_t axis)
{
    Dim size = target->dims[axis];
    if (dim_is_number(size))
        return size.number >= 0;
    if (inferred_axis(target) >= 0 || dim_at_most(dim_of(0), size))
        return true;
    for (int32_t at = 0; at < data->rank; at++)
        if (dim_equal(size, data->dims[at]))
            return true;
    return dim_equal(dims_count(worker, target->dims, target->rank), type_count(worker, data));
}

Cases reshape_failures(Worker *worker, ZeroCauses *causes, const Type *data, const Shape *target,
                       bool allow_zero)
{
    Cases failures = 0;
    Cases empty = 0;
    bool is_plain = true;
    for (int32_t axis = 0; axis < target->rank; axis++) {
        is_plain = is_plain && is_plain_size(worker, data, target, axis);
        Cases zero = dim_zero_cases(worker, causes, target->dims[axis]);
        if (allow_zero)
            empty |= zero;
        else if (axis < data->rank)
            empty |= zero & dim_zero_cases(worker, causes, data->dims[axis]);
        else
            failures |= zero;
    }
    if (is_plain)
        return failures | (empty ^ empty_cases(worker, causes, data));
    /* ONNX forbids a -1 beside a real 0, but ONNX Runtime accepts it. */
    return inferred_axis(target) < 0 || allow_zero ? failures : failures | empty;
}

Cases call_failures(Worker *worker, ZeroCauses *causes, const Call *call, const Type *data,
                    const Type *operand)
{
    Shape target;
    if (!call_is(call, "Reshape") || data->rank < 0 || !shape_of_elements(&target, operand))
        return 0;
    ZeroCauses before = *causes;
    Cases failures = reshape_failures(worker, causes, data, &target, call_int(call, "allowzero"));
    if (!causes->lost)
        return failures;
    *causes = before;
    return 0;
}

/* The dim that element `axis` gives where a 0 copies. */
static Dim size_or_copy(Worker *worker, const Type *data, const Shape *target, int32_t axis)
{
    Dim size = target->dims[axis];
    if (dim_at_most(dim_of(1), size) || (data->rank >= 0 && axis >= data->rank))
        return size;
    if (data->rank < 0)
        return DIM_UNKNOWN;
    if (dim_is(size, 0) || dim_equal(size, data->dims[axis]))
        return data->dims[axis];
    ZeroCauses causes = {0};
    Cases copies = dim_zero_cases(worker, &causes, size);
    copies &= ~dim_zero_cases(worker, &causes, data->dims[axis]);
    if (copies)
        copies &= ~reshape_failures(worker, &causes, data, target, false);
    return copies || causes.lost ? dim_or(worker, size, data->dims[axis]) : size;
}

/* The dim that a -1 at `axis` stands for. Equal dims are struck out first, since their product
 * might grow too large to be known. */
static Dim remaining_size(Worker *worker, const Type *data, const Shape *result, int32_t axis)
{
    Shape rest;
    shape_of_type(&rest, data);
    Dim divisor = dim_of(1);
    for (int32_t other = 0; other < result->rank; other++) {
        if (other == axis)
            continue;
        int32_t at = 0;
        while (at < rest.rank && !dim_equal(rest.dims[at], result->dims[other]))
            at++;
        if (at < rest.rank && !dim_is(rest.dims[at], 0))
            rest.dims[at] = dim_of(1);
        else
            divisor = dim_mul(worker, divisor, result->dims[other]);
    }
    return rest.rank < 0 ? DIM_UNKNOWN
                         : dim_floor_div(worker, dims_count(worker, rest.dims, rest.rank), divisor);
}

/* Sets the output, with the operand's elements. Its dims are unknown if the counts differ. */
static void output_reshaped(const Inference *inference, const Shape *shape)
{
    Worker *worker = inference->worker;
    const Type *data = inference->inputs[0];
    output_shaped(inference, shape);
    Dim before = type_count(worker, data);
    Dim after = type_count(worker, inference->outputs[0]);
    if (dim_is_number(before) && dim_is_number(after) && before.number != after.number)
        output_ranked(inference, shape->rank);
    else if (data->elements)
        inference->outputs[0] = type_with_elements(worker, inference->outputs[0], data->elements);
}

static void infer_reshape(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *data = inference->inputs[0];
    bool allow_zero = call_int(inference->call, "allowzero");
    Shape target;
    shape_of_elements(&target, inference->inputs[1]);
    Shape result = {target.rank};
    for (int32_t axis = 0; axis < target.rank; axis++) {
        if (!is_plain_size(worker, data, &target, axis))
            result.dims[axis] = DIM_UNKNOWN;
        else
            result.dims[axis] =
                allow_zero ? target.dims[axis] : size_or_copy(worker, data, &target, axis);
    }
    int32_t open = target.rank == 1 && !dim_is_known(result.dims[0]) ? 0 : inferred_axis(&target);
    if (open >= 0)
        result.dims[open] = remaining_size(worker, data, &result, open);
    output_reshaped(inference, &result);
}

static void infer_flatten(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    int64_t axis = call_int(inference->call, "axis");
    Shape shape = {2, {axis == 0 ? dim_of(1) : DIM_UNKNOWN, DIM_UNKNOWN}};
    if (data->rank >= 0 && (axis == data->rank || axis_normalize(&axis, data->rank))) {
        int32_t cut = (int32_t)axis;
        shape.dims[0] = dims_count(inference->worker, data->dims, cut);
        shape.dims[1] = dims_count(inference->worker, data->dims + cut, data->rank - cut);
    }
    output_reshaped(inference, &shape);
}

/* The axes of length 1. False if another may be. */
static bool unit_axes(const Type *data, Axes *axes)
{
    *axes = 0;
    for (int32_t axis = 0; axis < data->rank; axis++) {
        Dim dim = data->dims[axis];
        if (!dim_is_number(dim) && !dim_at_most(dim_of(2), dim))
            return false;
        *axes |= dim_is(dim, 1) ? axes_of(axis) : 0;
    }
    return true;
}

static bool squeezed_axes(const Inference *inference, Axes *axes)
{
    const Type *data = inference->inputs[0];
    Ints list;
    if (!input_type(inference, 1))
        return unit_axes(data, axes);
    if (!type_ints(inference->worker, inference->inputs[1], &list))
        return false;
    /* Runtimes disagree on whether an empty list means none or all. */
    if (list.count == 0)
        return unit_axes(data, axes) && *axes == 0;
    return axes_from_ints(list, data->rank, axes);
}

static void infer_squeeze(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    Axes axes;
    Shape shape = {data->rank >= 0 && squeezed_axes(inference, &axes) ? 0 : UNKNOWN_RANK};
    for (int32_t axis = 0; shape.rank >= 0 && axis < data->rank; axis++) {
        if (!axes_have(axes, axis))
            shape_append(&shape, &data->dims[axis], 1);
        else if (dim_is_number(data->dims[axis]) && data->dims[axis].number != 1)
            shape.rank = UNKNOWN_RANK;
    }
    output_reshaped(inference, &shape);
}

static void infer_unsqueeze(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    Dim added = type_count(inference->worker, inference->inputs[1]);
    bool is_ranked = data->rank >= 0 && dim_is_number(added) && added.number <= MAX_RANK;
    int32_t rank = is_ranked ? data->rank + (int32_t)added.number : UNKNOWN_RANK;
    Ints list;
    Axes axes;
    if (!is_ranked || !type_ints(inference->worker, inference->inputs[1], &list) ||
        !axes_from_ints(list, rank, &axes)) {
        output_ranked(inference, rank);
        return;
    }
    Shape shape = {rank};
    for (int32_t axis = 0, from = 0; axis < rank; axis++)
        shape.dims[axis] = axes_have(axes, axis) ? dim_of(1) : data->dims[from++];
    output_reshaped(inference, &shape);
}

static void infer_identity(const Inference *inference)
{
    inference->outputs[0] = inference->inputs[0];
}

static bool evaluate_copy(Evaluation *evaluation)
{
    const Tensor *data = evaluation->inputs[0];
    void *copy = evaluation_output(evaluation, 0);
    if (!copy || evaluation->outputs[0].size != data->size)
        return false;
    if (data->size)
        memcpy(copy, data->data, data->size);
    return true;
}

static int32_t clamped_axis(int64_t axis, int32_t rank)
{
    axis += axis < 0 ? rank : 0;
    return axis < 0 ? 0 : axis > rank ? rank : (int32_t)axis;
}

static void infer_shape(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Call *call = inference->call;
    const Type *data = inference->inputs[0];
    if (data->rank < 0) {
        inference->outputs[0] = type_tensor(worker, DTYPE_INT64, 1, NULL);
        return;
    }
    int32_t start = clamped_axis(call_int(call, "start"), data->rank);
    int32_t end =
        call_attribute(call, "end") ? clamped_axis(call_int(call, "end"), data->rank) : data->rank;
    Dim length = dim_of(end > start ? end - start : 0);
    const Type *vector = type_tensor(worker, DTYPE_INT64, 1, &length);
    inference->outputs[0] = type_with_elements(worker, vector, data->dims + start);
}

static void infer_size(const Inference *inference)
{
    Worker *worker = inference->worker;
    Dim count = type_count(worker, inference->inputs[0]);
    inference->outputs[0] =
        type_with_elements(worker, type_tensor(worker, DTYPE_INT64, 0, NULL), &count);
}

/* For an op whose inference finds the value. */
static bool evaluate_known(Evaluation *evaluation)
{
    const Constant *known = evaluation->types[0]->constant;
    if (known)
        evaluation->outputs[0] = known->tensor;
    return known;
}

static const AttributeSpec reshape_attributes[] = {{"allowzero", ATTRIBUTE_INT, true, .since = 14},
                                                   {0}};
static const AttributeSpec flatten_attributes[] = {{"axis", ATTRIBUTE_INT, true, 1}, {0}};
static const AttributeSpec axes_attributes[] = {{"axes", ATTRIBUTE_INTS, .until = 13, .operand = 1},
                                                {0}};
static const AttributeSpec shape_attributes[] = {
    {"start", ATTRIBUTE_INT, true, .since = 15}, {"end", ATTRIBUTE_INT, .since = 15}, {0}};

enum { RESHAPES = OP_RESHAPES | OP_MOVES | OP_NEVER_REFUSES };

static const Op ops[] = {
    {"Identity", NULL, 1, 1, 1, 1, RESHAPES | OP_COPIES | OP_TIMELESS, NULL, infer_identity,
     evaluate_copy},
    {"Reshape", NULL, 5, 2, 2, 1, RESHAPES, reshape_attributes, infer_reshape, evaluate_copy,
     .fails = reshape_fails},
    {"Flatten", NULL, 1, 1, 1, 1, RESHAPES, flatten_attributes, infer_flatten, evaluate_copy},
    {"Squeeze", NULL, 1, 1, 2, 1, RESHAPES, axes_attributes, infer_squeeze, evaluate_copy,
     .fails = squeeze_fails},
    {"Unsqueeze", NULL, 1, 2, 2, 1, RESHAPES, axes_attributes, infer_unsqueeze, evaluate_copy,
     .fails = unsqueeze_fails},
    {"Shape", NULL, 1, 1, 1, 1, 0, shape_attributes, infer_shape, evaluate_known},
    {"Size", NULL, 1, 1, 1, 1, 0, NULL, infer_size, evaluate_known},
};

const OpFamily reshape_ops = {ops, COUNT_OF(ops)};
