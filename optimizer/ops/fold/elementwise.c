/* Boxes of elementwise folds. A box is computed in parts that fit the cache, with its axes in the
 * order of its target, so that any transposing is left to the operands. */
#include "optimizer/ops/fold/batch.h"
#include "optimizer/ops/fold/boxes.h"

/* Operands that broadcast are small beside the others, so they count only if all do. */
static void elementwise_pitches(Worker *worker, const Fold *fold, const Tensor *result,
                                int64_t *pitches)
{
    (void)worker;
    bool has_full = false;
    for (uint32_t axis = 0; axis < result->rank; axis++)
        pitches[axis] = INT64_MAX;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (input && tensor_count(input) == tensor_count(result)) {
            pitches_meet(input, result, pitches);
            has_full = true;
        }
    }
    if (!has_full)
        tensor_pitches(&(Tensor){result->dtype, result->rank, result->dims}, pitches);
}

/* What a box of the result reads of an operand, as a dense tensor whose axes lie in `order`. */
static Tensor operand_part(Worker *worker, const Tensor *operand, const Box *box,
                           const uint32_t *order, bool keeps_pages)
{
    uint32_t missing = box->rank - operand->rank;
    Box read = {operand->rank};
    int64_t lengths[MAX_RANK], strides[MAX_RANK], *dims = SCRATCH(worker, int64_t, box->rank);
    for (uint32_t axis = 0; axis < box->rank; axis++) {
        bool repeats = axis < missing || operand->dims[axis - missing] == 1;
        lengths[axis] = repeats ? 1 : box->dims[axis];
        if (axis >= missing) {
            read.start[axis - missing] = repeats ? 0 : box->start[axis];
            read.dims[axis - missing] = lengths[axis];
        }
    }
    for (uint32_t at = 0; at < box->rank; at++)
        dims[at] = lengths[order[at]];
    strides_in_order((Ints){lengths, box->rank}, order, strides);
    size_t size = box_count(&read) * dtype_size(operand->dtype);
    char *data = scratch_unzeroed(worker, size);
    box_read(worker, operand, &read, (Target){data, strides + missing, keeps_pages});
    return (Tensor){operand->dtype, box->rank, dims, data, size};
}

static void compute_part(Worker *worker, const Fold *fold, Dtype dtype, const Box *box,
                         const uint32_t *order, Target target)
{
    Tensor *parts = SCRATCH(worker, Tensor, fold->input_count);
    const Tensor **inputs = SCRATCH(worker, const Tensor *, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (!input)
            continue;
        bool is_repeated = position > 0 && input == fold->inputs[position - 1]; /* in a square */
        parts[position] = is_repeated ? parts[position - 1]
                                      : operand_part(worker, input, box, order, target.keeps_pages);
        inputs[position] = &parts[position];
    }
    int64_t dims[MAX_RANK], strides[MAX_RANK];
    strides_in_order(box_dims(box), order, strides);
    bool is_dense = true;
    for (uint32_t axis = 0; axis < box->rank; axis++) {
        dims[axis] = box->dims[order[axis]];
        is_dense &= box->dims[axis] == 1 || strides[axis] == target.strides[axis];
    }
    size_t count = box_count(box), size = dtype_size(dtype);
    char *into = is_dense ? target.at : scratch_unzeroed(worker, count * size);
    batches_compute(worker, fold->call, inputs, fold->input_count,
                    &(Tensor){dtype, box->rank, dims}, into);
    if (!is_dense)
        strided_copy(size, box_dims(box), target.at, target.strides, into, strides);
}

static void compute_elementwise(Worker *worker, const Fold *fold, const Tensor *result,
                                const Box *box, Target target)
{
    uint32_t order[MAX_RANK];
    int64_t pitches[MAX_RANK], shape[MAX_RANK];
    axes_descending(box->rank, target.strides, order);
    elementwise_pitches(worker, fold, result, pitches);
    box_choose_shape(box, pitches, LONG_RUN, CACHED_ELEMENTS, CACHED_ELEMENTS, shape);
    ScratchMark mark = scratch_mark(worker);
    for (size_t index = 0, count = box_tile_count(box, shape); index < count; index++) {
        Box part = box_tile(box, shape, index);
        compute_part(worker, fold, result->dtype, &part, order,
                     target_of_part(target, dtype_size(result->dtype), box, &part));
        scratch_reset(worker, mark);
    }
}

const BoxMethods elementwise_boxes = {elementwise_pitches, compute_elementwise};
