/* Concat. */
#include "optimizer/ops/fold/boxes.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"

static bool is_never_empty(const Type *piece)
{
    bool filled = piece->rank >= 0;
    for (int32_t axis = 0; filled && axis < piece->rank; axis++)
        filled = dim_least(piece->dims[axis]) > 0;
    return filled;
}

/* Takes in what one more operand says of the axes that are not joined. False if it does not fit.
 * ONNX Runtime lets an empty operand have any dims, so unless `shape` is that of one which cannot
 * be empty, only the dims that all share are known. */
static bool concat_agree(Shape *shape, bool is_settled, const Type *piece, int64_t axis)
{
    for (int32_t at = 0; at < shape->rank; at++) {
        Dim *dim = &shape->dims[at];
        Dim other = at < piece->rank ? piece->dims[at] : DIM_UNKNOWN;
        if (at == axis || dim_equal(*dim, other))
            continue;
        if (dim_is_number(*dim) && dim_is_number(other))
            return false;
        *dim = is_settled ? *dim : DIM_UNKNOWN;
    }
    return piece->rank < 0 || piece->rank == shape->rank;
}

static void infer_concat(const Inference *inference)
{
    const Type *model = inference->inputs[0];
    bool is_settled = false;
    Dtype dtype = DTYPE_UNKNOWN;
    bool valid = true;
    for (uint32_t at = 0; at < inference->input_count; at++) {
        const Type *piece = inference->inputs[at];
        if (!is_settled && ((is_settled = is_never_empty(piece)) || model->rank < 0))
            model = piece;
        dtype = dtype == DTYPE_UNKNOWN ? piece->dtype : dtype;
        valid &= piece->dtype == dtype || piece->dtype == DTYPE_UNKNOWN;
    }
    int64_t axis = call_int(inference->call, "axis");
    Shape shape;
    shape_of_type(&shape, model);
    valid = valid && axis_normalize(&axis, shape.rank);
    Dim *lengths = SCRATCH(inference->worker, Dim, inference->input_count);
    for (uint32_t at = 0; valid && at < inference->input_count; at++) {
        const Type *piece = inference->inputs[at];
        valid = (at > 0 && piece == inference->inputs[at - 1]) ||
                concat_agree(&shape, is_settled, piece, axis);
        lengths[at] = axis < piece->rank ? piece->dims[axis] : DIM_UNKNOWN;
    }
    if (valid)
        shape.dims[axis] = dim_join(inference->worker, lengths, inference->input_count);
    inference->outputs[0] =
        type_tensor(inference->worker, dtype, valid ? shape.rank : UNKNOWN_RANK, shape.dims);
    move_elements(inference, inference->input_count);
}

static bool evaluate_concat(Evaluation *evaluation)
{
    size_t size;
    char *to = evaluation_moved(evaluation, &size);
    const Tensor *whole = &evaluation->outputs[0];
    int64_t axis = call_int(evaluation->call, "axis");
    if (!to || !axis_normalize(&axis, whole->rank))
        return false;
    int64_t strides[MAX_RANK];
    strides_dense(tensor_dims(whole), strides);
    for (uint32_t at = 0; whole->size && at < evaluation->input_count; at++) {
        const Tensor *piece = evaluation->inputs[at];
        strided_copy(size, tensor_dims(piece), to, strides, piece->data, NULL);
        to += piece->dims[axis] * strides[axis] * (int64_t)size;
    }
    return true;
}

static void joined_pitches(Worker *worker, const Fold *fold, const Tensor *result, int64_t *pitches)
{
    (void)worker;
    for (uint32_t axis = 0; axis < result->rank; axis++)
        pitches[axis] = INT64_MAX;
    for (uint32_t position = 0; position < fold->input_count; position++)
        if (fold->inputs[position]->size > 0)
            pitches_meet(fold->inputs[position], result, pitches);
}

static void compute_joined(Worker *worker, const Fold *fold, const Tensor *result, const Box *box,
                           Target target)
{
    int64_t axis = call_int(fold->call, "axis");
    axis_normalize(&axis, result->rank);
    int64_t first = box->start[axis], last = first + box->dims[axis], begin = 0;
    Box part = *box;
    for (const Tensor *const *piece = fold->inputs; begin < last; piece++) {
        int64_t end = begin + (*piece)->dims[axis];
        part.start[axis] = begin > first ? begin : first;
        part.dims[axis] = (end < last ? end : last) - part.start[axis];
        if (part.dims[axis] > 0) {
            Target place = target_of_part(target, element_size(result->dtype), box, &part);
            part.start[axis] -= begin;
            box_read(worker, *piece, &part, place);
        }
        begin = end;
    }
}

static const BoxMethods concat_boxes = {joined_pitches, compute_joined};
static const AttributeSpec concat_attributes[] = {{"axis", ATTRIBUTE_INT}, {0}};

static const Op ops[] = {
    {"Concat", NULL, 4, 1, ANY_COUNT, 1, OP_MOVES | OP_NEVER_REFUSES, concat_attributes,
     infer_concat, evaluate_concat, .boxes = &concat_boxes, .linear = {{EVERY_OPERAND}},
     .along = ALONG_ONE_AXIS, .fails = concat_fails},
};

const OpFamily concat_ops = {ops, COUNT_OF(ops)};
