/* The topics as the build embeds them; see embed.py. */
#ifndef REGRAFT_RULES_TOPICS_H
#define REGRAFT_RULES_TOPICS_H

#include "optimizer/pattern/library.h"

typedef struct Topic {
    const char *name; /* NULL ends the list */
    RuleSource source;
    const Helper *helpers; /* may be NULL */
} Topic;

extern const Topic builtin_topics[];

const Library *builtin_library(Worker *worker, Reading reading);

/* What precompile.c writes. Rules with several roots run apart, so they have a tree of their own.
 */
extern const char builtin_tree[], builtin_siblings_tree[];
extern const char builtin_several_roots[]; /* for each rule */

#endif
