/* How large and how small the numbers of each constant are. */
#ifndef REGRAFT_PASSES_PRECISION_EXTENTS_H
#define REGRAFT_PASSES_PRECISION_EXTENTS_H

#include "optimizer/graph/graph.h"

/* Of the magnitudes that are finite and not zero. Both are 0 if there is none. */
typedef struct Extent {
    float least, peak;
    bool has_others; /* an infinity or a NaN */
} Extent;

/* The stored floats behind a live node, if it is a constant or has a default; else NULL. */
const Tensor *stored_floats(const Graph *graph, const Node *node);

/* A block with the extent of each value's `stored_floats`. Large tensors of another dtype than
 * `dtype` are not read, and get 1. Threads read the rest once in a job, a box at a time. */
Extent *extents_find(Worker *worker, const Graph *graph, Dtype dtype);

/* The same for the tensor of one constant, which is not empty and computes in float. */
Extent extent_of_tensor(Worker *worker, const Tensor *tensor);

#endif
