/* Inlining a model's own functions. */
#ifndef REGRAFT_MODEL_INLINE_H
#define REGRAFT_MODEL_INLINE_H

#include "optimizer/model/model.h"

/* The model with each call of a local function replaced by the function's body. */
const Model *model_inline_functions(Worker *worker, const Model *model);

#endif
