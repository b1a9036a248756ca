/* Ops whose result's length depends on values: NonZero, Compress and Unique. */
#include <math.h>
#include <stdlib.h>

#include "optimizer/ops/infer/shapes.h"

static void infer_non_zero(const Inference *inference)
{
    /* For a scalar, the standard says 0 rows and ONNX Runtime gives 1. */
    int32_t rank = inference->inputs[0]->rank;
    Dim dims[] = {rank > 0 ? dim_of(rank) : DIM_UNKNOWN, DIM_UNKNOWN};
    inference->outputs[0] = type_tensor(inference->worker, DTYPE_INT64, 2, dims);
}

/* The places of the elements that are not zero. NULL if the dtype has no numbers. */
static int64_t *non_zero_places(Worker *worker, const Tensor *tensor, int64_t *found)
{
    if (dtype_facts(tensor->dtype)->class_ == CLASS_OTHER)
        return NULL;
    size_t count = tensor_count(tensor);
    int64_t *places = SCRATCH(worker, int64_t, count);
    *found = 0;
    for (size_t at = 0; at < count; at++)
        if (tensor_double_at(tensor, at) != 0)
            places[(*found)++] = (int64_t)at;
    return places;
}

static bool evaluate_non_zero(Evaluation *evaluation)
{
    const Tensor *data = evaluation->inputs[0];
    int64_t dims[] = {data->rank, 0};
    int64_t *places = non_zero_places(evaluation->worker, data, &dims[1]);
    if (!places || data->rank == 0)
        return false;
    int64_t *rows = evaluation_output_shaped(evaluation, 0, DTYPE_INT64, (Ints){dims, 2});
    for (int64_t at = 0; rows && at < dims[1]; at++)
        for (uint32_t axis = data->rank; axis-- > 0; places[at] /= data->dims[axis])
            rows[axis * dims[1] + at] = places[at] % data->dims[axis];
    return rows;
}

/* The operand with an unknown length along the axis, or flat if the call has none. */
static void infer_selection(const Inference *inference)
{
    int64_t axis = call_int(inference->call, "axis");
    Shape shape = {1, {DIM_UNKNOWN}};
    if (call_attribute(inference->call, "axis")) {
        shape_of_type(&shape, inference->inputs[0]);
        if (axis_normalize(&axis, shape.rank))
            shape.dims[axis] = DIM_UNKNOWN;
        else
            shape.rank = UNKNOWN_RANK;
    }
    output_shaped(inference, &shape);
}

/* The first operand as `length` slices along the call's axis. */
typedef struct Slices {
    const Tensor *data;
    int64_t axis; /* -1 if it is flattened */
    size_t outer, length, inner;
} Slices;

static bool slices_of(const Evaluation *evaluation, Slices *slices)
{
    const Tensor *data = evaluation->inputs[0];
    int64_t axis = call_int(evaluation->call, "axis");
    *slices = (Slices){data, -1, 1, tensor_count(data), 1};
    if (data->size == 0 || element_size(data->dtype) == 0)
        return false;
    if (!call_attribute(evaluation->call, "axis"))
        return true;
    if (!axis_normalize(&axis, data->rank))
        return false;
    Ints dims = tensor_dims(data);
    *slices =
        (Slices){data, axis, (size_t)dims_product(dims, 0, (uint32_t)axis), (size_t)dims.at[axis],
                 (size_t)dims_product(dims, (uint32_t)axis + 1, dims.count)};
    return true;
}

/* Makes output 0 from the `count` slices that `chosen` names. */
static bool output_slices(Evaluation *evaluation, const Slices *slices, const int64_t *chosen,
                          int64_t count)
{
    const Tensor *data = slices->data;
    int64_t dims[MAX_RANK] = {count};
    uint32_t rank = slices->axis < 0 ? 1 : data->rank;
    for (uint32_t axis = 0; slices->axis >= 0 && axis < rank; axis++)
        dims[axis] = axis == slices->axis ? count : data->dims[axis];
    char *to = evaluation_output_shaped(evaluation, 0, data->dtype, (Ints){dims, rank});
    size_t size = slices->inner * element_size(data->dtype);
    for (size_t outer = 0; to && outer < slices->outer; outer++) {
        const char *from = (const char *)data->data + outer * slices->length * size;
        for (int64_t at = 0; at < count; at++, to += size)
            memcpy(to, from + (size_t)chosen[at] * size, size);
    }
    return to;
}

static bool evaluate_compress(Evaluation *evaluation)
{
    int64_t count = 0;
    const int64_t *chosen = non_zero_places(evaluation->worker, evaluation->inputs[1], &count);
    Slices slices;
    return chosen && slices_of(evaluation, &slices) &&
           tensor_count(evaluation->inputs[1]) <= slices.length &&
           output_slices(evaluation, &slices, chosen, count);
}

static void infer_unique(const Inference *inference)
{
    infer_selection(inference);
    for (uint32_t at = 1; at < inference->call->output_count; at++)
        inference->outputs[at] = type_tensor(inference->worker, DTYPE_INT64, 1, NULL);
}

/* One slice, as something to sort. */
typedef struct Key {
    const Slices *slices;
    int64_t position;
} Key;

static int compare_elements(const Tensor *data, size_t a, size_t b)
{
    if (dtype_facts(data->dtype)->class_ == CLASS_SIGNED)
        return (tensor_int_at(data, a) > tensor_int_at(data, b)) -
               (tensor_int_at(data, a) < tensor_int_at(data, b));
    return (tensor_double_at(data, a) > tensor_double_at(data, b)) -
           (tensor_double_at(data, a) < tensor_double_at(data, b));
}

static int compare_slices(const Key *a, const Key *b)
{
    const Slices *slices = a->slices;
    int order = 0;
    for (size_t at = 0; order == 0 && at < slices->outer * slices->inner; at++) {
        size_t first = at / slices->inner * slices->length * slices->inner + at % slices->inner;
        order = compare_elements(slices->data, first + (size_t)a->position * slices->inner,
                                 first + (size_t)b->position * slices->inner);
    }
    return order;
}

static int compare_keys(const void *first, const void *second)
{
    const Key *a = first, *b = second;
    int order = compare_slices(a, b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static bool is_ordered(const Tensor *data)
{
    for (size_t at = 0; dtype_is_float(data->dtype) && at < tensor_count(data); at++)
        if (isnan(tensor_double_at(data, at)))
            return false;
    return dtype_facts(data->dtype)->class_ != CLASS_OTHER && data->dtype != DTYPE_UINT64;
}

static bool output_list(Evaluation *evaluation, uint32_t position, const int64_t *list,
                        int64_t count)
{
    if (position >= evaluation->call->output_count)
        return true;
    void *to = evaluation_output_shaped(evaluation, position, DTYPE_INT64, (Ints){&count, 1});
    return to && memcpy(to, list, (size_t)count * sizeof *list);
}

static bool evaluate_unique(Evaluation *evaluation)
{
    enum { STEPS_PER_ELEMENT = 64 }; /* for sorting */
    Worker *worker = evaluation->worker;
    Slices slices;
    if (!slices_of(evaluation, &slices) ||
        !evaluation_spend(evaluation, tensor_count(slices.data) * STEPS_PER_ELEMENT) ||
        !is_ordered(slices.data))
        return false;
    size_t length = slices.length;
    Key *keys = SCRATCH(worker, Key, length);
    for (size_t at = 0; at < length; at++)
        keys[at] = (Key){&slices, (int64_t)at};
    qsort(keys, length, sizeof *keys, compare_keys);
    int64_t *earliest = SCRATCH(worker, int64_t, length); /* of the slices that equal each */
    for (size_t at = 0; at < length; at++) {
        bool repeats = at > 0 && compare_slices(&keys[at - 1], &keys[at]) == 0;
        earliest[keys[at].position] = repeats ? earliest[keys[at - 1].position] : keys[at].position;
    }
    int64_t *chosen = SCRATCH(worker, int64_t, length);
    int64_t *inverse = SCRATCH(worker, int64_t, length);
    int64_t *counts = SCRATCH(worker, int64_t, length);
    int64_t count = 0;
    bool sorted = call_int(evaluation->call, "sorted");
    for (size_t at = 0; at < length; at++) {
        int64_t position = sorted ? keys[at].position : (int64_t)at;
        if (earliest[position] == position) {
            inverse[position] = count;
            chosen[count++] = position;
        }
        inverse[position] = inverse[earliest[position]];
        counts[inverse[position]]++;
    }
    return output_slices(evaluation, &slices, chosen, count) &&
           output_list(evaluation, 1, chosen, count) &&
           output_list(evaluation, 2, inverse, (int64_t)length) &&
           output_list(evaluation, 3, counts, count);
}

/* Compress has only the second. */
static const AttributeSpec unique_attributes[] = {
    {"sorted", ATTRIBUTE_INT, true, 1}, {"axis", ATTRIBUTE_INT}, {0}};

static const Op ops[] = {
    {"NonZero", NULL, 9, 1, 1, 1, OP_JUMPS, NULL, infer_non_zero, evaluate_non_zero},
    {"Compress", NULL, 9, 2, 2, 1, OP_MOVES, unique_attributes + 1, infer_selection,
     evaluate_compress},
    {"Unique", NULL, 11, 1, 1, 4, OP_EXACT, unique_attributes, infer_unique, evaluate_unique},
};

const OpFamily select_ops = {ops, COUNT_OF(ops)};
