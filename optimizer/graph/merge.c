/* The merge places the nodes that edits have left alive. Each keeps its turn, and a replacement
 * takes that of the node which it replaced. */
#include "optimizer/graph/merge.h"

#include "optimizer/graph/place.h"

static Value next_operand(const Placing *placing, Waiting *waiting)
{
    const Node *node = &placing->old[waiting->value];
    if (node->kind == NODE_ALIAS)
        return awaits_place(placing, node->position) ? node->position : NO_VALUE;
    for (; waiting->next < node->operand_count; waiting->next++)
        if (awaits_place(placing, node->operands[waiting->next]))
            return node->operands[waiting->next];
    return NO_VALUE;
}

static bool has_turn(const Node *nodes, Value value)
{
    const Node *node = &nodes[value];
    if (node->kind == NODE_ALIAS)
        return nodes[node->position].uses > 0;
    return node->uses > 0 || (node->kind == NODE_PARAMETER && node->scope == 0);
}

/* Follows bodies that were opened to where their nodes go. Outer scopes come first. */
static void settle_scopes(Graph *graph)
{
    for (Scope *scope = graph->scopes; scope < graph->scopes + graph->scope_count; scope++) {
        scope->home = graph->scopes[scope->home].home;
        if (scope->parent != NO_SCOPE)
            scope->parent = graph->scopes[scope->parent].home;
    }
}

void graph_merge(Worker *worker, Graph *graph)
{
    assert(!graph->options.literal);
    settle_scopes(graph);
    Placing placing = placing_begin(worker, graph, 0);
    for (Value value = 0; value < placing.old_count; value++) {
        if (!has_turn(placing.old, value))
            continue;
        Value circular = place_depth_first(&placing, value, next_operand, place_node);
        if (circular != NO_VALUE)
            fail(worker, REGRAFT_ERROR_RULE, "a rule made a cycle: %s now depends on itself",
                 graph_describe(worker, graph, &placing.old[circular]));
    }
    placing_end(&placing);
}
