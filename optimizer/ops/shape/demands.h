/* The dims that a call cannot run without. */
#ifndef REGRAFT_OPS_SHAPE_DEMANDS_H
#define REGRAFT_OPS_SHAPE_DEMANDS_H

#include "optimizer/ops/call.h"

/* Only ops with one of these flags demand anything. */
enum { OP_MAY_DEMAND = OP_RESHAPES | OP_CONTRACTS };

/* Fills in expressions that are at least 1 whenever the call succeeds, and returns how many there
 * are: at most MAX_RANK. `data` and `operand` are the types of its first two operands. */
uint32_t call_demands(Worker *worker, const Call *call, const Type *data, const Type *operand,
                      const Type *result, Dim *demanded);

#endif
