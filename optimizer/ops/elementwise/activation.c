/* Activations, plain and gated. A NaN passes through each of them but the two with thresholds. */
#include <math.h>

#include "optimizer/ops/elementwise/infer.h"
#include "optimizer/ops/fold/batch.h"

/* The call's float attributes, in the order of its row. */
typedef struct Settings {
    double first, second;
    bool approximate;
} Settings;

typedef struct Activation {
    double (*apply)(double x, const Settings *settings);
} Activation;

static Settings settings_of(const Call *call)
{
    double values[2] = {0};
    const AttributeSpec *specs = call->op->attributes;
    for (size_t index = 0; specs && specs[index].name; index++)
        if (specs[index].kind == ATTRIBUTE_FLOAT)
            values[index] = call_float(call, specs[index].name);
    return (Settings){values[0], values[1], str_is(call_string(call, "approximate"), "tanh")};
}

/* A second operand is what a gate multiplies. */
static bool compute_activation(const Batch *batch)
{
    if (!dtype_is_float(batch->dtype))
        return false;
    const Activation *activation = batch->call->op->detail;
    Settings settings = settings_of(batch->call);
    double numbers[BATCH];
    batch_doubles(batch, 0, numbers);
    for (size_t index = 0; index < batch->count; index++)
        numbers[index] = activation->apply(numbers[index], &settings);
    if (batch->input_count > 1) {
        double gated[BATCH];
        batch_doubles(batch, 1, gated);
        for (size_t index = 0; index < batch->count; index++)
            numbers[index] *= gated[index];
    }
    doubles_store(batch->dtype, numbers, batch->count, batch->into);
    return true;
}

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static double saturated(double x)
{
    if (x < 0)
        return 0;
    return x > 1 ? 1 : x;
}

static double celu(double x, const Settings *settings)
{
    return x > 0 ? x : settings->first * expm1(x / settings->first);
}

static double elu(double x, const Settings *settings)
{
    return x < 0 ? settings->first * expm1(x) : x;
}

static double gelu(double x, const Settings *settings)
{
    if (settings->approximate)
        return 0.5 * x * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x)));
    return 0.5 * x * (1 + erf(x * M_SQRT1_2));
}

static double hard_sigmoid(double x, const Settings *settings)
{
    return saturated(settings->first * x + settings->second);
}

static double hard_swish(double x, const Settings *settings)
{
    (void)settings;
    return x * saturated(x / 6 + 0.5);
}

static double leaky_relu(double x, const Settings *settings)
{
    return x < 0 ? settings->first * x : x;
}

static double softplus(double x, const Settings *settings)
{
    (void)settings;
    return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

static double mish(double x, const Settings *settings)
{
    return x * tanh(softplus(x, settings));
}

static double selu(double x, const Settings *settings)
{
    return settings->second * elu(x, settings);
}

static double shrink(double x, const Settings *settings)
{
    if (x < -settings->second)
        return x + settings->first;
    return x > settings->second ? x - settings->first : 0;
}

static double sigmoid(double x, const Settings *settings)
{
    (void)settings;
    return logistic(x);
}

static double softsign(double x, const Settings *settings)
{
    (void)settings;
    return x / (1 + fabs(x));
}

static double swish(double x, const Settings *settings)
{
    return x * logistic(settings->first * x);
}

static double thresholded_relu(double x, const Settings *settings)
{
    return x > settings->first ? x : 0;
}

static const AttributeSpec unit_alpha[] = {{"alpha", ATTRIBUTE_FLOAT, true, .real = 1}, {0}};
static const AttributeSpec gelu_attributes[] = {
    {"approximate", ATTRIBUTE_STRING, true, .text = "none"},
    {0},
};
static const AttributeSpec hard_sigmoid_attributes[] = {
    {"alpha", ATTRIBUTE_FLOAT, true, .real = 0.2F},
    {"beta", ATTRIBUTE_FLOAT, true, .real = 0.5F},
    {0},
};
static const AttributeSpec leaky_relu_attributes[] = {
    {"alpha", ATTRIBUTE_FLOAT, true, .real = 0.01F},
    {0},
};
static const AttributeSpec selu_attributes[] = {
    {"alpha", ATTRIBUTE_FLOAT, true, .real = 1.67326319217681884765625F},
    {"gamma", ATTRIBUTE_FLOAT, true, .real = 1.05070102214813232421875F},
    {0},
};
static const AttributeSpec shrink_attributes[] = {
    {"bias", ATTRIBUTE_FLOAT, true, .real = 0},
    {"lambd", ATTRIBUTE_FLOAT, true, .real = 0.5F},
    {0},
};

/* clang-format off */
#define ACTIVATION(name, since, operands, specs, function) \
    name, NULL, since, operands, operands, .flags = (operands) == 1 ? OP_UNARY : 0, \
     .attributes = (specs), .infer = infer_like_first, .evaluate = evaluate_batches, \
     .compute_batch = compute_activation, .detail = &(const Activation){function}
/* clang-format on */

static const Op ops[] = {
    {ACTIVATION("Celu", 12, 1, unit_alpha, celu)},
    {ACTIVATION("Elu", 6, 1, unit_alpha, elu)},
    {ACTIVATION("GeGLU", 29, 2, gelu_attributes, gelu)},
    {ACTIVATION("Gelu", 20, 1, gelu_attributes, gelu)},
    {ACTIVATION("HardSigmoid", 6, 1, hard_sigmoid_attributes, hard_sigmoid),
     .magnitude = MAGNITUDE_BOUNDED},
    {ACTIVATION("HardSwish", 14, 1, NULL, hard_swish)},
    {ACTIVATION("LeakyRelu", 6, 1, leaky_relu_attributes, leaky_relu),
     .linear = {{FIRST_OPERAND}, .positive = true}},
    {ACTIVATION("Mish", 18, 1, NULL, mish)},
    {ACTIVATION("Selu", 6, 1, selu_attributes, selu)},
    {ACTIVATION("Shrink", 9, 1, shrink_attributes, shrink)},
    {ACTIVATION("Sigmoid", 6, 1, NULL, sigmoid), .magnitude = MAGNITUDE_BOUNDED},
    {ACTIVATION("Softplus", 1, 1, NULL, softplus)},
    {ACTIVATION("Softsign", 1, 1, NULL, softsign), .magnitude = MAGNITUDE_BOUNDED},
    {ACTIVATION("SwiGLU", 28, 2, unit_alpha, swish)},
    {ACTIVATION("Swish", 24, 1, unit_alpha, swish)},
    {ACTIVATION("ThresholdedRelu", 10, 1, unit_alpha, thresholded_relu)},
};

const OpFamily activation_ops = {ops, COUNT_OF(ops)};
