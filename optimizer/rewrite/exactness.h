/* Which floats must keep every bit, because a last bit there can become a whole number:
 *
 *   - a value that is computed from whole numbers alone, such as `Cast(Shape(x)) / 256 * 224`;
 *   - a chain of elementwise ops that ends in a rounding, a comparison, a cast to an integer or
 *     another op whose result jumps.
 *
 * No built-in rule or fold that rounds may replace such a value. A rule whose root lies elsewhere
 * may still read it, or do without it, since that leaves it as it is for its other readers. */
#ifndef REGRAFT_REWRITE_EXACTNESS_H
#define REGRAFT_REWRITE_EXACTNESS_H

#include "optimizer/graph/edit.h"

typedef struct Exactness Exactness;

/* Analyses a graph without edits, in linear time. The result holds until the next merge. Frees
 * `earlier`, which may be NULL. */
Exactness *exactness_find(Worker *worker, Graph *graph, Exactness *earlier);

/* Takes in a patch that has just been applied. */
void exactness_follow(Worker *worker, Exactness *exactness, const Patch *patch);

/* Any thread may ask. */
bool must_be_exact(const Exactness *exactness, Value value);

/* The second kind alone: the value leads to a jump. */
bool is_decisive(const Exactness *exactness, Value value);

#endif
