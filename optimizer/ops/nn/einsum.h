/* Einsum's equation, for those that take it apart. */
#ifndef REGRAFT_OPS_NN_EINSUM_H
#define REGRAFT_OPS_NN_EINSUM_H

#include "optimizer/ops/call.h"

/* For each of the `count` operands and then for the result, a positive label for each axis, in
 * scratch memory. NULL if the equation is malformed, or does not suit the operands' ranks. */
const Ints *einsum_labels(Worker *worker, const Call *call, const Type *const *types,
                          uint32_t count);

#endif
