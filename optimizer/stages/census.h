/* Counting a model's nodes by op, before and after, and the bytes of its constants. */
#ifndef REGRAFT_STAGES_CENSUS_H
#define REGRAFT_STAGES_CENSUS_H

#include "optimizer/model/model.h"
#include "regraft/optimize.h"

typedef struct Census Census;

Census *census_new(Worker *worker);

/* Counts every graph and function. Returns the bytes of initializers and tensor attributes. */
uint64_t census_take(Worker *worker, Census *census, const Model *model, bool after);

/* Fills in the report's ops and totals. */
void census_report(Worker *worker, const Census *census, regraft_report *report);

#endif
