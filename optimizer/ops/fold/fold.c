/* Folding: a result shares its operand's bytes, is deferred, or is computed at once.
 *
 * A constant with bytes is interned by them. One that is deferred is interned by its call and its
 * operands, since its bytes are not known yet. */
#include "optimizer/ops/fold/fold.h"

#include "optimizer/model/interned.h"
#include "optimizer/ops/fold/deferred.h"
#include "optimizer/ops/infer/evaluate.h"
#include "optimizer/ops/infer/infer.h"

/* One output of a fold, and the constant that stands for it. */
typedef struct Folded {
    Fold fold;
    Hash hash;
    const Constant *constant;
} Folded;

static bool folded_matches(const void *key, Entry entry)
{
    const Folded *a = key;
    const Folded *b = entry_pointer(entry);
    return a->fold.position == b->fold.position && a->fold.input_count == b->fold.input_count &&
           !memcmp(a->fold.inputs, b->fold.inputs, a->fold.input_count * sizeof(void *)) &&
           call_same(a->fold.call, b->fold.call);
}

static Tensor lasting_result(Worker *worker, const Type *type)
{
    Tensor result;
    tensor_for_type(worker, type, &result);
    result.dims = lasting_copy(worker, result.dims, result.rank, sizeof *result.dims);
    return result;
}

static const void *folded_build(Worker *worker, const void *key)
{
    Folded *folded = lasting_copy(worker, key, 1, sizeof(Folded));
    Fold *fold = &folded->fold;
    Tensor result = lasting_result(worker, fold->types[fold->position]);
    result.deferred = call_has(fold->call, OP_RESHAPES) ? fold->inputs[0]->deferred
                                                        : fold_defer(worker, fold, &result);
    folded->constant = constant_deferred(worker, &result, folded->hash);
    fold->inputs = lasting_copy(worker, fold->inputs, fold->input_count, sizeof(void *));
    fold->types = NULL;
    return folded;
}

static const Constant *fold_later(Worker *worker, const Fold *fold, const Constant *const *inputs,
                                  uint32_t position)
{
    Folded key = {*fold, hash_join_number(fold->call->hash, position)};
    key.fold.position = position;
    for (uint32_t operand = 0; operand < fold->input_count; operand++)
        key.hash = hash_join(key.hash, inputs[operand] ? inputs[operand]->hash : (Hash){0});
    const Folded *folded = table_intern(worker, job_table(worker, INTERNED_FOLDS), key.hash.low,
                                        folded_matches, &key, folded_build);
    return folded->constant;
}

/* So a few rows or columns of a large weight cost no more than themselves. */
static bool fold_parts(Worker *worker, Fold fold, size_t size_limit, const Constant **results)
{
    for (; fold.position < fold.call->output_count; fold.position++) {
        Tensor result;
        if (!tensor_for_type(worker, fold.types[fold.position], &result) ||
            result.size > size_limit || !fold_from_boxes(worker, &fold, &result))
            return false;
        size_limit -= result.size;
        results[fold.position] = constant_copy(worker, &result);
    }
    return true;
}

static bool fold_now(Worker *worker, const Fold *fold, size_t size_limit, const Constant **results)
{
    Tensor *outputs = SCRATCH(worker, Tensor, fold->call->output_count);
    const Tensor **inputs = SCRATCH(worker, const Tensor *, fold->input_count);
    for (uint32_t position = 0; position < fold->input_count; position++)
        inputs[position] = fold_operand(worker, fold->inputs[position]);
    if (!evaluate_inferred(worker, fold->call, inputs, fold->input_count, fold->types, size_limit,
                           outputs))
        return false;
    for (uint32_t position = 0; position < fold->call->output_count; position++)
        results[position] = constant_copy(worker, &outputs[position]);
    return true;
}

static bool shares_bytes(const Fold *fold, size_t size_limit)
{
    size_t size;
    return call_has(fold->call, OP_RESHAPES) && type_size(fold->types[0], &size) &&
           size == fold->inputs[0]->size && size <= size_limit;
}

static const Constant *fold_shared(Worker *worker, const Fold *fold, uint32_t position,
                                   size_t offset)
{
    Tensor result = lasting_result(worker, fold->types[position]);
    result.data = (const char *)fold->inputs[0]->data + offset;
    result.file = fold->inputs[0]->file;
    return constant_borrow(worker, &result);
}

static const Constant *fold_reshaped(Worker *worker, const Fold *fold,
                                     const Constant *const *inputs)
{
    if (fold->types[0] == inputs[0]->type)
        return inputs[0];
    if (fold->inputs[0]->deferred)
        return fold_later(worker, fold, inputs, 0);
    return fold_shared(worker, fold, 0, 0);
}

/* Folds large results that are runs of the first operand's bytes, if that is what they are. */
static bool fold_runs(Worker *worker, const Fold *fold, const Type *const *operands,
                      size_t size_limit, const Constant **results)
{
    const Call *call = fold->call;
    if (!call->op->run_start || fold->inputs[0]->deferred || !dtype_size(fold->inputs[0]->dtype))
        return false;
    size_t total = 0, size;
    for (uint32_t position = 0; position < call->output_count; position++)
        if (!type_size(fold->types[position], &size) || __builtin_add_overflow(total, size, &total))
            return false;
    if (total <= LARGEST_EAGER || total > size_limit || total > fold->inputs[0]->size)
        return false;
    int64_t first = call->op->run_start(&(Inference){worker, call, operands, fold->input_count});
    size_t offset = (size_t)first * dtype_size(fold->inputs[0]->dtype);
    for (uint32_t position = 0; first >= 0 && position < call->output_count; position++) {
        results[position] = fold_shared(worker, fold, position, offset);
        offset += results[position]->tensor.size;
    }
    return first >= 0;
}

static bool can_wait(Worker *worker, const Fold *fold, size_t size_limit)
{
    for (uint32_t position = 0; position < fold->call->output_count; position++) {
        Tensor result;
        if (!tensor_for_type(worker, fold->types[position], &result) ||
            result.size <= LARGEST_EAGER || result.size > size_limit ||
            !fold_can_wait(fold, &result))
            return false;
        size_limit -= result.size;
    }
    return true;
}

static bool is_of_weights(const Constant *constant)
{
    const Deferred *deferred = constant->tensor.deferred;
    return deferred ? deferred->is_of_weights : constant->varies;
}

static bool fold_in_scratch(Worker *worker, const Call *call, const Constant *const *inputs,
                            uint32_t count, size_t size_limit, const Constant **results)
{
    const Type **operands = SCRATCH(worker, const Type *, count);
    const Tensor **tensors = SCRATCH(worker, const Tensor *, count);
    bool reads_weights = false;
    for (uint32_t position = 0; position < count; position++) {
        reads_weights |= inputs[position] && is_of_weights(inputs[position]);
        operands[position] = inputs[position] ? inputs[position]->type : NULL;
        tensors[position] = inputs[position] ? &inputs[position]->tensor : NULL;
    }
    if (!call_accepts(call, operands, count))
        return false;
    const Type *type = infer_call(worker, call, operands, count);
    Fold fold = {call, tensors, count, type->kind == TYPE_TUPLE ? type->items : &type,
                 reads_weights};
    if (shares_bytes(&fold, size_limit)) {
        results[0] = fold_reshaped(worker, &fold, inputs);
        return true;
    }
    if (fold_runs(worker, &fold, operands, size_limit, results))
        return true;
    if (!can_wait(worker, &fold, size_limit))
        return fold_parts(worker, fold, size_limit, results) ||
               fold_now(worker, &fold, size_limit, results);
    for (uint32_t position = 0; position < call->output_count; position++)
        results[position] = fold_later(worker, &fold, inputs, position);
    return true;
}

bool fold_call(Worker *worker, const Call *call, const Constant *const *inputs, uint32_t count,
               size_t size_limit, const Constant **results)
{
    if (!call->op || !call->op->evaluate)
        return false;
    ScratchMark mark = scratch_mark(worker);
    bool folded = fold_in_scratch(worker, call, inputs, count, size_limit, results);
    scratch_reset(worker, mark);
    return folded;
}
