/* The last step of emitting: which functions and opset imports the model still needs. */
#ifndef REGRAFT_GRAPH_IMPORTS_H
#define REGRAFT_GRAPH_IMPORTS_H

#include "optimizer/ops/call.h"

/* A call outside the standard domain. */
typedef struct Import {
    uint32_t root; /* 0 if it is made from the main graph, else the function's index plus one */
    const Call *call;
} Import;

/* Drops the functions and imports that nothing uses, and imports the domains that a user's rule has
 * brought in. `model->functions` is changed in place. */
void settle_imports(Worker *worker, Model *model, const Import *imports, uint32_t count);

#endif
