/* Type inference for one call. Layers repeat, so answers are remembered. */
#ifndef REGRAFT_OPS_INFER_INFER_H
#define REGRAFT_OPS_INFER_INFER_H

#include "optimizer/ops/call.h"

/* The type of the call's output, or a tuple unless it has exactly one. `inputs` holds the operands'
 * types (NULL where omitted) and then the bodies'. If the operands are small constants and the
 * result is small, it is evaluated, and its type is a constant's. */
const Type *infer_call(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count);

/* The same without evaluation or memory of answers; fills `call->output_count` outputs. */
void infer_outputs(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count,
                   const Type **outputs);

/* Whether the row allows this many operands, with those omitted that are NULL. */
bool call_accepts(const Call *call, const Type *const *inputs, uint32_t count);

/* Whether the call may be replaced by its value, which has this type. */
bool call_folds(const Call *call, const Type *result);

/* Whether it is an elementwise function whose last bit differs among runtimes, such as Log.
 * Inference does not fold those, since that depends on who reads the result. */
bool call_approximates(const Call *call, const Type *result);

/* For `Op.infer`: operand `position`, or NULL if it is omitted. */
static inline const Type *input_type(const Inference *inference, uint32_t position)
{
    return position < inference->input_count ? inference->inputs[position] : NULL;
}

/* For `Op.infer`: sets an output, if the call has it. */
static inline void output_type(const Inference *inference, uint32_t position, const Type *type)
{
    if (position < inference->call->output_count)
        inference->outputs[position] = type;
}

/* The elements of a small integer constant, in scratch memory. False if `type` is NULL or they are
 * not all known numbers. */
bool type_ints(Worker *worker, const Type *type, Ints *ints);

/* Turns an axis that may count from the end into one that does not. False if it is out of range. */
static inline bool axis_normalize(int64_t *axis, int64_t rank)
{
    if (rank < 0 || *axis < -rank || *axis >= rank)
        return false;
    *axis += *axis < 0 ? rank : 0;
    return true;
}

#endif
