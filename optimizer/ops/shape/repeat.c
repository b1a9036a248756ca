/* Ops that make a tensor larger by repeating or padding it: Expand, Tile, Pad, CenterCropPad. */
#include "optimizer/ops/infer/broadcast.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"

static void infer_expand(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *data = inference->inputs[0];
    Shape target;
    shape_of_elements(&target, inference->inputs[1]);
    bool valid = true;
    for (int32_t back = 1; back <= target.rank; back++) {
        Dim wanted = target.dims[target.rank - back];
        Dim given = back <= data->rank ? data->dims[data->rank - back] : dim_of(1);
        if (dim_is_number(wanted))
            valid &= wanted.number >= 0 && (!dim_is_number(given) || given.number == 1 ||
                                            wanted.number == 1 || wanted.number == given.number);
    }
    const Type *both[] = {
        data, type_tensor(worker, data->dtype, valid ? target.rank : UNKNOWN_RANK, target.dims)};
    inference->outputs[0] = broadcast_types(worker, data->dtype, both, 2);
    move_elements(inference, 1);
}

static bool evaluate_expand(Evaluation *evaluation)
{
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    const Tensor *data = evaluation->inputs[0];
    Ints dims = tensor_dims(&evaluation->outputs[0]);
    int64_t strides[MAX_RANK];
    if (!to || !broadcast_strides(tensor_dims(data), dims, strides))
        return false;
    strided_copy(size, dims, to, NULL, data->data, strides);
    return true;
}

static void infer_tile(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    Shape shape;
    if (!shape_of_elements(&shape, inference->inputs[1]) || shape.rank != data->rank) {
        output_ranked(inference, data->rank < 0 ? shape.rank : data->rank);
        return;
    }
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = dim_mul(inference->worker, data->dims[axis], shape.dims[axis]);
    output_shaped(inference, &shape);
    move_elements(inference, 1);
}

/* Each axis becomes two, of which the outer one repeats. Those of length 1 are left out, so the
 * rest are fewer than the bits of a size. */
static bool evaluate_tile(Evaluation *evaluation)
{
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (!to || evaluation->outputs[0].size == 0)
        return to;
    const Tensor *data = evaluation->inputs[0];
    int64_t dense[MAX_RANK], dims[MAX_RANK], strides[MAX_RANK];
    strides_dense(tensor_dims(data), dense);
    uint32_t rank = 0;
    for (uint32_t half = 0; half < 2 * data->rank; half++) {
        uint32_t axis = half / 2;
        int64_t repeats = evaluation->outputs[0].dims[axis] / data->dims[axis];
        dims[rank] = half % 2 ? data->dims[axis] : repeats;
        strides[rank] = half % 2 ? dense[axis] : 0;
        rank += dims[rank] > 1;
    }
    strided_copy(size, (Ints){dims, rank}, to, NULL, data->data, strides);
    return true;
}

/* The axes that `list` names, or all if it is absent. False if one is out of range or repeated. */
static bool padded_axes(const Ints *list, int32_t rank, int64_t *axes, uint32_t *count)
{
    Axes set;
    if (rank < 0 || (list && !axes_from_ints(*list, rank, &set)))
        return false;
    *count = list ? list->count : (uint32_t)rank;
    for (uint32_t at = 0; at < *count; at++)
        axes[at] = list ? (list->at[at] + rank) % rank : at;
    return true;
}

static void infer_pad(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *data = inference->inputs[0];
    const Type *pads = inference->inputs[1];
    const Type *named = input_type(inference, 3);
    Ints list;
    int64_t axes[MAX_RANK];
    uint32_t count;
    if ((named && !type_ints(worker, named, &list)) ||
        !padded_axes(named ? &list : NULL, data->rank, axes, &count)) {
        output_ranked(inference, data->rank);
        return;
    }
    Shape shape;
    shape_of_type(&shape, data);
    for (uint32_t at = 0; at < count; at++) {
        Dim added = pads->element_count == 2 * count
                        ? dim_add(worker, pads->elements[at], pads->elements[count + at])
                        : DIM_UNKNOWN;
        shape.dims[axes[at]] = dim_add(worker, shape.dims[axes[at]], added);
    }
    output_shaped(inference, &shape);
}

typedef enum PadMode { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP, PAD_MODES } PadMode;

/* The index that position `at` takes its element from, on an axis of `length`. */
static int64_t pad_source(PadMode mode, int64_t at, int64_t length)
{
    if (at >= 0 && at < length)
        return at;
    switch (mode) {
    case PAD_EDGE:
        return at < 0 ? 0 : length - 1;
    case PAD_REFLECT:
        return at < 0 ? -at : 2 * (length - 1) - at;
    default:
        return (at % length + length) % length;
    }
}

/* `to` is zeroed. */
static void pad_with_constant(const Tensor *data, const int64_t *before, const void *fill,
                              Ints dims, char *to)
{
    size_t size = element_size(data->dtype);
    int64_t from_strides[MAX_RANK] = {0}, to_strides[MAX_RANK], kept[MAX_RANK];
    if (fill)
        strided_copy(size, dims, to, NULL, fill, from_strides);
    strides_dense(tensor_dims(data), from_strides);
    strides_dense(dims, to_strides);
    int64_t skipped = 0, added = 0;
    for (uint32_t axis = 0; axis < dims.count; axis++) {
        int64_t begin = before[axis] > 0 ? before[axis] : 0, end = before[axis] + data->dims[axis];
        kept[axis] = (end < dims.at[axis] ? end : dims.at[axis]) - begin;
        if (kept[axis] <= 0)
            return;
        skipped += (begin - before[axis]) * from_strides[axis];
        added += begin * to_strides[axis];
    }
    strided_copy(size, (Ints){kept, dims.count}, to + (size_t)added * size, to_strides,
                 (const char *)data->data + (size_t)skipped * size, from_strides);
}

/* Makes the output, in which the operand starts at `before`. A NULL `fill` is zero. */
static bool pad_copy(Evaluation *evaluation, PadMode mode, const int64_t *before, const void *fill)
{
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (!to || evaluation->outputs[0].size == 0)
        return to;
    const Tensor *data = evaluation->inputs[0];
    Ints dims = tensor_dims(&evaluation->outputs[0]);
    for (uint32_t axis = 0; axis < data->rank; axis++) {
        int64_t length = data->dims[axis];
        if (before[axis] < -length || before[axis] > dims.at[axis])
            return false;
        /* Runtimes disagree on mirroring what is cropped, or more than there is. */
        int64_t after = dims.at[axis] - length - before[axis];
        if (mode != PAD_CONSTANT && (before[axis] < 0 || after < 0 || length == 0))
            return false;
        if (mode >= PAD_REFLECT && (before[axis] >= length || after >= length))
            return false;
    }
    if (mode == PAD_CONSTANT) {
        pad_with_constant(data, before, fill, dims, to);
        return true;
    }
    int64_t strides[MAX_RANK];
    int64_t index[MAX_RANK] = {0};
    strides_dense(tensor_dims(data), strides);
    do {
        int64_t offset = 0;
        for (uint32_t axis = 0; axis < data->rank; axis++)
            offset +=
                pad_source(mode, index[axis] - before[axis], data->dims[axis]) * strides[axis];
        memcpy(to, (const char *)data->data + (size_t)offset * size, size);
        to += size;
    } while (index_next(dims, index));
    return true;
}

static bool evaluate_pad(Evaluation *evaluation)
{
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    PadMode mode = PAD_CONSTANT;
    while (mode < PAD_MODES && !str_is(call_string(evaluation->call, "mode"), modes[mode]))
        mode++;
    const Tensor *data = evaluation->inputs[0];
    const Tensor *fill = evaluation_input(evaluation, 2);
    const Tensor *named = evaluation_input(evaluation, 3);
    const int64_t *pads = evaluation_ints(evaluation, 1);
    Ints list = {evaluation_ints(evaluation, 3), named ? (uint32_t)tensor_count(named) : 0};
    int64_t axes[MAX_RANK];
    uint32_t count;
    if (mode == PAD_MODES || !pads || (named && !list.at) ||
        (fill && (fill->dtype != data->dtype || tensor_count(fill) != 1)) ||
        !padded_axes(named ? &list : NULL, (int32_t)data->rank, axes, &count) ||
        tensor_count(evaluation->inputs[1]) != 2 * (size_t)count)
        return false;
    int64_t before[MAX_RANK] = {0};
    for (uint32_t at = 0; at < count; at++)
        before[axes[at]] = pads[at];
    return pad_copy(evaluation, mode, before, fill ? fill->data : NULL);
}

static void infer_center_crop_pad(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    const Type *sizes = inference->inputs[1];
    Ints list = call_ints(inference->call, "axes");
    int64_t axes[MAX_RANK];
    uint32_t count;
    if (!padded_axes(list.count ? &list : NULL, data->rank, axes, &count)) {
        output_ranked(inference, data->rank);
        return;
    }
    Shape shape;
    shape_of_type(&shape, data);
    for (uint32_t at = 0; at < count; at++)
        shape.dims[axes[at]] = sizes->element_count == count ? sizes->elements[at] : DIM_UNKNOWN;
    output_shaped(inference, &shape);
}

static bool evaluate_center_crop_pad(Evaluation *evaluation)
{
    const Tensor *data = evaluation->inputs[0];
    Tensor result;
    if (!tensor_for_type(evaluation->worker, evaluation->types[0], &result))
        return false;
    int64_t before[MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < data->rank; axis++)
        before[axis] = (result.dims[axis] - data->dims[axis]) / 2;
    return pad_copy(evaluation, PAD_CONSTANT, before, NULL);
}

static const AttributeSpec pad_attributes[] = {
    {"mode", ATTRIBUTE_STRING, true, .text = "constant"},
    {"pads", ATTRIBUTE_INTS, .until = 11, .operand = 1},
    {"value", ATTRIBUTE_FLOAT, .until = 11, .operand = 2},
    {0}};
static const AttributeSpec center_attributes[] = {{"axes", ATTRIBUTE_INTS}, {0}};

enum { MOVES = OP_MOVES | OP_NEVER_REFUSES };

static const Op ops[] = {
    {"Expand", NULL, 8, 2, 2, 1, MOVES, NULL, infer_expand, evaluate_expand,
     .linear = {{FIRST_OPERAND}}, .fails = expand_fails},
    {"Tile", NULL, 6, 2, 2, 1, MOVES, NULL, infer_tile, evaluate_tile, .linear = {{FIRST_OPERAND}},
     .fails = tile_fails},
    {"Pad", NULL, 2, 2, 4, 1, OP_MOVES, pad_attributes, infer_pad, evaluate_pad,
     .linear = {{FIRST_OPERAND | THIRD_OPERAND}}, .fails = pad_fails},
    {"CenterCropPad", NULL, 18, 2, 2, 1, OP_EXACT, center_attributes, infer_center_crop_pad,
     evaluate_center_crop_pad},
};

const OpFamily repeat_ops = {ops, COUNT_OF(ops)};
