/* Inlining a model's own functions. */
#ifndef REGRAFT_MODEL_FUNCTIONS_INLINE_H
#define REGRAFT_MODEL_FUNCTIONS_INLINE_H

#include "optimizer/model/model.h"

/* The model with each call of a local function replaced by the function's body. A function whose
 * ops belong to another version of an opset than the model's stays, with those that it calls. Fails
 * on recursion, and past the limits on nesting and expansion, before anything is copied. */
const Model *model_inline_functions(Worker *worker, const Model *model);

/* The same for the functions whose item of `chosen` is set, or for all if that is NULL. */
const Model *model_inline_chosen(Worker *worker, const Model *model, const bool *chosen);

/* The same for the functions of one domain. */
const Model *model_inline_domain(Worker *worker, const Model *model, Str domain);

#endif
