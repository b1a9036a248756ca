#include "optimizer/ops/nn/rows.h"

Shape shape_of(const Type *type)
{
    Shape shape;
    shape_of_type(&shape, type);
    return shape;
}

void shape_set(Shape *shape, int64_t axis, Dim dim)
{
    if (axis_normalize(&axis, shape->rank))
        shape->dims[axis] = dim;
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

void output_tensor(const Inference *inference, uint32_t position, Dtype dtype, const Shape *shape)
{
    if (position < inference->call->output_count)
        inference->outputs[position] =
            type_tensor(inference->worker, dtype, shape->rank, shape->dims);
}

void output_like(const Inference *inference, uint32_t position, Dtype dtype, const Type *like)
{
    if (position < inference->call->output_count && like)
        inference->outputs[position] =
            type_tensor(inference->worker, dtype, like->rank, like->dims);
}
