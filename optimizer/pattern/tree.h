/* The tree that tells which rules could match at a node, so that the others cost nothing there.
 *
 * Each branch asks questions about the values near the root: which op gives this operand, which
 * number is that constant. A rule hangs where the answers that its pattern needs lead. The tree
 * only ever rules out: what it offers must still be matched. */
#ifndef REGRAFT_PATTERN_TREE_H
#define REGRAFT_PATTERN_TREE_H

#include "optimizer/pattern/syntax.h"

typedef struct Tree Tree;

const Tree *tree_compile(Worker *worker, const Rule *const *rules, uint32_t count);

enum { FEW_CANDIDATES = 64 };

/* Indexes of rules, ascending. Past `few`, they are in scratch memory. */
typedef struct Candidates {
    uint32_t *at;
    uint32_t count, capacity;
    uint32_t few[FEW_CANDIDATES];
} Candidates;

void tree_candidates(const Tree *tree, Builder *builder, Value root, Candidates *candidates);

/* Sorts indexes, drops those that repeat and returns how many are left. Quick on a few. */
uint32_t sort_distinct(uint32_t *at, uint32_t total);
int compare_indexes(const void *a, const void *b);

#endif
