/* The figures that say how well a model was partitioned. */
#ifndef REGRAFT_PARTITION_SUMMARY_H
#define REGRAFT_PARTITION_SUMMARY_H

#include "optimizer/partition/units.h"
#include "regraft/partition.h"

/* Fills in all but the composites. The units are grouped and wired. */
void summarize_groups(Worker *worker, const Units *units, const RuleSet *rules,
                      regraft_partition_report *report);

#endif
