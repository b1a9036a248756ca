/* Attention and its position embedding. Their operands hold heads as [batch, heads, sequence,
 * width], or packed as [batch, sequence, heads * width]. */
#include "optimizer/ops/infer/shapes.h"

typedef struct Heads {
    Dim count, length, width;
} Heads;

static Heads heads_of(Worker *worker, const Type *type, int64_t packed_count)
{
    if (type->rank == 4)
        return (Heads){type->dims[1], type->dims[2], type->dims[3]};
    if (type->rank != 3 || packed_count < 1)
        return (Heads){DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN};
    Dim count = dim_of(packed_count);
    return (Heads){count, type->dims[1], dim_floor_div(worker, type->dims[2], count)};
}

static void infer_attention(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *const *inputs = inference->inputs, *past = input_type(inference, 4);
    Heads query = heads_of(worker, inputs[0], call_int(inference->call, "q_num_heads"));
    Heads key = heads_of(worker, inputs[1], call_int(inference->call, "kv_num_heads"));
    Heads value = heads_of(worker, inputs[2], call_int(inference->call, "kv_num_heads"));
    Dim batch = dim_at(inputs[0], 0);
    Dim total = past ? dim_add(worker, dim_at(past, 2), key.length) : key.length;
    Dtype dtype = inputs[0]->dtype;

    Shape result = shape_of(inputs[0]);
    shape_set(&result, -1,
              result.rank == 4 ? value.width : dim_mul(worker, query.count, value.width));
    output_tensor(inference, 0, dtype, &result);
    OUTPUT_DIMS(inference, 1, dtype, batch, key.count, total, key.width);
    OUTPUT_DIMS(inference, 2, inputs[2]->dtype, batch, value.count, total, value.width);
    OUTPUT_DIMS(inference, 3, dtype, batch, query.count, query.length, total);
}

static void infer_linear_attention(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Call *call = inference->call;
    const Type *const *inputs = inference->inputs, *past = input_type(inference, 3);
    int64_t value_heads = call_int(call, "v_num_heads"), key_heads = call_int(call, "kv_num_heads");
    Heads key = heads_of(worker, inputs[1], key_heads);
    Heads value = heads_of(worker, inputs[2], value_heads ? value_heads : key_heads);
    Dim heads = dim_of(value_heads ? value_heads : call_int(call, "q_num_heads"));
    Dim batch = dim_at(inputs[0], 0), length = dim_at(inputs[0], 1);
    Dtype state = past ? past->dtype : DTYPE_UNKNOWN;
    OUTPUT_DIMS(inference, 0, inputs[0]->dtype, batch, length, dim_mul(worker, heads, value.width));
    OUTPUT_DIMS(inference, 1, state, batch, value.count, key.width, value.width);
    OUTPUT_DIMS(inference, 2, state, batch, length, value.count, key.width, value.width);
}

static const AttributeSpec attention_attributes[] = {
    {"is_causal", INT_OR(0)},
    {"kv_num_heads", ATTRIBUTE_INT},
    {"q_num_heads", ATTRIBUTE_INT},
    {"qk_matmul_output_mode", INT_OR(0)},
    {"scale", ATTRIBUTE_FLOAT},
    {"softcap", FLOAT_OR(0)},
    {"softmax_precision", ATTRIBUTE_INT},
    {"left_window_size", INT_OR(-1), .since = 25},
    {"right_window_size", INT_OR(-1), .since = 25},
    {0},
};

static const AttributeSpec linear_attributes[] = {
    {"chunk_size", INT_OR(64)},
    {"kv_num_heads", ATTRIBUTE_INT},
    {"q_num_heads", ATTRIBUTE_INT},
    {"scale", FLOAT_OR(0)},
    {"update_rule", STRING_OR("gated_delta")},
    {"v_num_heads", INT_OR(0), .since = 29},
    {0},
};

static const AttributeSpec rotary_attributes[] = {
    {"interleaved", INT_OR(0)},
    {"num_heads", ATTRIBUTE_INT},
    {"rotary_embedding_dim", INT_OR(0)},
    {0},
};

static const Op ops[] = {
    {"Attention", NULL, 23, 3, 7, 4, 0, attention_attributes, infer_attention,
     .magnitude = MAGNITUDE_MIXED},
    {"LinearAttention", NULL, 27, 3, 6, 3, 0, linear_attributes, infer_linear_attention,
     .magnitude = MAGNITUDE_MIXED},
    {"RotaryEmbedding", NULL, 23, 3, 4, 1, 0, rotary_attributes, infer_like_first},
};

const OpFamily attention_ops = {ops, COUNT_OF(ops)};
