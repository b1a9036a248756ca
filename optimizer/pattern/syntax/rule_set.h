/* Parsed rules, as the rest of the optimizer sees them. */
#ifndef REGRAFT_PATTERN_RULE_SET_H
#define REGRAFT_PATTERN_RULE_SET_H

#include "optimizer/ops/call.h"

typedef struct Rule Rule;

/* When a rule is tried. A mark after its name says so. */
typedef enum RuleStage {
    STAGE_SIMPLIFY, /* no mark */
    STAGE_SIBLINGS, /* no mark, built in, several roots: it would hide each from the other rules */
    STAGE_ONCE,
    STAGE_FUSE,
    STAGE_LOWER,
    STAGE_COUNT
} RuleStage;

/* What a driver needs to know of a rule. */
typedef struct RuleFacts {
    Str name, topic;
    RuleStage stage;
    bool exact;     /* bit for bit */
    bool unrounded; /* the same, but for the sign of a zero and the bits of a NaN */
    bool builtin;
    bool optional;      /* it runs only where it is enabled by name */
    bool several_roots; /* it needs `Readers` */
} RuleFacts;

const RuleFacts *rule_facts(const Rule *rule);

/* A `target` statement. Composites and patterns are rules without a replacement. */
typedef struct Target {
    Str name;
    const Rule *const *patterns; /* a bare op or class matches the call, whatever its outputs */
    uint32_t pattern_count;
    const uint32_t *composites; /* indexes into `RuleSet.composites` */
    uint32_t composite_count;
} Target;

/* A name in an `enable` or a `skip` statement. */
typedef struct RuleSwitch {
    Str name; /* of a rule or a topic; it points into `source` */
    bool enables;
    const struct RuleSource *source;
} RuleSwitch;

/* Parsed rule files. */
typedef struct RuleSet {
    const Rule *const *rules; /* in the order of their files */
    uint32_t count;
    const OpDeclaration *declarations;
    uint32_t declaration_count;
    const Rule *const *composites; /* each has one root */
    uint32_t composite_count;
    const Target *targets;
    uint32_t target_count;
    const RuleSwitch *switches; /* in the order of their files */
    uint32_t switch_count;
} RuleSet;

RuleSet rules_of_handle(const regraft_rules *handle);

#endif
