/* The figures that say how well a model was partitioned. */
#ifndef REGRAFT_PARTITION_SUMMARY_H
#define REGRAFT_PARTITION_SUMMARY_H

#include "optimizer/partition/steps.h"
#include "regraft/partition.h"

/* Fills in all but the composites. The steps are wired, with the regions as their groups. */
void summarize_regions(Worker *worker, const Steps *steps, const RuleSet *rules,
                       regraft_partition_report *report);

#endif
