/* An attention block in one form, however it is spelled:
 *
 *     Softmax(cap(scale * queries x keys) + mask) x values
 *
 * That form has no word on scores that are not finite; see nan.h. */
#ifndef REGRAFT_PASSES_ATTENTION_BLOCK_H
#define REGRAFT_PASSES_ATTENTION_BLOCK_H

#include "optimizer/passes/attention/shaping.h"

typedef struct Block {
    /* [batch, heads, length, width]. Adjacent query heads may share a head of keys and values. */
    Value queries, keys, values;
    Value mask; /* [batch or 1, heads or 1, queries, keys], or NO_VALUE */
    double scale;
    double softcap;      /* 0 if there is none */
    bool gives_zeros;    /* for a row of minus infinity, which the mask may have; else NaN */
    bool is_guarded;     /* any row of weights that is NaN becomes zeros */
    bool has_where;      /* hidden scores are replaced, so that even a NaN is hidden */
    Dtype softmax_dtype; /* that of the queries, or a wider one */

    /* The root is the result, [batch, heads, length, width], reshaped and then transposed. */
    Shape result;
    int64_t result_order[MAX_RANK];
} Block;

/* Builds the parts of the block that ends in `root`. Returns NULL, or else what stands in the way,
 * in words for the user. */
const char *block_read(Builder *builder, Value root, Block *block);

/* What replaces the root. `result` has the elements of the block's result, in their order. */
Value build_block_root(Builder *builder, const Block *block, Value result);

#endif
