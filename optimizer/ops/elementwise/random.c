/* Ops that draw random numbers. They have types, but are never folded or merged. */
#include "optimizer/ops/elementwise/infer.h"

static void infer_drawn(const Inference *inference)
{
    Ints shape = call_ints(inference->call, "shape");
    if (!call_attribute(inference->call, "shape") || shape.count > MAX_RANK)
        return;
    Dim dims[MAX_RANK];
    for (uint32_t axis = 0; axis < shape.count; axis++)
        dims[axis] = dim_of(shape.at[axis]);
    Dtype dtype = dtype_attribute(inference->call, "dtype", DTYPE_FLOAT);
    output_type(inference, 0, type_tensor(inference->worker, dtype, (int32_t)shape.count, dims));
}

static void infer_drawn_like(const Inference *inference)
{
    infer_broadcast(inference,
                    dtype_attribute(inference->call, "dtype", inference->inputs[0]->dtype), NULL);
}

static void infer_multinomial(const Inference *inference)
{
    const Type *weights = inference->inputs[0];
    Dim dims[] = {weights->rank == 2 ? weights->dims[0] : DIM_UNKNOWN,
                  dim_of(call_int(inference->call, "sample_size"))};
    Dtype dtype = dtype_attribute(inference->call, "dtype", DTYPE_INT32);
    output_type(inference, 0, type_tensor(inference->worker, dtype, 2, dims));
}

static void infer_dropout(const Inference *inference)
{
    const Type *data = inference->inputs[0];
    Dtype mask = inference->call->opset < 10 ? data->dtype : DTYPE_BOOL;
    infer_like_first(inference);
    output_type(inference, 1, type_with_dtype(inference->worker, data, mask));
}

static const AttributeSpec normal_attributes[] = {
    {"shape", ATTRIBUTE_INTS},
    {"dtype", ATTRIBUTE_INT},
    {"mean", ATTRIBUTE_FLOAT, true, .real = 0},
    {"scale", ATTRIBUTE_FLOAT, true, .real = 1},
    {"seed", ATTRIBUTE_FLOAT},
    {0},
};
static const AttributeSpec uniform_attributes[] = {
    {"shape", ATTRIBUTE_INTS},
    {"dtype", ATTRIBUTE_INT},
    {"low", ATTRIBUTE_FLOAT, true, .real = 0},
    {"high", ATTRIBUTE_FLOAT, true, .real = 1},
    {"seed", ATTRIBUTE_FLOAT},
    {0},
};
static const AttributeSpec bernoulli_attributes[] = {
    {"dtype", ATTRIBUTE_INT},
    {"seed", ATTRIBUTE_FLOAT},
    {0},
};
static const AttributeSpec multinomial_attributes[] = {
    {"dtype", ATTRIBUTE_INT, true, DTYPE_INT32},
    {"sample_size", ATTRIBUTE_INT, true, 1},
    {"seed", ATTRIBUTE_FLOAT},
    {0},
};
static const AttributeSpec dropout_attributes[] = {
    {"ratio", ATTRIBUTE_FLOAT, .until = 12, .operand = 1},
    {"seed", ATTRIBUTE_INT, .since = 12},
    {0},
};

/* `shape` comes first in its lists, since the ops that take it from an operand lack it. */
static const Op ops[] = {
    {"Bernoulli", NULL, 15, 1, 1, 1, OP_RANDOM, bernoulli_attributes, infer_drawn_like},
    {"Dropout", NULL, 7, 1, 3, 2, OP_RANDOM, dropout_attributes, infer_dropout},
    {"Multinomial", NULL, 7, 1, 1, 1, OP_RANDOM, multinomial_attributes, infer_multinomial},
    {"RandomNormal", NULL, 1, 0, 0, 1, OP_RANDOM, normal_attributes, infer_drawn},
    {"RandomNormalLike", NULL, 1, 1, 1, 1, OP_RANDOM, normal_attributes + 1, infer_drawn_like},
    {"RandomUniform", NULL, 1, 0, 0, 1, OP_RANDOM, uniform_attributes, infer_drawn},
    {"RandomUniformLike", NULL, 1, 1, 1, 1, OP_RANDOM, uniform_attributes + 1, infer_drawn_like},
};

const OpFamily random_ops = {ops, COUNT_OF(ops)};
