/* A fold that is too large for inference and too small for a recipe stays in memory for good. Along
 * a chain, the results on the way need not, since only the next link reads each. */
#include "optimizer/rewrite/chain.h"

#include "optimizer/ops/evaluate.h"
#include "optimizer/ops/fold.h"
#include "optimizer/ops/infer.h"
#include "optimizer/rewrite/steps.h"

enum { LEAST_LINKS = 16, MOST_LINKS = 256 };

static bool is_at_hand(const Node *node)
{
    return node->kind == NODE_CONSTANT && node->constant->tensor.size <= LARGEST_EAGER;
}

/* Whether the node folds to a result that is computed at once, given the link `before` it. */
static bool is_link(const Graph *graph, const Node *node, Value before)
{
    size_t size;
    if (node->kind != NODE_CALL || !type_size(node->type, &size) || size > LARGEST_EAGER ||
        !call_folds(node->call, node->type))
        return false;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        if (operand != NO_VALUE && operand != before && !is_at_hand(&graph->nodes[operand]))
            return false;
    }
    return true;
}

static uint32_t find_links(const Graph *graph, Value first, Value links[MOST_LINKS])
{
    uint32_t count = 0;
    for (const Node *node = &graph->nodes[first];
         node && count < MOST_LINKS && is_link(graph, node, count ? links[count - 1] : NO_VALUE);) {
        links[count] = (Value)(node - graph->nodes);
        node = node->uses == 1 ? graph_last_reader(graph, links[count]) : NULL;
        count++;
    }
    return count;
}

static bool evaluate_link(Worker *worker, const Graph *graph, const Value *links, Tensor *results,
                          uint32_t at)
{
    const Node *node = &graph->nodes[links[at]];
    const Tensor **inputs = SCRATCH(worker, const Tensor *, node->operand_count);
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        if (at > 0 && operand == links[at - 1])
            inputs[index] = &results[at - 1];
        else if (operand != NO_VALUE)
            inputs[index] = &graph->nodes[operand].constant->tensor;
    }
    return evaluate_call(worker, node->call, inputs, node->operand_count, LARGEST_EAGER,
                         &results[at]);
}

const Constant *fold_chain(Worker *worker, const Graph *graph, Value *root, size_t room)
{
    Value links[MOST_LINKS];
    uint32_t count = find_links(graph, *root, links);
    if (count < LEAST_LINKS)
        return NULL;
    Tensor results[MOST_LINKS];
    uint32_t done = 0;
    while (done < count && evaluate_link(worker, graph, links, results, done))
        done++;
    if (done < LEAST_LINKS || results[done - 1].size > room + (size_t)(done - 1) * NODE_BYTES)
        return NULL;
    *root = links[done - 1];
    return constant_copy(worker, &results[done - 1]);
}
