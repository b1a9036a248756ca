/* What the shape and data-movement ops share in reading their operands. */
#ifndef REGRAFT_OPS_SHAPE_OPERANDS_H
#define REGRAFT_OPS_SHAPE_OPERANDS_H

#include "optimizer/ops/evaluate.h"
#include "optimizer/ops/infer.h"
#include "optimizer/ops/strided.h"

/* A short list of dims. */
typedef struct Shape {
    int32_t rank; /* may be UNKNOWN_RANK */
    Dim dims[MAX_RANK];
} Shape;

/* A set of axes, a bit each. */
typedef uint64_t Axes;

static inline bool axes_have(Axes axes, int64_t axis)
{
    return axes >> axis & 1;
}

static inline Axes axes_of(int64_t axis)
{
    return (Axes)1 << axis;
}

/* The dims of a tensor. */
void shape_of_type(Shape *shape, const Type *type);

/* The elements of an integer vector, each unknown if need be. False if `type` is NULL or its
 * length is not known. */
bool shape_of_elements(Shape *shape, const Type *type);

/* Appends dims. Past MAX_RANK, or with a `count` of UNKNOWN_RANK, the rank becomes unknown. */
void shape_append(Shape *shape, const Dim *dims, int32_t count);

/* The product of `count` dims. */
Dim dims_count(Worker *worker, const Dim *dims, int32_t count);

/* False if an axis is out of range or repeated. */
bool axes_from_ints(Ints list, int32_t rank, Axes *axes);

/* The one element of an integer tensor; unknown if it has not just one. */
Dim sole_element(const Type *type);

/* Sets the first output to a tensor of the first operand's dtype. */
void output_shaped(const Inference *inference, const Shape *shape);

/* The same with dims that are all unknown. */
void output_ranked(const Inference *inference, int32_t rank);

/* An `Op.infer`: the first operand's type, without its value. */
void infer_like_first(const Inference *inference);

/* For an op that only moves the elements of its first `data_count` operands, once its outputs have
 * their shapes: gives them their symbolic elements. */
void move_elements(const Inference *inference, uint32_t data_count);

/* Output 0, for moving elements of `*size` bytes into. NULL if that cannot be done. */
char *evaluation_moved(Evaluation *evaluation, size_t *size);

#endif
