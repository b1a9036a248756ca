/* Building nodes whose shapes are symbolic, and reading numbers off nodes. Like those of
 * building.h, every builder here hands REFUSED on. */
#ifndef REGRAFT_PASSES_ATTENTION_SHAPING_H
#define REGRAFT_PASSES_ATTENTION_SHAPING_H

#include "optimizer/passes/building.h"

/* The standard op `name` on the values that follow, without attributes. */
#define BUILD(builder, name, ...)                                                                  \
    build_op(builder, name, (Value[]){__VA_ARGS__},                                                \
             sizeof((Value[]){__VA_ARGS__}) / sizeof(Value), NULL, 0)

#define SHAPE(...) (&(Shape){sizeof((Dim[]){__VA_ARGS__}) / sizeof(Dim), {__VA_ARGS__}})

/* The node, if it is the standard op `name` in the builder's scope; else NULL. */
const Node *local_op(const Builder *builder, Value value, const char *name);

/* The number that every element is. False if that is not known. */
bool uniform_number(Builder *builder, Value value, double *number);

/* The same for a constant of one element. */
bool sole_number(Builder *builder, Value value, double *number);

/* Whether it has elements as long as all inputs of the model do, and their sizes fit together. */
bool is_never_empty(const Builder *builder, Value value);

Value build_number(Builder *builder, Dtype dtype, double number);

/* Symbolic dims are measured at run time, on the value at hand or else on one of `sources`. */
typedef struct Shaper {
    Builder *builder;
    Value sources[2]; /* may be NO_VALUE */
} Shaper;

/* The dims as an int64 vector. */
Value build_dims(const Shaper *shaper, const Shape *shape);

/* The elements of `value` in this shape. If it is a reshape of a value that has it: that one. */
Value build_shaped(const Shaper *shaper, Value value, const Shape *shape);

/* `value`, which has the rank of `shape`, broadcast to it. A 1 in `shape` leaves a dim as it is. */
Value build_expanded(const Shaper *shaper, Value value, const Shape *shape);

/* `build_transposed`, which takes in a Transpose that gives `value`. */
Value build_permuted(Builder *builder, Value value, const int64_t *order, int32_t rank);

#endif
