/* Cutting tensors apart: Slice and Split. */
#include "optimizer/ops/shape/slice.h"
#include "optimizer/ops/infer/failure.h"

/* Where a start or an end points on an axis of `length`, before clamping. */
static Dim position_of(Worker *worker, Dim index, Dim length)
{
    if (dim_is_number(index) && index.number >= INT32_MAX && !dim_is_number(length))
        return length; /* exporters write this for "to the end" */
    if (dim_is_number(index) && index.number <= -INT32_MAX && !dim_is_number(length))
        return dim_of(-1);
    if (dim_equal(index, length) || dim_at_most(dim_of(0), index))
        return index;
    if (dim_at_most(index, dim_of(-1)))
        return dim_add(worker, index, length);
    if (dim_at_most(index, dim_of(0)))
        return dim_sub(worker, length, dim_or(worker, dim_sub(worker, dim_of(0), index), length));
    return DIM_UNKNOWN;
}

static Dim clamped(Worker *worker, Dim position, int64_t least, Dim most)
{
    if (dim_equal(position, most))
        return position;
    return dim_min(worker, dim_max(worker, position, dim_of(least)), most);
}

/* How many steps of this size start within a distance. */
static Dim steps_within(Worker *worker, Dim distance, int64_t step)
{
    if (dim_is_number(distance))
        return dim_of(distance.number > 0 ? (distance.number - 1) / step + 1 : 0);
    return dim_floor_div(worker, dim_add(worker, distance, dim_of(step - 1)), dim_of(step));
}

static SliceWindow forward_window(Worker *worker, Dim start, Dim end, int64_t step, Dim length)
{
    Dim first = dim_max(worker, position_of(worker, start, length), dim_of(0));
    Dim last = position_of(worker, end, length);
    if (!dim_equal(last, length))
        last = dim_min(worker, last, length);
    Dim distance = dim_sub(worker, last, first);
    Dim count = steps_within(worker, distance, step);
    return (SliceWindow){
        first, dim_equal(distance, length) ? count : dim_max(worker, count, dim_of(0)), step};
}

static SliceWindow backward_window(Worker *worker, Dim start, Dim end, int64_t step, Dim length)
{
    /* ONNX Runtime reads these ends as "to the start", and the standard does not. */
    if (step == INT64_MIN || dim_is(end, INT32_MAX) || dim_is(end, INT64_MAX))
        return (SliceWindow){DIM_UNKNOWN, DIM_UNKNOWN, step};
    Dim top = dim_sub(worker, length, dim_of(1));
    Dim first = clamped(worker, position_of(worker, start, length), 0, top);
    Dim last = clamped(worker, position_of(worker, end, length), -1, top);
    Dim distance = dim_max(worker, dim_sub(worker, first, last), dim_of(0));
    return (SliceWindow){first, steps_within(worker, distance, -step), step};
}

static SliceWindow window_of(Worker *worker, Dim start, Dim end, Dim step, Dim length)
{
    if (!dim_is_number(step) || step.number == 0)
        return (SliceWindow){DIM_UNKNOWN, DIM_UNKNOWN, 0};
    return step.number > 0 ? forward_window(worker, start, end, step.number, length)
                           : backward_window(worker, start, end, step.number, length);
}

/* Reads an operand that has an element for each sliced axis. An omitted one counts up by `rise`. */
static bool slice_operand(const Type *operand, int32_t count, int64_t first, int64_t rise,
                          Shape *list)
{
    if (operand)
        return shape_of_elements(list, operand) && list->rank == count;
    for (list->rank = 0; list->rank < count; list->rank++)
        list->dims[list->rank] = dim_of(first + rise * list->rank);
    return true;
}

bool slice_windows(Worker *worker, const Type *const *operands, uint32_t count,
                   SliceWindow *windows, Axes *named)
{
    const Type *data = operands[0];
    Shape starts, ends, axes, steps;
    if (data->rank < 0 || !shape_of_elements(&starts, operands[1]) ||
        !slice_operand(operands[2], starts.rank, 0, 0, &ends) ||
        !slice_operand(count > 3 ? operands[3] : NULL, starts.rank, 0, 1, &axes) ||
        !slice_operand(count > 4 ? operands[4] : NULL, starts.rank, 1, 0, &steps))
        return false;
    for (int32_t axis = 0; axis < data->rank; axis++)
        windows[axis] = (SliceWindow){dim_of(0), data->dims[axis], 1};
    *named = 0;
    for (int32_t at = 0; at < starts.rank; at++) {
        int64_t axis = axes.dims[at].number;
        if (!dim_is_number(axes.dims[at]) || !axis_normalize(&axis, data->rank) ||
            axes_have(*named, axis))
            return false;
        *named |= axes_of(axis);
        windows[axis] =
            window_of(worker, starts.dims[at], ends.dims[at], steps.dims[at], data->dims[axis]);
    }
    return true;
}

static void infer_slice(const Inference *inference)
{
    SliceWindow windows[MAX_RANK];
    Axes named;
    Shape shape = {inference->inputs[0]->rank};
    if (!slice_windows(inference->worker, inference->inputs, inference->input_count, windows,
                       &named)) {
        output_ranked(inference, shape.rank);
        return;
    }
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = windows[axis].length;
    output_shaped(inference, &shape);
    move_elements(inference, 1);
}

static bool evaluate_slice(Evaluation *evaluation)
{
    Worker *worker = evaluation->worker;
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (!to || evaluation->outputs[0].size == 0)
        return to;
    const Tensor *data = evaluation->inputs[0];
    const Type *operands[5] = {type_of_tensor(worker, data)};
    for (uint32_t at = 1; at < evaluation->input_count; at++)
        if (evaluation->inputs[at])
            operands[at] = constant_copy(worker, evaluation->inputs[at])->type;
    SliceWindow windows[MAX_RANK];
    Axes named;
    if (!slice_windows(worker, operands, evaluation->input_count, windows, &named))
        return false;
    int64_t strides[MAX_RANK];
    strides_dense(tensor_dims(data), strides);
    const char *from = data->data;
    for (uint32_t axis = 0; axis < data->rank; axis++) {
        from += windows[axis].start.number * strides[axis] * (int64_t)size;
        strides[axis] *= windows[axis].length.number > 1 ? windows[axis].step : 1;
    }
    strided_copy(size, tensor_dims(&evaluation->outputs[0]), to, NULL, from, strides);
    return true;
}

static int64_t slice_run_start(const Inference *inference)
{
    const Type *const *operands = inference->inputs;
    SliceWindow windows[MAX_RANK];
    Axes named;
    if (!slice_windows(inference->worker, operands, inference->input_count, windows, &named))
        return -1;
    int64_t start = 0;
    bool is_long = false; /* along an earlier axis */
    for (int32_t axis = 0; axis < operands[0]->rank; axis++) {
        int64_t whole = operands[0]->dims[axis].number, length = windows[axis].length.number;
        if ((is_long && length != whole) || (length > 1 && windows[axis].step != 1))
            return -1;
        is_long |= length > 1;
        start = start * whole + windows[axis].start.number;
    }
    return start;
}

/* The lengths of a Split's outputs along its axis. They stay unknown if it would fail. */
static void split_lengths(const Inference *inference, Dim whole, Dim *lengths)
{
    Worker *worker = inference->worker;
    const Type *sizes = input_type(inference, 1);
    uint32_t count = inference->call->output_count;
    bool may_be_uneven = call_attribute(inference->call, "num_outputs");
    bool valid = sizes ? !may_be_uneven && sizes->element_count == count
                       : !may_be_uneven || call_int(inference->call, "num_outputs") == count;
    Dim each = may_be_uneven ? steps_within(worker, whole, count)
                             : dim_floor_div(worker, whole, dim_of(count));
    Dim rest = whole;
    for (uint32_t at = 0; valid && at < count; at++) {
        lengths[at] = sizes ? sizes->elements[at] : may_be_uneven && at + 1 == count ? rest : each;
        rest = dim_sub(worker, rest, lengths[at]);
        valid = !dim_is_number(lengths[at]) || lengths[at].number >= 0;
    }
    for (uint32_t at = 0; at < count; at++)
        if (!valid || (dim_is_number(rest) && rest.number != 0))
            lengths[at] = DIM_UNKNOWN;
}

static void infer_split(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *data = inference->inputs[0];
    uint32_t count = inference->call->output_count;
    int64_t axis = call_int(inference->call, "axis");
    if (!axis_normalize(&axis, data->rank)) {
        for (uint32_t at = 0; at < count; at++)
            inference->outputs[at] = type_tensor(worker, data->dtype, UNKNOWN_RANK, NULL);
        return;
    }
    Dim *lengths = SCRATCH(worker, Dim, count);
    split_lengths(inference, data->dims[axis], lengths);
    Shape shape;
    shape_of_type(&shape, data);
    for (uint32_t at = 0; at < count; at++) {
        shape.dims[axis] = lengths[at];
        inference->outputs[at] = type_tensor(worker, data->dtype, shape.rank, shape.dims);
    }
    move_elements(inference, 1);
}

static bool evaluate_split(Evaluation *evaluation)
{
    const Tensor *data = evaluation->inputs[0];
    size_t size = element_size(data->dtype);
    int64_t axis = call_int(evaluation->call, "axis");
    if (!size || !axis_normalize(&axis, data->rank))
        return false;
    int64_t strides[MAX_RANK];
    strides_dense(tensor_dims(data), strides);
    int64_t offset = 0;
    for (uint32_t at = 0; at < evaluation->call->output_count; at++) {
        void *to = evaluation_output(evaluation, at);
        if (!to)
            return false;
        const Tensor *piece = &evaluation->outputs[at];
        if (piece->size)
            strided_copy(size, tensor_dims(piece), to, NULL, (const char *)data->data + offset,
                         strides);
        offset += piece->dims[axis] * strides[axis] * (int64_t)size;
    }
    return true;
}

static int64_t split_run_start(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    int64_t axis = call_int(inference->call, "axis");
    bool leads = axis_normalize(&axis, data->rank);
    for (int64_t before = 0; leads && before < axis; before++)
        leads = dim_is(data->dims[before], 1);
    return leads ? 0 : -1;
}

static const AttributeSpec slice_attributes[] = {
    {"starts", ATTRIBUTE_INTS, .until = 10, .operand = 1},
    {"ends", ATTRIBUTE_INTS, .until = 10, .operand = 2},
    {"axes", ATTRIBUTE_INTS, .until = 10, .operand = 3},
    {0}};
static const AttributeSpec split_attributes[] = {
    {"axis", ATTRIBUTE_INT, true},
    {"split", ATTRIBUTE_INTS, .until = 13, .operand = 1},
    {"num_outputs", ATTRIBUTE_INT, .since = 18},
    {0}};

enum { MOVES = OP_MOVES | OP_NEVER_REFUSES };

static const Op ops[] = {
    {"Slice", NULL, 1, 3, 5, 1, MOVES, slice_attributes, infer_slice, evaluate_slice,
     .run_start = slice_run_start, .linear = {{FIRST_OPERAND}}, .fails = slice_fails},
    {"Split", NULL, 2, 1, 2, ANY_COUNT, MOVES, split_attributes, infer_split, evaluate_split,
     .run_start = split_run_start, .linear = {{FIRST_OPERAND}}, .fails = split_fails},
};

const OpFamily slice_ops = {ops, COUNT_OF(ops)};
