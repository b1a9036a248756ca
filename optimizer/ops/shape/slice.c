/* Cutting tensors apart: Slice and Split. */
#include "optimizer/ops/shape/slice.h"
#include <inttypes.h>

#include "optimizer/ops/fold/boxes.h"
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

/* Where a Slice of constants starts on each axis, and its steps. Its result is static, which that
 * of a scalar is even if the other operands make no sense. Returns false then. */
static bool slice_steps(Worker *worker, const Tensor *const *inputs, uint32_t count,
                        int64_t *starts, int64_t *steps)
{
    const Type *operands[5] = {type_of_tensor(worker, inputs[0])};
    for (uint32_t at = 1; at < count; at++)
        if (inputs[at])
            operands[at] = constant_copy(worker, inputs[at])->type;
    SliceWindow windows[MAX_RANK];
    Axes named;
    if (!slice_windows(worker, operands, count, windows, &named))
        return false;
    for (uint32_t axis = 0; axis < inputs[0]->rank; axis++) {
        starts[axis] = windows[axis].start.number;
        steps[axis] = windows[axis].length.number > 1 ? windows[axis].step : 1;
    }
    return true;
}

/* Copies `lengths` elements from a dense array of `dims`. */
static void copy_stepped(size_t size, Ints dims, const char *from, const int64_t *starts,
                         const int64_t *steps, const int64_t *lengths, Target to)
{
    int64_t strides[MAX_RANK];
    strides_dense(dims, strides);
    for (uint32_t axis = 0; axis < dims.count; axis++) {
        from += starts[axis] * strides[axis] * (int64_t)size;
        strides[axis] *= steps[axis];
    }
    strided_copy(size, (Ints){lengths, dims.count}, to.at, to.strides, from, strides);
}

static bool evaluate_slice(Evaluation *evaluation)
{
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    if (!to || evaluation->outputs[0].size == 0)
        return to;
    const Tensor *data = evaluation->inputs[0];
    if (data->rank == 0) /* its result is static, whatever nonsense the bounds are */
        return false;
    int64_t starts[MAX_RANK], steps[MAX_RANK];
    if (!slice_steps(evaluation->worker, evaluation->inputs, evaluation->input_count, starts,
                     steps))
        return false;
    copy_stepped(size, tensor_dims(data), data->data, starts, steps, evaluation->outputs[0].dims,
                 (Target){to});
    return true;
}

static void operand_pitches(Worker *worker, const Fold *fold, const Tensor *result,
                            int64_t *pitches)
{
    (void)worker;
    (void)result;
    tensor_pitches(fold->inputs[0], pitches);
}

/* With steps, the box's hull is read and thinned, in parts that fit the cache. */
static void read_stepped(Worker *worker, const Tensor *data, const int64_t *starts,
                         const int64_t *steps, const Box *box, Target target)
{
    Box hull = {box->rank};
    int64_t firsts[MAX_RANK];
    uint32_t longest = 0;
    bool has_steps = false;
    for (uint32_t axis = 0; axis < box->rank; axis++) {
        hull.dims[axis] = (box->dims[axis] - 1) * imaxabs(steps[axis]) + 1;
        firsts[axis] = steps[axis] < 0 ? hull.dims[axis] - 1 : 0;
        hull.start[axis] = starts[axis] + box->start[axis] * steps[axis] - firsts[axis];
        has_steps |= steps[axis] != 1 && box->dims[axis] > 1;
        longest = hull.dims[axis] > hull.dims[longest] ? axis : longest;
    }
    size_t size = element_size(data->dtype);
    if (!has_steps) {
        box_read(worker, data, &hull, target);
    } else if (box_count(&hull) <= CACHED_ELEMENTS) {
        ScratchMark mark = scratch_mark(worker);
        copy_stepped(size, box_dims(&hull), box_loaded(worker, data, &hull, target.keeps_pages),
                     firsts, steps, box->dims, target);
        scratch_reset(worker, mark);
    } else {
        Box half = *box;
        half.dims[longest] /= 2;
        read_stepped(worker, data, starts, steps, &half, target);
        half.start[longest] += half.dims[longest];
        half.dims[longest] = box->dims[longest] - half.dims[longest];
        read_stepped(worker, data, starts, steps, &half, target_of_part(target, size, box, &half));
    }
}

static void compute_sliced(Worker *worker, const Fold *fold, const Tensor *result, const Box *box,
                           Target target)
{
    (void)result;
    int64_t starts[MAX_RANK], steps[MAX_RANK];
    if (!slice_steps(worker, fold->inputs, fold->input_count, starts, steps))
        fail(worker, REGRAFT_ERROR_INTERNAL, "cannot fold Slice after all");
    read_stepped(worker, fold->inputs[0], starts, steps, box, target);
}

static const BoxMethods slice_boxes = {operand_pitches, compute_sliced};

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

static void compute_split(Worker *worker, const Fold *fold, const Tensor *result, const Box *box,
                          Target target)
{
    int64_t axis = call_int(fold->call, "axis");
    axis_normalize(&axis, result->rank);
    Box read = *box;
    for (uint32_t position = 0; position < fold->position; position++)
        read.start[axis] += fold->types[position]->dims[axis].number;
    box_read(worker, fold->inputs[0], &read, target);
}

static const BoxMethods split_boxes = {operand_pitches, compute_split};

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
     .boxes = &slice_boxes, .run_start = slice_run_start, .linear = {{FIRST_OPERAND}},
     .fails = slice_fails},
    {"Split", NULL, 2, 1, 2, ANY_COUNT, MOVES, split_attributes, infer_split, evaluate_split,
     .boxes = &split_boxes, .run_start = split_run_start, .linear = {{FIRST_OPERAND}},
     .fails = split_fails},
};

const OpFamily slice_ops = {ops, COUNT_OF(ops)};
