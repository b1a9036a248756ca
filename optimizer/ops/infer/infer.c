#include "optimizer/ops/infer/infer.h"

#include "optimizer/model/interned.h"
#include "optimizer/ops/infer/evaluate.h"
#include "optimizer/ops/infer/function.h"

/* A query and its answer. Types are interned, so their addresses stand for them. */
typedef struct Memo {
    const Call *call;
    const Type *const *inputs;
    uint32_t count;
    const Type *answer;
} Memo;

enum { RECENT_ANSWERS = 1024, RECENT_INPUTS = 5 };

/* The same in one cache line. Each thread keeps only its recent answers, since most can be worked
 * out again in less time than it takes to miss in a table of them all. */
typedef struct Recent {
    const Call *call;
    const Type *answer;
    uint32_t count;
    const Type *inputs[RECENT_INPUTS];
} Recent;

bool call_accepts(const Call *call, const Type *const *inputs, uint32_t count)
{
    const Op *op = call->op;
    if (!op || count < op->least_operands ||
        (op->most_operands != ANY_COUNT && count > op->most_operands))
        return false;
    /* Past the optional operands of an op that takes any number, none may be omitted. */
    bool all_needed = op->most_operands == ANY_COUNT && call->body_count == 0;
    for (uint32_t index = 0; index < (all_needed ? count : op->least_operands); index++)
        if (!inputs[index])
            return false;
    return true;
}

void infer_outputs(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count,
                   const Type **outputs)
{
    for (uint32_t index = 0; index < call->output_count; index++)
        outputs[index] = &type_unknown;
    uint32_t input_count = count - call->body_count;
    ScratchMark mark = scratch_mark(worker);
    if (call->function && call->body_count == 0)
        function_infer(worker, call, inputs, count, outputs);
    else if (call_accepts(call, inputs, input_count) && call->op->infer)
        call->op->infer(&(Inference){worker, call, inputs, input_count, outputs});
    scratch_reset(worker, mark);
}

bool call_folds(const Call *call, const Type *result)
{
    if (!call->op || !call->op->evaluate || !call->pure || call->body_count > 0 ||
        call_has(call, OP_QUANTIZES))
        return false;
    Dtype dtype = (result->kind == TYPE_TUPLE ? result->items[0] : result)->dtype;
    return call->may_round || call_has(call, OP_EXACT | OP_MOVES | OP_RESHAPES) ||
           dtype_is_integer(dtype) || dtype == DTYPE_BOOL;
}

bool call_approximates(const Call *call, const Type *result)
{
    return call_has(call, OP_UNARY | OP_PER_CHANNEL) && !call_has(call, OP_EXACT) &&
           dtype_is_float(result->dtype);
}

static bool is_small(const Tensor *tensor)
{
    return tensor_count(tensor) <= SMALL_ELEMENTS;
}

/* Gives the outputs the types of their values, if the operands are constants and all is small. */
static void evaluate_small(Worker *worker, const Memo *query, const Type **outputs)
{
    const Call *call = query->call;
    if (call->output_count == 0 || !call_folds(call, outputs[0]) ||
        call_approximates(call, outputs[0]))
        return;
    const Tensor **inputs = SCRATCH(worker, const Tensor *, query->count);
    for (uint32_t index = 0; index < query->count; index++) {
        const Type *input = query->inputs[index];
        if (input && !input->constant)
            return;
        inputs[index] = input ? &input->constant->tensor : NULL;
    }
    bool wanted = false;
    for (uint32_t index = 0; index < call->output_count; index++) {
        Dim count = type_count(worker, outputs[index]);
        if (dim_is_number(count) && count.number > SMALL_ELEMENTS)
            return;
        wanted |= !outputs[index]->constant;
    }
    Tensor *results = SCRATCH(worker, Tensor, call->output_count);
    size_t size_limit = (size_t)call->output_count * SMALL_ELEMENTS * sizeof(Str);
    if (!wanted || !evaluate_call(worker, call, inputs, query->count, size_limit, results))
        return;
    for (uint32_t index = 0; index < call->output_count; index++)
        outputs[index] = is_small(&results[index]) ? constant_copy(worker, &results[index])->type
                                                   : type_of_tensor(worker, &results[index]);
}

static const Type *answer(Worker *worker, const Memo *query)
{
    uint32_t output_count = query->call->output_count;
    ScratchMark mark = scratch_mark(worker);
    const Type **outputs = SCRATCH(worker, const Type *, output_count);
    infer_outputs(worker, query->call, query->inputs, query->count, outputs);
    evaluate_small(worker, query, outputs);
    const Type *type = output_count == 1 ? outputs[0]
                                         : type_container(worker, TYPE_TUPLE, NULL,
                                                          (int32_t)output_count, outputs);
    scratch_reset(worker, mark);
    return type;
}

static const void *memo_new(Worker *worker, const void *key)
{
    Memo *memo = lasting_copy(worker, key, 1, sizeof(Memo));
    memo->inputs = lasting_copy(worker, memo->inputs, memo->count, sizeof(Type *));
    memo->answer = answer(worker, memo);
    return memo;
}

static bool same_query(const Memo *a, const Memo *b)
{
    if (a->call != b->call || a->count != b->count)
        return false;
    for (uint32_t index = 0; index < a->count; index++)
        if (a->inputs[index] != b->inputs[index])
            return false;
    return true;
}

static bool matches(const void *key, Entry entry)
{
    return same_query(key, entry_pointer(entry));
}

const Type *infer_call(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count)
{
    uint64_t hash = hash_stir(0, (uintptr_t)call);
    for (uint32_t index = 0; index < count; index++)
        hash = hash_stir(hash, (uintptr_t)inputs[index]);
    const Memo query = {call, inputs, count, NULL};
    if (call->function) { /* calls within calls must not be worked out again and again */
        const Memo *memo = table_intern(worker, job_table(worker, INTERNED_INFERENCES), hash,
                                        matches, &query, memo_new);
        return memo->answer;
    }
    if (count > RECENT_INPUTS)
        return answer(worker, &query);
    if (!worker->recent) /* a page that is read before it is written would fault twice */
        worker->recent =
            memset(BLOCK(worker, Recent, RECENT_ANSWERS), 0, RECENT_ANSWERS * sizeof(Recent));
    Recent *recent = (Recent *)worker->recent + hash % RECENT_ANSWERS;
    if (!same_query(&query, &(Memo){recent->call, recent->inputs, recent->count})) {
        const Type *type = answer(worker, &query);
        *recent = (Recent){call, type, count};
        for (uint32_t index = 0; index < count; index++)
            recent->inputs[index] = inputs[index];
    }
    return recent->answer;
}

bool type_ints(Worker *worker, const Type *type, Ints *ints)
{
    if (!type || !type->constant || !dtype_is_integer(type->dtype))
        return false;
    const Tensor *tensor = &type->constant->tensor;
    uint32_t count = (uint32_t)tensor_count(tensor);
    int64_t *numbers = SCRATCH(worker, int64_t, count);
    for (uint32_t index = 0; index < count; index++)
        numbers[index] = tensor_int_at(tensor, index);
    *ints = (Ints){numbers, count};
    return true;
}
