/* Inference for elementwise ops, which carries symbolic elements through them. */
#include "optimizer/ops/elementwise/infer.h"

#include "optimizer/ops/infer/broadcast.h"
#include "optimizer/ops/infer/evaluate.h"

Dtype shared_dtype(const Inference *inference, uint32_t first)
{
    Dtype shared = DTYPE_UNKNOWN;
    for (uint32_t position = first; position < inference->input_count; position++) {
        const Type *type = inference->inputs[position];
        if (!type || type->dtype == DTYPE_UNKNOWN)
            continue;
        if (shared != DTYPE_UNKNOWN && shared != type->dtype)
            return DTYPE_UNKNOWN;
        shared = type->dtype;
    }
    return shared;
}

/* The operand's elements in the result's shape, or NULL. */
static const Dim *elements_spread(Worker *worker, const Type *operand, const Tensor *result)
{
    Tensor layout;
    if (!operand || !operand->elements || !tensor_for_type(worker, operand, &layout))
        return NULL;
    return broadcast_items(worker, operand->elements, sizeof(Dim), tensor_dims(&layout),
                           tensor_dims(result));
}

static const Type *with_elements(const Inference *inference, const Type *type, ElementRule rule)
{
    Worker *worker = inference->worker;
    Tensor result;
    if (!tensor_for_type(worker, type, &result) || tensor_count(&result) > SMALL_ELEMENTS)
        return type;
    const Dim **spread = SCRATCH(worker, const Dim *, inference->input_count);
    for (uint32_t position = 0; position < inference->input_count; position++)
        spread[position] = elements_spread(worker, inference->inputs[position], &result);
    Dim *operands = SCRATCH(worker, Dim, inference->input_count);
    Dim elements[SMALL_ELEMENTS];
    for (size_t index = 0; index < tensor_count(&result); index++) {
        for (uint32_t position = 0; position < inference->input_count; position++)
            operands[position] = spread[position] ? spread[position][index] : DIM_UNKNOWN;
        Dim element = rule(inference, operands);
        elements[index] = dim_unless_wrapped(type->dtype, element);
    }
    return type_with_elements(worker, type, elements);
}

void infer_broadcast(const Inference *inference, Dtype dtype, ElementRule rule)
{
    const Type *type =
        broadcast_types(inference->worker, dtype, inference->inputs, inference->input_count);
    if (rule && (dtype == DTYPE_INT64 || dtype == DTYPE_INT32 || dtype == DTYPE_BOOL))
        type = with_elements(inference, type, rule);
    output_type(inference, 0, type);
}
