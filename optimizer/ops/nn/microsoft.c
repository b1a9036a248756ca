/* ONNX Runtime's own ops, as far as profiles build them or published language models hold them.
 * Their rows only let shapes through: none is evaluated. A node with an attribute that is not
 * listed here passes through unread. */
#include "optimizer/ops/infer/shapes.h"

#define MICROSOFT "com.microsoft"

/* The first result is like the input. So is the fourth, the sum before it is normalized. */
static void infer_skip_norm(const Inference *inference)
{
    const Type *input = inference->inputs[0];
    output_like(inference, 0, input->dtype, input);
    output_like(inference, 3, input->dtype, input);
}

static void infer_simplified_norm(const Inference *inference)
{
    output_like(inference, 0, inference->inputs[1]->dtype, inference->inputs[0]);
}

static void infer_embed_norm(const Inference *inference)
{
    const Type *ids = inference->inputs[0], *words = input_type(inference, 2);
    if (!words)
        return;
    for (uint32_t position = 0; position <= 2; position += 2)
        OUTPUT_DIMS(inference, position, words->dtype, dim_at(ids, 0), dim_at(ids, 1),
                    dim_at(words, 1));
}

static Dim per_head(const Inference *inference, Dim width, int64_t heads)
{
    return heads > 0 ? dim_floor_div(inference->worker, width, dim_of(heads)) : DIM_UNKNOWN;
}

/* It holds the projection of its input to queries, keys and values. */
static void infer_projecting_attention(const Inference *inference)
{
    const Type *input = inference->inputs[0];
    Ints sizes = call_ints(inference->call, "qkv_hidden_sizes");
    Dim width = sizes.count == 3 ? dim_of(sizes.at[2])
                                 : per_head(inference, dim_at(inference->inputs[1], 1), 3);
    OUTPUT_DIMS(inference, 0, input->dtype, dim_at(input, 0), dim_at(input, 1), width);
}

static void infer_multi_head(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *query = inference->inputs[0], *past = input_type(inference, 6);
    const Type *value = input_type(inference, 2);
    bool is_plain = value && value->rank == 3;
    Dim batch = dim_at(query, 0);
    OUTPUT_DIMS(inference, 0, query->dtype, batch, dim_at(query, 1),
                is_plain ? dim_at(value, 2) : DIM_UNKNOWN);
    int64_t heads = call_int(inference->call, "num_heads");
    if (!is_plain || input_type(inference, 8)) /* then the cache is a buffer of a fixed length */
        return;
    Dim total = past ? dim_add(worker, dim_at(past, 2), dim_at(value, 1)) : dim_at(value, 1);
    for (uint32_t position = 1; position <= 2; position++)
        OUTPUT_DIMS(inference, position, query->dtype, batch, dim_of(heads), total,
                    per_head(inference, dim_at(input_type(inference, position), 2), heads));
}

/* Without keys, the first operand packs all three. A cache that has room keeps its length. */
static void infer_group_query(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *query = inference->inputs[0], *total = input_type(inference, 6);
    int64_t heads = call_int(inference->call, "num_heads");
    int64_t key_heads = call_int(inference->call, "kv_num_heads");
    if (heads < 1 || key_heads < 1 || heads > INT32_MAX || key_heads > INT32_MAX || !total)
        return;
    Dim width = per_head(inference, dim_at(query, 2),
                         input_type(inference, 1) ? heads : heads + 2 * key_heads);
    Dim batch = dim_at(query, 0);
    OUTPUT_DIMS(inference, 0, query->dtype, batch, dim_at(query, 1),
                dim_mul(worker, dim_of(heads), width));
    for (uint32_t position = 1; position <= 2; position++) {
        const Type *past = input_type(inference, position + 2);
        Dim length = dim_max(worker, past ? dim_at(past, 2) : dim_of(0), sole_element(total));
        OUTPUT_DIMS(inference, position, (past ? past : query)->dtype, batch, dim_of(key_heads),
                    length, past ? dim_at(past, 3) : width);
    }
}

static void infer_product_of_bits(const Inference *inference)
{
    Shape shape = shape_of(inference->inputs[0]);
    shape_set(&shape, -1,
              call_attribute(inference->call, "N") ? dim_of(call_int(inference->call, "N"))
                                                   : DIM_UNKNOWN);
    output_shaped(inference, &shape);
}

/* Bytes hold several narrower numbers each, along the last axis. */
static void infer_gather_of_blocks(const Inference *inference)
{
    const Type *data = inference->inputs[0], *indices = inference->inputs[1];
    int64_t axis = call_int(inference->call, "gather_axis");
    int64_t bits = call_int(inference->call, "bits");
    Shape shape = {UNKNOWN_RANK};
    if (axis_normalize(&axis, data->rank) && axis < data->rank - 1 && bits > 0 && bits <= 8 &&
        data->dtype != DTYPE_UNKNOWN) {
        shape.rank = 0;
        shape_append(&shape, data->dims, (int32_t)axis);
        shape_append(&shape, indices->dims, indices->rank);
        shape_append(&shape, data->dims + axis + 1, data->rank - (int32_t)axis - 1);
        if (data->dtype == DTYPE_UINT8)
            shape_set(&shape, -1, dim_mul(inference->worker, dim_at(data, -1), dim_of(8 / bits)));
    }
    output_tensor(inference, 0, inference->inputs[2]->dtype, &shape);
}

static const AttributeSpec epsilon_attributes[] = {{"epsilon", FLOAT_OR(1e-12F)}, {0}};

static const AttributeSpec projecting_attributes[] = {
    {"do_rotary", ATTRIBUTE_INT},
    {"mask_filter_value", ATTRIBUTE_FLOAT},
    {"num_heads", ATTRIBUTE_INT},
    {"past_present_share_buffer", ATTRIBUTE_INT},
    {"qkv_hidden_sizes", ATTRIBUTE_INTS},
    {"rotary_embedding_dim", ATTRIBUTE_INT},
    {"scale", ATTRIBUTE_FLOAT},
    {"unidirectional", INT_OR(0)},
    {0},
};

static const AttributeSpec group_query_attributes[] = {
    {"causal", INT_OR(1)},
    {"do_rotary", ATTRIBUTE_INT},
    {"k_norm_epsilon", ATTRIBUTE_FLOAT},
    {"k_quant_type", STRING_OR("NONE")},
    {"kv_cache_bit_width", ATTRIBUTE_INT},
    {"kv_num_heads", ATTRIBUTE_INT},
    {"local_window_size", INT_OR(-1)},
    {"num_heads", ATTRIBUTE_INT},
    {"q_norm_epsilon", ATTRIBUTE_FLOAT},
    {"qk_norm_epsilon", FLOAT_OR(1e-6F)},
    {"qk_output", INT_OR(0)},
    {"rotary_interleaved", ATTRIBUTE_INT},
    {"scale", ATTRIBUTE_FLOAT},
    {"smooth_softmax", INT_OR(-1)},
    {"softcap", ATTRIBUTE_FLOAT},
    {"v_quant_type", STRING_OR("NONE")},
    {0},
};

static const Op ops[] = {
    {"Attention", MICROSOFT, 1, 2, 7, 2, 0, projecting_attributes, infer_projecting_attention,
     .magnitude = MAGNITUDE_MIXED},
    {"BiasGelu", MICROSOFT, 1, 2, 2, 1, 0, NULL, infer_like_first},
    {"EmbedLayerNormalization", MICROSOFT, 1, 1, 9, 3, 0,
     ATTRIBUTES({"epsilon", FLOAT_OR(1e-12F)}, {"mask_index_type", ATTRIBUTE_INT}),
     infer_embed_norm},
    {"FastGelu", MICROSOFT, 1, 1, 2, 1, 0, NULL, infer_like_first},
    {"GatherBlockQuantized", MICROSOFT, 1, 3, 4, 1, OP_QUANTIZES,
     ATTRIBUTES({"bits", INT_OR(4)}, {"block_size", INT_OR(128)}, {"gather_axis", INT_OR(0)},
                {"quantize_axis", INT_OR(1)}),
     infer_gather_of_blocks},
    {"Gelu", MICROSOFT, 1, 1, 1, 1, 0, NULL, infer_like_first},
    {"GroupQueryAttention", MICROSOFT, 1, 1, 17, 4, OP_COUNTS_OUTPUTS, group_query_attributes,
     infer_group_query, .magnitude = MAGNITUDE_MIXED},
    {"MatMulNBits", MICROSOFT, 1, 3, 6, 1, OP_QUANTIZES,
     ATTRIBUTES({"K", ATTRIBUTE_INT}, {"N", ATTRIBUTE_INT}, {"accuracy_level", INT_OR(0)},
                {"bits", INT_OR(4)}, {"block_size", ATTRIBUTE_INT},
                {"weight_prepacked", INT_OR(0)}),
     infer_product_of_bits, .magnitude = MAGNITUDE_MIXED},
    {"MultiHeadAttention", MICROSOFT, 1, 1, 10, 4, 0,
     ATTRIBUTES({"mask_filter_value", ATTRIBUTE_FLOAT}, {"num_heads", ATTRIBUTE_INT},
                {"scale", ATTRIBUTE_FLOAT}, {"unidirectional", INT_OR(0)}),
     infer_multi_head, .magnitude = MAGNITUDE_MIXED},
    {"QuickGelu", MICROSOFT, 1, 1, 1, 1, 0, ATTRIBUTES({"alpha", FLOAT_OR(1.702F)}),
     infer_like_first},
    {"RotaryEmbedding", MICROSOFT, 1, 4, 4, 1, 0,
     ATTRIBUTES({"interleaved", ATTRIBUTE_INT}, {"is_packed_batching", ATTRIBUTE_INT},
                {"num_heads", ATTRIBUTE_INT}, {"rotary_embedding_dim", ATTRIBUTE_INT},
                {"scale", ATTRIBUTE_FLOAT}),
     infer_like_first},
    {"SkipLayerNormalization", MICROSOFT, 1, 3, 5, 4, 0, epsilon_attributes, infer_skip_norm,
     .magnitude = MAGNITUDE_NORMALIZED},
    {"SkipSimplifiedLayerNormalization", MICROSOFT, 1, 3, 4, 4, 0, epsilon_attributes,
     infer_skip_norm, .magnitude = MAGNITUDE_NORMALIZED},

    /* ONNX Runtime keeps this one in the standard's domain, which does not have it. */
    {"SimplifiedLayerNormalization", "", 1, 2, 2, 2, 0,
     ATTRIBUTES({"axis", INT_OR(-1)}, {"epsilon", FLOAT_OR(1e-5F)}, {"stash_type", INT_OR(1)}),
     infer_simplified_norm, .magnitude = MAGNITUDE_NORMALIZED},
};

const OpFamily microsoft_ops = {ops, COUNT_OF(ops)};
