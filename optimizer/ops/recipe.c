/* Recipes for large folds.
 *
 * Elementwise ops and transposes compute a band at a time, straight from their operands' mapped
 * bytes. Any other op computes its result whole.
 *
 * An operand may have a recipe too, and is then computed again for each reader. A fold whose
 * operands cost too much that way gets no recipe, and so becomes a checkpoint with bytes of its
 * own. That bounds the depth of recursion, and keeps work linear however recipes share operands. */
#include "optimizer/ops/recipe.h"

#include <sys/mman.h>
#include <unistd.h>

#include "optimizer/ops/batch.h"
#include "optimizer/ops/elementwise/transpose.h"
#include "optimizer/ops/strided.h"

enum {
    MOST_DEPTH = 64,          /* recipes on top of each other */
    MOST_WORK = 128,          /* bytes computed for each byte of a result */
    BAND_ELEMENTS = 64 << 10, /* few enough to stay in the second-level cache */
    WORTH_A_BLOCK = 2 << 20,
    WORTH_POPULATING = 256 << 10,
};

typedef struct Deferred {
    Recipe recipe;
    Fold fold;
    uint32_t position;
    Tensor result;
    uint32_t depth;
    double work; /* bytes that it and the recipes beneath it compute */
} Deferred;

static void deferred_release(const Recipe *recipe)
{
    const Fold *fold = &((const Deferred *)recipe)->fold;
    for (uint32_t position = 0; position < fold->input_count; position++)
        if (fold->inputs[position])
            tensor_release(fold->inputs[position]);
}

/* Maps pages that are about to be read, which costs less than a fault for every few of them. */
static void populate(const Tensor *tensor)
{
#ifdef MADV_POPULATE_READ
    if (tensor->file && tensor->size >= WORTH_POPULATING) {
        size_t into_page = (uintptr_t)tensor->data % (size_t)getpagesize();
        madvise((char *)tensor->data - into_page, tensor->size + into_page, MADV_POPULATE_READ);
    }
#endif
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
    if (!input->recipe) {
        tensor->data = (const char *)input->data + offset;
        return;
    }
    char *data = size < WORTH_A_BLOCK ? SCRATCH(worker, char, size)
                                      : (operands.blocks[position] = BLOCK(worker, char, size));
    ScratchMark mark = scratch_mark(worker);
    input->recipe->compute(worker, input->recipe, offset, size, data);
    scratch_reset(worker, mark);
    tensor->data = data;
    tensor->recipe = NULL;
}

static void compute_elementwise(Worker *worker, const Recipe *recipe, size_t offset, size_t size,
                                void *into)
{
    const Deferred *deferred = (const Deferred *)recipe;
    const Fold *fold = &deferred->fold;
    size_t first = offset / dtype_size(deferred->result.dtype);
    size_t length = size / dtype_size(deferred->result.dtype);
    Operands operands = operands_new(worker, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (input && tensor_count(input) == tensor_count(&deferred->result)) {
            size_t step = dtype_size(input->dtype);
            operand_load(worker, operands, position, input, first * step, length * step);
            populate(operands.inputs[position]);
        } else if (input) {
            operand_load(worker, operands, position, input, 0, input->size);
        }
    }
    batches_compute(worker, fold->call, operands.inputs, fold->input_count, &deferred->result,
                    first, length, into);
    for (uint32_t position = 0; position < fold->input_count; position++)
        tensor_release(&operands.tensors[position]);
    operands_free(operands, fold->input_count);
}

static void compute_transposed(Worker *worker, const Recipe *recipe, size_t offset, size_t size,
                               void *into)
{
    const Fold *fold = &((const Deferred *)recipe)->fold;
    Operands operands = operands_new(worker, 1);
    operand_load(worker, operands, 0, fold->inputs[0], 0, fold->inputs[0]->size);
    if (offset == 0)
        populate(operands.inputs[0]);
    transpose_part(fold->call, operands.inputs[0], offset, size, into);
    operands_free(operands, 1);
}

static void compute_whole(Worker *worker, const Recipe *recipe, size_t offset, size_t size,
                          void *into)
{
    const Deferred *deferred = (const Deferred *)recipe;
    const Fold *fold = &deferred->fold;
    Operands operands = operands_new(worker, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++)
        if (fold->inputs[position])
            operand_load(worker, operands, position, fold->inputs[position], 0,
                         fold->inputs[position]->size);
    Tensor *outputs = SCRATCH(worker, Tensor, fold->call->output_count);
    if (!evaluate_inferred(worker, fold->call, operands.inputs, fold->input_count, fold->types,
                           SIZE_MAX, outputs))
        fail(worker, REGRAFT_ERROR_INTERNAL, "cannot fold %s after all", fold->call->op->name);
    memcpy(into, (const char *)outputs[deferred->position].data + offset, size);
    operands_free(operands, fold->input_count);
}

/* The elements in a band that suits the recipes of all operands. */
static size_t elementwise_band(const Fold *fold, const Tensor *result)
{
    size_t count = tensor_count(result);
    size_t band = 0;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Tensor *input = fold->inputs[position];
        if (!input || !input->recipe)
            continue;
        size_t theirs = input->recipe->band / dtype_size(input->dtype);
        if (tensor_count(input) != count || (band && band != theirs) ||
            input->recipe->band % dtype_size(input->dtype) != 0)
            return count;
        band = theirs;
    }
    band = band ? band : BAND_ELEMENTS;
    return band < count ? band : count;
}

static Recipe recipe_for(const Fold *fold, const Tensor *result)
{
    if (fold->call->op->compute_batch) {
        size_t band = elementwise_band(fold, result) * dtype_size(result->dtype);
        return (Recipe){band, compute_elementwise, deferred_release};
    }
    if (call_is(fold->call, "Transpose")) {
        const Tensor *input = fold->inputs[0];
        size_t band = input->recipe ? result->size : transpose_band(fold->call, input);
        return (Recipe){band, compute_transposed, deferred_release};
    }
    return (Recipe){result->size, compute_whole, deferred_release};
}

static Deferred deferred_of(const Fold *fold, const Tensor *result)
{
    Deferred deferred = {.fold = *fold, .result = *result, .depth = 1};
    deferred.work = (double)result->size * fold->call->output_count;
    for (uint32_t position = 0; position < fold->input_count; position++) {
        const Recipe *recipe = fold->inputs[position] ? fold->inputs[position]->recipe : NULL;
        if (!recipe || recipe->release != deferred_release)
            continue;
        const Deferred *operand = (const Deferred *)recipe;
        deferred.work += operand->work;
        if (operand->depth >= deferred.depth)
            deferred.depth = operand->depth + 1;
    }
    return deferred;
}

const Recipe *recipe_new(Worker *worker, const Fold *fold, uint32_t position, const Tensor *result)
{
    Deferred *deferred = NEW(worker, Deferred, 1);
    *deferred = deferred_of(fold, result);
    deferred->recipe = recipe_for(fold, result);
    deferred->position = position;
    deferred->fold.inputs = lasting_copy(worker, fold->inputs, fold->input_count, sizeof(void *));
    deferred->fold.types =
        lasting_copy(worker, fold->types, fold->call->output_count, sizeof(void *));
    return &deferred->recipe;
}

static bool dtype_never_refused(const Call *call, Dtype dtype)
{
    return dtype_is_float(dtype) ||
           (call_has(call, OP_MOVES) && dtype != DTYPE_STRING && element_size(dtype) > 0);
}

static bool never_refuses(const Fold *fold, const Tensor *result)
{
    const Call *call = fold->call;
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

bool recipe_suits(const Fold *fold, const Tensor *result)
{
    if (!never_refuses(fold, result))
        return false;
    Deferred deferred = deferred_of(fold, result);
    return deferred.depth <= MOST_DEPTH && deferred.work <= (double)result->size * MOST_WORK;
}
