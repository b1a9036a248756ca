/* Changing the graph between merges, on one thread.
 *
 * A replaced node becomes an alias of its replacement, and drafts are appended, so the array is no
 * longer in order. Use counts stay exact, except that equal nodes are not one until the merge. */
#ifndef REGRAFT_GRAPH_EDIT_H
#define REGRAFT_GRAPH_EDIT_H

#include "optimizer/graph/builder.h"
#include "parallel/table.h"

/* A rewrite with its drafts, apart from the builder that made them. */
typedef struct Patch {
    struct Patch *next; /* for the caller's lists */
    Rewrite rewrite;
    const uint32_t *matched_uses; /* as the rule saw them */
    const Node *drafts;
    uint32_t draft_count;
    uint64_t constant_bytes; /* that its drafts hold in memory */
} Patch;

/* Any thread may call this. */
Patch *patch_new(const Builder *builder, const Rewrite *rewrite, Arena *arena);

/* Starts loading a patch, which may be NULL, with the start of the arrays that follow it. */
static inline void patch_prefetch(const Patch *patch)
{
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch(address_at(patch, line * CACHE_LINE));
}

/* The type of one of the patch's replacements. */
const Type *patch_type(const Graph *graph, const Patch *patch, uint32_t index);

/* Whether the rule would still see what it saw: edits since have replaced none of the nodes that
 * it matched, have given none of them more readers, and have left alive all that it reads. */
bool patch_is_current(Graph *graph, const Patch *patch);

/* Carries the patch out, apart from roots that are dead or replaced, and keeps none of its memory.
 * May move `graph->nodes`. */
void graph_apply(Worker *worker, Graph *graph, const Patch *patch);

/* For a pass that changes nodes where they are, and merges before anything reads a use count. The
 * first appends a node that has its type and will be read, and may move `graph->nodes`. The second
 * says that a node's call, operands or type have changed. */
Value graph_add(Worker *worker, Graph *graph, Node node);
void graph_note_change(Graph *graph, Value value);

/* The value that stands for `value` now. */
Value graph_resolve(Graph *graph, Value value);

/* Points the node at what replaced its operands, and infers its type again if theirs changed. */
void graph_refresh(Worker *worker, Graph *graph, Value value);

#endif
