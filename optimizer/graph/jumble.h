/* A way through a large main graph whose file lists its nodes in no useful order. */
#ifndef REGRAFT_GRAPH_JUMBLE_H
#define REGRAFT_GRAPH_JUMBLE_H

#include "optimizer/graph/graph.h"

/* The main graph's origins, from 1 on and operands first, in a block. NULL unless many nodes read
 * values that come much later. `nodes` are as linking filled them. It is only a hint: it ignores
 * cycles and what bodies read. */
Value *jumble_order(Worker *worker, const Graph *graph, const Node *nodes);

#endif
