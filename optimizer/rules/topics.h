/* The topics as the build embeds them; see embed.py. */
#ifndef REGRAFT_RULES_TOPICS_H
#define REGRAFT_RULES_TOPICS_H

#include "optimizer/pattern/syntax/library.h"

typedef struct Topic {
    const char *name; /* NULL ends the list */
    RuleSource source;
    const Helper *helpers; /* may be NULL */
} Topic;

extern const Topic builtin_topics[], shipped_profiles[];

const Library *builtin_library(Worker *worker, Reading reading);

/* What precompile.c writes: a tree for each stage, and for each rule what its heading lacks. */
extern const char *const builtin_trees[STAGE_COUNT];
extern const unsigned char builtin_stages[], builtin_several_roots[];

#endif
