/* Cutting a partitioned model into models that run one after another. */
#ifndef REGRAFT_PARTITION_SPLIT_H
#define REGRAFT_PARTITION_SPLIT_H

#include "optimizer/model/model.h"

/* Values keep their names from part to part. A part holds the constants that it reads. */
typedef struct Part {
    const Model *model;
    Str target;           /* empty for the host */
    uint32_t input_count; /* the inputs that must be fed; any after them have defaults */
} Part;

typedef struct Parts {
    const Part *at; /* in the order in which they run */
    uint32_t count;
} Parts;

/* A part for each group that the main graph calls, and as few as can be for the host. */
Parts model_split(Worker *worker, const Model *model);

#endif
