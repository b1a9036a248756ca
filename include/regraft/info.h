/* A summary of a model. */
#ifndef REGRAFT_INFO_H
#define REGRAFT_INFO_H

#include "base.h"

/* The interface, opsets, ops, parameters and largest tensors, as the JSON object of docs/cli.md.
 * Reads no weights. Free `json` with regraft_free. */
REGRAFT_API regraft_status regraft_info_json(char **json, const regraft_model *model,
                                             const regraft_runtime *runtime, regraft_error *error);

#endif
