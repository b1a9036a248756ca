/* Helpers of affine.rules. */
#include <math.h>

#include "optimizer/ops/fold/batch.h"
#include "optimizer/ops/fold/boxes.h"
#include "optimizer/pattern/data/helper.h"

static double greater_magnitude(double greatest, Tensor tensor)
{
    size_t size = dtype_size(tensor.dtype), count = tensor.size / size;
    for (size_t done = 0; done < count; done += BATCH) {
        double numbers[BATCH];
        size_t length = count - done < BATCH ? count - done : BATCH;
        doubles_load(tensor.dtype, (const char *)tensor.data + done * size, length, numbers);
        for (size_t index = 0; index < length; index++)
            if (fabs(numbers[index]) > greatest || isnan(numbers[index]))
                greatest = fabs(numbers[index]);
    }
    return greatest;
}

/* peak(c): the greatest magnitude in a float constant, all of which is read. */
static Datum peak(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    const Node *node = arguments[0].node;
    if (node->kind != NODE_CONSTANT || !dtype_is_float(node->type->dtype))
        return UNDEFINED;
    if (node->constant->tensor.size == 0)
        return datum_real(0);
    Scan scan = scan_new(worker, &node->constant->tensor);
    ScratchMark mark = scratch_mark(worker);
    double greatest = 0;
    for (size_t index = 0; index < scan.count; index++) {
        greatest = greater_magnitude(greatest, scan_elements(worker, &scan, index));
        scratch_reset(worker, mark);
    }
    return datum_real(greatest);
}

const Helper affine_helpers[] = {{"peak", peak, {AS_VALUE}}, {0}};
