/* Options that change a model's inputs and outputs before it is optimized. */
#ifndef REGRAFT_STAGES_INTERFACE_H
#define REGRAFT_STAGES_INTERFACE_H

#include "optimizer/graph/graph.h"
#include "regraft/optimize.h"

/* The model with the options' inputs, outputs, input shapes and dims. `*resized` says whether an
 * input dim that was a number has changed. */
const Model *with_interface(Worker *worker, const Model *model, const regraft_options *options,
                            bool *resized);

static inline bool pins_dims(const regraft_options *options)
{
    return options->input_shapes.count > 0 || options->dims.count > 0;
}

/* How many inputs `freeze_inputs` would turn into constants. */
uint64_t freezable_inputs(const Graph *graph);

#endif
