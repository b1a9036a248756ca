/* The first stage of partitioning: which composite takes each node, and which target supports it.
 * It covers the main graph and its bodies, in a literal graph. Functions are not entered. */
#ifndef REGRAFT_PARTITION_CLAIMS_H
#define REGRAFT_PARTITION_CLAIMS_H

#include "optimizer/pattern/match/matcher.h"

#define HOST UINT32_MAX         /* the target of what no target supports */
#define FUSION_GROUP UINT32_MAX /* the rule of a composite that no rule made */

typedef struct ValueSpan {
    const Value *at;
    uint32_t count;
} ValueSpan;

/* Calls that become one. Nothing but `root` is read outside, so the whole can stand in its place.
 */
typedef struct Composite {
    uint32_t rule; /* index into `RuleSet.composites` */
    Value root;
    ValueSpan calls;     /* each after those that it reads, so the root's comes last */
    ValueSpan constants; /* those that belong in its body */

    /* Set once it is outlined. */
    NodeRecord call;
    ValueSpan inputs;
} Composite;

typedef struct Claims {
    const Graph *graph;
    Readers readers;
    LIST(Composite) composites;

    /* For each call. A composite's target is that of its last call. */
    uint32_t *taken_by; /* 1 + an index into `composites`, or 0 */
    uint32_t *targets;
    uint32_t *visits; /* for `claims_add` */
} Claims;

Claims claims_new(Worker *worker, const Graph *graph, const RuleSet *rules, bool duplicate);
void claims_free(Claims *claims);

/* Makes a composite of the calls above `root` whose `taken_by` is the next index already. */
Composite *claims_add(Worker *worker, Claims *claims, uint32_t rule, Value root, uint32_t count);

/* Makes fusion groups of the calls that no composite has taken. Each stays within one target. */
void claim_fusion_groups(Worker *worker, Claims *claims);

/* Whether the value is a call that may move into a function. */
bool can_outline(const Graph *graph, Value value);

/* Whether the value is a constant that a function called in `scope` may hold. One that is read
 * elsewhere too has to be copied, so it must be small. */
bool can_embed(const Graph *graph, Value value, uint32_t scope, bool read_elsewhere);

/* The call that gives a value, or else the value itself. */
static inline Value producer_of(const Graph *graph, Value value)
{
    const Node *node = &graph->nodes[value];
    return node->kind == NODE_OUTPUT ? node->operands[0] : value;
}

static inline const NodeRecord *record_of(const Graph *graph, Value value)
{
    return graph->origins[graph->nodes[value].origin].record;
}

static inline Str name_of(const Graph *graph, Value value)
{
    return graph_value_name(graph, &graph->nodes[value]);
}

static inline ValueSpan results_of_scope(const Graph *graph, uint32_t scope)
{
    const Node *results = &graph->nodes[graph->scopes[scope].results];
    return (ValueSpan){results->operands, results->operand_count};
}

/* Whether the node lies in the main graph or one of its bodies. */
static inline bool in_main_graph(const Graph *graph, const Node *node)
{
    return graph->scopes[node->scope].root == 0;
}

#endif
