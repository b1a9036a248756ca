/* Ops that quantize, dequantize and pack. They tell a backend how to store a tensor, so they have
 * no evaluators and always stay. */
#include "optimizer/ops/infer/shapes.h"

static void infer_quantize(const Inference *inference)
{
    const Type *zero = input_type(inference, 2);
    Dtype dtype =
        dtype_attribute(inference->call, "output_dtype", zero ? zero->dtype : DTYPE_UINT8);
    output_like(inference, 0, dtype, inference->inputs[0]);
}

static void infer_dequantize(const Inference *inference)
{
    Dtype dtype = dtype_attribute(inference->call, "output_dtype", inference->inputs[1]->dtype);
    output_like(inference, 0, dtype, inference->inputs[0]);
}

static void infer_dynamic_quantize(const Inference *inference)
{
    output_like(inference, 0, DTYPE_UINT8, inference->inputs[0]);
    output_tensor(inference, 1, DTYPE_FLOAT, &(Shape){0});
    output_tensor(inference, 2, DTYPE_UINT8, &(Shape){0});
}

static void infer_dequantize_packed(const Inference *inference)
{
    Ints shape = call_ints(inference->call, "shape");
    Shape result = {0};
    for (uint32_t axis = 0; axis < shape.count; axis++)
        shape_push(&result, dim_of(shape.at[axis]));
    output_tensor(inference, 0, dtype_attribute(inference->call, "output_dtype", DTYPE_UNKNOWN),
                  &result);
}

static void infer_packing(const Inference *inference)
{
    Shape result = shape_of(inference->inputs[0]);
    shape_set(&result, call_int(inference->call, "axis"), element_at(input_type(inference, 1), 0));
    output_tensor(inference, 0, dtype_attribute(inference->call, "output_type", DTYPE_UINT8),
                  &result);
}

static const AttributeSpec quantize_attributes[] = {
    {"axis", INT_OR(1), .since = 13},       {"saturate", INT_OR(1), .since = 19},
    {"block_size", INT_OR(0), .since = 21}, {"output_dtype", INT_OR(0), .since = 21},
    {"precision", INT_OR(0), .since = 23},  {0},
};

static const AttributeSpec dequantize_attributes[] = {
    {"axis", INT_OR(1), .since = 13},
    {"block_size", INT_OR(0), .since = 21},
    {"output_dtype", INT_OR(0), .since = 23},
    {0},
};

static const AttributeSpec packed_attributes[] = {
    {"format", ATTRIBUTE_STRING},
    {"output_dtype", INT_OR(DTYPE_FLOAT)},
    {"shape", ATTRIBUTE_INTS},
    {0},
};

#define PACKING_ATTRIBUTES                                                                         \
    {"axis", INT_OR(-1)}, {"bits", ATTRIBUTE_INT}, {"group_size", ATTRIBUTE_INT},                  \
    {                                                                                              \
        "radix", ATTRIBUTE_INT                                                                     \
    }

static const Op ops[] = {
    {"QuantizeLinear", NULL, 10, 2, 3, 1, OP_QUANTIZES, quantize_attributes, infer_quantize},
    {"DequantizeLinear", NULL, 10, 2, 3, 1, OP_QUANTIZES, dequantize_attributes, infer_dequantize},
    {"DynamicQuantizeLinear", NULL, 11, 1, 1, 3, OP_QUANTIZES, NULL, infer_dynamic_quantize},
    {"DequantizePacked", NULL, 29, 1, 1, 1, OP_QUANTIZES, packed_attributes,
     infer_dequantize_packed},
    {"Pack", NULL, 29, 1, 1, 1, OP_QUANTIZES,
     ATTRIBUTES(PACKING_ATTRIBUTES, {"output_type", INT_OR(DTYPE_UINT8)}), infer_packing},
    {"Unpack", NULL, 29, 2, 2, 1, OP_QUANTIZES, ATTRIBUTES(PACKING_ATTRIBUTES), infer_packing},
};

const OpFamily quantize_ops = {ops, COUNT_OF(ops)};
