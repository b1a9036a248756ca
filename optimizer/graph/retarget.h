/* Moving a graph to another version of the standard opset.
 *
 * Each call has its own opset. After `graph_retarget`, whatever is built belongs to the new one,
 * and the calls that were there are foreign until they are relabelled or replaced. A graph must not
 * be emitted while it has a foreign call. */
#ifndef REGRAFT_GRAPH_RETARGET_H
#define REGRAFT_GRAPH_RETARGET_H

#include "optimizer/graph/graph.h"
#include "optimizer/ops/changes.h"

/* Makes this the opset of every scope and of the model that will be emitted. */
void graph_retarget(Worker *worker, Graph *graph, int64_t opset);

static inline bool node_is_foreign(const Graph *graph, const Node *node)
{
    return node->kind == NODE_CALL && node->call->record.domain.size == 0 &&
           node->call->opset != opsets_version(graph->scopes[node->scope].dialect->opsets, STR(""));
}

/* Why a foreign node cannot be relabelled, in a few words; NULL if it can. */
const char *node_obstacle(Worker *worker, const Graph *graph, const Node *node);

/* Whether one of the changes between the two opsets may apply to a foreign node. */
bool node_changes_meaning(Worker *worker, const Graph *graph, const Node *node);

typedef struct ForeignCount {
    uint32_t all, stranded;
} ForeignCount;

/* Gives each foreign node that means the same under the new opset that opset's call. Of the others,
 * those become `stranded` that are older or would change their meaning. Counts what is left. The
 * graph has no edits. */
ForeignCount graph_relabel(Worker *worker, Graph *graph);

/* The types that the graph's values and its model's interface are known to have. */
TypeSet graph_types(const Graph *graph);

/* Whether the node is foreign, and may be given one of `types` that the new opset does not allow
 * it. A function does not know its operands' types. */
bool node_is_doubtful(Worker *worker, const Graph *graph, const Node *node, TypeSet types);

/* Sets the IR version to that of the graph's opset, or as much higher as the model needs. */
void graph_settle_ir_version(Worker *worker, Graph *graph, int64_t original);

#endif
