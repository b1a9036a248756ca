/* Options that change a model's inputs and outputs before it is optimized. */
#ifndef REGRAFT_REWRITE_INTERFACE_H
#define REGRAFT_REWRITE_INTERFACE_H

#include "optimizer/graph/graph.h"
#include "regraft/optimize.h"

/* The model with the options' input shapes, dims and outputs. */
const Model *with_interface(Worker *worker, const Model *model, const regraft_options *options);

/* How many inputs `freeze_inputs` would turn into constants. */
uint64_t freezable_inputs(const Graph *graph);

#endif
