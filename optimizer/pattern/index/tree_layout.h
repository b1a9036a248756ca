/* A tree is one block of bytes, which starts with its root. Offsets stand for pointers, so the
 * build can make the trees of the built-in rules, and a run only maps them. */
#ifndef REGRAFT_PATTERN_TREE_LAYOUT_H
#define REGRAFT_PATTERN_TREE_LAYOUT_H

#include "optimizer/pattern/index/feature.h"

typedef struct Edge {
    uint64_t answer;
    uint64_t branch; /* its offset */
} Edge;

typedef struct Fork {
    Feature feature;
    uint32_t edge_count;
    uint32_t edges; /* their offset; they are sorted by answer */
} Fork;

/* Its forks follow it, and then the indexes of the rules that hang here. */
typedef struct Branch {
    uint32_t fork_count, rule_count;
    Fork forks[];
} Branch;

#endif
