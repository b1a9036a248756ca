/* An exporter that folds constants stores a tied embedding twice, once transposed for the head.
 * This finds that copy by its contents, before any rewrite scales one of the two. */
#include "optimizer/graph/edit.h"
#include "optimizer/ops/fold/boxes.h"
#include "optimizer/passes/quantize/weights.h"

/* Whether a box of `copy` is the transpose of that of `table`. */
static bool box_is_transposed(Worker *worker, const Tensor *table, const Tensor *copy,
                              const Box *box)
{
    ScratchMark mark = scratch_mark(worker);
    Box turned = {2, {box->start[1], box->start[0]}, {box->dims[1], box->dims[0]}};
    size_t size = box_count(box) * dtype_size(table->dtype);
    char *expected = scratch_unzeroed(worker, size);
    box_read(worker, table, &turned, (Target){expected, (int64_t[]){1, box->dims[1]}});
    bool same = memcmp(expected, box_loaded(worker, copy, box, false), size) == 0;
    scratch_reset(worker, mark);
    return same;
}

static bool is_stored_matrix(const Node *node)
{
    return node->uses > 0 && is_weight(node) && node->type->rank == 2 && !node->spared &&
           !node->constant->tensor.deferred;
}

static bool is_transposed(Worker *worker, const Tensor *table, const Tensor *copy)
{
    static const int64_t corner[] = {4, 4}, tile[] = {64, 4096};
    if (table->dtype != copy->dtype || table->dims[0] != copy->dims[1] ||
        table->dims[1] != copy->dims[0])
        return false;
    Box whole = box_whole(tensor_dims(copy)), box = box_tile(&whole, corner, 0);
    bool same = box_is_transposed(worker, table, copy, &box);
    for (size_t index = 0; same && index < box_tile_count(&whole, tile); index++) {
        box = box_tile(&whole, tile, index);
        same = box_is_transposed(worker, table, copy, &box);
    }
    return same;
}

static bool tie(Worker *worker, Graph *graph, Value table, Value copy)
{
    Builder builder = {worker, graph, graph->nodes[copy].scope};
    Value transposed = build_transposed(&builder, table, (int64_t[]){1, 0}, 2);
    if (transposed == REFUSED)
        return false;
    Rewrite rewrite = {.count = 1, .roots = &copy, .replacements = &transposed};
    graph_apply(worker, graph, patch_new(&builder, &rewrite, &worker->scratch));
    return true;
}

bool weights_tie(Worker *worker, Graph *graph)
{
    LIST(Value) matrices = {0};
    bool *is_table = BLOCK(worker, bool, graph->count), tied = false;
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        if (is_stored_matrix(node))
            LIST_PUSH(worker, matrices, value);
        if (node->uses > 0 && node_is(node, "Gather") && node_input(node, 0) != NO_VALUE)
            is_table[node->operands[0]] = true;
    }
    for (uint32_t first = 0; first < matrices.count; first++) {
        Value table = matrices.at[first];
        for (uint32_t second = 0; is_table[table] && second < matrices.count; second++) {
            const Node *original = &graph->nodes[table], *copy = &graph->nodes[matrices.at[second]];
            if (!is_table[matrices.at[second]] && is_stored_matrix(copy) &&
                copy->scope == original->scope &&
                is_transposed(worker, &original->constant->tensor, &copy->constant->tensor))
                tied |= tie(worker, graph, table, matrices.at[second]);
        }
    }
    block_free(is_table);
    return tied;
}
