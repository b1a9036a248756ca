/* Cutting a model: values that the user names become its inputs or outputs. */
#ifndef REGRAFT_STAGES_CUT_H
#define REGRAFT_STAGES_CUT_H

#include "optimizer/model/model.h"
#include "regraft/optimize.h"

/* The model with the options' `inputs` and `outputs`. A new output has no declared type unless the
 * user gave one. What the cut leaves unread stays for linking to drop. */
Model *model_cut(Worker *worker, const Model *model, const regraft_options *options);

#endif
