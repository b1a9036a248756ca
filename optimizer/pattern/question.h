/* The questions that the tree of rules asks, from both sides: the answers that a pattern needs, and
 * those that a graph gives. */
#ifndef REGRAFT_PATTERN_QUESTION_H
#define REGRAFT_PATTERN_QUESTION_H

#include "optimizer/pattern/syntax.h"

enum { LONGEST_PATH = 7, SOME_OPERAND = UINT8_MAX };

/* The operands that lead from the root to a value. */
typedef struct Path {
    uint8_t length;
    uint8_t operands[LONGEST_PATH];
} Path;

typedef enum Feature {
    FEATURE_OP,       /* or that it is a constant, or an input */
    FEATURE_CLASS,    /* whether the op has one of the flags in `number`, or may be in `ops` */
    FEATURE_VARIABLE, /* whether it is no constant */
    FEATURE_SINGLE_USE,
    FEATURE_NUMBER, /* the first element of a constant */
    FEATURE_INPUT,  /* its name */
    FEATURE_ATTRIBUTE,
    FEATURE_DTYPE,
    FEATURE_RANK,
    FEATURE_DIM,  /* at the axis `number` */
    FEATURE_OPSET /* whether it is at least `number` */
} Feature;

/* It holds no pointer and no padding, so it can be compared, copied and stored as bytes. */
typedef struct Question {
    Path path;
    Feature feature;
    int32_t number;
    union {
        char name[16];   /* of an attribute, with NULs after it. One that is longer is not asked */
        uint64_t ops[2]; /* a bit for each, by its name's hash */
    };
} Question;

static inline void question_admit(Question *question, uint64_t name_hash)
{
    question->ops[name_hash >> 6 & 1] |= UINT64_C(1) << (name_hash & 63);
}

static inline bool question_admits(const Question *question, const Call *call)
{
    unsigned flags = (unsigned)question->number;
    return question->ops[call->name_hash >> 6 & 1] >> (call->name_hash & 63) & 1 ||
           call_has(call, flags) || (flags & OP_COMMUTATIVE && call->commutative);
}

/* The graph gives no answer that a pattern needs; or it may give any. */
#define NO_ANSWER UINT64_MAX
#define ANY_ANSWER (UINT64_MAX - 1)

enum {
    ANSWER_YES,      /* to a question of whether */
    ANSWER_CONSTANT, /* these two to FEATURE_OP, which otherwise gives `op_answer` */
    ANSWER_INPUT
};

static inline uint64_t op_answer(uint64_t name_hash)
{
    return name_hash >> 1;
}

/* Data that compare as equal have one answer. A list has that of its first item. */
uint64_t answer_for(Datum datum);

static inline bool questions_equal(const Question *a, const Question *b)
{
    return memcmp(a, b, sizeof *a) == 0; /* NOLINT(bugprone-suspicious-memory-comparison) */
}

/* What the question's feature is for one value. */
uint64_t question_answer(Builder *builder, const Question *question, Value value);

typedef struct Need {
    Question question;
    uint64_t answer;
} Need;

/* Told of one way for a rule to match, by some of the answers that it needs. */
typedef void (*NeedsVisitor)(void *context, const Need *needs, uint32_t count);

/* Any match of the rule gives all the answers of one of the lists that `visit` is told of. */
void rule_needs(const Rule *rule, NeedsVisitor visit, void *context);

#endif
