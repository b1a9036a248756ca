#include "optimizer/ops/infer/failure.h"

#include "optimizer/ops/infer/function.h"
#include "optimizer/ops/infer/shapes.h"

static bool differ(Dim a, Dim b)
{
    return dim_is_number(a) && dim_is_number(b) && a.number != b.number;
}

/* Whether two lists of dims, aligned at their ends, do not broadcast. */
static bool clash(const Dim *a, int32_t a_count, const Dim *b, int32_t b_count)
{
    for (int32_t back = 1; back <= a_count && back <= b_count; back++) {
        Dim of_a = a[a_count - back], of_b = b[b_count - back];
        if (differ(of_a, of_b) && of_a.number != 1 && of_b.number != 1)
            return true;
    }
    return false;
}

static bool broadcast_fails(const Inference *call)
{
    Dim sizes[MAX_RANK]; /* aligned at the end: a number other than 1, where an operand has one */
    for (int32_t axis = 0; axis < MAX_RANK; axis++)
        sizes[axis] = dim_of(1);
    for (uint32_t at = 0; at < call->input_count; at++) {
        const Type *type = call->inputs[at];
        if (clash(sizes, MAX_RANK, type->dims, type->rank))
            return true;
        for (int32_t axis = 0; axis < type->rank; axis++)
            if (differ(type->dims[axis], dim_of(1)))
                sizes[MAX_RANK - type->rank + axis] = type->dims[axis];
    }
    return false;
}

static bool has_negative(const Type *list)
{
    for (uint32_t at = 0; at < list->element_count; at++)
        if (dim_at_most(list->elements[at], dim_of(-1)))
            return true;
    return false;
}

/* Whether a list of axes, which may be omitted, is out of range. */
static bool axes_fail(const Type *axes, int32_t rank)
{
    for (uint32_t at = 0; axes && rank >= 0 && at < axes->element_count; at++)
        if (dim_is_number(axes->elements[at]) &&
            !axis_normalize(&(int64_t){axes->elements[at].number}, rank))
            return true;
    return false;
}

/* The first operand's dim at the call's `axis`; unknown if there is none. */
static Dim dim_at_axis(const Inference *call)
{
    int64_t axis = call_int(call->call, "axis");
    return axis_normalize(&axis, call->inputs[0]->rank) ? call->inputs[0]->dims[axis] : DIM_UNKNOWN;
}

static bool axis_fails(const Inference *call)
{
    int64_t axis = call_int(call->call, "axis"), rank = call->inputs[0]->rank;
    bool may_follow_last =
        call_is(call->call, "Flatten") || call_is(call->call, "OneHot") || call->call->opset < 11;
    return call_attribute(call->call, "axis") && !call_has(call->call, OP_QUANTIZES) && rank >= 0 &&
           !axis_normalize(&axis, rank + may_follow_last);
}

bool reshape_fails(const Inference *call)
{
    Shape rest, target;
    shape_of_type(&rest, call->inputs[0]);
    shape_of_elements(&target, call->inputs[1]);
    Dim wanted = dim_of(1);
    uint32_t open = 0;
    for (int32_t axis = 0; axis < target.rank; axis++) {
        Dim size = target.dims[axis];
        if (dim_is(size, -1))
            open++;
        else if (!dim_is_number(size))
            wanted = DIM_UNKNOWN;
        else if (size.number < 0)
            return true;
        else if (size.number > 0 || call_int(call->call, "allowzero"))
            wanted = dim_mul(call->worker, wanted, size);
        else if (axis >= rest.rank && rest.rank >= 0)
            return true;
        else if (axis < rest.rank && !dim_is(rest.dims[axis], 0))
            rest.dims[axis] = dim_of(1); /* it is copied, so it counts on neither side */
    }
    Dim held = rest.rank < 0 ? DIM_UNKNOWN : dims_count(call->worker, rest.dims, rest.rank);
    if (open > 1 || target.rank < 0 || !dim_is_number(held) || !dim_is_number(wanted) ||
        held.number == 0)
        return open > 1;
    return wanted.number == 0 ||
           (open ? held.number % wanted.number : held.number != wanted.number);
}

bool squeeze_fails(const Inference *call)
{
    const Type *data = call->inputs[0], *axes = input_type(call, 1);
    for (uint32_t at = 0; axes && axes->constant && at < axes->element_count; at++) {
        int64_t axis = axes->elements[at].number;
        if (axis_normalize(&axis, data->rank) && differ(data->dims[axis], dim_of(1)))
            return true;
    }
    return axes_fail(axes, data->rank);
}

bool unsqueeze_fails(const Inference *call)
{
    int32_t rank = call->inputs[0]->rank;
    return rank >= 0 && axes_fail(call->inputs[1], rank + call->inputs[1]->element_count);
}

bool transpose_fails(const Inference *call)
{
    uint32_t count = call_ints(call->call, "perm").count;
    return count > 0 && call->inputs[0]->rank >= 0 && (int32_t)count != call->inputs[0]->rank;
}

bool slice_fails(const Inference *call)
{
    return axes_fail(input_type(call, 3), call->inputs[0]->rank);
}

bool concat_fails(const Inference *call)
{
    Shape joined = {UNKNOWN_RANK};
    for (uint32_t at = 0; at < call->input_count; at++) {
        const Type *piece = call->inputs[at];
        int64_t axis = call_int(call->call, "axis");
        if (!axis_normalize(&axis, piece->rank))
            continue;
        if (joined.rank < 0)
            shape_of_type(&joined, piece);
        if (joined.rank != piece->rank)
            return true;
        for (int32_t other = 0; other < piece->rank; other++) {
            if (other != axis && differ(joined.dims[other], piece->dims[other]))
                return true;
            if (dim_is_number(piece->dims[other]))
                joined.dims[other] = piece->dims[other];
        }
    }
    return false;
}

bool split_fails(const Inference *call)
{
    const Type *sizes = input_type(call, 1);
    Dim whole = dim_at_axis(call), sum = dim_of(0);
    if (!sizes)
        return !call_attribute(call->call, "num_outputs") && dim_is_number(whole) &&
               whole.number % call->call->output_count != 0;
    for (uint32_t at = 0; at < sizes->element_count; at++)
        sum = dim_add(call->worker, sum, sizes->elements[at]);
    return sizes->element_count > 0 && differ(sum, whole);
}

bool gather_fails(const Inference *call)
{
    Dim length = dim_at_axis(call);
    const Type *indices = call->inputs[1];
    for (uint32_t at = 0; indices->constant && at < indices->element_count; at++)
        if (dim_is_number(length) &&
            !axis_normalize(&(int64_t){indices->elements[at].number}, length.number))
            return true;
    return false;
}

bool expand_fails(const Inference *call)
{
    const Type *data = call->inputs[0], *shape = call->inputs[1];
    return clash(data->dims, data->rank, shape->elements, shape->element_count);
}

bool fill_fails(const Inference *call)
{
    return has_negative(call->inputs[0]);
}

/* Whether the second operand has not `each` elements for each axis of the first. */
static bool list_fails(const Inference *call, int64_t each)
{
    const Type *data = call->inputs[0], *list = call->inputs[1];
    return data->rank >= 0 && list->rank == 1 && differ(list->dims[0], dim_of(each * data->rank));
}

bool tile_fails(const Inference *call)
{
    return list_fails(call, 1);
}

bool pad_fails(const Inference *call)
{
    const Type *axes = input_type(call, 3);
    return axes ? axes_fail(axes, call->inputs[0]->rank) : list_fails(call, 2);
}

bool top_k_fails(const Inference *call)
{
    Dim length = dim_at_axis(call), k = sole_element(call->inputs[1]);
    return differ(length, k) && k.number > length.number;
}

bool matmul_fails(const Inference *call)
{
    const Type *a = call->inputs[0], *b = call->inputs[1];
    if (a->rank <= 0 || b->rank <= 0)
        return a->rank == 0 || b->rank == 0;
    return differ(a->dims[a->rank - 1], b->dims[b->rank > 1 ? b->rank - 2 : 0]) ||
           clash(a->dims, a->rank - 2, b->dims, b->rank - 2);
}

bool gemm_fails(const Inference *call)
{
    const Type *a = call->inputs[0], *b = call->inputs[1];
    if (a->rank != 2 || b->rank != 2)
        return (a->rank >= 0 && a->rank != 2) || (b->rank >= 0 && b->rank != 2);
    return differ(a->dims[call_int(call->call, "transA") == 0],
                  b->dims[call_int(call->call, "transB") != 0]);
}

bool conv_fails(const Inference *call)
{
    const Type *image = call->inputs[0], *kernel = call->inputs[1];
    if (image->rank < 0 || kernel->rank < 2)
        return false;
    Dim groups = dim_of(call_int(call->call, "group"));
    return image->rank != kernel->rank ||
           differ(image->dims[1], dim_mul(call->worker, kernel->dims[1], groups));
}

bool channels_fail(const Inference *call)
{
    const Type *data = call->inputs[0], *scale = call->inputs[1];
    return data->rank >= 2 && scale->rank == 1 && differ(data->dims[1], scale->dims[0]);
}

bool pool_fails(const Inference *call)
{
    int32_t rank = call->inputs[0]->rank;
    return rank >= 0 && rank != 2 + (int64_t)call_ints(call->call, "kernel_shape").count;
}

bool layer_norm_fails(const Inference *call)
{
    const Type *data = call->inputs[0], *scale = call->inputs[1];
    return clash(data->dims, data->rank, scale->dims, scale->rank);
}

bool resize_fails(const Inference *call)
{
    int32_t rank = call->inputs[0]->rank;
    const Type *list = call->inputs[call->input_count - 1]; /* the scales, or else the sizes */
    return rank >= 0 && !call_attribute(call->call, "axes") && call->input_count > 1 && list &&
           list->rank == 1 && !dim_is(list->dims[0], 0) && differ(list->dims[0], dim_of(rank));
}

static bool op_fails(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count)
{
    if (count == 0 || !inputs[0] || !call_accepts(call, inputs, count))
        return false;
    const Inference operands = {worker, call, inputs, count};
    if (call_has(call, OP_BROADCASTS))
        return broadcast_fails(&operands);
    if (axis_fails(&operands) ||
        (call_has(call, OP_REDUCES) && axes_fail(input_type(&operands, 1), inputs[0]->rank)))
        return true;
    return call->op->fails && call->op->fails(&operands);
}

Failure call_failure(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count)
{
    if (call->body_count > 0)
        return NO_FAILURE;
    if (call->function)
        return function_failure(worker, call, inputs, count);
    return op_fails(worker, call, inputs, count) ? FAILS : NO_FAILURE;
}
