/* The merge: from a graph with edits to a clean one. */
#ifndef REGRAFT_GRAPH_MERGE_H
#define REGRAFT_GRAPH_MERGE_H

#include "optimizer/graph/graph.h"

/* Renumbers the graph in topological order, without aliases and what was dead. Types and hashes are
 * brought up to date wherever something beneath them changed, and equal nodes become one. Fails on
 * a cycle. */
void graph_merge(Worker *worker, Graph *graph);

/* Finds how large the model needs its inputs' dims to be, and infers all types again knowing that
 * they are. The graph has no edits. Returns whether there was anything new to know. */
bool graph_assume_demands(Worker *worker, Graph *graph);

/* A hash of all live nodes, as of the last merge. It tells whether a state has been seen before. */
Hash graph_fingerprint(const Graph *graph);

#endif
