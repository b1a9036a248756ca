/* What block.c and terms.c share: the state of reading one attention block. */
#ifndef REGRAFT_PASSES_ATTENTION_READING_H
#define REGRAFT_PASSES_ATTENTION_READING_H

#include "optimizer/passes/attention/block.h"
#include "optimizer/passes/attention/chain.h"

typedef struct Frame {
    Shape shape;
    int32_t place[MAX_RANK]; /* in `shape`, of each axis of the node */
} Frame;

/* One step in making the mask. */
typedef struct Term {
    const Link *link;
    Value tensor; /* that is added, or the condition; NO_VALUE if `number` is all */
    double number;
    Frame frame;
} Term;

typedef struct Reading {
    Builder *builder;
    Block *block;
    Chain chain;
    Dtype dtype, current; /* of the queries, and of the scores at this link */
    Frame first, frame;   /* at the first product, and at this link */
    Shape finest;
    Dim key_heads; /* of all batches together */
    Term *terms;
    uint32_t term_count;
    bool is_weights;    /* the Softmax is behind us */
    bool is_widened;    /* the queries have every dim that a mask has */
    bool may_grow;      /* a mask's last dim is not provably 1 or that of the keys */
    int32_t first_head; /* the axis of `finest` at which the batch ends */
    Dim batch, heads, length, total;
    Shaper shaper;
} Reading;

static inline Dim rows_of(Worker *worker, const Shape *shape)
{
    return dims_count(worker, shape->dims, shape->rank - 1);
}

static inline bool is_in_order(const Frame *frame)
{
    for (int32_t axis = 0; axis < frame->shape.rank; axis++)
        if (frame->place[axis] != axis)
            return false;
    return true;
}

/* Makes the terms fit to be added. Returns NULL, or else what stands in the way. */
const char *settle_fills(Reading *reading);

/* All terms as one mask, once the heads are chosen. There is at least one. */
Value build_mask(Reading *reading);

#endif
