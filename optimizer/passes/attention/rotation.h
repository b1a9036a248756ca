/* A rotary position embedding in one form, however it is spelled. Pairs of elements of each head
 * turn by an angle: (a, b) becomes (a cos - b sin, b cos + a sin). */
#ifndef REGRAFT_PASSES_ATTENTION_ROTATION_H
#define REGRAFT_PASSES_ATTENTION_ROTATION_H

#include "optimizer/passes/attention/shaping.h"

typedef struct Rotation {
    Value input;          /* [batch, heads, length, width] or [batch, length, heads * width] */
    Value cosines, sines; /* [batch, length, turned / 2] */
    bool interleaved;     /* a pair is two neighbours, and not one element of each half */
    int64_t turned;       /* the first so many of each head; the others stay */
    int64_t width;
    int64_t heads; /* 0 if that is not a fixed number, which it is for an input of rank 3 */
} Rotation;

/* Builds the parts of the rotation whose result has the elements of `root`, in their order. False
 * if it is none, or only the turned part of a larger one. */
bool rotation_read(Builder *builder, Value root, Rotation *rotation);

#endif
