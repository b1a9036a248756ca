/* Keys and values that are copied for each query head of their group. */
#ifndef REGRAFT_PASSES_ATTENTION_HEADS_H
#define REGRAFT_PASSES_ATTENTION_HEADS_H

#include "optimizer/passes/attention/shaping.h"

/* If `value` holds each of its slices along `axis` several times in a row: a value that holds each
 * once. Else REFUSED. */
Value build_unrepeated(Builder *builder, Value value, int64_t axis);

/* Does that to keys and values of rank 4, if both repeat their heads alike. */
bool unrepeat_heads(Builder *builder, Value *keys, Value *values);

#endif
