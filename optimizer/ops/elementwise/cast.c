/* Casts. Only those among bools, integers of whole bytes and the four usual floats are folded, and
 * none that takes a float out of an integer's range. */
#include "optimizer/ops/elementwise/infer.h"
#include "optimizer/ops/fold/batch.h"

static Dtype target_of(const Call *call)
{
    return dtype_attribute(call, "to", DTYPE_UNKNOWN);
}

static Dim symbolic_cast(const Inference *inference, const Dim *x)
{
    if (target_of(inference->call) != DTYPE_BOOL)
        return *x;
    if (dim_is_number(*x))
        return dim_of(x->number != 0);
    return dim_at_most(dim_of(1), *x) ? dim_of(1) : DIM_UNKNOWN;
}

static void infer_cast(const Inference *inference)
{
    infer_broadcast(inference, target_of(inference->call), symbolic_cast);
}

static void infer_cast_like(const Inference *inference)
{
    Dtype dtype = inference->inputs[1]->dtype;
    output_type(inference, 0, type_with_dtype(inference->worker, inference->inputs[0], dtype));
}

static void infer_bit_cast(const Inference *inference)
{
    infer_broadcast(inference, target_of(inference->call), NULL);
}

static void cast_floats(const Batch *batch)
{
    float buffer[BATCH];
    float *wide = batch->dtype == DTYPE_FLOAT ? batch->into : buffer;
    const UnalignedFloat *numbers = batch_floats(batch, 0, wide);
    if (numbers != batch->into)
        floats_store(batch->dtype, numbers, batch->count, batch->into);
}

static bool cast_reals(const Batch *batch)
{
    double reals[BATCH];
    batch_doubles(batch, 0, reals);
    if (dtype_is_integer(batch->dtype))
        return batch_store_truncated(batch, reals);
    doubles_store(batch->dtype, reals, batch->count, batch->into);
    return true;
}

static void cast_ints(const Batch *batch)
{
    int64_t ints[BATCH];
    batch_ints(batch, 0, ints);
    if (batch->inputs[0]->dtype != DTYPE_UINT64 || !dtype_is_float(batch->dtype)) {
        ints_store(batch->dtype, ints, batch->count, batch->into);
        return;
    }
    for (size_t index = 0; index < batch->count; index++) {
        uint64_t x = (uint64_t)ints[index];
        double rounded = batch->dtype == DTYPE_DOUBLE ? (double)x : (float)x;
        element_set_double(batch->dtype, batch->into, index, rounded);
    }
}

static bool compute_cast(const Batch *batch)
{
    Dtype from = batch->inputs[0]->dtype;
    if (dtype_computes_in_float(from) && dtype_computes_in_float(batch->dtype))
        cast_floats(batch);
    else if (dtype_is_float(from))
        return cast_reals(batch);
    else
        cast_ints(batch);
    return true;
}

static bool evaluate_cast_like(Evaluation *evaluation)
{
    evaluation->input_count = 1; /* the other one's shape does not matter */
    return evaluate_batches(evaluation);
}

/* A bool holds 0 or 1, so other bytes have no meaning as one. */
static bool evaluate_bit_cast(Evaluation *evaluation)
{
    const Tensor *input = evaluation->inputs[0];
    Dtype to = target_of(evaluation->call);
    uint8_t bits = dtype_facts(to)->bits;
    if (bits == 0 || bits != dtype_facts(input->dtype)->bits || to == DTYPE_BOOL)
        return false;
    void *data = evaluation_output(evaluation, 0);
    if (data && input->size > 0)
        memcpy(data, input->data, input->size);
    return data != NULL;
}

static const AttributeSpec cast_attributes[] = {
    {"to", ATTRIBUTE_INT},
    {"saturate", ATTRIBUTE_INT, true, 1, .since = 19},
    {"round_mode", ATTRIBUTE_STRING, true, .text = "up", .since = 24},
    {0},
};
static const AttributeSpec bit_cast_attributes[] = {{"to", ATTRIBUTE_INT}, {0}};

static const Op ops[] = {
    {"BitCast", NULL, 26, 1, 1, .flags = OP_UNARY | OP_EXACT, .attributes = bit_cast_attributes,
     .infer = infer_bit_cast, .evaluate = evaluate_bit_cast, .magnitude = MAGNITUDE_BITS},
    {"Cast", NULL, 6, 1, 1, .flags = OP_UNARY | OP_EXACT, .attributes = cast_attributes,
     .infer = infer_cast, .evaluate = evaluate_batches, .compute_batch = compute_cast,
     .magnitude = MAGNITUDE_CAST, .typed_by = "to"},
    {"CastLike", NULL, 15, 2, 2, .attributes = cast_attributes + 1, .infer = infer_cast_like,
     .evaluate = evaluate_cast_like, .compute_batch = compute_cast, .magnitude = MAGNITUDE_CAST},
};

const OpFamily cast_ops = {ops, COUNT_OF(ops)};
