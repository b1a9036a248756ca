/* The last step of linking: placing every node, in the file's order as far as that is topological.
 */
#include "optimizer/graph/place.h"
#include "optimizer/ops/form.h"

enum { OTHER_FLOATS = 3 }; /* dtypes that a float attribute may turn into */

/* The results of a body depend on all of it, so that its nodes keep their order and come before
 * their owner. An alias is an origin that needs no node, and follows the one that it points to. */
static Value next_dependency(const Placing *placing, Waiting *waiting)
{
    const Node *node = &placing->old[waiting->value];
    if (node->kind == NODE_ALIAS)
        return awaits_place(placing, node->position) ? node->position : NO_VALUE;
    const Scope *scope = &placing->graph->scopes[node->scope];
    uint32_t members = node->kind == NODE_TUPLE ? scope->origin_count - 1 : 0;
    for (; waiting->next < members + node->operand_count; waiting->next++) {
        Value dependency = waiting->next < members ? scope->first_origin + waiting->next
                                                   : node->operands[waiting->next - members];
        if (awaits_place(placing, dependency))
            return dependency;
    }
    return NO_VALUE;
}

/* An operand that was a float attribute takes the dtype of the first, which is known only now. */
static void settle_implied(Placing *placing, const Node *node)
{
    const Node *first = &placing->graph->nodes[placing->placements[node->operands[0]].value];
    for (uint32_t index = node->call->first_implied; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        if (operand != NO_VALUE && placing->old[operand].constant->tensor.dtype == DTYPE_FLOAT &&
            placing->old[operand].constant->tensor.rank == 0)
            place_constant_for(placing, operand,
                               form_operand(placing->worker, node->call, index,
                                            placing->old[operand].constant, first->type->dtype));
    }
}

static void place_origin(Placing *placing, Value value)
{
    const Node *node = &placing->old[value];
    if (node->kind == NODE_CALL && node->call->first_implied && node_input(node, 0) != NO_VALUE &&
        !placing->graph->options.literal)
        settle_implied(placing, node);
    place_node(placing, value);
}

void graph_sort(Worker *worker, Graph *graph)
{
    size_t implied_count = graph->count - graph_origin_count(graph);
    Placing placing = placing_begin(worker, graph, OTHER_FLOATS * implied_count);
    for (Value value = 1; value < placing.old_count; value++) { /* origin 0 is no node */
        Value circular = place_depth_first(&placing, value, next_dependency, place_origin);
        if (circular != NO_VALUE)
            fail(worker, REGRAFT_ERROR_MODEL, "the graph has a cycle: %s depends on itself",
                 graph_describe(worker, graph, &placing.old[circular]));
    }
    placing_end(&placing);
    if (graph->options.literal) /* it is never merged */
        graph_drop_spare(graph);
}
