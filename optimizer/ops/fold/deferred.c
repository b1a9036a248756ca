/* Deferred folds.
 *
 * Elementwise ops, Transpose and Concat compute a band at a time, from bands of their operands.
 * Any other op computes its result whole.
 *
 * An operand may be deferred too, and is then computed again for each reader. A fold whose
 * operands cost too much that way is not deferred, and so becomes a checkpoint with bytes of its
 * own. That bounds the depth of recursion, and keeps work linear however deferred folds share
 * operands. */
#include "optimizer/ops/fold/deferred.h"

#include "optimizer/ops/arrays/strided.h"
#include "optimizer/ops/elementwise/batch.h"
#include "optimizer/ops/infer/infer.h"
#include "optimizer/ops/shape/transpose.h"
#include "parallel/regions.h"

enum {
    MOST_DEPTH = 64,   /* deferred folds on top of each other */
    MOST_WORK = 128,   /* bytes computed for each byte of a result */
    MOST_OUTPUTS = 4,  /* of a call, since each computes all of them */
    MOST_READS = 3,    /* of a deferred fold before it keeps its bytes */
    LEAST_BAND = 4096, /* elements */
    WORTH_A_BLOCK = 4 << 20,
    FITS_THE_CACHE = 12 << 20,
};

typedef struct DeferredFold {
    Deferred deferred;
    Fold fold;
    uint32_t position;
    Tensor result;
    uint32_t depth;
    size_t
        loadable; /* bytes of small weights that it and the deferred folds beneath it transpose */
    double work;  /* bytes that it and the deferred folds beneath it compute */
    atomic_uint reads;          /* by folds that are computed at once */
    _Atomic(const void *) kept; /* its bytes, once those are many */
} DeferredFold;

static void deferred_release(const Deferred *deferred)
{
    const Fold *fold = &((const DeferredFold *)deferred)->fold;
    bool by_bands = fold->call->op->compute_batch || call_is(fold->call, "Concat");
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (input && (input->deferred || !by_bands)) /* those release each band of a weight */
            tensor_release(input);
    }
}

/* NULL unless the tensor is there and a fold computes it. */
static DeferredFold *fold_behind(const Tensor *tensor)
{
    bool is_fold = tensor && tensor->deferred && tensor->deferred->release == deferred_release;
    return is_fold ? (DeferredFold *)tensor->deferred : NULL;
}

/* The operands of one computation, each with data. */
typedef struct Operands {
    Tensor *tensors;
    const Tensor **inputs;
    void **blocks;
} Operands;

static Operands operands_new(Worker *worker, uint32_t count)
{
    return (Operands){SCRATCH(worker, Tensor, count), SCRATCH(worker, const Tensor *, count),
                      SCRATCH(worker, void *, count)};
}

static void operands_free(Operands operands, uint32_t count)
{
    for (uint32_t position = 0; position < count; position++)
        block_free(operands.blocks[position]);
}

/* Gives an operand `size` of its bytes, from `offset` on. A block's pages cost nothing until they
 * are written, so a chain of whole results holds only two of them at a time. */
static void operand_load(Worker *worker, Operands operands, uint32_t position, const Tensor *input,
                         size_t offset, size_t size)
{
    Tensor *tensor = &operands.tensors[position];
    operands.inputs[position] = tensor;
    *tensor = *input;
    tensor->size = size;
    const Deferred *deferred = input->deferred;
    if (!deferred) {
        tensor->data = (const char *)input->data + offset;
        return;
    }
    size_t begin = offset - offset % deferred->band;
    size_t end = region_count(offset + size, deferred->band) * deferred->band;
    size_t length = (end < input->size ? end : input->size) - begin;
    char *data = length < WORTH_A_BLOCK ? scratch_unzeroed(worker, length)
                                        : (operands.blocks[position] = BLOCK(worker, char, length));
    ScratchMark mark = scratch_mark(worker);
    deferred->compute(worker, deferred, begin, length, data);
    scratch_reset(worker, mark);
    tensor->data = data + (offset - begin);
    tensor->deferred = NULL;
}

/* The same for bytes that no other band needs. Reading those costs less than mapping them. */
static void operand_take(Worker *worker, Operands operands, uint32_t position, const Tensor *input,
                         size_t offset, size_t size)
{
    operand_load(worker, operands, position, input, offset, size);
    if (input->file && size < WORTH_A_BLOCK)
        operands.tensors[position] = tensor_copied(worker, input, offset, size);
}

static void compute_elementwise(Worker *worker, const Deferred *deferred, size_t offset,
                                size_t size, void *into)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    const Fold *fold = &later->fold;
    size_t first = offset / dtype_size(later->result.dtype);
    size_t length = size / dtype_size(later->result.dtype);
    Operands operands = operands_new(worker, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (position > 0 && input == fold->inputs[position - 1]) { /* as in a square */
            operands.inputs[position] = operands.inputs[position - 1];
        } else if (input && tensor_count(input) == tensor_count(&later->result)) {
            size_t step = dtype_size(input->dtype);
            operand_take(worker, operands, position, input, first * step, length * step);
        } else if (input) {
            operand_load(worker, operands, position, input, 0, input->size);
        }
    }
    batches_compute(worker, fold->call, operands.inputs, fold->input_count, &later->result, first,
                    length, into);
    for (uint32_t position = 0; position < fold->input_count; position++)
        tensor_release(&operands.tensors[position]);
    operands_free(operands, fold->input_count);
}

static void compute_transposed(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                               void *into)
{
    const Fold *fold = &((const DeferredFold *)deferred)->fold;
    Operands operands = operands_new(worker, 1);
    operand_load(worker, operands, 0, fold->inputs[0], 0, fold->inputs[0]->size);
    transpose_part(fold->call, operands.inputs[0], offset, size, into);
    operands_free(operands, 1);
}

/* A Concat's result is rows, each of which is a row of every operand in turn. */
typedef struct Rows {
    size_t count, size; /* of the result's */
    size_t start, part; /* where in a row one operand's bytes lie */
} Rows;

static Rows concat_rows(const Call *call, const Tensor *result)
{
    int64_t axis = call_int(call, "axis");
    axis_normalize(&axis, result->rank);
    size_t count = (size_t)dims_product(tensor_dims(result), 0, (uint32_t)axis);
    return (Rows){count, result->size / count};
}

/* How many of the operand's bytes come before byte `offset` of the result. */
static size_t bytes_before(Rows rows, size_t offset)
{
    size_t into_row = offset % rows.size;
    size_t into_part = into_row < rows.start ? 0 : into_row - rows.start;
    return offset / rows.size * rows.part + (into_part < rows.part ? into_part : rows.part);
}

static void compute_concat(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                           void *into)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    Rows rows = concat_rows(later->fold.call, &later->result);
    for (uint32_t position = 0; position < later->fold.input_count; position++) {
        const Tensor *input = later->fold.inputs[position];
        rows.start += rows.part;
        rows.part = input->size / rows.count;
        size_t begin = bytes_before(rows, offset);
        size_t end = bytes_before(rows, offset + size);
        if (begin == end)
            continue;
        ScratchMark mark = scratch_mark(worker);
        Operands operands = operands_new(worker, 1);
        operand_take(worker, operands, 0, input, begin, end - begin);
        for (size_t at = begin, next; at < end; at = next) {
            size_t row = at / rows.part;
            next = (row + 1) * rows.part < end ? (row + 1) * rows.part : end;
            memcpy((char *)into + (row * rows.size + rows.start + at % rows.part - offset),
                   (const char *)operands.tensors->data + (at - begin), next - at);
        }
        tensor_release(operands.tensors);
        operands_free(operands, 1);
        scratch_reset(worker, mark);
    }
}

static void compute_whole(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                          void *into)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    const Fold *fold = &later->fold;
    Operands operands = operands_new(worker, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = operands.inputs[position] = fold->inputs[position];
        if (input && !(position == 0 && call_has(fold->call, OP_READS_IN_ORDER)))
            operand_load(worker, operands, position, input, 0, input->size);
    }
    Tensor *outputs = SCRATCH(worker, Tensor, fold->call->output_count);
    if (!evaluate_inferred(worker, fold->call, operands.inputs, fold->input_count, fold->types,
                           SIZE_MAX, outputs))
        fail(worker, REGRAFT_ERROR_INTERNAL, "cannot fold %s after all", fold->call->op->name);
    memcpy(into, (const char *)outputs[later->position].data + offset, size);
    operands_free(operands, fold->input_count);
}

static bool transposes_small_weight(const Fold *fold)
{
    return call_is(fold->call, "Transpose") && fold->inputs[0]->file &&
           fold->inputs[0]->size <= FITS_THE_CACHE;
}

/* A band of a transpose takes a little from every page of its operand. Reading that in order first
 * halves the time. */
static const Deferred *deferred_load(Worker *worker, const Deferred *deferred)
{
    const DeferredFold *later = (const DeferredFold *)deferred;
    uint32_t count = later->fold.input_count;
    Operands operands = operands_new(worker, count);
    bool copies = transposes_small_weight(&later->fold);
    for (uint32_t position = 0; position < count; position++) {
        const Tensor *input = operands.inputs[position] = later->fold.inputs[position];
        if (!input || !(copies || (input->deferred && input->deferred->load)))
            continue;
        Tensor *loaded = &operands.tensors[position];
        operands.inputs[position] = loaded;
        *loaded = *input;
        if (input->deferred)
            loaded->deferred = input->deferred->load(worker, input->deferred);
        else
            *loaded = tensor_copied(worker, input, 0, input->size);
    }
    DeferredFold *copy = SCRATCH(worker, DeferredFold, 1);
    *copy = (DeferredFold){later->deferred, later->fold, later->position, later->result};
    copy->fold.inputs = operands.inputs;
    return &copy->deferred;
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

static size_t concat_band(const Fold *fold, const Tensor *result)
{
    Rows rows = concat_rows(fold->call, result);
    size_t band = (LEAST_BAND + (size_t)fold->input_count) * dtype_size(result->dtype);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (!input->deferred)
            continue;
        size_t theirs = input->deferred->band;
        if (rows.count > 1)
            theirs = region_count(theirs, input->size / rows.count) * rows.size;
        band = theirs > band ? theirs : band;
    }
    return band;
}

static Deferred deferred_for(const Fold *fold, const Tensor *result)
{
    Deferred deferred = {result->size, compute_whole, deferred_release,
                         .is_of_weights = fold->reads_weights};
    if (fold->call->op->compute_batch) {
        deferred.compute = compute_elementwise;
        deferred.band = elementwise_band(fold, result);
    } else if (call_is(fold->call, "Concat")) {
        deferred.compute = compute_concat;
        deferred.band = concat_band(fold, result);
    } else if (call_is(fold->call, "Transpose")) {
        deferred.compute = compute_transposed;
        if (!fold->inputs[0]->deferred)
            deferred.band =
                transpose_band(fold->call, fold->inputs[0], transposes_small_weight(fold));
    }
    deferred.band = deferred.band < result->size ? deferred.band : result->size;
    return deferred;
}

static DeferredFold deferred_fold_of(const Fold *fold, const Tensor *result)
{
    DeferredFold later = {.fold = *fold, .result = *result, .depth = 1};
    later.work = (double)result->size * fold->call->output_count;
    later.loadable = transposes_small_weight(fold) ? result->size : 0;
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
    later->deferred = deferred_for(fold, result);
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
