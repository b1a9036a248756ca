/* Normalizations along axes, and the Softmax family. Each is evaluated in a few passes over its
 * operand. */
#include <math.h>

#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

/* The first operand, which must be of a float dtype. The result is computed in its place. */
static double *reals_in(Evaluation *evaluation)
{
    return dtype_is_float(evaluation->inputs[0]->dtype) ? numbers_in(evaluation, 0) : NULL;
}

static bool reals_give(Evaluation *evaluation, const double *numbers)
{
    return numbers_give(evaluation, 0, numbers, tensor_count(evaluation->inputs[0]));
}

static void infer_layer_norm(const Inference *inference)
{
    infer_like_first(inference);
    Shape reduced = shape_of(inference->inputs[0]);
    int64_t axis = call_int(inference->call, "axis");
    if (!axis_normalize(&axis, reduced.rank))
        return;
    for (; axis < reduced.rank; axis++)
        reduced.dims[axis] = dim_of(1);
    Dtype stash = dtype_attribute(inference->call, "stash_type", DTYPE_UNKNOWN);
    output_tensor(inference, 1, stash, &reduced);
    output_tensor(inference, 2, stash, &reduced);
}

static void infer_rms_norm(const Inference *inference)
{
    output_like(inference, 0, inference->inputs[1]->dtype, inference->inputs[0]);
}

static bool evaluate_layer_norm(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    Ints dims = tensor_dims(evaluation->inputs[0]);
    double *x = reals_in(evaluation);
    const double *scale = numbers_spread(evaluation, 1, dims, 1);
    const double *bias = numbers_spread(evaluation, 2, dims, 0);
    Lines rows;
    if (!x || !scale || !bias || !lines_from(evaluation->inputs[0], call_int(call, "axis"), &rows))
        return false;
    double *means = SCRATCH(evaluation->worker, double, rows.count);
    double *inverses = SCRATCH(evaluation->worker, double, rows.count);
    bool centered = call_is(call, "LayerNormalization");
    double epsilon = call_float(call, "epsilon");
    for (size_t row = 0; row < rows.count; row++) {
        double *first = x + row * rows.length;
        Moments moments = numbers_moments(first, rows.length, centered, epsilon);
        for (size_t at = 0; at < rows.length; at++)
            first[at] = (first[at] - moments.mean) * moments.inverse_deviation;
        means[row] = moments.mean;
        inverses[row] = moments.inverse_deviation;
    }
    for (size_t at = 0; at < rows.count * rows.length; at++)
        x[at] = x[at] * scale[at] + bias[at];
    return reals_give(evaluation, x) && numbers_give(evaluation, 1, means, rows.count) &&
           numbers_give(evaluation, 2, inverses, rows.count);
}

static bool evaluate_lp_norm(Evaluation *evaluation)
{
    int64_t order = call_int(evaluation->call, "p");
    double *numbers = reals_in(evaluation);
    Lines lines;
    if (!numbers || (order != 1 && order != 2) ||
        !lines_along(evaluation->inputs[0], call_int(evaluation->call, "axis"), &lines))
        return false;
    size_t end = lines.length * lines.stride;
    for (size_t line = 0; line < lines.count; line++) {
        double *x = numbers + line_start(lines, line), sum = 0;
        for (size_t at = 0; at < end; at += lines.stride)
            sum += order == 1 ? fabs(x[at]) : x[at] * x[at];
        for (size_t at = 0; at < end; at += lines.stride)
            x[at] /= order == 1 ? sum : sqrt(sum);
    }
    return reals_give(evaluation, numbers);
}

/* Before opset 13, the Softmax family works on the axis and all later ones together. */
static bool softmax_lines(const Evaluation *evaluation, Lines *lines)
{
    int64_t axis = call_int(evaluation->call, "axis");
    return evaluation->call->opset < 13 ? lines_from(evaluation->inputs[0], axis, lines)
                                        : lines_along(evaluation->inputs[0], axis, lines);
}

static bool evaluate_softmax(Evaluation *evaluation)
{
    double *x = reals_in(evaluation);
    Lines lines;
    if (!x || !softmax_lines(evaluation, &lines))
        return false;
    lines_log_softmax(lines, x);
    if (call_is(evaluation->call, "Softmax"))
        for (size_t at = 0; at < lines.count * lines.length; at++)
            x[at] = exp(x[at]);
    return reals_give(evaluation, x);
}

static bool evaluate_hardmax(Evaluation *evaluation)
{
    double *numbers = reals_in(evaluation);
    Lines lines;
    if (!numbers || !softmax_lines(evaluation, &lines))
        return false;
    size_t end = lines.length * lines.stride;
    for (size_t line = 0; line < lines.count; line++) {
        double *x = numbers + line_start(lines, line);
        size_t best = 0;
        for (size_t at = 0; at < end; at += lines.stride)
            best = x[at] > x[best] ? at : best;
        for (size_t at = 0; at < end; at += lines.stride)
            x[at] = at == best;
    }
    return reals_give(evaluation, numbers);
}

static const AttributeSpec layer_attributes[] = {
    {"axis", INT_OR(-1)},
    {"epsilon", FLOAT_OR(1e-5F)},
    {"stash_type", INT_OR(1)},
    {0},
};

static const AttributeSpec response_attributes[] = {
    {"alpha", FLOAT_OR(1e-4F)},
    {"beta", FLOAT_OR(0.75F)},
    {"bias", FLOAT_OR(1)},
    {"size", ATTRIBUTE_INT},
    {0},
};

static const AttributeSpec softmax_attributes[] = {
    {"axis", INT_OR(1), .until = 13},
    {"axis", INT_OR(-1), .since = 13},
    {0},
};

static const Op ops[] = {
    {"LayerNormalization", NULL, 17, 2, 3, 3, 0, layer_attributes, infer_layer_norm,
     evaluate_layer_norm, .linear = {{SECOND_OPERAND | THIRD_OPERAND}}, .along = ALONG_FROM_AXIS,
     .fails = layer_norm_fails, .magnitude = MAGNITUDE_NORMALIZED},
    {"RMSNormalization", NULL, 23, 2, 2, 1, 0, layer_attributes, infer_rms_norm,
     evaluate_layer_norm, .linear = {{SECOND_OPERAND}}, .along = ALONG_FROM_AXIS,
     .magnitude = MAGNITUDE_NORMALIZED},
    {"LpNormalization", NULL, 1, 1, 1, 1, 0, ATTRIBUTES({"axis", INT_OR(-1)}, {"p", INT_OR(2)}),
     infer_like_first, evaluate_lp_norm, .magnitude = MAGNITUDE_NORMALIZED},
    {"MeanVarianceNormalization", NULL, 9, 1, 1, 1, 0,
     ATTRIBUTES({"axes", ATTRIBUTE_INTS}, {"epsilon", FLOAT_OR(1e-9F), .since = 29}),
     infer_like_first, .magnitude = MAGNITUDE_NORMALIZED},
    {"LRN", NULL, 1, 1, 1, 1, 0, response_attributes, infer_like_first,
     .magnitude = MAGNITUDE_NORMALIZED},
    {"Softmax", NULL, 1, 1, 1, 1, 0, softmax_attributes, infer_like_first, evaluate_softmax,
     .along = ALONG_ONE_AXIS, .one_axis_since = 13, .magnitude = MAGNITUDE_SOFTMAX},
    {"LogSoftmax", NULL, 1, 1, 1, 1, 0, softmax_attributes, infer_like_first, evaluate_softmax,
     .along = ALONG_ONE_AXIS, .one_axis_since = 13, .magnitude = MAGNITUDE_LOG_SOFTMAX},
    {"Hardmax", NULL, 1, 1, 1, 1, 0, softmax_attributes, infer_like_first, evaluate_hardmax,
     .magnitude = MAGNITUDE_BOUNDED},
};

const OpFamily norm_ops = {ops, COUNT_OF(ops)};
