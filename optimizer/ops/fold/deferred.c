/* Deferred folds.
 *
 * An elementwise op, and one whose row has `bands`, computes a band at a time from bands of its
 * operands. Any other op computes its result whole.
 *
 * An operand may be deferred too, and is then computed again for each reader. A fold whose operands
 * cost too much that way is not deferred, and so becomes a checkpoint with bytes of its own. That
 * bounds the depth of recursion, and keeps work linear however folds share operands. */
#include "optimizer/ops/fold/deferred.h"

#include <assert.h>

#include "optimizer/ops/arrays/strided.h"
#include "optimizer/ops/fold/batch.h"
#include "optimizer/ops/infer/infer.h"
#include "parallel/regions.h"

enum {
    MOST_DEPTH = 64,  /* deferred folds on top of each other */
    MOST_WORK = 128,  /* bytes computed for each byte of a result */
    MOST_OUTPUTS = 4, /* of a call, since each computes all of them */
    MOST_READS = 3,   /* of a deferred fold before it keeps its bytes */
    WORTH_A_BLOCK = 4 << 20,
    FITS_THE_CACHE = 12 << 20,
};

typedef struct DeferredFold {
    Deferred deferred;
    Fold fold;
    uint32_t position;
    Tensor result;
    uint32_t depth;
    size_t loadable; /* bytes of small weights that it and the deferred folds beneath it preload */
    double work;     /* bytes that it and the deferred folds beneath it compute */
    atomic_uint reads;          /* by folds that are computed at once */
    _Atomic(const void *) kept; /* its bytes, once those are many */
} DeferredFold;

/* A block's pages cost nothing until they are written, so a chain of whole results holds only two
 * of them at a time. */
Loaded operand_load(Worker *worker, const Tensor *operand, size_t offset, size_t size)
{
    assert(offset + size <= operand->size);
    Loaded loaded = {*operand};
    loaded.tensor.size = size;
    const Deferred *deferred = operand->deferred;
    if (!deferred) {
        loaded.tensor.data = (const char *)operand->data + offset;
        return loaded;
    }
    size_t begin = offset - offset % deferred->band;
    size_t end = region_count(offset + size, deferred->band) * deferred->band;
    size_t length = (end < operand->size ? end : operand->size) - begin;
    char *data = length < WORTH_A_BLOCK ? scratch_unzeroed(worker, length)
                                        : (loaded.block = BLOCK(worker, char, length));
    ScratchMark mark = scratch_mark(worker);
    deferred->compute(worker, deferred, begin, length, data);
    scratch_reset(worker, mark);
    loaded.tensor.data = data + (offset - begin);
    loaded.tensor.deferred = NULL;
    return loaded;
}

Loaded operand_take(Worker *worker, const Tensor *operand, size_t offset, size_t size)
{
    if (operand->file && size < WORTH_A_BLOCK)
        return (Loaded){tensor_copied(worker, operand, offset, size)};
    return operand_load(worker, operand, offset, size);
}

void loaded_release(const Loaded *loaded)
{
    tensor_release(&loaded->tensor);
    block_free(loaded->block);
}

/* Bands are at least as long as the operands', so that little of theirs is computed twice. */
static size_t elementwise_band(const Fold *fold, const Tensor *result)
{
    size_t count = tensor_count(result);
    size_t band = LEAST_BAND;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (!input || !input->deferred)
            continue;
        size_t theirs = region_count(input->deferred->band, dtype_size(input->dtype));
        theirs = tensor_count(input) == count ? theirs : count;
        band = theirs > band ? theirs : band;
    }
    return band * dtype_size(result->dtype);
}

static void compute_elementwise(Worker *worker, const Fold *fold, const Tensor *result,
                                size_t offset, size_t size, void *into)
{
    size_t first = offset / dtype_size(result->dtype), length = size / dtype_size(result->dtype);
    Loaded *loaded = SCRATCH(worker, Loaded, fold->input_count);
    const Tensor **inputs = SCRATCH(worker, const Tensor *, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (!input)
            continue;
        size_t step = dtype_size(input->dtype);
        inputs[position] = &loaded[position].tensor;
        if (position > 0 && input == fold->inputs[position - 1]) /* as in a square */
            inputs[position] = inputs[position - 1];
        else if (tensor_count(input) == tensor_count(result))
            loaded[position] = operand_take(worker, input, first * step, length * step);
        else
            loaded[position] = operand_load(worker, input, 0, input->size);
    }
    batches_compute(worker, fold->call, inputs, fold->input_count, result, first, length, into);
    for (uint32_t position = 0; position < fold->input_count; position++)
        loaded_release(&loaded[position]);
}

/* NULL if the op computes its result whole. */
static const Bands *bands_of(const Call *call)
{
    static const Bands elementwise = {elementwise_band, compute_elementwise};
    return call->op->compute_batch ? &elementwise : call->op->bands;
}

static void compute_whole(Worker *worker, const DeferredFold *later, size_t offset, size_t size,
                          void *into)
{
    const Fold *fold = &later->fold;
    Loaded *loaded = SCRATCH(worker, Loaded, fold->input_count);
    const Tensor **inputs = SCRATCH(worker, const Tensor *, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = inputs[position] = fold->inputs[position];
        if (input && !(position == 0 && call_has(fold->call, OP_READS_IN_ORDER))) {
            loaded[position] = operand_load(worker, input, 0, input->size);
            inputs[position] = &loaded[position].tensor;
        }
    }
    Tensor *outputs = SCRATCH(worker, Tensor, fold->call->output_count);
    if (!evaluate_inferred(worker, fold->call, inputs, fold->input_count, fold->types, SIZE_MAX,
                           outputs))
        fail(worker, REGRAFT_ERROR_INTERNAL, "cannot fold %s after all", fold->call->op->name);
    memcpy(into, (const char *)outputs[later->position].data + offset, size);
    for (uint32_t position = 0; position < fold->input_count; position++)
        block_free(loaded[position].block);
}

static void deferred_compute(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                             void *into)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    assert(offset % deferred->band == 0 && offset + size <= later->result.size);
    assert(size % deferred->band == 0 || offset + size == later->result.size);
    const Bands *bands = bands_of(later->fold.call);
    if (bands)
        bands->compute(worker, &later->fold, &later->result, offset, size, into);
    else
        compute_whole(worker, later, offset, size, into);
}

static void deferred_release(const Deferred *deferred)
{
    const Fold *fold = &((const DeferredFold *)deferred)->fold;
    const Bands *bands = bands_of(fold->call);
    bool is_released = bands && !bands->reads_across; /* band by band */
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (input && (input->deferred || !is_released))
            tensor_release(input);
    }
}

bool fold_preloads(const Fold *fold)
{
    const Bands *bands = bands_of(fold->call);
    return bands && bands->reads_across && fold->inputs[0]->file &&
           fold->inputs[0]->size <= FITS_THE_CACHE;
}

/* NULL unless the tensor is there and a fold computes it. */
static DeferredFold *fold_behind(const Tensor *tensor)
{
    bool is_fold = tensor && tensor->deferred && tensor->deferred->release == deferred_release;
    return is_fold ? (DeferredFold *)tensor->deferred : NULL;
}

const Tensor *fold_source(const Tensor *tensor)
{
    for (const DeferredFold *behind;
         (behind = fold_behind(tensor)) && call_has(behind->fold.call, OP_MOVES);)
        tensor = behind->fold.inputs[0];
    return tensor;
}

/* Reads in order the small weights that bands read across, which saves a tenth of the time on an
 * export that transposes its weights. */
static const Deferred *deferred_load(Worker *worker, const Deferred *deferred)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    uint32_t count = later->fold.input_count;
    Tensor *tensors = SCRATCH(worker, Tensor, count);
    const Tensor **inputs = SCRATCH(worker, const Tensor *, count);
    bool copies = fold_preloads(&later->fold);
    for (uint32_t position = 0; position < count; position++) {
        const Tensor *input = inputs[position] = later->fold.inputs[position];
        if (!input || !(copies || (input->deferred && input->deferred->load)))
            continue;
        Tensor *loaded = &tensors[position];
        inputs[position] = loaded;
        *loaded = *input;
        if (input->deferred)
            loaded->deferred = input->deferred->load(worker, input->deferred);
        else
            *loaded = tensor_copied(worker, input, 0, input->size);
    }
    DeferredFold *copy = SCRATCH(worker, DeferredFold, 1);
    *copy = (DeferredFold){later->deferred, later->fold, later->position, later->result};
    copy->fold.inputs = inputs;
    return &copy->deferred;
}

static DeferredFold deferred_fold_of(const Fold *fold, const Tensor *result)
{
    DeferredFold later = {.fold = *fold, .result = *result, .depth = 1};
    later.work = (double)result->size * fold->call->output_count;
    later.loadable = fold_preloads(fold) ? result->size : 0;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const DeferredFold *operand = fold_behind(fold->inputs[position]);
        if (!operand)
            continue;
        later.work += operand->work;
        later.loadable += operand->loadable;
        if (operand->depth >= later.depth)
            later.depth = operand->depth + 1;
    }
    return later;
}

const Deferred *fold_defer(Worker *worker, const Fold *fold, uint32_t position,
                           const Tensor *result)
{
    DeferredFold *later = NEW(worker, DeferredFold, 1);
    *later = deferred_fold_of(fold, result);
    const Bands *bands = bands_of(fold->call);
    size_t band = bands ? bands->size(fold, result) : result->size;
    assert(band > 0 && later->depth <= MOST_DEPTH);
    later->deferred = (Deferred){band < result->size ? band : result->size, deferred_compute,
                                 deferred_release, .is_of_weights = fold->reads_weights};
    if (later->loadable > 0 && later->loadable <= FITS_THE_CACHE &&
        result->size <= 2 * FITS_THE_CACHE)
        later->deferred.load = deferred_load;
    later->position = position;
    later->fold.inputs = lasting_copy(worker, fold->inputs, fold->input_count, sizeof(void *));
    later->fold.types = lasting_copy(worker, fold->types, fold->call->output_count, sizeof(void *));
    return &later->deferred;
}

const Tensor *fold_operand(Worker *worker, const Tensor *operand)
{
    DeferredFold *later = fold_behind(operand);
    if (!later || atomic_fetch_add(&later->reads, 1) < MOST_READS)
        return operand;
    if (!later->kept)
        later->kept = lasting_copy(worker, tensor_loaded(worker, operand).data, operand->size, 1);
    Tensor *kept = SCRATCH(worker, Tensor, 1);
    *kept = (Tensor){operand->dtype, operand->rank, operand->dims, later->kept, operand->size};
    return kept;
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
    return later.depth <= MOST_DEPTH && later.work <= (double)result->size * MOST_WORK;
}
