/* The backtracking search for one rule's pattern at one root.
 *
 * Each step is given what remains to be done, as a chain of goals on the stack, and succeeds only
 * if all of that does. So a late failure returns into every earlier choice, and tries it the other
 * way. A step that fails leaves the bindings as it found them. */
#ifndef REGRAFT_PATTERN_SEARCH_H
#define REGRAFT_PATTERN_SEARCH_H

#include "optimizer/pattern/match/expression.h"

typedef struct Search Search;

/* A step's own state is a struct that starts with its goal. */
typedef struct Goal {
    bool (*run)(Search *search, const struct Goal *goal);
    const struct Goal *next;
} Goal;

/* A node that the match went through, or a constant that it asked for. */
typedef struct Visit {
    Value value;
    const struct Visit *earlier;
} Visit;

typedef enum MissKind {
    MISS_VALUE, /* the value is not of the pattern's kind: another op, no constant */
    MISS_BOUND, /* the name already stands for another value */
    MISS_SCOPE,
    MISS_USES,
    MISS_OUTPUT,
    MISS_ATTRIBUTE,
    MISS_OPERANDS,
    MISS_TYPE,
    MISS_GUARD,
    MISS_UNDEFINED_GUARD,
    MISS_PATH,
    MISS_ROOT
} MissKind;

/* The failure of the attempt that got furthest. */
typedef struct Miss {
    MissKind kind;
    const Pattern *pattern;
    Value value;
    Str detail; /* the attribute or the guard */
    uint32_t depth;
} Miss;

struct Search {
    Frame frame;
    const Rule *rule;
    const Readers *readers; /* may be NULL unless the rule has several roots */
    uint32_t scope;
    uint16_t *trail; /* the slots that are bound, in order */
    uint32_t bound_count;
    const Visit *visits;
    bool cut;   /* no other way is wanted, so every step fails */
    Miss *miss; /* NULL unless someone asks why */
};

/* Matches `search->rule` at `root`, and runs `last` on each way until that succeeds. On failure,
 * drafts and scratch memory are as they were. Past the budget, a user's rule is an error. Set the
 * builder, the rule, the readers and `miss` first. */
bool search_run(Search *search, Value root, const Goal *last);

/* The rest is for the search's own files. */

static inline bool proceed(Search *search, const Goal *goal)
{
    return goal->run(search, goal);
}

static inline const Node *search_node(const Search *search, Value value)
{
    return &search->frame.builder->graph->nodes[value];
}

/* `value` may be NO_VALUE. */
bool search_match(Search *search, const Pattern *pattern, Value value, const Goal *next);

/* Whether the pattern matches in any way. Nothing stays bound. */
bool search_probe(Search *search, const Pattern *pattern, Value value);

/* Binds the slot, or compares with what it holds. `search_match` undoes it on failure. */
bool search_bind(Search *search, uint16_t slot, Datum datum);
bool search_capture(Search *search, const Capture *wanted, Datum datum);

static inline void unbind_since(Search *search, uint32_t bound_count)
{
    while (search->bound_count > bound_count)
        search->frame.slots[search->trail[--search->bound_count]].kind = DATUM_UNDEFINED;
}

/* Returns false. */
static inline bool missed(Search *search, MissKind kind, const Pattern *pattern, Value value,
                          Str detail)
{
    if (search->miss && !search->cut && search->frame.depth > search->miss->depth)
        *search->miss = (Miss){kind, pattern, value, detail, search->frame.depth};
    return false;
}

/* search_call.c */
bool match_call(Search *search, const Pattern *pattern, Value value, const Goal *next);

/* search_walk.c: patterns that go beyond a node's operands. */
bool match_dominator(Search *search, const Pattern *pattern, Value value, const Goal *next);
bool match_further_root(Search *search, const Pattern *pattern, const Goal *next);

#endif
