/* What ops share in reading the shapes of operands and giving those of results. Every function
 * here stands a type of unknown rank, or one that is too short. */
#ifndef REGRAFT_OPS_INFER_SHAPES_H
#define REGRAFT_OPS_INFER_SHAPES_H

#include "optimizer/ops/arrays/strided.h"
#include "optimizer/ops/infer/evaluate.h"
#include "optimizer/ops/infer/infer.h"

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
Shape shape_of(const Type *type);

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

static inline void shape_push(Shape *shape, Dim dim)
{
    shape_append(shape, &dim, 1);
}

/* Replaces a dim, if there is one at `axis`, which may count from the end. */
void shape_set(Shape *shape, int64_t axis, Dim dim);

/* The dim at `axis`, which may count from the end; unknown if there is none or `type` is NULL. */
Dim dim_at(const Type *type, int64_t axis);

/* The better account of one dim: a number, else `a` if it is known, else `b`. */
Dim dim_either(Dim a, Dim b);

/* Expressions do not wrap around, as integers do, so one stands for a computed element of this
 * dtype only if it fits. Else the element is unknown. */
Dim dim_unless_wrapped(Dtype dtype, Dim element);

/* What an integer operand holds at `index`. */
Dim element_at(const Type *type, uint32_t index);

/* The dtype that an int attribute names, or `fallback` if that is absent or 0. */
Dtype dtype_attribute(const Call *call, const char *name, Dtype fallback);

void output_tensor(const Inference *inference, uint32_t position, Dtype dtype, const Shape *shape);

/* Gives output `position` the dims that follow. */
#define OUTPUT_DIMS(inference, position, dtype, ...)                                               \
    output_tensor(inference, position, dtype,                                                      \
                  &(Shape){sizeof((Dim[]){__VA_ARGS__}) / sizeof(Dim), {__VA_ARGS__}})

/* Gives output `position` the shape of `like`. */
void output_like(const Inference *inference, uint32_t position, Dtype dtype, const Type *like);

#endif
