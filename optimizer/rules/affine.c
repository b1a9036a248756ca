/* The range of a constant's elements, for guards against overflow. Each call reads all of them. */
#include <math.h>

#include "optimizer/pattern/helper.h"

/* Undefined unless `node` is a float constant that has elements, none of them NaN. */
static Datum extreme(Worker *worker, const Node *node, bool of_magnitudes, bool greatest)
{
    if (node->kind != NODE_CONSTANT || !dtype_is_float(node->type->dtype))
        return UNDEFINED;
    ScratchMark mark = scratch_mark(worker);
    Tensor tensor = tensor_loaded(worker, &node->constant->tensor);
    double best = NAN;
    for (size_t index = 0, count = tensor_count(&tensor); index < count; index++) {
        double number = tensor_double_at(&tensor, index);
        number = of_magnitudes ? fabs(number) : number;
        if (index == 0 || isnan(number) || (greatest ? number > best : number < best))
            best = number;
    }
    scratch_reset(worker, mark);
    tensor_release(&node->constant->tensor);
    return isnan(best) ? UNDEFINED : datum_real(best);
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
