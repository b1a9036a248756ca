#include "optimizer/ops/infer/shapes.h"

void shape_of_type(Shape *shape, const Type *type)
{
    shape->rank = 0;
    shape_append(shape, type->dims, type->rank);
}

bool shape_of_elements(Shape *shape, const Type *type)
{
    shape->rank = UNKNOWN_RANK;
    if (!type || type->rank != 1 || !dim_is_number(type->dims[0]) ||
        type->dims[0].number > MAX_RANK)
        return false;
    shape->rank = (int32_t)type->dims[0].number;
    for (int32_t at = 0; at < shape->rank; at++)
        shape->dims[at] = type->elements ? type->elements[at] : DIM_UNKNOWN;
    return true;
}

void shape_append(Shape *shape, const Dim *dims, int32_t count)
{
    if (shape->rank < 0 || count < 0 || shape->rank + count > MAX_RANK) {
        shape->rank = UNKNOWN_RANK;
        return;
    }
    for (int32_t at = 0; at < count; at++)
        shape->dims[shape->rank++] = dims[at];
}

Dim dims_count(Worker *worker, const Dim *dims, int32_t count)
{
    Dim product = dim_of(1);
    for (int32_t at = 0; at < count; at++)
        product = dim_mul(worker, product, dims[at]);
    return product;
}

bool axes_from_ints(Ints list, int32_t rank, Axes *axes)
{
    *axes = 0;
    for (uint32_t at = 0; at < list.count; at++) {
        int64_t axis = list.at[at];
        if (rank > MAX_RANK || !axis_normalize(&axis, rank) || axes_have(*axes, axis))
            return false;
        *axes |= axes_of(axis);
    }
    return true;
}

Dim sole_element(const Type *type)
{
    return type->element_count == 1 ? type->elements[0] : DIM_UNKNOWN;
}

void output_shaped(const Inference *inference, const Shape *shape)
{
    inference->outputs[0] =
        type_tensor(inference->worker, inference->inputs[0]->dtype, shape->rank, shape->dims);
}

void output_ranked(const Inference *inference, int32_t rank)
{
    inference->outputs[0] = type_tensor(inference->worker, inference->inputs[0]->dtype, rank, NULL);
}

void infer_like_first(const Inference *inference)
{
    const Type *first = inference->inputs[0];
    inference->outputs[0] = type_with_dtype(inference->worker, first, first->dtype);
}

/* The type as one of int64, if it is small and static; else NULL. */
static const Type *as_tickets(Worker *worker, const Type *type)
{
    Dim count = type_count(worker, type);
    bool is_small = dim_is_number(count) && count.number <= SMALL_ELEMENTS;
    return is_small ? type_with_dtype(worker, type, DTYPE_INT64) : NULL;
}

/* Adds the elements of `type` to `pool`, and gives a tensor of their places there. */
static const Tensor *tickets_for(Worker *worker, const Type *type, Dim *pool, uint32_t *pooled)
{
    const Type *ticket_type = as_tickets(worker, type);
    Tensor *tensor = SCRATCH(worker, Tensor, 1);
    if (!ticket_type || !tensor_for_type(worker, ticket_type, tensor))
        return NULL;
    size_t count = tensor_count(tensor);
    int64_t *tickets = SCRATCH(worker, int64_t, count);
    for (size_t at = 0; at < count; at++) {
        tickets[at] = *pooled;
        pool[(*pooled)++] = type->elements ? type->elements[at] : DIM_UNKNOWN;
    }
    tensor->data = tickets;
    return tensor;
}

static bool has_symbols(const Inference *inference, uint32_t data_count)
{
    bool any_known = false;
    bool all_constant = true;
    for (uint32_t at = 0; at < inference->input_count; at++) {
        const Type *input = inference->inputs[at];
        if (at >= data_count && input && !input->constant)
            return false;
        any_known |= at < data_count && input->elements;
        all_constant &= !input || input->constant;
    }
    return any_known && !all_constant;
}

/* The op's own evaluator does the moving, on tickets that stand for the elements. */
void move_elements(const Inference *inference, uint32_t data_count)
{
    Worker *worker = inference->worker;
    uint32_t output_count = inference->call->output_count;
    if (data_count > SMALL_ELEMENTS || !has_symbols(inference, data_count))
        return;
    const Type **types = SCRATCH(worker, const Type *, output_count);
    for (uint32_t at = 0; at < output_count; at++) {
        types[at] = as_tickets(worker, inference->outputs[at]);
        if (!types[at])
            return;
    }
    Dim *pool = SCRATCH(worker, Dim, (size_t)data_count * SMALL_ELEMENTS);
    uint32_t pooled = 0;
    const Tensor **inputs = SCRATCH(worker, const Tensor *, inference->input_count);
    for (uint32_t at = 0; at < inference->input_count; at++) {
        const Type *input = inference->inputs[at];
        if (!input)
            continue;
        inputs[at] =
            at < data_count ? tickets_for(worker, input, pool, &pooled) : &input->constant->tensor;
        if (!inputs[at])
            return;
    }
    Tensor *moved = SCRATCH(worker, Tensor, output_count);
    if (!evaluate_inferred(worker, inference->call, inputs, inference->input_count, types, SIZE_MAX,
                           moved))
        return;
    for (uint32_t output = 0; output < output_count; output++) {
        Dim elements[SMALL_ELEMENTS];
        for (size_t at = 0; at < tensor_count(&moved[output]); at++)
            elements[at] = pool[tensor_int_at(&moved[output], at)];
        inference->outputs[output] =
            type_with_elements(worker, inference->outputs[output], elements);
    }
}

char *evaluation_moved(Evaluation *evaluation, size_t *size)
{
    *size = element_size(evaluation->types[0]->dtype);
    return *size ? evaluation_output(evaluation, 0) : NULL;
}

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

/* Exporters cast shapes to int32 and back, so there a dim is taken to be below 2^30. They also
 * multiply all dims of a tensor in int64, so there only what wraps for small dims is given up. */
Dim dim_unless_wrapped(Dtype dtype, Dim element)
{
    bool is_narrow = dtype == DTYPE_INT32,
         fits = !is_narrow || element.number == (int32_t)element.number;
    if (!dim_is_number(element))
        fits = is_narrow ? dim_magnitude(element, 0x1p30 - 1) < 0x1p31
                         : dim_magnitude(element, 0x1p9) < 0x1p63;
    return fits ? element : DIM_UNKNOWN;
}
