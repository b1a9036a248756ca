/* Inference that elementwise ops share. */
#ifndef REGRAFT_OPS_ELEMENTWISE_INFER_H
#define REGRAFT_OPS_ELEMENTWISE_INFER_H

#include "optimizer/ops/infer/shapes.h"

/* One element of a result from the same element of each operand, any of which may be unknown. */
typedef Dim (*ElementRule)(const Inference *inference, const Dim *operands);

/* The dtype that the operands from `first` on share. Unknown if two differ. */
Dtype shared_dtype(const Inference *inference, uint32_t first);

/* Gives the result `dtype` and the shape that all operands broadcast to. If it is a small tensor of
 * a dtype that can hold a dim, or of bools, `rule` gives its elements; that may be NULL. */
void infer_broadcast(const Inference *inference, Dtype dtype, ElementRule rule);

#endif
