/* What a Slice takes along each axis, for inference and for the rules. */
#ifndef REGRAFT_OPS_SHAPE_SLICE_H
#define REGRAFT_OPS_SHAPE_SLICE_H

#include "optimizer/ops/infer/shapes.h"

/* `length` elements, from `start` on. The start means nothing if the length is 0. */
typedef struct SliceWindow {
    Dim start, length;
    int64_t step; /* 0 if it is not known */
} SliceWindow;

/* Fills in a window for each axis of the first operand, and tells which axes the Slice names.
 * False if the rank or those axes are unknown. */
bool slice_windows(Worker *worker, const Type *const *operands, uint32_t count,
                   SliceWindow *windows, Axes *named);

#endif
