/* An instance of a rule: a small graph that is made after its pattern. It is likely to match, and
 * only the matcher can say that it does. It lives in scratch memory. */
#ifndef REGRAFT_PATTERN_INSTANCE_H
#define REGRAFT_PATTERN_INSTANCE_H

#include "optimizer/pattern/check/guess.h"

enum { MOST_INPUTS = 32, LARGEST_RESULT = 1 << 20 };

typedef struct Instance {
    Graph graph; /* its first nodes are the inputs */
    Value root;
    uint32_t input_count;
    Tensor inputs[MOST_INPUTS]; /* on which it is known to run */
    ValueRecord names[MOST_INPUTS];

    /* What `graph` points to. */
    Model model;
    Scope scope;
    Dialect dialect;
    Opset opset;
    Origin origins[MOST_INPUTS + 1];
} Instance;

typedef struct Attempt {
    const Rule *rule;
    const Example *example; /* may be NULL */
    RuleSet rules;          /* for its declarations */
    uint32_t most_rank;
    uint32_t work;          /* ops that all attempts so far have tried */
    const OpName *obstacle; /* set to an op that cannot be evaluated, if the pattern has one */
} Attempt;

/* NULL if the guesses of this attempt came to nothing. */
Instance *instance_new(Guesser *guesser, Attempt *attempt);

/* The tensor of a value of the graph or a draft, given those of the inputs. NULL if it cannot be
 * evaluated, or is too large. */
const Tensor *instance_run(const Builder *builder, const Tensor *inputs, Value value);

#endif
