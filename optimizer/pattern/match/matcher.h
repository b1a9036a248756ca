/* Trying a set of rules at a node. */
#ifndef REGRAFT_PATTERN_MATCHER_H
#define REGRAFT_PATTERN_MATCHER_H

#include "optimizer/graph/builder.h"
#include "optimizer/pattern/syntax/rule_set.h"

/* Rules compiled into a tree keyed on ops. Any number of threads may share one. */
typedef struct Matcher Matcher;

/* Earlier rules win. `Rewrite.rule` is an index into `rules`. */
const Matcher *matcher_compile(Worker *worker, const Rule *const *rules, uint32_t count);

/* Tries the rules at `root`, which is any live node of the builder's graph,
 * and describes the first that matches, passes its guard and builds something other than what is
 * there. Without `readers`, rules that have several roots are passed over. */
bool matcher_rewrite(const Matcher *matcher, Builder *builder, const Readers *readers, Value root,
                     Rewrite *rewrite);

/* A value that a match reads but does not go through. */
typedef struct Leaf {
    Value value;
    bool embedded; /* the pattern asked for a constant here, and not just for any value */
} Leaf;

/* Where a pattern matched. Its arrays are in scratch memory, and hold no value twice. */
typedef struct Match {
    uint32_t rule; /* index into the matcher's rules */
    const Value *roots;
    uint32_t root_count;
    const Value *nodes; /* calls and NODE_OUTPUTs that it went through, roots too, ascending */
    uint32_t node_count;
    const Leaf *leaves; /* the other inputs of `nodes`, by first use; bodies are not among them */
    uint32_t leaf_count;
} Match;

/* Returning false makes the matcher backtrack, to the pattern's other ways and then later rules. */
typedef bool (*MatchFilter)(void *context, const Match *match);

/* Describes the first match at `root` that passes its guards and `filter`, which may be NULL.
 * Nothing is built. The builder's scope is the root's, and the caller resets scratch memory. */
bool matcher_find(const Matcher *matcher, Builder *builder, const Readers *readers, Value root,
                  MatchFilter filter, void *context, Match *match);

#endif
