/* Evaluating expressions, within the budget of one rule at one root. */
#ifndef REGRAFT_PATTERN_EXPRESSION_H
#define REGRAFT_PATTERN_EXPRESSION_H

#include "optimizer/pattern/data/construct.h"
#include "optimizer/pattern/syntax/syntax.h"

typedef struct Frame {
    Builder *builder;
    Datum *slots; /* undefined until they are bound */
    int64_t steps_left;
    uint32_t depth;

    /* A root is about to be replaced, so what reads it in a replacement reads a copy. */
    uint32_t root_count;
    Value roots[MAX_ROOTS];
    Value copies[MAX_ROOTS]; /* 0 until one is built */
} Frame;

/* Takes steps from the budget. Once this is false, it stays so. */
static inline bool frame_spend(Frame *frame, int64_t steps)
{
    if (frame->depth > MAX_MATCH_DEPTH)
        frame->steps_left = -1;
    return (frame->steps_left -= steps) >= 0;
}

/* What a slot holds, with operands as a list. */
Datum frame_slot(Frame *frame, uint16_t slot);

Datum expression_evaluate(Frame *frame, const Expression *expression);

Datum frame_build(Frame *frame, Blueprint *blueprint);

/* Drafts and scratch memory, as they were before an attempt. */
typedef struct Checkpoint {
    Builder builder;
    ScratchMark mark;
} Checkpoint;

static inline Checkpoint frame_checkpoint(const Frame *frame)
{
    return (Checkpoint){*frame->builder, scratch_mark(frame->builder->worker)};
}

void frame_restore(Frame *frame, const Checkpoint *checkpoint);

/* callback.c: runs a function that a user of the C API defined. */
Datum callback_run(Frame *frame, const Definition *definition, const Datum *arguments);

#endif
