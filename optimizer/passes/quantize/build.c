/* What the readers of a quantized weight become.
 *
 * ONNX Runtime has a fast kernel for a DequantizeLinear with blocks down the columns, read by a
 * MatMul or by a Gemm with no transposes, no factors and at most a row to add. A Transpose of codes
 * is no obstacle, since it folds that first. A table is gathered before it is dequantized. */
#include "optimizer/ops/arrays/strided.h"
#include "optimizer/passes/quantize/weights.h"

enum { INT8_ACTIVATIONS = 4 }; /* the accuracy level that ONNX Runtime gives the standard form */

#define INT_ATTRIBUTE(name, number)                                                                \
    {                                                                                              \
        STR(name), ATTRIBUTE_INT, 1, .ints = (int64_t[])                                           \
        {                                                                                          \
            number                                                                                 \
        }                                                                                          \
    }

static const Constant *deferred_constant(Worker *worker, Hash weight, Dtype dtype, Ints dims,
                                         const Deferred *deferred)
{
    Tensor tensor = {dtype, dims.count, dims.at, .deferred = deferred};
    tensor_size_for(dtype, dims, &tensor.size);
    return constant_deferred(worker, &tensor, hash_join_number(weight, deferred->output));
}

void weight_quantize(Worker *worker, const Graph *graph, Weight *weight)
{
    const Constant *constant = graph->nodes[weight->value].constant;
    const Quantization *how = &weight->quantization;
    Quantized quantized = quantization_defer(worker, how);
    uint32_t rank = constant->tensor.rank, axis = rank - 2 + (how->axis ^ how->transposes);
    int64_t codes[MAX_RANK + 1], scales[MAX_RANK];
    for (uint32_t at = 0; at < rank; at++)
        codes[at] = scales[at] = constant->tensor.dims[how->transposes ? 1 - at : at];
    scales[axis] = (scales[axis] + how->block - 1) / how->block;
    if (how->is_padded) {
        codes[1] = scales[1];
        codes[2] = how->block * how->bits / 8;
    }
    Hash hash = hash_join_number(constant->hash, weight->value); /* equal ones may be kept apart */
    Dtype dtype = how->is_padded ? DTYPE_UINT8 : how->bits == 4 ? DTYPE_INT4 : DTYPE_INT8;
    weight->codes = deferred_constant(worker, hash, dtype, (Ints){codes, rank + how->is_padded},
                                      quantized.codes);
    weight->scales =
        deferred_constant(worker, hash, how->matrix.dtype, (Ints){scales, rank}, quantized.scales);
    if (tensor_count(&weight->scales->tensor) <= SMALL_ELEMENTS) /* inference reads those */
        weight->scales = constant_computed(worker, weight->scales);
}

static Value build_turned(Builder *builder, Value matrix, bool turns)
{
    return turns ? build_transposed(builder, matrix, (int64_t[]){1, 0}, 2) : matrix;
}

static Value build_scales(Builder *builder, const Weight *weight, Dtype dtype)
{
    Value scales = build_constant(builder, weight->scales);
    return dtype == weight->scales->tensor.dtype
               ? scales
               : build_with_int(builder, "Cast", &scales, 1, "to", dtype);
}

/* The weight as it was stored, or transposed; gathered by `gather` unless that is NULL. */
static Value build_dequantized(Builder *builder, const Weight *weight, Dtype dtype,
                               bool is_transposed, const Node *gather)
{
    const Quantization *how = &weight->quantization;
    bool turns = is_transposed != how->transposes;
    Value parts[] = {build_turned(builder, build_constant(builder, weight->codes), turns),
                     build_turned(builder, build_scales(builder, weight, dtype), turns)};
    int64_t axis = weight->scales->tensor.rank - 2 + (how->axis ^ is_transposed);
    for (size_t at = 0; gather && at < 2; at++)
        parts[at] = build_call(builder, gather->call, (Value[]){parts[at], gather->operands[1]}, 2);
    if (gather && axis > 0)
        axis = -1; /* the indices have changed the rank */
    const Attribute attributes[] = {INT_ATTRIBUTE("axis", axis),
                                    INT_ATTRIBUTE("block_size", how->block)};
    return build_op(builder, "DequantizeLinear", parts, 2, attributes, COUNT_OF(attributes));
}

static Value build_microsoft(Builder *builder, const char *name, const Value *operands,
                             const Attribute *attributes, uint32_t attribute_count)
{
    OpRecord record = {str_of(name), STR("com.microsoft"), .attributes = attributes,
                       .attribute_count = attribute_count};
    return build_call(builder, call_intern(builder->worker, builder_dialect(builder), &record, 1),
                      operands, 3);
}

static Value build_nbits_product(Builder *builder, const Weight *weight, Dtype dtype, Value left)
{
    const Quantization *how = &weight->quantization;
    const Attribute attributes[] = {
        INT_ATTRIBUTE("K", how->matrix.dims[how->axis]),
        INT_ATTRIBUTE("N", how->matrix.dims[!how->axis]),
        INT_ATTRIBUTE("accuracy_level", INT8_ACTIVATIONS),
        INT_ATTRIBUTE("bits", how->bits),
        INT_ATTRIBUTE("block_size", how->block),
    };
    Value operands[] = {left, build_constant(builder, weight->codes),
                        build_scales(builder, weight, dtype)};
    return build_microsoft(builder, "MatMulNBits", operands, attributes, COUNT_OF(attributes));
}

/* The codes have the shape that MatMulNBits wants, for the sake of a tied head. */
static Value build_nbits_gather(Builder *builder, const Weight *weight, const Node *gather)
{
    const Quantization *how = &weight->quantization;
    const int64_t *dims = weight->codes->tensor.dims;
    int64_t padded = dims[1] * dims[2], length = how->matrix.dims[how->axis];
    Value flat[] = {build_constant(builder, weight->codes),
                    build_ints(builder, (int64_t[]){dims[0], padded}, 2)};
    Value operands[] = {build_op(builder, "Reshape", flat, 2, NULL, 0), gather->operands[1],
                        build_scales(builder, weight, gather->type->dtype)};
    const Attribute attributes[] = {INT_ATTRIBUTE("bits", how->bits),
                                    INT_ATTRIBUTE("block_size", how->block)};
    Value rows = build_microsoft(builder, "GatherBlockQuantized", operands, attributes,
                                 COUNT_OF(attributes));
    if (padded == length)
        return rows;
    Value cut[] = {
        rows, build_ints(builder, (int64_t[]){0}, 1), build_ints(builder, &length, 1),
        build_ints(builder, (int64_t[]){gather->type->rank > 0 ? gather->type->rank - 1 : -1}, 1)};
    return build_op(builder, "Slice", cut, COUNT_OF(cut), NULL, 0);
}

static Value build_times(Builder *builder, Value value, Dtype dtype, float factor)
{
    if (factor == 1)
        return value;
    Value operands[] = {
        value, build_constant(builder, constant_of_double(builder->worker, dtype, factor))};
    return build_op(builder, "Mul", operands, 2, NULL, 0);
}

/* A Gemm's third operand as a row of `length`, if it is a constant one. Else NO_VALUE. */
static Value build_row(Builder *builder, Value addend, int64_t length)
{
    const Node *node = addend == NO_VALUE ? NULL : builder_node(builder, addend);
    if (!node || node->kind != NODE_CONSTANT || node->type->rank == 0 ||
        tensor_count(&node->constant->tensor) != (size_t)length ||
        !dim_is(node->type->dims[node->type->rank - 1], length))
        return NO_VALUE;
    return build_with_dims(builder, addend, &(Shape){1, {dim_of(length)}});
}

static Value build_gemm(Builder *builder, const Weight *weight, const Use *use, const Node *gemm)
{
    Dtype dtype = builder_type(builder, gemm->operands[1])->dtype;
    float alpha = call_float(gemm->call, "alpha"), beta = call_float(gemm->call, "beta");
    Value left = build_turned(builder, gemm->operands[0], call_int(gemm->call, "transA") != 0);
    Value addend = beta == 0 ? NO_VALUE : node_input(gemm, 2), row = NO_VALUE, product;
    if (weight->quantization.is_padded) {
        product = build_nbits_product(builder, weight, dtype, left);
    } else {
        if (alpha == 1)
            row = build_row(builder, addend, weight->quantization.matrix.dims[!use->axis]);
        Value operands[] = {left, build_dequantized(builder, weight, dtype, use->axis == 1, NULL),
                            row == NO_VALUE ? row : build_times(builder, row, dtype, beta)};
        product = build_op(builder, "Gemm", operands, 3, NULL, 0);
    }
    product = build_times(builder, product, dtype, alpha);
    if (addend == NO_VALUE || row != NO_VALUE)
        return product;
    return build_op(builder, "Add", (Value[]){product, build_times(builder, addend, dtype, beta)},
                    2, NULL, 0);
}

Value build_quantized(Builder *builder, const Weight *weight, const Use *use)
{
    const Node *reader = builder_node(builder, use->reader);
    uint32_t position = use->role == ROLE_RIGHT;
    Dtype dtype = builder_type(builder, reader->operands[position])->dtype;
    bool is_nbits = weight->quantization.is_padded;
    if (use->role == ROLE_TABLE)
        return is_nbits ? build_nbits_gather(builder, weight, reader)
                        : build_dequantized(builder, weight, dtype, use->is_transposed, reader);
    if (use->role == ROLE_RIGHT && node_is(reader, "Gemm"))
        return build_gemm(builder, weight, use, reader);
    if (is_nbits)
        return build_nbits_product(builder, weight, dtype, reader->operands[0]);
    Value operands[] = {reader->operands[0], reader->operands[1], node_input(reader, 2)};
    operands[position] = build_dequantized(builder, weight, dtype, use->is_transposed, NULL);
    return build_call(builder, reader->call, operands, COUNT_OF(operands));
}
