/* Following single elements along the last axes of a tensor, through the ops that move them.
 *
 * A value's tail is its last few axes, which are short and static, and its front is the rest. A
 * lane is one place in the flattened tail. All arrays here have an item for each lane, and lie in
 * scratch memory. */
#ifndef REGRAFT_PASSES_ATTENTION_LANES_H
#define REGRAFT_PASSES_ATTENTION_LANES_H

#include "optimizer/passes/attention/shaping.h"

/* A value with `rank` axes in its tail. If it has fewer, it counts as having more 1s. */
typedef struct Tail {
    Value value;
    int32_t rank;
} Tail;

/* 0 if the tail is not static, or too long to follow. */
int32_t lane_count(const Builder *builder, Tail tail);

bool same_front(const Builder *builder, Tail a, Tail b);

typedef struct Tracer {
    Builder *builder;
    uint32_t steps; /* so far; past a limit, every value counts as one that nothing moves */
} Tracer;

/* Gives the items of a tail, or NULL. */
typedef const void *(*Trace)(Tracer *tracer, Tail tail);

/* If an op only moves the lanes of its operands: their items, `size` bytes each, moved alike. An op
 * that also changes the front counts only if `moves_front` is given, which then tells. Else NULL.
 */
const void *lanes_moved(Tracer *tracer, Tail tail, Trace trace, size_t size, bool *moves_front);

/* The lane of the operand of an elementwise op that each lane of its result reads. */
const int32_t *lanes_broadcast(Builder *builder, Value operand, Tail result);

/* If the constant is the same at every place of the front: its number for each lane of `result`. */
const double *lanes_of_constant(Builder *builder, Value constant, Tail result);

/* Two lanes with one `id` hold the same numbers, but for their factors. */
typedef struct Mark {
    uint64_t id;
    double factor;
} Mark;

/* NULL if the tail cannot be followed at all. */
const Mark *lanes_marked(Builder *builder, Tail tail);

#endif
