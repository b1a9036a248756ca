/* The second half of a merge, which other threads do while the first is still placing nodes. */
#ifndef REGRAFT_GRAPH_INTERN_H
#define REGRAFT_GRAPH_INTERN_H

#include "optimizer/graph/graph.h"

typedef struct Interning Interning;

/* Appends nodes to the graph, which does not move. A hash that it leaves zero is computed later. */
typedef void (*Placer)(Worker *worker, void *context, Interning *interning);

/* Runs `place`, which appends `most` nodes or fewer. Then equal nodes are one, uses are counted and
 * the fingerprint is set. */
void graph_intern(Worker *worker, Graph *graph, size_t most, Placer place, void *context);

/* Hands over the first `count` nodes. Until they are hashed, only their origins may change. */
void interning_offer(Interning *interning, uint32_t count);

/* Returns once the first `count` nodes are hashed. */
void interning_hash(Interning *interning, uint32_t count);

#endif
