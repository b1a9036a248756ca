/* Which axes a reduction combines. */
#ifndef REGRAFT_OPS_NN_REDUCE_H
#define REGRAFT_OPS_NN_REDUCE_H

#include "optimizer/ops/call.h"

/* Sets a bit for each axis that a Reduce op combines in a tensor of this rank. `axes` is the type
 * of its second operand, or NULL. False if they are unknown, repeated or out of range. */
bool reduced_axes(const Call *call, const Type *axes, int32_t rank, uint64_t *mask);

#endif
