/* Ops that make a tensor from a description: Constant, ConstantOfShape, Range, EyeLike, OneHot. */
#include <math.h>

#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"

/* Linking turns every other Constant node into a constant. A sparse one stays as it is. */
static void infer_sparse_constant(const Inference *inference)
{
    const Attribute *value = call_attribute(inference->call, "sparse_value");
    if (!value || value->sparses->dims.count > MAX_RANK)
        return;
    const SparseRecord *sparse = value->sparses;
    Tensor dense = {sparse->values.tensor.dtype, sparse->dims.count, sparse->dims.at};
    inference->outputs[0] = type_of_tensor(inference->worker, &dense);
}

static void infer_constant_of_shape(const Inference *inference)
{
    const Attribute *value = call_attribute(inference->call, "value");
    Shape shape;
    shape_of_elements(&shape, inference->inputs[0]);
    if (value && (value->tensors->opaque || tensor_count(&value->tensors->tensor) != 1))
        return;
    Dtype dtype = value ? value->tensors->tensor.dtype : DTYPE_FLOAT;
    inference->outputs[0] = type_tensor(inference->worker, dtype, shape.rank, shape.dims);
}

static bool evaluate_constant_of_shape(Evaluation *evaluation)
{
    const Attribute *value = call_attribute(evaluation->call, "value");
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (to && value) {
        Tensor fill = tensor_loaded(evaluation->worker, &value->tensors->tensor);
        int64_t count = (int64_t)tensor_count(&evaluation->outputs[0]);
        strided_copy(size, (Ints){&count, 1}, to, NULL, fill.data, (const int64_t[]){0});
    }
    return to;
}

static bool sole_number(const Type *type, double *number)
{
    if (!type->constant || tensor_count(&type->constant->tensor) != 1 ||
        dtype_facts(type->dtype)->class_ == CLASS_OTHER)
        return false;
    *number = tensor_double_at(&type->constant->tensor, 0);
    return true;
}

static Dim length_from_double(double length)
{
    return length >= 0 && length < 0x1p53 ? dim_of((int64_t)length) : DIM_UNKNOWN;
}

static Dim float_range_length(const Type *const *operands)
{
    double start, limit, delta;
    if (!sole_number(operands[0], &start) || !sole_number(operands[1], &limit) ||
        !sole_number(operands[2], &delta) || delta == 0)
        return DIM_UNKNOWN;
    double length = ceil((limit - start) / delta);
    /* Where the precision of the arithmetic decides, runtimes disagree. */
    double distance = (float)limit - (float)start;
    if (operands[0]->dtype != DTYPE_DOUBLE &&
        (ceil(distance / delta) != length || ceilf((float)distance / (float)delta) != length))
        return DIM_UNKNOWN;
    return length < 0 ? dim_of(0) : length_from_double(length);
}

static void infer_range(const Inference *inference)
{
    Worker *worker = inference->worker;
    Shape shape = {1, {DIM_UNKNOWN}};
    Dim start = sole_element(inference->inputs[0]);
    Dim delta = sole_element(inference->inputs[2]);
    if (dtype_is_float(inference->inputs[0]->dtype)) {
        shape.dims[0] = float_range_length(inference->inputs);
    } else if (dim_is_number(delta)) {
        Dim back = dim_sub(worker, start, sole_element(inference->inputs[1]));
        Dim steps = dim_sub(worker, dim_of(0), dim_floor_div(worker, back, delta));
        shape.dims[0] = dim_max(worker, steps, dim_of(0));
    }
    output_shaped(inference, &shape);
    if (!dim_is_number(shape.dims[0]) || shape.dims[0].number > SMALL_ELEMENTS)
        return;
    Dim elements[SMALL_ELEMENTS];
    for (int64_t at = 0; at < shape.dims[0].number; at++)
        elements[at] = at ? dim_add(worker, elements[at - 1], delta) : start;
    inference->outputs[0] = type_with_elements(worker, inference->outputs[0], elements);
}

static bool evaluate_range(Evaluation *evaluation)
{
    Dtype dtype = evaluation->types[0]->dtype;
    const Tensor *start = evaluation->inputs[0];
    const Tensor *delta = evaluation->inputs[2];
    void *to = evaluation_output(evaluation, 0);
    if (!to || delta->dtype != dtype ||
        (dtype_size(dtype) == 2 && dtype_is_float(dtype) &&
         call_int(evaluation->call, "stash_type") != DTYPE_FLOAT))
        return false;
    size_t count = tensor_count(&evaluation->outputs[0]);
    if (!dtype_is_float(dtype)) {
        uint64_t number = (uint64_t)tensor_int_at(start, 0);
        for (size_t at = 0; at < count; at++, number += (uint64_t)tensor_int_at(delta, 0))
            element_set_int(dtype, to, at, (int64_t)number);
        return true;
    }
    /* Runtimes add the delta again and again, rounding each time. */
    double number = tensor_double_at(start, 0);
    for (size_t at = 0; at < count; at++) {
        element_set_double(dtype, to, at, number);
        number += tensor_double_at(delta, 0);
        number = dtype == DTYPE_DOUBLE ? number : (float)number;
    }
    return true;
}

static void infer_eye_like(const Inference *inference)
{
    const Type *like = inference->inputs[0];
    int64_t dtype =
        call_attribute(inference->call, "dtype") ? call_int(inference->call, "dtype") : like->dtype;
    if (dtype >= 0 && dtype < DTYPE_COUNT)
        inference->outputs[0] =
            type_tensor(inference->worker, (Dtype)dtype, 2, like->rank == 2 ? like->dims : NULL);
}

static bool evaluate_eye_like(Evaluation *evaluation)
{
    void *to = evaluation_output(evaluation, 0);
    const Tensor *eye = &evaluation->outputs[0];
    if (!to || dtype_facts(eye->dtype)->class_ == CLASS_OTHER)
        return false;
    int64_t shift = call_int(evaluation->call, "k");
    for (int64_t row = 0; eye->size && row < eye->dims[0]; row++)
        if (shift >= -row && shift < eye->dims[1] - row)
            element_set_int(eye->dtype, to, (size_t)(row * eye->dims[1] + row + shift), 1);
    return true;
}

static void infer_one_hot(const Inference *inference)
{
    const Type *indices = inference->inputs[0];
    Dim depth = sole_element(inference->inputs[1]);
    double number;
    if (sole_number(inference->inputs[1], &number))
        depth = length_from_double(number);
    int64_t axis = call_int(inference->call, "axis");
    Shape shape = {UNKNOWN_RANK};
    if (indices->rank >= 0 && axis_normalize(&axis, indices->rank + 1)) {
        shape.rank = 0;
        shape_append(&shape, indices->dims, (int32_t)axis);
        shape_append(&shape, &depth, 1);
        shape_append(&shape, indices->dims + axis, indices->rank - (int32_t)axis);
    }
    inference->outputs[0] =
        type_tensor(inference->worker, inference->inputs[2]->dtype, shape.rank, shape.dims);
}

static bool evaluate_one_hot(Evaluation *evaluation)
{
    const Tensor *indices = evaluation->inputs[0];
    const Tensor *values = evaluation->inputs[2];
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    const Tensor *result = &evaluation->outputs[0];
    int64_t axis = call_int(evaluation->call, "axis");
    if (!to || tensor_count(values) != 2 || dtype_facts(indices->dtype)->class_ == CLASS_OTHER ||
        !axis_normalize(&axis, result->rank))
        return false;
    size_t depth = (size_t)result->dims[axis];
    size_t inner = (size_t)dims_product(tensor_dims(result), (uint32_t)axis + 1, result->rank);
    for (size_t at = 0, count = tensor_count(result); at < count; at++) {
        double index = tensor_double_at(indices, at / inner / depth * inner + at % inner);
        /* Runtimes disagree on fractions, and on negative indices before opset 11. */
        if (index != trunc(index) || (index < 0 && evaluation->call->opset < 11))
            return false;
        bool hot = index + (index < 0 ? (double)depth : 0) == (double)(at / inner % depth);
        memcpy(to + at * size, (const char *)values->data + hot * size, size);
    }
    return true;
}

static const AttributeSpec constant_attributes[] = {{"sparse_value", ATTRIBUTE_SPARSE, .since = 11},
                                                    {0}};
static const AttributeSpec fill_attributes[] = {{"value", ATTRIBUTE_TENSOR}, {0}};
static const AttributeSpec range_attributes[] = {
    {"stash_type", ATTRIBUTE_INT, true, DTYPE_FLOAT, .since = 27}, {0}};
static const AttributeSpec eye_attributes[] = {
    {"dtype", ATTRIBUTE_INT}, {"k", ATTRIBUTE_INT, true}, {0}};
static const AttributeSpec one_hot_attributes[] = {{"axis", ATTRIBUTE_INT, true, -1}, {0}};

static const Op ops[] = {
    {"Constant", NULL, 1, 0, 0, 1, 0, constant_attributes, infer_sparse_constant},
    {"ConstantOfShape", NULL, 9, 1, 1, 1, OP_EXACT | OP_NEVER_REFUSES, fill_attributes,
     infer_constant_of_shape, evaluate_constant_of_shape, .fails = fill_fails, .typed_by = "value"},
    {"Range", NULL, 11, 3, 3, 1, OP_JUMPS, range_attributes, infer_range, evaluate_range,
     .magnitude = MAGNITUDE_COUNTED},
    {"EyeLike", NULL, 9, 1, 1, 1, OP_EXACT, eye_attributes, infer_eye_like, evaluate_eye_like},
    {"OneHot", NULL, 9, 3, 3, 1, OP_EXACT | OP_JUMPS, one_hot_attributes, infer_one_hot,
     evaluate_one_hot},
};

const OpFamily generate_ops = {ops, COUNT_OF(ops)};
