/* What the files of this folder share. */
#ifndef REGRAFT_GRAPH_STATE_H
#define REGRAFT_GRAPH_STATE_H

#include <assert.h>

#include "optimizer/graph/graph.h"

/* Nodes that a thread takes at once in a pass that does little to each. */
enum { PASS_REGION = 8192 };

/* The same where the pass only fills a table. A small one is better off in one core's cache. */
enum { TABLE_REGION = 1 << 16 };

typedef struct Storage {
    Node *nodes;
    Hash *hashes;
    uint32_t capacity;
} Storage;

struct GraphState {
    Storage spare;     /* what the last merge read: fresh pages would cost as much as the merge */
    Hash *hashes;      /* one for each node; zero where an edit has made it stale */
    uint32_t capacity; /* of `nodes` and `hashes` */
    Value *operands;   /* the block that the merged nodes' operands lie in */
    Arena *added_operands; /* those of the nodes that edits have added since */
    size_t operand_total;  /* room that the next array needs for operands */
    size_t output_total;   /* of the live calls that have several */

    /* By origin: the value's entry in value_info or among the outputs, or NULL. */
    const ValueRecord **declared;
    Str *kept; /* the names of the main graph's results that follow its outputs */
    uint32_t kept_count;

    LIST(Value) stack;   /* for edits */
    bool edited;         /* more than an Identity has been replaced */
    uint32_t symbols;    /* dims minted so far */
    uint64_t identities; /* nodes so far that equal no other */
    Hash fingerprint;    /* see `graph_fingerprint` */
};

/* Makes room for `count` nodes. It may move `graph->nodes`. */
void graph_reserve(Worker *worker, Graph *graph, size_t count);

/* Empties the graph for a merge, with room for `most` nodes. Its nodes and hashes stay where they
 * are, as the spare. */
void graph_turn_over(Worker *worker, Graph *graph, size_t most);
void graph_drop_spare(const Graph *graph);

/* The scope that the file had an origin in. */
uint32_t scope_of_origin(const Graph *graph, uint32_t origin);

/* Whether the node is merged with none, because it is more than a function of its operands. */
static inline bool node_is_unique(const Node *node)
{
    return node->kind == NODE_CALL ? !node->call->pure || node->call->body_count > 0
                                   : node->kind != NODE_CONSTANT && node->kind != NODE_OUTPUT;
}

/* Whether the user wants the node kept from its equals. A weight is an initializer of the file, or
 * any constant that is neither a single number nor of the dtype of shapes. */
static inline bool stays_apart(const Graph *graph, const Node *node)
{
    if (node->kind != NODE_CONSTANT)
        return graph->options.calls_apart && node->kind == NODE_CALL && node->origin != 0;
    const Tensor *tensor = &node->constant->tensor;
    return graph->options.weights_apart &&
           (graph_origin_tensor(graph, node) ||
            (tensor->dtype != DTYPE_INT64 && tensor_count(tensor) > 1));
}

/* Whether the node's hash may be an identity, which says nothing of what it computes. */
static inline bool has_identity(const Graph *graph, const Node *node)
{
    return node_is_unique(node) || stays_apart(graph, node);
}

/* The type that follows from the types of the node's operands, which are `operands`. */
const Type *node_infer(Worker *worker, const Graph *graph, const Node *node,
                       const Type *const *operands);

/* The same for a node whose operands are in `graph`. */
const Type *node_infer_in(Worker *worker, const Graph *graph, const Node *node);

static inline bool is_hashed(Hash hash)
{
    return hash.low || hash.high;
}

/* The Merkle hash of a node, from the hashes of its operands. */
Hash node_hash(const Node *node, const Hash *hashes);

/* The last step of linking. The nodes are one for each origin, and then the implied constants. */
void graph_sort(Worker *worker, Graph *graph);

/* The last step of placing: makes equal nodes one, counts uses and sets the fingerprint. */
void graph_intern(Worker *worker, Graph *graph);

/* Fails unless hashes, order, scopes and use counts are what a look from scratch gives. */
void graph_verify(Worker *worker, const Graph *graph);

#endif
