/* The main graph and its bodies as steps, and groups of steps with what flows between them.
 *
 * A step is a node of the file, or a whole composite. A step that has bodies also reads all that
 * they capture from its scope, so a step depends only on what it reads. */
#ifndef REGRAFT_PARTITION_STEPS_H
#define REGRAFT_PARTITION_STEPS_H

#include "optimizer/partition/claims.h"

#define NO_STEP UINT32_MAX
#define NO_GROUP UINT32_MAX

typedef struct Step {
    const NodeRecord *record;
    Value value; /* its call or Constant node; of a composite, the last call */
    uint32_t scope;
    uint32_t target;
    uint32_t size;       /* the calls that it stands for; 0 for a Constant node */
    uint32_t first_read; /* its reads end where the next step's begin */
    uint32_t group;
} Step;

typedef struct Group {
    const uint32_t *steps;
    uint32_t step_count;
    ValueSpan inputs;  /* by first use */
    ValueSpan outputs; /* never empty, even if nothing reads them */
} Group;

typedef struct Steps {
    const Graph *graph;
    Step *at; /* each after those that it reads */
    uint32_t count;
    Value *reads;
    uint32_t *step_of; /* for each value: the step that gives it, or NO_STEP */

    /* Set by `steps_wire`. */
    Group *groups;
    uint32_t group_count;
    bool *shared; /* for each value: read in more than one group, or outside all */
} Steps;

/* The steps, in no group. Without `claims`, each node is a step on the host. */
Steps steps_new(Worker *worker, const Graph *graph, const Claims *claims);
void steps_free(Steps *steps);

static inline ValueSpan step_reads(const Steps *steps, const Step *step)
{
    return (ValueSpan){steps->reads + step->first_read, step[1].first_read - step->first_read};
}

/* The step that gives a value in this scope, or NO_STEP. */
static inline uint32_t step_giving(const Steps *steps, Value value, uint32_t scope)
{
    uint32_t step = steps->step_of[value];
    return step != NO_STEP && steps->at[step].scope == scope ? step : NO_STEP;
}

/* Puts supported steps into groups, the regions, and returns how many. Regions form no cycle, and
 * no two that touch could be one. Those of fewer than `min_size` calls are then given up. */
uint32_t steps_form_regions(Worker *worker, Steps *steps, bool merge, uint32_t min_size);

/* Finds each group's steps, inputs and outputs, once `Step.group` is set. */
void steps_wire(Worker *worker, Steps *steps, uint32_t group_count);

/* Each sets flags in an array that has one for each value: for these values, for the results of
 * every scope, and for those results and all that is read outside groups. */
void mark_values(ValueSpan values, bool *marks);
void mark_results(const Graph *graph, bool *marks);
void mark_loose_reads(const Steps *steps, bool *marks);

typedef void (*StepVisitor)(void *context, const Step *step);

/* Visits each step that is in no group, and the first step of each group, after all that it reads.
 * The order is the file's as far as the groups allow. */
void steps_in_order(Worker *worker, const Steps *steps, StepVisitor visit, void *context);

#endif
