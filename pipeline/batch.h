/* What stands behind the public `regraft_batch`. plan.c makes one, and batch.c runs it. */
#ifndef REGRAFT_PIPELINE_BATCH_H
#define REGRAFT_PIPELINE_BATCH_H

#include "parallel/job.h"
#include "regraft/files.h"

typedef struct Batch {
    regraft_batch view; /* first, so that its address is the batch's */
    regraft_outcome *outcomes;
    uint64_t *file_sizes; /* of the inputs */
    Job *plan, *run;      /* they own the paths, and the results */
} Batch;

#endif
