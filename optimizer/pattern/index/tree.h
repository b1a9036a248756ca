/* The tree that tells which rules could match at a node, so that the others cost nothing there.
 *
 * Each branch looks at features of the values near the root: which op gives this operand, which
 * number is that constant. A rule hangs where the answers that its pattern needs lead. The tree
 * only ever rules out: what it offers must still be matched. */
#ifndef REGRAFT_PATTERN_TREE_H
#define REGRAFT_PATTERN_TREE_H

#include "optimizer/pattern/syntax/syntax.h"

/* The bytes of a tree, aligned to 8, in which rules go by their index. NULLs are left out. */
Str tree_compile(Worker *worker, const Rule *const *rules, uint32_t count);

#define NO_RULE UINT32_MAX

typedef struct Tree {
    const char *bytes;
    uint32_t *indexes; /* for each of its rules: the index to offer, or NO_RULE */
} Tree;

enum { FEW_CANDIDATES = 64 };

/* Indexes of rules, ascending. Past `few`, they are in scratch memory. */
typedef struct Candidates {
    uint32_t *at;
    uint32_t count, capacity;
    uint32_t few[FEW_CANDIDATES];
} Candidates;

void trees_offer(const Tree *trees, uint32_t count, Builder *builder, Value root,
                 Candidates *candidates);

/* Sorts indexes, drops those that repeat and returns how many are left. Quick on a few. */
uint32_t sort_distinct(uint32_t *at, uint32_t total);
int compare_indexes(const void *a, const void *b);

#endif
