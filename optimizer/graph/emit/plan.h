/* The first half of emitting: what is written, where in its graph's lists, and under what name. */
#ifndef REGRAFT_GRAPH_EMIT_PLAN_H
#define REGRAFT_GRAPH_EMIT_PLAN_H

#include "optimizer/graph/emit/naming.h"
#include "optimizer/graph/graph.h"
#include "optimizer/graph/imports.h"
#include "optimizer/ops/form.h"

/* A result that its own node cannot give under the result's name, so a last node copies it. Where
 * the opset has no Identity for its type, that node is the call which made it, once more. */
typedef struct Copy {
    Value source;     /* the result, or such a call if it has several outputs */
    uint32_t request; /* of its first output; those of any others follow */
    uint32_t scope, position;
} Copy;

typedef struct ScopePlan {
    bool live;
    uint32_t node_count, tensor_count, sparse_count, info_count;
    uint32_t *inputs, *outputs; /* their requests */
} ScopePlan;

/* Where one node of the graph goes. */
typedef struct Slot {
    uint32_t position; /* among its scope's nodes, tensors or sparse tensors; or NO_VALUE */
    union {
        uint32_t info;         /* of a value: among its scope's value_info; or NO_VALUE */
        uint32_t first_output; /* of a call that has several: into `Plan.outputs` */
    };
} Slot;

typedef struct Plan {
    const Graph *graph;
    NameRequest *requests; /* one for each node, then those of what has no node */
    uint32_t request_count;
    NameRequest *node_names; /* one for each node; NULL if all keep theirs */
    Slot *slots;
    ScopePlan *scopes;
    LIST(uint32_t) outputs; /* requests */
    LIST(Copy) copies;
    LIST(Import) imports;
} Plan;

Plan plan_new(Worker *worker, const Graph *graph);
void plan_free(Plan *plan);

/* The operands that a call is written with; the rest are attributes or bodies. */
static inline uint32_t written_input_count(const Node *node)
{
    uint32_t count = node_input_count(node), first_implied = node->call->first_implied;
    return first_implied && first_implied < count ? first_implied : count;
}

/* Whether a copy of the node is a Constant node, rather than one that reads it. */
static inline bool is_copied_by_value(const Graph *graph, const Node *node)
{
    return node->kind == NODE_CONSTANT && (node->uses == 1 || node->type->constant) &&
           form_has_constant(graph->scopes[node->scope].dialect, node->type->dtype);
}

#endif
