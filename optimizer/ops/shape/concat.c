/* Concat. */
#include "optimizer/ops/fold/deferred.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"
#include "parallel/regions.h"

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

/* A Concat's result is rows, each of which is a row of every operand in turn. */
typedef struct Rows {
    size_t count, size; /* of the result's */
    size_t start, part; /* where in a row one operand's bytes lie */
} Rows;

static Rows concat_rows(const Call *call, const Tensor *result)
{
    int64_t axis = call_int(call, "axis");
    axis_normalize(&axis, result->rank);
    size_t count = (size_t)dims_product(tensor_dims(result), 0, (uint32_t)axis);
    return (Rows){count, result->size / count};
}

/* How many of the operand's bytes come before byte `offset` of the result. */
static size_t bytes_before(Rows rows, size_t offset)
{
    size_t into_row = offset % rows.size;
    size_t into_part = into_row < rows.start ? 0 : into_row - rows.start;
    return offset / rows.size * rows.part + (into_part < rows.part ? into_part : rows.part);
}

static void compute_concat(Worker *worker, const Fold *fold, const Tensor *result, size_t offset,
                           size_t size, void *into)
{
    Rows rows = concat_rows(fold->call, result);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        rows.start += rows.part;
        rows.part = input->size / rows.count;
        size_t begin = bytes_before(rows, offset);
        size_t end = bytes_before(rows, offset + size);
        if (begin == end)
            continue;
        ScratchMark mark = scratch_mark(worker);
        Loaded part = operand_take(worker, input, begin, end - begin);
        for (size_t at = begin, next; at < end; at = next) {
            size_t row = at / rows.part;
            next = (row + 1) * rows.part < end ? (row + 1) * rows.part : end;
            memcpy((char *)into + (row * rows.size + rows.start + at % rows.part - offset),
                   (const char *)part.tensor.data + (at - begin), next - at);
        }
        loaded_release(&part);
        scratch_reset(worker, mark);
    }
}

static size_t concat_band(const Fold *fold, const Tensor *result)
{
    Rows rows = concat_rows(fold->call, result);
    size_t band = (LEAST_BAND + (size_t)fold->input_count) * dtype_size(result->dtype);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (!input->deferred)
            continue;
        size_t theirs = input->deferred->band;
        if (rows.count > 1)
            theirs = region_count(theirs, input->size / rows.count) * rows.size;
        band = theirs > band ? theirs : band;
    }
    return band;
}

static const Bands concat_bands = {concat_band, compute_concat};
static const AttributeSpec concat_attributes[] = {{"axis", ATTRIBUTE_INT}, {0}};

static const Op ops[] = {
    {"Concat", NULL, 4, 1, ANY_COUNT, 1, OP_MOVES | OP_NEVER_REFUSES, concat_attributes,
     infer_concat, evaluate_concat, .bands = &concat_bands, .linear = {{EVERY_OPERAND}},
     .along = ALONG_ONE_AXIS, .fails = concat_fails},
};

const OpFamily concat_ops = {ops, COUNT_OF(ops)};
