/* Proofs that floats are finite. Unlike the estimates of precision/range.h, nothing is assumed: a
 * float input may be anything, so only what comes from integers and constants has a bound. */
#ifndef REGRAFT_PASSES_BOUNDS_H
#define REGRAFT_PASSES_BOUNDS_H

#include "optimizer/graph/builder.h"
#include "optimizer/passes/precision/extents.h"

/* For the first values of a graph without edits, a magnitude that none of its elements exceeds; or
 * infinity, if one may be infinite or NaN. Of floats, only float32 gets a bound. */
typedef struct FloatBounds {
    float *at;
    Extent *extents;
    Value count;
} FloatBounds;

/* Unless it `reads_weights`, all constants count as 1, which shows whether reading is worth it. */
FloatBounds bounds_start(Worker *worker, const Graph *graph, bool reads_weights);

/* Finds those of the values before `end`. */
void bounds_extend(Worker *worker, const Graph *graph, FloatBounds *bounds, Value end);
void bounds_free(FloatBounds *bounds);

/* One step of that: the bound of a call's result, from that of each operand. */
double bound_of_call(const Builder *builder, const Node *node, const double *bounds);

double bound_of_integers(Dtype dtype);

#endif
