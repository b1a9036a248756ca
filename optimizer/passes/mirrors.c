/* Matrices meet by a key that transposing does not change. Each is compared with the first of its
 * key, a tile at a time. */
#include "optimizer/passes/mirrors.h"

#include "optimizer/graph/map.h"
#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/fold/boxes.h"

enum {
    LEAST_BYTES = 1 << 16, /* that are worth a node */
    SAMPLE = 8,            /* rows and columns of the corner that the key is made of */
    TILE = 256,            /* rows and columns */
};

static bool is_candidate(const Node *node)
{
    if (node->kind != NODE_CONSTANT || node->uses == 0 || node->scope != 0)
        return false;
    const Tensor *tensor = &node->constant->tensor;
    return tensor->rank == 2 && tensor->size >= LEAST_BYTES && tensor->dims[0] >= SAMPLE &&
           tensor->dims[1] >= SAMPLE && dtype_computes_in_float(tensor->dtype) &&
           dtype_size(tensor->dtype) > 1 && !is_computed_whole(tensor);
}

/* That part of the matrix's transpose, in scratch memory. */
static char *transposed_box(Worker *worker, const Tensor *matrix, const Box *box)
{
    Box mirrored = {2, {box->start[1], box->start[0]}, {box->dims[1], box->dims[0]}};
    char *bytes = (char *)SCRATCH(worker, double, box_count(box));
    box_read(worker, matrix, &mirrored, (Target){bytes, (int64_t[]){1, box->dims[1]}});
    return bytes;
}

static uint64_t key_of(Worker *worker, const Tensor *matrix)
{
    ScratchMark mark = scratch_mark(worker);
    Box corner = {2, .dims = {SAMPLE, SAMPLE}};
    size_t size = box_count(&corner) * dtype_size(matrix->dtype);
    uint64_t key = hash_bytes64(box_loaded(worker, matrix, &corner, false), size, matrix->size) +
                   hash_bytes64(transposed_box(worker, matrix, &corner), size, matrix->size);
    scratch_reset(worker, mark);
    return key;
}

static bool is_transpose(Worker *worker, const Tensor *a, const Tensor *b)
{
    static const int64_t shape[] = {TILE, TILE};
    bool same = a->dims[0] == b->dims[1] && a->dims[1] == b->dims[0];
    Box whole = box_whole(tensor_dims(a));
    for (size_t index = 0; same && index < box_tile_count(&whole, shape); index++) {
        ScratchMark mark = scratch_mark(worker);
        Box tile = box_tile(&whole, shape, index);
        same = memcmp(box_loaded(worker, a, &tile, false), transposed_box(worker, b, &tile),
                      box_count(&tile) * dtype_size(a->dtype)) == 0;
        scratch_reset(worker, mark);
    }
    return same;
}

Mirrors mirrors_find(Worker *worker, const Graph *graph)
{
    Mirrors mirrors = {0};
    Map firsts = map_new(worker, 0);
    for (Value value = 0; value < graph->count; value++) {
        if (!is_candidate(&graph->nodes[value]))
            continue;
        const Tensor *matrix = &graph->nodes[value].constant->tensor;
        uint64_t key = key_of(worker, matrix);
        uint32_t first = map_find(&firsts, key, matrix->dtype);
        if (!first)
            map_add(worker, &firsts, key, matrix->dtype, value + 1);
        else if (is_transpose(worker, &graph->nodes[first - 1].constant->tensor, matrix))
            LIST_PUSH(worker, mirrors, (Mirror){first - 1, value});
    }
    map_free(&firsts);
    return mirrors;
}
