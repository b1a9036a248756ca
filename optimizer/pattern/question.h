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
    FEATURE_OP,    /* or that it is a constant, or an input */
    FEATURE_CLASS, /* whether the op is among `names`, or has one of `flags` */

    FEATURE_NUMBER, /* the first element of a constant */
    FEATURE_INPUT,  /* its name */
    FEATURE_ATTRIBUTE,
    FEATURE_DTYPE,
    FEATURE_RANK,
    FEATURE_OPSET, /* whether it is at least `number` */
    FEATURE_DIM
} Feature;

typedef struct Question {
    Path path;
    Feature feature;
    int32_t number; /* an axis or an opset */
    union {
        Str name; /* of an attribute */
        struct {
            const OpName *names;
            unsigned flags;
        };
    };
} Question;

/* The graph gives no answer that a pattern needs; or it may give any. */
#define NO_ANSWER UINT64_MAX
#define ANY_ANSWER (UINT64_MAX - 1)

/* For FEATURE_OP, which otherwise gives `op_answer`. */
enum { ANSWER_CONSTANT = 1, ANSWER_INPUT };

static inline uint64_t op_answer(uint64_t name_hash)
{
    return name_hash >> 1;
}

/* Data that compare as equal have one answer. A list has that of its first item. */
uint64_t answer_for(Datum datum);

bool questions_equal(const Question *a, const Question *b);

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
