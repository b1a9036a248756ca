/* What a Reshape makes of a symbolic target, for inference and for the rules. */
#ifndef REGRAFT_OPS_SHAPE_RESHAPE_H
#define REGRAFT_OPS_SHAPE_RESHAPE_H

#include "optimizer/ops/infer/shapes.h"

/* The cases in which a tensor of known rank is empty. */
Cases empty_cases(Worker *worker, ZeroCauses *causes, const Type *type);

/* The cases in which reshaping `data`, of known rank, is an error because of a 0. */
Cases reshape_failures(Worker *worker, ZeroCauses *causes, const Type *data, const Shape *target,
                       bool allow_zero);

/* The same for any call on `data` and `operand`: cases in which it is sure to fail. */
Cases call_failures(Worker *worker, ZeroCauses *causes, const Call *call, const Type *data,
                    const Type *operand);

#endif
