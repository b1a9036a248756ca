/* The built-in rules: a .rules file for each topic, embedded at build time. */
#ifndef REGRAFT_RULES_BUILTIN_H
#define REGRAFT_RULES_BUILTIN_H

#include "optimizer/pattern/matcher.h"

RuleSet builtin_rules(Worker *worker);

/* The rewrites that are not written as rules. The driver carries them out. */
enum { STEP_FOLD, STEP_CONSTANT_IF, STEP_EQUAL_VALUES, STEP_COUNT };

typedef struct BuiltinStep {
    RuleFacts facts;
    const char *description;
} BuiltinStep;

extern const BuiltinStep builtin_steps[STEP_COUNT];

#endif
