/* Layers repeat, and so does what the built-in rules make of them. Within a region of a large
 * graph, roots whose surroundings look alike share one verdict: which rule is the first to fire, if
 * any. That rule is still matched in full at each root, so a false likeness can only miss a
 * rewrite. */
#ifndef REGRAFT_REWRITE_LIKENESS_H
#define REGRAFT_REWRITE_LIKENESS_H

#include "optimizer/graph/graph.h"
#include "parallel/regions.h"

/* For each node of the region, the position in it of the first node that looks alike. In scratch
 * memory. */
const uint32_t *find_likenesses(Worker *worker, const Graph *graph, Region region);

#endif
