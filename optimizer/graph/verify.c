/* The check behind --verify: what a merge kept up to date piece by piece, worked out afresh. */
#include "optimizer/graph/state.h"

static void require(Worker *worker, const Graph *graph, Value value, bool holds, const char *what)
{
    if (!holds)
        fail(worker, REGRAFT_ERROR_INTERNAL, "verification failed at %s: %s",
             graph_describe(worker, graph, &graph->nodes[value]), what);
}

static bool is_visible(const Graph *graph, uint32_t scope, const Node *operand)
{
    if (operand->kind == NODE_TUPLE)
        return graph->scopes[operand->scope].parent == scope;
    while (scope != NO_SCOPE && scope != operand->scope)
        scope = graph->scopes[scope].parent;
    return scope != NO_SCOPE;
}

void graph_verify(Worker *worker, const Graph *graph)
{
    const Hash *kept = graph->state->hashes;
    Hash *hashes = BLOCK(worker, Hash, graph->count);
    uint32_t *uses = BLOCK(worker, uint32_t, graph->count);
    for (uint32_t scope = 0; scope <= graph->model->function_count; scope++) {
        Value results = graph->scopes[scope].results;
        uses[results]++;
        require(worker, graph, results,
                graph->nodes[results].operand_count >= graph->scopes[scope].record->output_count,
                "an output is missing");
    }
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        for (uint32_t index = 0; index < node->operand_count; index++) {
            Value operand = node->operands[index];
            if (operand == NO_VALUE)
                continue;
            require(worker, graph, value, operand < value, "it comes before its operand");
            require(worker, graph, value, is_visible(graph, node->scope, &graph->nodes[operand]),
                    "its operand is out of its scope");
            uses[operand] += node->uses > 0;
        }
        hashes[value] = has_identity(graph, node) ? kept[value] : node_hash(node, hashes);
        require(worker, graph, value, hash_equal(hashes[value], kept[value]),
                "its hash is out of date");
    }
    for (Value value = 0; value < graph->count; value++)
        require(worker, graph, value, uses[value] == graph->nodes[value].uses,
                "its uses are miscounted");
    block_free(hashes);
    block_free(uses);
}
