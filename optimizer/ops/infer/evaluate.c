/* Running an op's evaluator within bounds on memory and work.
 *
 * Evaluators compute in doubles or in int64s, so that each is written once for all dtypes. */
#include "optimizer/ops/infer/evaluate.h"

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/infer/infer.h"

enum { WORK_LIMIT = 1 << 28 };

bool tensor_for_type(Worker *worker, const Type *type, Tensor *tensor)
{
    size_t size;
    if (!type_size(type, &size))
        return false;
    int64_t *dims = SCRATCH(worker, int64_t, (size_t)type->rank);
    for (int32_t axis = 0; axis < type->rank; axis++)
        dims[axis] = type->dims[axis].number;
    *tensor = (Tensor){type->dtype, (uint32_t)type->rank, dims, .size = size};
    return true;
}

static void *output_allocate(Evaluation *evaluation, uint32_t position, Tensor tensor)
{
    if (position >= evaluation->call->output_count || tensor.size > evaluation->size_left)
        return NULL;
    evaluation->size_left -= tensor.size;
    void *data = SCRATCH(evaluation->worker, char, tensor.size);
    tensor.data = data;
    evaluation->outputs[position] = tensor;
    return data;
}

static bool output_described(const Evaluation *evaluation, uint32_t position, Tensor *tensor)
{
    return position < evaluation->call->output_count &&
           tensor_for_type(evaluation->worker, evaluation->types[position], tensor) &&
           tensor->size <= evaluation->size_left;
}

void *evaluation_output(Evaluation *evaluation, uint32_t position)
{
    Tensor tensor;
    if (!output_described(evaluation, position, &tensor))
        return NULL;
    return output_allocate(evaluation, position, tensor);
}

void *evaluation_output_shaped(Evaluation *evaluation, uint32_t position, Dtype dtype, Ints dims)
{
    size_t size;
    if (dims.count > MAX_RANK || !tensor_size_for(dtype, dims, &size))
        return NULL;
    int64_t *kept = SCRATCH(evaluation->worker, int64_t, dims.count);
    for (uint32_t axis = 0; axis < dims.count; axis++)
        kept[axis] = dims.at[axis];
    return output_allocate(evaluation, position, (Tensor){dtype, dims.count, kept, .size = size});
}

bool evaluation_count(const Evaluation *evaluation, uint32_t position, size_t *count)
{
    Tensor tensor;
    if (!output_described(evaluation, position, &tensor))
        return false;
    *count = tensor_count(&tensor);
    return true;
}

int64_t *evaluation_ints(Evaluation *evaluation, uint32_t position)
{
    const Tensor *tensor = evaluation_input(evaluation, position);
    if (!tensor || !(dtype_is_integer(tensor->dtype) || tensor->dtype == DTYPE_BOOL))
        return NULL;
    size_t count = tensor_count(tensor);
    int64_t *numbers = SCRATCH(evaluation->worker, int64_t, count);
    ints_load(tensor->dtype, tensor->data, count, numbers);
    return numbers;
}

bool evaluation_spend(Evaluation *evaluation, uint64_t steps)
{
    if (steps > evaluation->work_left)
        return false;
    evaluation->work_left -= steps;
    return true;
}

/* So taking one row of a mapped table does not copy the table. */
static bool reads_unaligned(const Call *call)
{
    return call_has(call, OP_MOVES) || call->op->compute_batch;
}

bool evaluate_inferred(Worker *worker, const Call *call, const Tensor *const *inputs,
                       uint32_t count, const Type *const *types, size_t size_limit, Tensor *outputs)
{
    if (!call->op || !call->op->evaluate)
        return false;
    Tensor *loaded = SCRATCH(worker, Tensor, count);
    const Tensor **operands = SCRATCH(worker, const Tensor *, count);
    for (uint32_t position = 0; position < count; position++) {
        if (inputs[position]) {
            bool in_place = (!inputs[position]->deferred && reads_unaligned(call)) ||
                            (position == 0 && call_has(call, OP_READS_IN_ORDER));
            loaded[position] =
                in_place ? *inputs[position] : tensor_loaded(worker, inputs[position]);
            operands[position] = &loaded[position];
        }
    }
    for (uint32_t position = 0; position < call->output_count; position++)
        outputs[position] = (Tensor){0};
    Evaluation evaluation = {worker, call, operands, count, types, outputs, size_limit, WORK_LIMIT};
    bool evaluated = call->op->evaluate(&evaluation);
    for (uint32_t position = 0; position < count; position++)
        tensor_release(&loaded[position]);
    for (uint32_t position = 0; position < call->output_count; position++)
        evaluated &= outputs[position].dtype != DTYPE_UNKNOWN;
    return evaluated;
}

const Type *type_of_operand(Worker *worker, const Tensor *tensor)
{
    if (tensor_count(tensor) > SMALL_ELEMENTS)
        return type_of_tensor(worker, tensor);
    Tensor loaded = tensor_loaded(worker, tensor);
    return constant_copy(worker, &loaded)->type;
}

bool evaluate_call(Worker *worker, const Call *call, const Tensor *const *inputs, uint32_t count,
                   size_t size_limit, Tensor *outputs)
{
    if (!call->op || !call->op->evaluate)
        return false;
    const Type **operands = SCRATCH(worker, const Type *, count);
    for (uint32_t position = 0; position < count; position++)
        operands[position] = inputs[position] ? type_of_operand(worker, inputs[position]) : NULL;
    if (!call_accepts(call, operands, count))
        return false;
    const Type **types = SCRATCH(worker, const Type *, call->output_count);
    infer_outputs(worker, call, operands, count, types);
    return evaluate_inferred(worker, call, inputs, count, types, size_limit, outputs);
}
