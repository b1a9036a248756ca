/* Calls that cannot run, judging by the shapes of their operands. */
#ifndef REGRAFT_OPS_INFER_FAILURE_H
#define REGRAFT_OPS_INFER_FAILURE_H

#include "optimizer/ops/call.h"

/* Whether the op must reject operands of these types, unless they are empty. Runtimes refuse to
 * load a model in which they see such a call. False proves nothing. `inputs` are as for inference,
 * without the bodies. */
bool call_fails(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count);

#endif
