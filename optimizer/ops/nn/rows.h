/* What the rows of this folder share: short spellings of attributes, and shapes under construction.
 * Every function here stands a type that is NULL, of unknown rank or too short. */
#ifndef REGRAFT_OPS_NN_ROWS_H
#define REGRAFT_OPS_NN_ROWS_H

#include "optimizer/ops/infer.h"

/* The kind and the default of an attribute, as in {"axis", INT_OR(-1)}. */
#define INT_OR(value) ATTRIBUTE_INT, true, .integer = (value)
#define FLOAT_OR(value) ATTRIBUTE_FLOAT, true, .real = (value)
#define STRING_OR(value) ATTRIBUTE_STRING, true, .text = (value)

#define ATTRIBUTES(...) ((const AttributeSpec[]){__VA_ARGS__, {0}})

typedef struct Outline {
    int32_t rank; /* may be UNKNOWN_RANK */
    Dim dims[MAX_RANK];
} Outline;

Outline outline_of(const Type *type);

/* Adds a last dim. An outline that outgrows MAX_RANK forgets its rank. */
void outline_push(Outline *outline, Dim dim);

/* Replaces a dim, if there is one at `axis`, which may count from the end. */
void outline_set(Outline *outline, int64_t axis, Dim dim);

/* The dim at `axis`, which may count from the end; unknown if there is none. */
Dim dim_at(const Type *type, int64_t axis);

/* The better account of one dim: a number, else `a` if it is known, else `b`. */
Dim dim_either(Dim a, Dim b);

/* What an integer operand holds at `index`. */
Dim element_at(const Type *type, uint32_t index);

/* The dtype that an int attribute names, or `fallback` if that is absent or 0. */
Dtype dtype_attribute(const Call *call, const char *name, Dtype fallback);

void output_outline(const Inference *inference, uint32_t position, Dtype dtype,
                    const Outline *outline);

/* Gives output `position` the dims that follow. */
#define OUTPUT_DIMS(inference, position, dtype, ...)                                               \
    output_outline(inference, position, dtype,                                                     \
                   &(Outline){sizeof((Dim[]){__VA_ARGS__}) / sizeof(Dim), {__VA_ARGS__}})

/* Gives output `position` the shape of `like`. */
void output_like(const Inference *inference, uint32_t position, Dtype dtype, const Type *like);

/* An `Op.infer`: the first output has the dtype and the shape of the first operand. */
void infer_like_operand(const Inference *inference);

#endif
