/* Transpose.
 *
 * A band is a run of slices along the result's outermost axis that is longer than 1. For a matrix
 * that is a few columns of the operand, and it takes several cache lines from each row, since
 * reaching a row costs more than reading on. */
#include "optimizer/ops/arrays/strided.h"
#include "optimizer/ops/fold/deferred.h"
#include "optimizer/ops/infer/evaluate.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/infer.h"

enum { SMALL_BAND = 256 << 10, LARGE_BAND = 4 << 20, LEAST_RUN = 64, GOOD_RUN = 512 };

/* The operand, seen in the result's order. */
typedef struct View {
    int64_t dims[MAX_RANK], strides[MAX_RANK];
    uint32_t rank;
    size_t slice; /* the bytes of one step along the first axis */
} View;

/* Fills in the `rank` axes, reversed if the call has no `perm`. False if that is not a permutation
 * of so many. */
static bool transpose_permutation(const Call *call, int32_t rank, int64_t *permutation)
{
    const Attribute *perm = call_attribute(call, "perm");
    if (rank < 0 || (perm && perm->count != (uint32_t)rank))
        return false;
    uint64_t seen = 0;
    for (int32_t axis = 0; axis < rank; axis++) {
        int64_t from = perm ? perm->ints[axis] : rank - 1 - axis;
        if (from < 0 || from >= rank || seen >> from & 1)
            return false;
        seen |= (uint64_t)1 << from;
        permutation[axis] = from;
    }
    return true;
}

/* Axes of length 1 are left out, but one always remains. */
static void view_init(View *view, const Call *call, Ints dims, size_t size)
{
    int64_t permutation[MAX_RANK];
    int64_t strides[MAX_RANK];
    transpose_permutation(call, (int32_t)dims.count, permutation);
    strides_dense(dims, strides);
    view->dims[0] = view->strides[0] = 1;
    view->rank = 0;
    for (uint32_t axis = 0; axis < dims.count; axis++) {
        if (dims.at[permutation[axis]] != 1) {
            view->dims[view->rank] = dims.at[permutation[axis]];
            view->strides[view->rank++] = strides[permutation[axis]];
        }
    }
    view->rank += view->rank == 0;
    view->slice = size * (size_t)dims_product((Ints){view->dims, view->rank}, 1, view->rank);
}

static size_t transpose_band(const Fold *fold, const Tensor *result)
{
    const Tensor *input = fold->inputs[0];
    if (input->deferred)
        return result->size;
    bool is_cached = fold_preloads(fold);
    View view;
    size_t size = element_size(input->dtype);
    view_init(&view, fold->call, tensor_dims(input), size);
    size_t slices = 1;
    size_t run = (size_t)view.strides[0] * size; /* what a slice takes of the operand in one go */
    while (slices * view.slice < SMALL_BAND ||
           slices * run < (!is_cached && slices * view.slice < LARGE_BAND ? GOOD_RUN : LEAST_RUN))
        slices *= 2;
    return slices * view.slice;
}

/* Writes bytes [offset, offset + size) of the result: whole bands, or the rest. */
static void transpose_part(const Call *call, const Tensor *input, size_t offset, size_t size,
                           void *into)
{
    View view;
    size_t step = element_size(input->dtype);
    view_init(&view, call, tensor_dims(input), step);
    const char *from =
        (const char *)input->data + offset / view.slice * (size_t)view.strides[0] * step;
    view.dims[0] = (int64_t)(size / view.slice);
    strided_copy(step, (Ints){view.dims, view.rank}, into, NULL, from, view.strides);
}

static void compute_transposed(Worker *worker, const Fold *fold, const Tensor *result,
                               size_t offset, size_t size, void *into)
{
    Loaded whole = operand_load(worker, fold->inputs[0], 0, result->size);
    transpose_part(fold->call, &whole.tensor, offset, size, into);
    block_free(whole.block);
}

static const Bands transpose_bands = {transpose_band, compute_transposed, .reads_across = true};

static const Type *with_elements(const Inference *inference, const Type *input, const Type *result)
{
    Tensor layout;
    if (!input->elements || input->element_count == 0 ||
        !tensor_for_type(inference->worker, input, &layout))
        return result;
    View view;
    Dim elements[SMALL_ELEMENTS];
    view_init(&view, inference->call, tensor_dims(&layout), sizeof(Dim));
    strided_copy(sizeof(Dim), (Ints){view.dims, view.rank}, elements, NULL, input->elements,
                 view.strides);
    return type_with_elements(inference->worker, result, elements);
}

static void infer_transpose(const Inference *inference)
{
    const Type *input = inference->inputs[0];
    const Attribute *perm = call_attribute(inference->call, "perm");
    int32_t rank = input->rank;
    if (rank == UNKNOWN_RANK && perm && perm->count <= MAX_RANK)
        rank = (int32_t)perm->count;
    int64_t permutation[MAX_RANK];
    Dim dims[MAX_RANK];
    if (!transpose_permutation(inference->call, rank, permutation))
        rank = UNKNOWN_RANK;
    for (int32_t axis = 0; axis < rank; axis++)
        dims[axis] = input->rank == rank ? input->dims[permutation[axis]] : DIM_UNKNOWN;
    const Type *result = type_tensor(inference->worker, input->dtype, rank, dims);
    output_type(inference, 0, rank < 0 ? result : with_elements(inference, input, result));
}

static bool evaluate_transpose(Evaluation *evaluation)
{
    const Tensor *input = evaluation->inputs[0];
    void *data = element_size(input->dtype) > 0 ? evaluation_output(evaluation, 0) : NULL;
    if (data && input->size > 0)
        transpose_part(evaluation->call, input, 0, input->size, data);
    return data != NULL;
}

static const AttributeSpec transpose_attributes[] = {{"perm", ATTRIBUTE_INTS}, {0}};

static const Op ops[] = {
    {"Transpose", NULL, 1, 1, 1, 1, OP_MOVES | OP_NEVER_REFUSES, transpose_attributes,
     infer_transpose, evaluate_transpose, .bands = &transpose_bands, .linear = {{FIRST_OPERAND}},
     .fails = transpose_fails},
};

const OpFamily transpose_ops = {ops, COUNT_OF(ops)};
