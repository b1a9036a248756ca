/* Which of a model's functions a node calls. */
#ifndef REGRAFT_MODEL_FUNCTIONS_FUNCTIONS_H
#define REGRAFT_MODEL_FUNCTIONS_FUNCTIONS_H

#include "optimizer/model/model.h"
#include "parallel/table.h"

/* Of functions that have one name, the first counts. */
Table *functions_index(Worker *worker, const Model *model);

/* NULL if the op is none of the model's functions. */
const FunctionRecord *function_called(const Table *index, const OpRecord *op);

/* For each function, whether the graph calls it, directly or through others. In scratch memory. */
bool *functions_reached(Worker *worker, const Model *model, const Table *index,
                        const GraphRecord *graph);

/* Drops the functions that nothing calls, and the imports that served only them. */
void model_keep_called(Worker *worker, Model *model, const Table *index);

#endif
