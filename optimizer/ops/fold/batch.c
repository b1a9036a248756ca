/* Batches of elementwise work.
 *
 * An operand with the result's shape is read in place. One that broadcasts is spread into a buffer
 * first, a run at a time, so that every op's loop sees plain arrays. */
#include "optimizer/ops/fold/batch.h"

#include <math.h>

#include "optimizer/ops/arrays/strided.h"
#include "optimizer/ops/infer/broadcast.h"

struct BatchOperand {
    const char *data;
    size_t size;       /* of an element */
    uint32_t rank;     /* 0 if nothing repeats */
    StridedAxis *axes; /* of a copy that spreads it over the result */
};

/* Spreads the operand over `count` elements of the result, from element `first` on. */
static inline __attribute__((always_inline)) void spread(size_t size, const BatchOperand *operand,
                                                         size_t first, size_t count, char *to)
{
    const StridedAxis *axes = operand->axes;
    int64_t index[MAX_RANK];
    int64_t offset = 0;
    for (uint32_t at = 0; at < operand->rank; first /= (size_t)axes[at++].length) {
        index[at] = (int64_t)(first % (size_t)axes[at].length);
        offset += index[at] * axes[at].from;
    }
    while (count > 0) {
        size_t length = (size_t)(axes[0].length - index[0]);
        length = length < count ? length : count;
        if (axes[0].from == 0) {
            uint64_t element;
            memcpy(&element, operand->data + offset, size);
            for (size_t done = 0; done < length; done++)
                memcpy(to + done * size, &element, size);
        } else {
            memcpy(to, operand->data + offset, length * size);
        }
        to += length * size;
        count -= length;
        offset -= index[0] * axes[0].from;
        index[0] = 0;
        for (uint32_t at = 1; at < operand->rank; index[at++] = 0) {
            offset += axes[at].from;
            if (++index[at] < axes[at].length)
                break;
            offset -= index[at] * axes[at].from;
        }
    }
}

const void *batch_elements(const Batch *batch, uint32_t position, void *buffer)
{
    const BatchOperand *operand = &batch->operands[position];
    if (operand->rank == 0)
        return operand->data + batch->first * operand->size;
    if (operand->size == 1) /* a constant size lets the loops vectorize */
        spread(1, operand, batch->first, batch->count, buffer);
    else if (operand->size == 2)
        spread(2, operand, batch->first, batch->count, buffer);
    else if (operand->size == 4)
        spread(4, operand, batch->first, batch->count, buffer);
    else
        spread(8, operand, batch->first, batch->count, buffer);
    return buffer;
}

const UnalignedFloat *batch_floats(const Batch *batch, uint32_t position, float *buffer)
{
    uint16_t narrow[BATCH];
    Dtype dtype = batch->inputs[position]->dtype;
    void *room = dtype == DTYPE_FLOAT ? (void *)buffer : narrow;
    return floats_load(dtype, batch_elements(batch, position, room), batch->count, buffer);
}

void batch_doubles(const Batch *batch, uint32_t position, double *numbers)
{
    uint64_t room[BATCH];
    const void *data = batch_elements(batch, position, room);
    doubles_load(batch->inputs[position]->dtype, data, batch->count, numbers);
}

void batch_ints(const Batch *batch, uint32_t position, int64_t *numbers)
{
    uint64_t room[BATCH];
    const void *data = batch_elements(batch, position, room);
    ints_load(batch->inputs[position]->dtype, data, batch->count, numbers);
}

bool batch_store_truncated(const Batch *batch, const double *numbers)
{
    const DtypeFacts *facts = dtype_facts(batch->dtype);
    bool is_signed = facts->class_ == CLASS_SIGNED;
    double end = ldexp(1, facts->bits - is_signed);
    double least = is_signed ? -end : 0;
    for (const double *number = numbers; number < numbers + batch->count; number++)
        if (!((*number >= least || *number > least - 1) && *number < end)) /* -2^63 - 1 rounds */
            return false;
    doubles_store(batch->dtype, numbers, batch->count, batch->into);
    return true;
}

bool batches_accept(const Tensor *const *inputs, uint32_t count, const Tensor *result)
{
    int64_t strides[MAX_RANK];
    for (uint32_t position = 0; position < count; position++) {
        const Tensor *input = inputs[position];
        if (input && (dtype_facts(input->dtype)->class_ == CLASS_OTHER ||
                      !broadcast_strides(tensor_dims(input), tensor_dims(result), strides)))
            return false;
    }
    return dtype_facts(result->dtype)->class_ != CLASS_OTHER;
}

static BatchOperand operand_of(Worker *worker, const Tensor *input, const Tensor *result)
{
    BatchOperand operand = {input->data, dtype_size(input->dtype)};
    if (tensor_count(input) != tensor_count(result)) {
        int64_t strides[MAX_RANK];
        broadcast_strides(tensor_dims(input), tensor_dims(result), strides);
        operand.axes = SCRATCH(worker, StridedAxis, result->rank + 1);
        operand.rank = strided_axes(operand.size, tensor_dims(result), NULL, strides, operand.axes);
    }
    return operand;
}

bool batches_compute(Worker *worker, const Call *call, const Tensor *const *inputs, uint32_t count,
                     const Tensor *result, void *into)
{
    BatchOperand *operands = SCRATCH(worker, BatchOperand, count);
    for (uint32_t position = 0; position < count; position++)
        if (inputs[position])
            operands[position] = operand_of(worker, inputs[position], result);
    Batch batch = {call, inputs, count, result->dtype, .operands = operands};
    size_t size = dtype_size(result->dtype), length = tensor_count(result);
    for (size_t done = 0; done < length; done += batch.count) {
        batch.first = done;
        batch.count = length - done < BATCH ? length - done : BATCH;
        batch.into = (char *)into + done * size;
        if (!call->op->compute_batch(&batch))
            return false;
    }
    return true;
}

bool evaluate_batches(Evaluation *evaluation)
{
    void *data = evaluation_output(evaluation, 0);
    const Tensor *result = &evaluation->outputs[0];
    return data && batches_accept(evaluation->inputs, evaluation->input_count, result) &&
           batches_compute(evaluation->worker, evaluation->call, evaluation->inputs,
                           evaluation->input_count, result, data);
}
