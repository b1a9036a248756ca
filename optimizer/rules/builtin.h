/* The built-in rules: a .rules file for each topic, embedded at build time. */
#ifndef REGRAFT_RULES_BUILTIN_H
#define REGRAFT_RULES_BUILTIN_H

#include "optimizer/pattern/match/matcher.h"

RuleSet builtin_rules(Worker *worker);

/* The core passes: rewrites that the driver and the merge carry out themselves. */
enum {
    PASS_FOLD,
    PASS_CONSTANT_IF,
    PASS_EQUAL_VALUES,
    PASS_EQUAL_WEIGHTS,
    PASS_EQUAL_NODES,
    PASS_TIE_WEIGHTS,
    PASS_NAN_GUARDS,
    PASS_DIM_NAMES,
    PASS_NBITS,
    PASS_COUNT
};

typedef struct CorePass {
    RuleFacts facts;
    const char *description;
} CorePass;

extern const CorePass core_passes[PASS_COUNT];

#endif
