/* Structural hashes of a literal graph, which mean the same from one model to another.
 *
 * They are blind to internal names, to the order of nodes, attributes and commutative operands, to
 * duplicates of pure nodes and to dead code. */
#ifndef REGRAFT_GRAPH_COMPARE_DIGEST_H
#define REGRAFT_GRAPH_COMPARE_DIGEST_H

#include "optimizer/graph/graph.h"

typedef struct Digest {
    const Graph *graph;
    Hash *shapes; /* for each node, of what it computes */
    Hash *hashes; /* the same, but telling impure nodes apart by how they are read */
    Hash whole;   /* of the model, without the names of its inputs and outputs */
} Digest;

/* With `stable`, every byte of the weights is hashed. Without, hashes hold only within this job. */
Digest digest_model(Worker *worker, const Model *model, bool stable);

/* The main graph's inputs that are not constants, by position. */
typedef struct Inputs {
    uint32_t *positions;
    uint32_t count;
} Inputs;

Inputs real_inputs(Worker *worker, const Graph *graph);

#endif
