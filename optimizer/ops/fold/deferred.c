/* Deferred folds.
 *
 * An elementwise op, and one whose row has `boxes`, computes any box of its result from boxes of
 * its operands. Any other op computes its result whole, and so does one that reads such a result.
 *
 * An operand may be deferred too, and is then computed again for each reader. A fold whose operands
 * cost too much that way is not deferred, and so becomes a checkpoint with bytes of its own. That
 * bounds the depth of recursion, and keeps work linear however folds share operands. */
#include <assert.h>

#include "optimizer/ops/fold/batch.h"
#include "optimizer/ops/fold/boxes.h"
#include "optimizer/ops/infer/infer.h"

enum {
    MOST_DEPTH = 64,        /* deferred folds on top of each other */
    MOST_WORK = 128,        /* bytes computed for each byte of a result */
    MOST_OUTPUTS = 256,     /* of a call; each deferred fold holds the types of all */
    MOST_REPEATS = 4,       /* the same, if each computes all of them */
    MOST_READS = 3,         /* of a deferred fold before it keeps its bytes */
    LEAST_BAND = 4096,      /* elements */
    LEAST_TILE = 256 << 10, /* bytes, like those below */
    MOST_TILE = 8 << 20,
    LARGE_OPERAND = 1 << 20,
    WORTH_A_BLOCK = 4 << 20,
    COPYING_THREADS = 4,
};

/* NULL if the op computes its result whole. */
static const BoxMethods *boxes_of(const Call *call)
{
    return call->op->compute_batch ? &elementwise_boxes : call->op->boxes;
}

static void compute_dense(Worker *worker, const Fold *fold, const Tensor *result, const Box *box,
                          Target target)
{
    int64_t strides[MAX_RANK];
    strides_dense(box_dims(box), strides);
    target.strides = strides;
    ScratchMark mark = scratch_mark(worker);
    boxes_of(fold->call)->compute(worker, fold, result, box, target);
    scratch_reset(worker, mark);
}

static void compute_runs(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                         void *into)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    size_t width = element_size(later->result.dtype);
    for (size_t done = 0; done < size;) {
        Box box =
            box_of_run(tensor_dims(&later->result), (offset + done) / width, (size - done) / width);
        compute_dense(worker, &later->fold, &later->result, &box,
                      (Target){(char *)into + done, NULL, deferred_keeps_pages(deferred)});
        done += box_count(&box) * width;
    }
}

static void compute_tile(Worker *worker, const Tiling *tiling, size_t index, const Sink *sink)
{
    const DeferredFold *later = tiling->context;
    Ints dims = tensor_dims(&later->result);
    Box whole = box_whole(dims), box = box_tile(&whole, later->tile, index);
    const char *data =
        box_loaded(worker, &later->result, &box, deferred_keeps_pages(&later->deferred));
    size_t width = element_size(later->result.dtype), run = box_run(&box, dims);
    for (size_t done = 0, count = box_count(&box); done < count; done += run)
        sink->put(sink, 0, box_element(&box, dims, done) * width,
                  (Str){data + done * width, run * width});
}

/* A block's pages cost nothing until they are written, so a chain of whole results holds only two
 * of them at a time. */
static const Tensor *computed(Worker *worker, const Tensor *operand, void **block)
{
    Tensor *loaded = SCRATCH(worker, Tensor, 1);
    char *data = operand->size < WORTH_A_BLOCK ? scratch_unzeroed(worker, operand->size)
                                               : (*block = BLOCK(worker, char, operand->size));
    ScratchMark mark = scratch_mark(worker);
    operand->deferred->compute(worker, operand->deferred, 0, operand->size, data);
    scratch_reset(worker, mark);
    *loaded = (Tensor){operand->dtype, operand->rank, operand->dims, data, operand->size};
    return loaded;
}

static void compute_whole(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                          void *into)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    assert(offset == 0 && size == later->result.size);
    Fold fold = later->fold;
    const BoxMethods *boxes = boxes_of(fold.call);
    void **blocks = SCRATCH(worker, void *, fold.input_count);
    const Tensor **inputs = SCRATCH(worker, const Tensor *, fold.input_count);
    for (uint32_t position = 0; position < fold.input_count; position++) {
        const Tensor *input = fold.inputs[position];
        bool streams = boxes ? !is_computed_whole(input)
                             : position == 0 && call_has(fold.call, OP_READS_IN_ORDER);
        inputs[position] = input && input->deferred && !streams
                               ? computed(worker, input, &blocks[position])
                               : input;
    }
    fold.inputs = inputs;
    if (boxes) {
        Box whole = box_whole(tensor_dims(&later->result));
        compute_dense(worker, &fold, &later->result, &whole, (Target){into});
    } else {
        Tensor *outputs = SCRATCH(worker, Tensor, fold.call->output_count);
        if (!evaluate_inferred(worker, fold.call, inputs, fold.input_count, fold.types, SIZE_MAX,
                               outputs))
            fail(worker, REGRAFT_ERROR_INTERNAL, "cannot fold %s after all", fold.call->op->name);
        memcpy(into, (const char *)outputs[fold.position].data + offset, size);
    }
    for (uint32_t position = 0; position < fold.input_count; position++)
        block_free(blocks[position]);
}

static void deferred_release(const Deferred *deferred)
{
    const Fold *fold = &((const DeferredFold *)deferred)->fold;
    for (uint32_t position = 0; position < fold->input_count; position++)
        if (fold->inputs[position])
            tensor_release(fold->inputs[position]);
}

DeferredFold *fold_behind(const Tensor *tensor)
{
    bool is_fold = tensor && tensor->deferred && tensor->deferred->release == deferred_release;
    return is_fold ? (DeferredFold *)tensor->deferred : NULL;
}

bool is_computed_whole(const Tensor *tensor)
{
    const DeferredFold *later = fold_behind(tensor);
    return later && !later->boxes;
}

static const Tensor *with_kept_bytes(Worker *worker, DeferredFold *later, const Tensor *operand)
{
    if (!later->kept)
        later->kept = lasting_copy(worker, tensor_loaded(worker, operand).data, operand->size, 1);
    Tensor kept = {operand->dtype, operand->rank, operand->dims, later->kept, operand->size};
    return lasting_copy(worker, &kept, 1, sizeof kept);
}

const Tensor *fold_operand(Worker *worker, const Tensor *operand)
{
    DeferredFold *later = fold_behind(operand);
    if (!later || atomic_fetch_add(&later->reads, 1) < MOST_READS)
        return operand;
    return with_kept_bytes(worker, later, operand);
}

/* Whether an operand that is computed whole had better keep its bytes, as the factors of a weight
 * do, so that the result need not be computed whole too. */
static bool is_slight(const Tensor *operand, const Tensor *result)
{
    return is_computed_whole(operand) && operand->size <= LARGE_OPERAND &&
           operand->size <= result->size / 8;
}

static DeferredFold deferred_fold_of(const Fold *fold, const Tensor *result)
{
    DeferredFold later = {.fold = *fold, .result = *result, boxes_of(fold->call), .depth = 1};
    later.work = (double)result->size * (later.boxes ? 1 : fold->call->output_count);
    for (uint32_t position = 0; position < fold->input_count; position++)
        if (is_computed_whole(fold->inputs[position]) && !is_slight(fold->inputs[position], result))
            later.boxes = NULL;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        const DeferredFold *operand = fold_behind(input);
        if (!operand)
            continue;
        double share = (double)tensor_count(result) / (double)tensor_count(input);
        later.work += operand->work * (later.boxes && share < 1 ? share : 1);
        if (operand->depth >= later.depth)
            later.depth = operand->depth + 1;
    }
    return later;
}

/* A band is the least run of the result that takes good runs from the file. Where that is long, as
 * in a transposed matrix, the writer is offered tiles, which need not span the result's rows. */
static void plan_boxes(Worker *worker, DeferredFold *later)
{
    const Tensor *result = &later->result;
    Ints dims = tensor_dims(result);
    int64_t *pitches = NEW(worker, int64_t, dims.count), *tile = NEW(worker, int64_t, dims.count);
    later->boxes->pitches(worker, &later->fold, result, pitches);
    later->pitches = pitches;
    later->tile = tile;

    Box whole = box_whole(dims);
    size_t width = element_size(result->dtype), most = MOST_TILE / width;
    box_choose_shape(&whole, pitches, GOOD_RUN, LEAST_BAND, most, tile);
    uint32_t axis = 0;
    while (axis + 1 < dims.count && tile[axis] == 1)
        axis++;
    size_t slice = (size_t)dims_product(dims, axis + 1, dims.count);
    size_t band = (size_t)tile[axis] * slice;
    later->deferred.band = (band <= most   ? band
                            : slice < most ? most - most % slice
                                           : most) *
                           width;
    later->deferred.compute = compute_runs;
    if (band * width <= LEAST_TILE)
        return;

    /* Pages that are mapped anew for each tile call for longer runs, unless that costs a tile its
     * whole rows. */
    size_t run = GOOD_RUN;
    for (; !deferred_keeps_pages(&later->deferred) && run < LONG_RUN; run *= 2, band *= 2)
        if (band <= most && band * 2 > most)
            break;
    box_choose_shape(&whole, pitches, run, band < most ? band : most, most, tile);
    later->tiling = (Tiling){box_tile_count(&whole, tile), compute_tile, later, COPYING_THREADS};
    later->deferred.tiling = &later->tiling;
}

const Deferred *fold_defer(Worker *worker, const Fold *fold, const Tensor *result)
{
    DeferredFold *later = NEW(worker, DeferredFold, 1);
    *later = deferred_fold_of(fold, result);
    assert(later->depth <= MOST_DEPTH);
    const Tensor **inputs = lasting_copy(worker, fold->inputs, fold->input_count, sizeof(void *));
    size_t resident = later->boxes ? 0 : result->size;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        if (later->boxes && is_computed_whole(inputs[position]))
            inputs[position] =
                with_kept_bytes(worker, fold_behind(inputs[position]), inputs[position]);
        resident += inputs[position] ? tensor_resident(inputs[position]) : 0;
    }
    later->fold.inputs = inputs;
    later->fold.types = lasting_copy(worker, fold->types, fold->call->output_count, sizeof(void *));
    later->deferred = (Deferred){result->size, compute_whole, deferred_release, resident,
                                 .is_of_weights = fold->reads_weights};
    later->result.deferred = &later->deferred;
    if (later->boxes)
        plan_boxes(worker, later);
    return &later->deferred;
}

static bool dtype_never_refused(const Call *call, Dtype dtype)
{
    return dtype_is_float(dtype) ||
           (call_has(call, OP_MOVES) && dtype != DTYPE_STRING && element_size(dtype) > 0);
}

static bool never_refuses(const Fold *fold, const Tensor *result)
{
    const Call *call = fold->call;
    if (call->op->is_sure)
        return call->op->is_sure(call, fold->inputs);
    if (call->op->compute_batch)
        return dtype_is_float(result->dtype) &&
               batches_accept(fold->inputs, fold->input_count, result);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (input && tensor_count(input) > SMALL_ELEMENTS &&
            !dtype_never_refused(call, input->dtype))
            return false;
    }
    return call_has(call, OP_NEVER_REFUSES) && dtype_never_refused(call, result->dtype);
}

bool fold_can_wait(const Fold *fold, const Tensor *result)
{
    if (fold->call->output_count > MOST_OUTPUTS || !never_refuses(fold, result))
        return false;
    DeferredFold later = deferred_fold_of(fold, result);
    return (later.boxes || fold->call->output_count <= MOST_REPEATS) && later.depth <= MOST_DEPTH &&
           later.work <= (double)result->size * MOST_WORK;
}

bool fold_from_boxes(Worker *worker, const Fold *fold, Tensor *result)
{
    bool reads_large = false;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (is_computed_whole(input))
            return false;
        reads_large |= input && input->size > LARGE_OPERAND && (input->deferred || input->file);
    }
    if (!reads_large || !fold->call->op->boxes || !never_refuses(fold, result))
        return false;
    char *data = scratch_unzeroed(worker, result->size);
    Box whole = box_whole(tensor_dims(result));
    if (result->size > 0)
        compute_dense(worker, fold, result, &whole, (Target){data});
    result->data = data;
    return true;
}
