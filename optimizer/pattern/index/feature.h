/* What the tree of rules branches on. A feature is one fact about a value near the root, such as
 * the op that gives its first operand. A graph has an answer for each, as a number; a predicate
 * says which answer a pattern needs. */
#ifndef REGRAFT_PATTERN_FEATURE_H
#define REGRAFT_PATTERN_FEATURE_H

#include "optimizer/pattern/syntax/syntax.h"

enum { LONGEST_PATH = 7, SOME_OPERAND = UINT8_MAX };

/* The operands that lead from the root to a value. */
typedef struct Path {
    uint8_t length;
    uint8_t operands[LONGEST_PATH];
} Path;

typedef enum FeatureKind {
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
} FeatureKind;

/* It holds no pointer and no padding, so it can be compared, copied and stored as bytes. */
typedef struct Feature {
    Path path;
    FeatureKind kind;
    int32_t number;
    union {
        char name[16];   /* of an attribute, with NULs after it. One that is longer is not asked */
        uint64_t ops[2]; /* a bit for each, by its name's hash */
    };
} Feature;

static inline void feature_admit(Feature *feature, uint64_t name_hash)
{
    feature->ops[name_hash >> 6 & 1] |= UINT64_C(1) << (name_hash & 63);
}

static inline bool feature_admits(const Feature *feature, const Call *call)
{
    unsigned flags = (unsigned)feature->number;
    return feature->ops[call->name_hash >> 6 & 1] >> (call->name_hash & 63) & 1 ||
           call_has(call, flags) || (flags & OP_COMMUTATIVE && call->commutative);
}

/* The graph gives no answer that a pattern needs; or it may give any. */
#define NO_ANSWER UINT64_MAX
#define ANY_ANSWER (UINT64_MAX - 1)

enum {
    ANSWER_YES,      /* to a feature that is true or false */
    ANSWER_CONSTANT, /* these two to FEATURE_OP, which otherwise gives `op_answer` */
    ANSWER_INPUT
};

static inline uint64_t op_answer(uint64_t name_hash)
{
    return name_hash >> 1;
}

/* Data that compare as equal have one answer. A list has that of its first item. */
uint64_t answer_for(Datum datum);

static inline bool features_equal(const Feature *a, const Feature *b)
{
    return memcmp(a, b, sizeof *a) == 0; /* NOLINT(bugprone-suspicious-memory-comparison) */
}

static inline uint64_t answer_if(bool truth)
{
    return truth ? ANSWER_YES : NO_ANSWER;
}

uint64_t rare_feature_answer(Builder *builder, const Feature *feature, Value value);

/* The feature's answer for the value at its path. */
static inline uint64_t feature_answer(Builder *builder, const Feature *feature, Value value)
{
    const Node *node = &builder->graph->nodes[value], *call = node_producer(builder, node);
    switch (feature->kind) {
    case FEATURE_OP:
        return call                           ? op_answer(call->call->name_hash)
               : node->kind == NODE_CONSTANT  ? ANSWER_CONSTANT
               : node->kind == NODE_PARAMETER ? ANSWER_INPUT
                                              : NO_ANSWER;
    case FEATURE_CLASS:
        return answer_if(call && feature_admits(feature, call->call));
    case FEATURE_VARIABLE:
        return answer_if(node->kind != NODE_CONSTANT);
    case FEATURE_SINGLE_USE:
        return answer_if(node->uses == 1);
    default:
        return rare_feature_answer(builder, feature, value);
    }
}

typedef struct Predicate {
    Feature feature;
    uint64_t answer;
} Predicate;

/* Told of one way for a rule to match, by some of the predicates that then hold. */
typedef void (*PredicatesVisitor)(void *context, const Predicate *predicates, uint32_t count);

/* Any match of the rule meets all the predicates of one of the lists that `visit` is told of. */
void rule_predicates(const Rule *rule, PredicatesVisitor visit, void *context);

#endif
