/* Which part of a value a Slice or a Split takes. */
#ifndef REGRAFT_PASSES_SLICES_H
#define REGRAFT_PASSES_SLICES_H

#include "optimizer/passes/building.h"

/* Consecutive slices of `whole` along one axis. */
typedef struct Span {
    Value whole;
    int64_t axis;
    Dim start, end;
} Span;

/* False unless `value` is the result of a Slice or an output of a Split. */
bool span_of(Builder *builder, Value value, Span *span);

#endif
