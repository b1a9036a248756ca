/* The options that several commands share, and what they ask of the library. */
#ifndef REGRAFT_CLI_SETTINGS_H
#define REGRAFT_CLI_SETTINGS_H

#include "cli/command.h"

/* weights.c: where the output keeps its weights. */
extern const Option weights_options[];
regraft_weights chosen_weights(Call *call);

/* settings.c: how to optimize. */
extern const Option optimizer_options[];
regraft_options chosen_options(Call *call);

/* check.c: the numerical check. */
extern const Option check_options[];

/* With a check if any option asks for one. */
regraft_saving chosen_saving(Call *call);

/* The files of every --rules, in order, or NULL if there is none. The call holds them. */
regraft_rules *load_rules(Call *call);
regraft_rules *load_rule_files(Call *call, regraft_strings paths);

/* report.c */

extern const Option report_options[];

/* Stops if the file of --report cannot be written, so that this is known before the work. */
void probe_report(Call *call);

/* Writes `json`, which the call then holds, to the file of --report. */
void write_report(Call *call, char *json);

/* partition.c: how to partition. */
extern const Option partition_options[];
const regraft_partition_report *partition_as_asked(Call *call, regraft_model *model,
                                                   const regraft_rules *rules);

#endif
