#include "optimizer/ops/shape/demands.h"

#include "optimizer/ops/shape/reshape.h"

uint32_t call_demands(Worker *worker, const Call *call, const Type *data, const Type *operand,
                      const Type *result, Dim *demanded)
{
    uint32_t count = 0;
    /* The kernel must fit at least once. */
    for (int32_t axis = 2; axis < result->rank && call_is(call, "Conv"); axis++)
        demanded[count++] = result->dims[axis];
    ZeroCauses causes = {0};
    Cases failures = call_failures(worker, &causes, call, data, operand);
    for (const Dim *cause = causes.causes; cause < causes.causes + causes.count; cause++) {
        ZeroCauses more = causes;
        if (!(dim_zero_cases(worker, &more, *cause) & ~failures) && !more.lost &&
            dim_at_most(dim_of(0), *cause))
            demanded[count++] = *cause;
    }
    return count;
}
