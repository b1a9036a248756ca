/* Folding many links of a chain of constants in one rewrite. */
#ifndef REGRAFT_REWRITE_CHAIN_H
#define REGRAFT_REWRITE_CHAIN_H

#include "optimizer/graph/builder.h"

/* If a long chain starts at `*root`, a call on constants: moves `*root` to a
 * later link, and returns the constant that this one is. Else NULL. It may take `room` bytes, and
 * those of the nodes that it saves. */
const Constant *fold_chain(Worker *worker, const Graph *graph, Value *root, size_t room);

#endif
