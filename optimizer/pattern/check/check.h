/* Testing a rule: small graphs that its pattern matches are made up at random, and both sides are
 * evaluated on them. The choices are seeded, so a rule always gets the same verdict. */
#ifndef REGRAFT_PATTERN_CHECK_H
#define REGRAFT_PATTERN_CHECK_H

#include "optimizer/pattern/match/matcher.h"
#include "regraft/rules.h"

/* Tells `visit` of each rule in order, and returns whether none is wrong. */
bool check_rules(Worker *worker, RuleSet rules, regraft_check_visitor visit, void *user);

#endif
