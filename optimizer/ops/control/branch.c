#include "optimizer/ops/control/branch.h"

#include "optimizer/ops/infer/infer.h"

static void infer_branch(const Inference *inference)
{
    uint32_t count = inference->call->output_count;
    for (uint32_t at = 0; at < count && inference->input_count == 1 + 2 * count; at++) {
        const Type *a = inference->inputs[1 + at], *b = inference->inputs[1 + count + at];
        if (a && b)
            output_type(inference, at, type_either(inference->worker, a, b));
    }
}

static const Op ops[] = {
    {BRANCH_OP, BRANCH_DOMAIN, 1, 3, ANY_COUNT, ANY_COUNT, 0, NULL, infer_branch},
};

const OpFamily branch_ops = {ops, COUNT_OF(ops)};
