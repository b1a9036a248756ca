/* Nodes that cannot run with the shapes that their operands are known to have. */
#ifndef REGRAFT_GRAPH_FAILURES_H
#define REGRAFT_GRAPH_FAILURES_H

#include "optimizer/graph/graph.h"

/* Fails if the main graph has such a node: the input shapes that the user asks for do not fit. */
void graph_require_fit(Worker *worker, const Graph *graph);

/* A body may have one and never run. Once folding or pinning has made that plain, runtimes refuse
 * the whole model. So its operands get shapes that are known only at run time, and it fails if
 * and when it runs, as it did before. The same goes for the
 * call of a function that has such a body. The graph has no edits, and no rule may run afterwards.
 */
void graph_hide_failures(Worker *worker, Graph *graph);

#endif
