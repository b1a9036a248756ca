/* Turning each Branch (ops/control/branch.h) into an If. */
#ifndef REGRAFT_PASSES_BRANCHES_H
#define REGRAFT_PASSES_BRANCHES_H

#include "optimizer/graph/builder.h"

bool graph_has_branches(const Graph *graph);

/* Whether the value's last reader is a Branch, or is one after some reshapes, or is not known
 * before the next merge. */
bool may_be_side_of_branch(const Builder *builder, Value value);

/* Takes a model that was emitted. A node that serves only one side of a Branch moves into that
 * body, unless it gives one of the `kept` values. */
const Model *model_with_ifs(Worker *worker, const Model *model, const Str *kept,
                            uint32_t kept_count);

#endif
