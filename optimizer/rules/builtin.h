/* The built-in rules: a .rules file for each topic, embedded at build time. */
#ifndef REGRAFT_RULES_BUILTIN_H
#define REGRAFT_RULES_BUILTIN_H

#include "optimizer/pattern/matcher.h"

RuleSet builtin_rules(Worker *worker);

#endif
