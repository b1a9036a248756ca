/* A function declares no types, so nothing inside it could be converted. These lend it some. */
#ifndef REGRAFT_PASSES_PRECISION_SIGNATURES_H
#define REGRAFT_PASSES_PRECISION_SIGNATURES_H

#include "optimizer/graph/graph.h"

/* The model with each function's inputs declared to have the dtypes that all its calls give them.
 * A function that no one conversion suits is inlined, with those that it calls: one that is called
 * with different dtypes, or whose nodes take attributes from the caller. */
const Model *with_signatures(Worker *worker, const Model *model, const GraphOptions *options);

/* Takes those declarations back, since no file can hold them. */
const Model *without_signatures(Worker *worker, const Model *model);

#endif
