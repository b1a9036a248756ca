/* What the rows of this folder share: short spellings of attributes, and shapes under construction.
 * Every function here stands a type of unknown rank, or one that is too short. */
#ifndef REGRAFT_OPS_NN_ROWS_H
#define REGRAFT_OPS_NN_ROWS_H

#include "optimizer/ops/shape/operands.h"

/* The kind and the default of an attribute, as in {"axis", INT_OR(-1)}. */
#define INT_OR(value) ATTRIBUTE_INT, true, .integer = (value)
#define FLOAT_OR(value) ATTRIBUTE_FLOAT, true, .real = (value)
#define STRING_OR(value) ATTRIBUTE_STRING, true, .text = (value)

#define ATTRIBUTES(...) ((const AttributeSpec[]){__VA_ARGS__, {0}})

/* The dims of a tensor. */
Shape shape_of(const Type *type);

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
