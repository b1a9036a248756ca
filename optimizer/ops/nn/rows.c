#include "optimizer/ops/nn/rows.h"

Outline outline_of(const Type *type)
{
    Outline outline = {type ? type->rank : UNKNOWN_RANK};
    for (int32_t axis = 0; axis < outline.rank; axis++)
        outline.dims[axis] = type->dims[axis];
    return outline;
}

void outline_push(Outline *outline, Dim dim)
{
    if (outline->rank == MAX_RANK)
        outline->rank = UNKNOWN_RANK;
    if (outline->rank != UNKNOWN_RANK)
        outline->dims[outline->rank++] = dim;
}

void outline_set(Outline *outline, int64_t axis, Dim dim)
{
    if (axis_normalize(&axis, outline->rank))
        outline->dims[axis] = dim;
}

Dim dim_at(const Type *type, int64_t axis)
{
    return type && axis_normalize(&axis, type->rank) ? type->dims[axis] : DIM_UNKNOWN;
}

Dim dim_either(Dim a, Dim b)
{
    return dim_is_number(a) || (dim_is_known(a) && !dim_is_number(b)) ? a : b;
}

Dim element_at(const Type *type, uint32_t index)
{
    return type && type->elements && index < type->element_count ? type->elements[index]
                                                                 : DIM_UNKNOWN;
}

Dtype dtype_attribute(const Call *call, const char *name, Dtype fallback)
{
    int64_t code = call_int(call, name);
    if (code == 0)
        return fallback;
    return code > 0 && code <= INT32_MAX ? (Dtype)code : DTYPE_UNKNOWN;
}

void output_outline(const Inference *inference, uint32_t position, Dtype dtype,
                    const Outline *outline)
{
    if (position < inference->call->output_count)
        inference->outputs[position] =
            type_tensor(inference->worker, dtype, outline->rank, outline->dims);
}

void output_like(const Inference *inference, uint32_t position, Dtype dtype, const Type *like)
{
    if (position < inference->call->output_count && like)
        inference->outputs[position] =
            type_tensor(inference->worker, dtype, like->rank, like->dims);
}

void infer_like_operand(const Inference *inference)
{
    output_like(inference, 0, inference->inputs[0]->dtype, inference->inputs[0]);
}
