/* How large a model grows when its functions are inlined. */
#ifndef REGRAFT_MODEL_FUNCTIONS_EXPANSION_H
#define REGRAFT_MODEL_FUNCTIONS_EXPANSION_H

#include "optimizer/model/functions/functions.h"

/* Fails if functions call each other in a circle, nest too deep or expand too far. It takes time in
 * step with the model as it is, however large the expansion would be. */
void check_expansion(Worker *worker, const Model *model, const Table *index);

#endif
