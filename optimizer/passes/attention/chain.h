/* Finding the nodes of an attention block: two products, and the chain from the first to the
 * second, with one Softmax on it. What they compute together is for block.h to say. */
#ifndef REGRAFT_PASSES_ATTENTION_CHAIN_H
#define REGRAFT_PASSES_ATTENTION_CHAIN_H

#include "optimizer/passes/attention/shaping.h"

/* A MatMul, or an Einsum of two operands that sums over one axis of each. */
typedef struct Product {
    const Node *node;
    Value operands[2];
    int32_t rank;
    int32_t axes[2][MAX_RANK]; /* for each axis of the result: that of an operand, or -1 */
    int32_t summed[2];
} Product;

typedef enum LinkKind {
    LINK_RESHAPE,
    LINK_TRANSPOSE,
    LINK_CAST,
    LINK_NAN_GUARD, /* puts 0 where the weights are NaN */
    LINK_WHERE,     /* puts `other` where a condition says so */
    LINK_SOFTMAX,
    LINK_SHIFT, /* subtracts each row's greatest score, which a Softmax does anyway */
    LINK_ADD,
    LINK_SUB,
    LINK_MUL,
    LINK_DIV,
    LINK_MAX,
    LINK_TANH,
} LinkKind;

typedef struct Link {
    LinkKind kind;
    const Node *node;
    uint32_t position; /* of the operand that the chain runs through */
    Value other;
} Link;

enum { LONGEST_CHAIN = 24 };

typedef struct Chain {
    Product scores, sums;
    int32_t key_axis;          /* of the scores: the one that the Softmax runs along */
    int key_side, weight_side; /* operands of `scores` and of `sums` */
    Link links[LONGEST_CHAIN]; /* from the sums down to the scores */
    uint32_t count;
} Chain;

/* Returns NULL, or else what stands in the way, in words for the user. Nothing but the next link
 * reads the scores and the weights on the chain. */
const char *chain_find(Builder *builder, Value root, Chain *chain);

/* Where dims broadcast in a way that is not known, as when inputs name their batch differently:
 * expands queries, keys and values to the dims of the result, and returns true. It does so only
 * for a plain chain, and never copies a cache. */
bool chain_widen(Builder *builder, Chain *chain);

/* What a Shape of scores or weights gives, measured on the queries and keys. Else REFUSED. */
Value build_size_of_scores(Builder *builder, const Node *shape);

/* Whether a person would call `root` the end of an attention block, even if it has no chain. If so,
 * `softmax` is set. */
bool resembles_attention(const Builder *builder, Value root, const Node **softmax);

#endif
