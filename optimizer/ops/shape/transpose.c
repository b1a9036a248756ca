/* Transpose. */
#include "optimizer/ops/fold/boxes.h"
#include "optimizer/ops/infer/evaluate.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/infer.h"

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

/* Copies a dense array of `dims` elements of `size` bytes into the result's order. */
static void transpose_array(const Call *call, size_t size, Ints dims, void *to, const void *from)
{
    int64_t permutation[MAX_RANK], dense[MAX_RANK], lengths[MAX_RANK], strides[MAX_RANK];
    transpose_permutation(call, (int32_t)dims.count, permutation);
    strides_dense(dims, dense);
    for (uint32_t axis = 0; axis < dims.count; axis++) {
        lengths[axis] = dims.at[permutation[axis]];
        strides[axis] = dense[permutation[axis]];
    }
    strided_copy(size, (Ints){lengths, dims.count}, to, NULL, from, strides);
}

static void transposed_pitches(Worker *worker, const Fold *fold, const Tensor *result,
                               int64_t *pitches)
{
    (void)worker;
    int64_t permutation[MAX_RANK], theirs[MAX_RANK];
    transpose_permutation(fold->call, (int32_t)result->rank, permutation);
    tensor_pitches(fold->inputs[0], theirs);
    for (uint32_t axis = 0; axis < result->rank; axis++)
        pitches[axis] = theirs[permutation[axis]];
}

static void compute_transposed(Worker *worker, const Fold *fold, const Tensor *result,
                               const Box *box, Target target)
{
    int64_t permutation[MAX_RANK], strides[MAX_RANK];
    transpose_permutation(fold->call, (int32_t)result->rank, permutation);
    Box read = {box->rank};
    for (uint32_t axis = 0; axis < box->rank; axis++) {
        read.start[permutation[axis]] = box->start[axis];
        read.dims[permutation[axis]] = box->dims[axis];
        strides[permutation[axis]] = target.strides[axis];
    }
    target.strides = strides;
    box_read(worker, fold->inputs[0], &read, target);
}

static const BoxMethods transpose_boxes = {transposed_pitches, compute_transposed};

static const Type *with_elements(const Inference *inference, const Type *input, const Type *result)
{
    Tensor layout;
    if (!input->elements || input->element_count == 0 ||
        !tensor_for_type(inference->worker, input, &layout))
        return result;
    Dim elements[SMALL_ELEMENTS];
    transpose_array(inference->call, sizeof(Dim), tensor_dims(&layout), elements, input->elements);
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
        transpose_array(evaluation->call, element_size(input->dtype), tensor_dims(input), data,
                        input->data);
    return data != NULL;
}

static int64_t transpose_run_start(const Inference *inference)
{
    int64_t permutation[MAX_RANK];
    int32_t rank = inference->inputs[0]->rank;
    bool keeps_order = transpose_permutation(inference->call, rank, permutation);
    for (int32_t axis = 0; keeps_order && axis < rank; axis++)
        keeps_order = permutation[axis] == axis;
    return keeps_order ? 0 : -1;
}

static const AttributeSpec transpose_attributes[] = {{"perm", ATTRIBUTE_INTS}, {0}};

static const Op ops[] = {
    {"Transpose", NULL, 1, 1, 1, 1, OP_MOVES | OP_NEVER_REFUSES, transpose_attributes,
     infer_transpose, evaluate_transpose, .boxes = &transpose_boxes,
     .run_start = transpose_run_start, .linear = {{FIRST_OPERAND}}, .fails = transpose_fails},
};

const OpFamily transpose_ops = {ops, COUNT_OF(ops)};
