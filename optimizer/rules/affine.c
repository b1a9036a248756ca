/* The range of a constant's elements, for guards against overflow. Each call reads all of them. */
#include <math.h>

#include "optimizer/ops/elementwise/batch.h"
#include "optimizer/pattern/data/helper.h"

/* Undefined unless `node` is a float constant that has elements, none of them NaN. */
static Datum extreme(Worker *worker, const Node *node, bool of_magnitudes, bool greatest)
{
    if (node->kind != NODE_CONSTANT || !dtype_is_float(node->type->dtype))
        return UNDEFINED;
    ScratchMark mark = scratch_mark(worker);
    Tensor tensor = tensor_loaded(worker, &node->constant->tensor);
    size_t count = tensor_count(&tensor), size = dtype_size(tensor.dtype);
    double sign = greatest ? 1 : -1, best = -INFINITY, numbers[BATCH];
    bool undefined = count == 0;
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = count - done < BATCH ? count - done : BATCH;
        doubles_load(tensor.dtype, (const char *)tensor.data + done * size, length, numbers);
        for (size_t index = 0; index < length; index++) {
            double number = sign * (of_magnitudes ? fabs(numbers[index]) : numbers[index]);
            best = number > best ? number : best;
            undefined |= isnan(number);
        }
    }
    scratch_reset(worker, mark);
    tensor_release(&node->constant->tensor);
    return undefined ? UNDEFINED : datum_real(sign * best);
}

static Datum least(Builder *builder, const Argument *arguments)
{
    return extreme(builder->worker, arguments[0].node, false, false);
}

static Datum least_magnitude(Builder *builder, const Argument *arguments)
{
    return extreme(builder->worker, arguments[0].node, true, false);
}

static Datum peak(Builder *builder, const Argument *arguments)
{
    return extreme(builder->worker, arguments[0].node, true, true);
}

const Helper affine_helpers[] = {
    {"least", least, {AS_VALUE}},
    {"least_magnitude", least_magnitude, {AS_VALUE}},
    {"peak", peak, {AS_VALUE}},
    {0},
};
