/* Visiting the graphs inside a graph. */
#ifndef REGRAFT_MODEL_WALK_H
#define REGRAFT_MODEL_WALK_H

#include "optimizer/model/model.h"

typedef void (*GraphVisitor)(void *context, const GraphRecord *graph);

/* Visits the graph, and then every body within it in file order. */
void walk_graphs(const GraphRecord *graph, GraphVisitor visit, void *context);

/* The same for each graph among the attributes of the op. */
void walk_bodies(const OpRecord *op, GraphVisitor visit, void *context);

#endif
