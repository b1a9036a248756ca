/* The questions that the tree of rules asks, from both sides: the answers that a pattern needs, and
 * those that a graph gives. */
#ifndef REGRAFT_PATTERN_QUESTION_H
#define REGRAFT_PATTERN_QUESTION_H

#include "optimizer/pattern/syntax.h"

enum { LONGEST_PATH = 7 };

/* The operands that lead from the root to a value. */
typedef struct Path {
    uint8_t length;
    uint8_t operands[LONGEST_PATH];
} Path;

typedef enum Feature {
    FEATURE_OP,     /* or that it is a constant, or an input */
    FEATURE_FLAGS,  /* whether the op has one of the flags in `detail` */
    FEATURE_NUMBER, /* the first element of a constant */
    FEATURE_INPUT,  /* its name */
    FEATURE_ATTRIBUTE,
    FEATURE_DTYPE,
    FEATURE_RANK,
    FEATURE_DIM /* at the axis in `detail` */
} Feature;

typedef struct Question {
    Path path;
    Feature feature;
    int32_t detail;
    Str name; /* of an attribute */
} Question;

/* The graph gives no answer that a pattern needs; or it may give any. */
#define NO_ANSWER UINT64_MAX
#define ANY_ANSWER (UINT64_MAX - 1)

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
