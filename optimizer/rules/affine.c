/* Helpers of affine.rules. */
#include <math.h>

#include "optimizer/ops/fold/batch.h"
#include "optimizer/pattern/data/helper.h"

/* peak(c): the greatest magnitude in a float constant, all of which is read. */
static Datum peak(Builder *builder, const Argument *arguments)
{
    const Node *node = arguments[0].node;
    if (node->kind != NODE_CONSTANT || !dtype_is_float(node->type->dtype))
        return UNDEFINED;
    Tensor tensor = tensor_loaded(builder->worker, &node->constant->tensor);
    size_t count = tensor_count(&tensor), size = dtype_size(tensor.dtype);
    double greatest = 0, numbers[BATCH];
    for (size_t done = 0; done < count; done += BATCH) {
        size_t length = count - done < BATCH ? count - done : BATCH;
        doubles_load(tensor.dtype, (const char *)tensor.data + done * size, length, numbers);
        for (size_t index = 0; index < length; index++)
            if (fabs(numbers[index]) > greatest || isnan(numbers[index]))
                greatest = fabs(numbers[index]);
    }
    tensor_release(&node->constant->tensor);
    return datum_real(greatest);
}

const Helper affine_helpers[] = {{"peak", peak, {AS_VALUE}}, {0}};
