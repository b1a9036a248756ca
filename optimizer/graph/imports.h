/* Opset imports: those of functions before linking, and those that an emitted model needs. */
#ifndef REGRAFT_GRAPH_IMPORTS_H
#define REGRAFT_GRAPH_IMPORTS_H

#include "optimizer/ops/call.h"

/* The same imports, with the standard domain at this version. */
Opsets with_standard_opset(Worker *worker, Opsets opsets, int64_t version);

/* A node in a function must have one schema under the function's opset and the model's. So a valid
 * function can import the model's, and then whatever a rewrite puts into it is valid too. */
const Model *model_with_one_opset(Worker *worker, const Model *model);

/* A call outside the standard domain. */
typedef struct Import {
    uint32_t root; /* 0 if it is made from the main graph, else the function's index plus one */
    const Call *call;
} Import;

/* Drops the functions and imports that nothing uses, and imports the domains that a user's rule has
 * brought in. `model->functions` is changed in place. */
void settle_imports(Worker *worker, Model *model, const Import *imports, uint32_t count);

#endif
