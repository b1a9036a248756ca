/* Evaluating one call on tensors. */
#ifndef REGRAFT_OPS_INFER_EVALUATE_H
#define REGRAFT_OPS_INFER_EVALUATE_H

#include "optimizer/ops/call.h"

/* What `Op.evaluate` is given. Inference has run first, on the same operands, and has seen the
 * values of the small ones. */
struct Evaluation {
    Worker *worker;
    const Call *call;
    const Tensor *const
        *inputs; /* NULL where omitted; aligned, but for OP_MOVES and OP_READS_IN_ORDER */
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

/* For `Op.evaluate`: operand `position`, or NULL if it is omitted. */
static inline const Tensor *evaluation_input(const Evaluation *evaluation, uint32_t position)
{
    return position < evaluation->input_count ? evaluation->inputs[position] : NULL;
}

/* Operand `position` as a new array in scratch memory. NULL unless it is there and holds integers
 * or bools. A uint64 keeps its bits, so a large one reads as negative. */
int64_t *evaluation_ints(Evaluation *evaluation, uint32_t position);

/* The number of elements of output `position`. False if `evaluation_output` would refuse it, so
 * ask before sizing a temporary by it. */
bool evaluation_count(const Evaluation *evaluation, uint32_t position, size_t *count);

/* Asks for `steps` of work beyond a pass over operands and results. False if that is too much. */
bool evaluation_spend(Evaluation *evaluation, uint64_t steps);

/* Evaluates the call into `call->output_count` tensors in scratch memory, of at most `size_limit`
 * bytes together. `inputs` may be mapped or be deferred. False if it cannot or should not be done:
 * no evaluator, an error at run time, a result that runtimes disagree on, too much work. */
bool evaluate_call(Worker *worker, const Call *call, const Tensor *const *inputs, uint32_t count,
                   size_t size_limit, Tensor *outputs);

/* The same for a caller that has run inference, which accepted the operands and gave `types`. */
bool evaluate_inferred(Worker *worker, const Call *call, const Tensor *const *inputs,
                       uint32_t count, const Type *const *types, size_t size_limit,
                       Tensor *outputs);

/* The type that inference sees for an operand: with its value, if it is small. */
const Type *type_of_operand(Worker *worker, const Tensor *tensor);

/* A tensor without data, with dims in scratch memory. False unless `type` is static. */
bool tensor_for_type(Worker *worker, const Type *type, Tensor *tensor);

#endif
