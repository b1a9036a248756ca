/* What the rest of the optimizer needs of the rule language: sets of rules, and a matcher. */
#ifndef REGRAFT_PATTERN_MATCHER_H
#define REGRAFT_PATTERN_MATCHER_H

#include "optimizer/graph/builder.h"

typedef struct Rule Rule;

/* What a driver needs to know of a rule. */
typedef struct RuleFacts {
    Str name, topic;
    bool once;
    bool exact; /* bit for bit */
    bool builtin;
    bool several_roots; /* it needs `Readers` */
} RuleFacts;

const RuleFacts *rule_facts(const Rule *rule);

/* Parsed rule files. */
typedef struct RuleSet {
    const Rule *const *rules; /* in the order of their files */
    uint32_t count;
    const OpDeclaration *declarations;
    uint32_t declaration_count;
} RuleSet;

RuleSet rules_of_handle(const regraft_rules *handle);

/* Rules compiled into a tree keyed on ops. Any number of threads may share one. */
typedef struct Matcher Matcher;

/* Earlier rules win. `Rewrite.rule` is an index into `rules`. */
const Matcher *matcher_compile(Worker *worker, const Rule *const *rules, uint32_t count);

/* Tries the rules at `root`, which is any live node of the builder's graph, and describes the first
 * that matches, passes its guard and builds something other than what is there. Without `readers`,
 * rules that have several roots are passed over. */
bool matcher_rewrite(const Matcher *matcher, Builder *builder, const Readers *readers, Value root,
                     Rewrite *rewrite);

#endif
