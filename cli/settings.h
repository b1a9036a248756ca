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

/* The files of every --rules, in order, or NULL if there is none. The call holds them. */
regraft_rules *load_rules(Call *call);

#endif
