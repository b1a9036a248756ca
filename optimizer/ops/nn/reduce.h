/* Which axes a reduction combines. */
#ifndef REGRAFT_OPS_NN_REDUCE_H
#define REGRAFT_OPS_NN_REDUCE_H

#include "optimizer/ops/infer/shapes.h"

/* The axes that a Reduce op combines in a tensor of this rank. `listed` is the type
 * of its second operand, or NULL. False if they are unknown, repeated or out of range. */
bool reduced_axes(Worker *worker, const Call *call, const Type *listed, int32_t rank, Axes *axes);

#endif
