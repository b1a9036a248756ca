/* Large tensors are scanned in the order in which they are stored, a few boxes to a thread. */
#include "optimizer/passes/precision/extents.h"

#include <math.h>

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/fold/boxes.h"
#include "parallel/regions.h"

enum {
    PIECE = 16,          /* boxes */
    REGION = 2 << 20,    /* bytes, on average */
    MOST_THREADS = 8,    /* more would only hold more memory */
    STEP = 1024,         /* elements */
    LANES = 8,           /* apart from each other, so that the loop vectorizes */
    FEW_BYTES = 1 << 17, /* of a tensor that is read whatever its dtype */
};

/* Some boxes of a scan, or else all of a tensor that is small or is computed whole. */
typedef struct Piece {
    const Tensor *tensor;
    size_t first, end;
    Value value;
    Extent extent; /* while there is no number, `least` is infinite */
} Piece;

typedef LIST(Piece) Pieces;

static void take_in(Extent *extent, Extent more)
{
    extent->least = more.least < extent->least ? more.least : extent->least;
    extent->peak = more.peak > extent->peak ? more.peak : extent->peak;
    extent->has_others |= more.has_others;
}

static Extent extent_of_number(float number)
{
    float size = fabsf(number);
    return (Extent){size > 0 ? size : INFINITY, size < INFINITY ? size : 0, !(size < INFINITY)};
}

static void take_in_floats(Extent *extent, const UnalignedFloat *numbers, size_t count)
{
    float least[LANES], peak[LANES] = {0};
    int32_t others[LANES] = {0};
    for (size_t lane = 0; lane < LANES; lane++)
        least[lane] = INFINITY;
    size_t index = 0;
    for (; index + LANES <= count; index += LANES)
        for (size_t lane = 0; lane < LANES; lane++) {
            Extent one = extent_of_number(numbers[index + lane]);
            least[lane] = one.least < least[lane] ? one.least : least[lane];
            peak[lane] = one.peak > peak[lane] ? one.peak : peak[lane];
            others[lane] |= !(fabsf(numbers[index + lane]) < INFINITY);
        }
    for (size_t lane = 0; lane < LANES; lane++)
        take_in(extent, (Extent){least[lane], peak[lane], others[lane]});
    for (; index < count; index++)
        take_in(extent, extent_of_number(numbers[index]));
}

static void take_in_tensor(Extent *extent, Tensor tensor)
{
    size_t size = dtype_size(tensor.dtype), total = tensor.size / size;
    for (size_t done = 0; done < total; done += STEP) {
        float buffer[STEP];
        size_t count = total - done < STEP ? total - done : STEP;
        const char *data = (const char *)tensor.data + done * size;
        take_in_floats(extent, floats_load(tensor.dtype, data, count, buffer), count);
    }
}

static void read_piece(Worker *worker, Piece *piece)
{
    if (piece->end == 0) {
        take_in_tensor(&piece->extent, tensor_run(worker, piece->tensor, 0, piece->tensor->size));
        return;
    }
    Scan scan = scan_new(worker, piece->tensor);
    for (size_t index = piece->first; index < piece->end; index++) {
        ScratchMark mark = scratch_mark(worker);
        take_in_tensor(&piece->extent, scan_elements(worker, &scan, index));
        scratch_reset(worker, mark);
    }
}

static void read_pieces(Worker *worker, void *context, Region region)
{
    for (size_t index = region.begin; index < region.end; index++) {
        Piece *piece = (Piece *)context + index;
        ScratchMark mark = scratch_mark(worker);
        read_piece(worker, piece);
        scratch_reset(worker, mark);
        if (piece->tensor->deferred)
            tensor_release(piece->tensor);
    }
}

static void add_pieces(Worker *worker, Pieces *pieces, Value value, const Tensor *tensor)
{
    bool is_scanned = tensor->size > FEW_BYTES && !is_computed_whole(tensor);
    size_t count = is_scanned ? scan_new(worker, tensor).count : 0, first = 0;
    do {
        size_t end = first + PIECE < count ? first + PIECE : count;
        LIST_PUSH(worker, *pieces, (Piece){tensor, first, end, value, {INFINITY, 0}});
        first = end;
    } while (first < count);
}

const Tensor *stored_floats(const Graph *graph, const Node *node)
{
    const TensorRecord *record =
        node->kind == NODE_PARAMETER ? graph->scopes[node->scope].defaults[node->position] : NULL;
    const Tensor *tensor = node->kind == NODE_CONSTANT ? &node->constant->tensor
                           : record && !record->opaque ? &record->tensor
                                                       : NULL;
    return tensor && dtype_computes_in_float(tensor->dtype) ? tensor : NULL;
}

Extent *extents_find(Worker *worker, const Graph *graph, Dtype dtype)
{
    Extent *extents = BLOCK(worker, Extent, graph->count);
    Pieces pieces = {0};
    size_t bytes = 0;
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        const Tensor *tensor =
            node->uses > 0 || node->kind == NODE_PARAMETER ? stored_floats(graph, node) : NULL;
        if (!tensor || tensor->size == 0)
            continue;
        if (tensor->dtype == dtype || tensor->size <= FEW_BYTES) {
            add_pieces(worker, &pieces, value, tensor);
            bytes += tensor->size;
        } else {
            extents[value] = (Extent){1, 1};
        }
    }
    for_each_region_on(worker, MOST_THREADS, pieces.count, pieces.count / (bytes / REGION + 1) + 1,
                       read_pieces, pieces.at);
    for (uint32_t index = 0; index < pieces.count; index++) {
        const Piece *piece = &pieces.at[index];
        Extent *extent = &extents[piece->value];
        if (extent->peak == 0 && piece->extent.peak > 0)
            extent->least = INFINITY;
        take_in(extent, piece->extent);
    }
    return extents;
}
