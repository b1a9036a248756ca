/* Large matrices that a model stores twice, once transposed. */
#ifndef REGRAFT_PASSES_MIRRORS_H
#define REGRAFT_PASSES_MIRRORS_H

#include "optimizer/graph/graph.h"

/* Two constants of the main graph, each of which is the other's transpose, bit for bit. */
typedef struct Mirror {
    Value first, second;
} Mirror;

typedef LIST(Mirror) Mirrors;

Mirrors mirrors_find(Worker *worker, const Graph *graph);

#endif
