/* Large tensors are scanned in the order in which they are stored, a few boxes to a thread. */
#include "optimizer/passes/precision/extents.h"

#include <math.h>

#include "optimizer/model/interned.h"
#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/fold/boxes.h"
#include "parallel/regions.h"

enum {
    PIECE = 16,          /* boxes */
    REGION = 2 << 20,    /* bytes, on average */
    MOST_THREADS = 8,    /* more would only hold more memory */
    STEP = 1024,         /* elements */
    FEW_BYTES = 1 << 17, /* of a tensor that is read whatever its dtype */
};

/* Some boxes of a scan, or else all of a tensor that is small or is computed whole. */
typedef struct Piece {
    const Tensor *tensor;
    size_t first, end;
    Extent *whole; /* that it adds to */
    Extent extent; /* while there is no number, `least` is infinite */
} Piece;

typedef LIST(Piece) Pieces;

static void take_in(Extent *extent, Extent more)
{
    extent->least = more.least < extent->least ? more.least : extent->least;
    extent->peak = more.peak > extent->peak ? more.peak : extent->peak;
    extent->has_others |= more.has_others;
}

/* Magnitudes are in the order of their bits, and a loop over integers vectorizes. */
static inline __attribute__((always_inline)) Extent extent_of(const UnalignedFloat *numbers,
                                                              size_t count)
{
    const uint32_t infinity = (FloatBits){INFINITY}.bits;
    uint32_t below_least = infinity - 1, peak = 0;
    for (size_t index = 0; index < count; index++) {
        uint32_t size;
        memcpy(&size, numbers + index, sizeof size);
        size &= INT32_MAX;
        below_least = size - 1 < below_least ? size - 1 : below_least; /* zero wraps around */
        peak = size > peak ? size : peak;
    }
    Extent extent = {(FloatBits){.bits = below_least + 1}.number, 0, peak >= infinity};
    if (!extent.has_others)
        extent.peak = (FloatBits){.bits = peak}.number;
    for (size_t index = 0; extent.has_others && index < count; index++)
        if (isfinite(numbers[index]) && fabsf(numbers[index]) > extent.peak)
            extent.peak = fabsf(numbers[index]);
    return extent;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static Extent extent_in_wide_vectors(const UnalignedFloat *numbers,
                                                                     size_t count)
{
    return extent_of(numbers, count);
}
#endif

static Extent extent_of_floats(const UnalignedFloat *numbers, size_t count)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return extent_in_wide_vectors(numbers, count);
#endif
    return extent_of(numbers, count);
}

static void take_in_tensor(Extent *extent, Tensor tensor)
{
    size_t size = dtype_size(tensor.dtype), total = tensor.size / size;
    for (size_t done = 0; done < total; done += STEP) {
        float buffer[STEP];
        size_t count = total - done < STEP ? total - done : STEP;
        const char *data = (const char *)tensor.data + done * size;
        take_in(extent, extent_of_floats(floats_load(tensor.dtype, data, count, buffer), count));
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

/* The extent of a large tensor that has been read. Several stages ask for it. */
typedef struct Known {
    const Tensor *tensor;
    Extent extent;
} Known;

static bool is_known_of(const void *tensor, Entry entry)
{
    return ((const Known *)entry_pointer(entry))->tensor == tensor;
}

static uint64_t address_hash(const Tensor *tensor)
{
    return hash_stir(0, (uintptr_t)tensor);
}

static void add_pieces(Worker *worker, Pieces *pieces, Extent *whole, const Tensor *tensor)
{
    Entry known = tensor->size <= FEW_BYTES ? 0
                                            : table_find(job_table(worker, INTERNED_EXTENTS),
                                                         address_hash(tensor), is_known_of, tensor);
    if (known) {
        *whole = ((const Known *)entry_pointer(known))->extent;
        return;
    }
    bool is_scanned = tensor->size > FEW_BYTES && !is_computed_whole(tensor);
    size_t count = is_scanned ? scan_new(worker, tensor).count : 0, first = 0;
    do {
        size_t end = first + PIECE < count ? first + PIECE : count;
        LIST_PUSH(worker, *pieces, (Piece){tensor, first, end, whole, {INFINITY, 0}});
        first = end;
    } while (first < count);
}

/* `bytes` is the size of their tensors. */
static void read_all(Worker *worker, Pieces pieces, size_t bytes)
{
    for_each_region_on(worker, MOST_THREADS, pieces.count, pieces.count / (bytes / REGION + 1) + 1,
                       read_pieces, pieces.at);
    for (uint32_t index = 0; index < pieces.count; index++) {
        const Piece *piece = &pieces.at[index];
        if (piece->whole->peak == 0 && piece->extent.peak > 0)
            piece->whole->least = INFINITY;
        take_in(piece->whole, piece->extent);
        bool is_last = index + 1 == pieces.count || piece[1].whole != piece->whole;
        if (is_last && piece->tensor->size > FEW_BYTES)
            table_add(worker, job_table(worker, INTERNED_EXTENTS), address_hash(piece->tensor),
                      is_known_of, piece->tensor,
                      (Entry)lasting_copy(worker, &(Known){piece->tensor, *piece->whole}, 1,
                                          sizeof(Known)));
    }
}

Extent extent_of_tensor(Worker *worker, const Tensor *tensor)
{
    Extent extent = {0};
    Pieces pieces = {0};
    add_pieces(worker, &pieces, &extent, tensor);
    read_all(worker, pieces, tensor->size);
    return extent;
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
            add_pieces(worker, &pieces, &extents[value], tensor);
            bytes += tensor->size;
        } else {
            extents[value] = (Extent){1, 1};
        }
    }
    read_all(worker, pieces, bytes);
    return extents;
}
