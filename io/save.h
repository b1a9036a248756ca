/* Saving a model from within a job. */
#ifndef REGRAFT_IO_SAVE_H
#define REGRAFT_IO_SAVE_H

#include "optimizer/model/model.h"
#include "regraft/model.h"

/* As `regraft_model_save`. Returns the bytes that the model takes on disk, weights file included.
 */
uint64_t model_save(Worker *worker, const Model *model, const char *path, regraft_weights weights);

#endif
