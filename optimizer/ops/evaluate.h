/* Evaluating one call on tensors. */
#ifndef REGRAFT_OPS_EVALUATE_H
#define REGRAFT_OPS_EVALUATE_H

#include "optimizer/ops/call.h"

/* What `Op.evaluate` is given. Inference has run first, on the same operands. */
struct Evaluation {
    Worker *worker;
    const Call *call;
    const Tensor *const *inputs; /* with aligned data; NULL where omitted */
    uint32_t input_count;
    const Type *const *types; /* what inference made of each output */
    Tensor *outputs;          /* set by `evaluation_output` */
    size_t size_left;         /* bytes that outputs may still take */
    uint64_t work_left;       /* steps that it may still take */
};

/* Makes output `position` with the type that inference gave it, and returns its zeroed data. NULL
 * if that type is not static or the output is too large. */
void *evaluation_output(Evaluation *evaluation, uint32_t position);

/* The same for an output whose dims depend on values. */
void *evaluation_output_shaped(Evaluation *evaluation, uint32_t position, Dtype dtype, Ints dims);

/* Asks for `steps` of work beyond a pass over operands and results. False if that is too much. */
bool evaluation_spend(Evaluation *evaluation, uint64_t steps);

/* Evaluates the call into `call->output_count` tensors in scratch memory, of at most `size_limit`
 * bytes together. `inputs` may be mapped or have recipes. False if it cannot or should not be done:
 * no evaluator, an error at run time, a result that runtimes disagree on, too much work. */
bool evaluate_call(Worker *worker, const Call *call, const Tensor *const *inputs, uint32_t count,
                   size_t size_limit, Tensor *outputs);

#endif
