/* Normalizations and the Softmax family. Each is evaluated in a few passes over its operand. */
#include <math.h>

#include "optimizer/ops/nn/numbers.h"
#include "optimizer/ops/nn/rows.h"

/* The first operand, which must be of a float dtype. The result is computed in its place. */
static double *reals_in(Evaluation *evaluation)
{
    return dtype_is_float(evaluation->inputs[0]->dtype) ? numbers_in(evaluation, 0) : NULL;
}

static bool reals_give(Evaluation *evaluation, const double *numbers)
{
    return numbers_give(evaluation, 0, numbers, tensor_count(evaluation->inputs[0]));
}

typedef struct Moments {
    double mean, inverse_deviation;
} Moments;

/* Gives `count` numbers a mean square of 1, after a mean of 0 if they are to be `centered`. */
static Moments standardize(double *x, size_t count, bool centered, double epsilon)
{
    double sum = 0, squares = 0;
    for (size_t at = 0; at < count && centered; at++)
        sum += x[at];
    double mean = sum / (double)count;
    for (size_t at = 0; at < count; at++)
        squares += (x[at] - mean) * (x[at] - mean);
    Moments moments = {mean, 1 / sqrt(squares / (double)count + epsilon)};
    for (size_t at = 0; at < count; at++)
        x[at] = (x[at] - mean) * moments.inverse_deviation;
    return moments;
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
    Lanes rows;
    if (!x || !scale || !bias || !lanes_from(evaluation->inputs[0], call_int(call, "axis"), &rows))
        return false;
    double *means = SCRATCH(evaluation->worker, double, rows.count);
    double *inverses = SCRATCH(evaluation->worker, double, rows.count);
    bool centered = call_is(call, "LayerNormalization");
    double epsilon = call_float(call, "epsilon");
    for (size_t row = 0; row < rows.count; row++) {
        Moments moments = standardize(x + row * rows.length, rows.length, centered, epsilon);
        means[row] = moments.mean;
        inverses[row] = moments.inverse_deviation;
    }
    for (size_t at = 0; at < rows.count * rows.length; at++)
        x[at] = x[at] * scale[at] + bias[at];
    return reals_give(evaluation, x) && numbers_give(evaluation, 1, means, rows.count) &&
           numbers_give(evaluation, 2, inverses, rows.count);
}

/* An operand that is a vector of floats, one for each channel of the first operand. */
static const double *channels_in(Evaluation *evaluation, uint32_t position)
{
    const Tensor *vector = evaluation->inputs[position];
    return vector->rank == 1 && dtype_is_float(vector->dtype)
               ? numbers_counted(evaluation, position, evaluation->inputs[0]->dims[1], 0)
               : NULL;
}

/* Gives [N, C, ...] the scale and the bias of each channel, which are operands 1 and 2. */
static bool give_scaled_channels(Evaluation *evaluation, double *x)
{
    Ints dims = tensor_dims(evaluation->inputs[0]);
    for (uint32_t position = 1; position < evaluation->input_count; position++)
        if (evaluation->inputs[position]->rank != 1)
            return false;
    const double *scale = channels_in(evaluation, 1);
    const double *bias = channels_in(evaluation, 2);
    if (!scale || !bias)
        return false;
    size_t plane = count_from(dims, 2), count = count_from(dims, 0);
    for (size_t at = 0; at < count; at++) {
        size_t channel = at / plane % (size_t)dims.at[1];
        x[at] = x[at] * scale[channel] + bias[channel];
    }
    return reals_give(evaluation, x);
}

static void infer_batch_norm(const Inference *inference)
{
    infer_like_first(inference);
    const Type *mean = inference->inputs[3];
    for (uint32_t position = 1; position < inference->call->output_count; position++)
        output_like(inference, position, mean->dtype, mean);
}

/* The mean over each channel of x or, given `centers`, of the square of its distance from them. */
static double *channel_means(Evaluation *evaluation, const double *x, const double *centers)
{
    Ints dims = tensor_dims(evaluation->inputs[0]);
    size_t channels = (size_t)dims.at[1], plane = count_from(dims, 2);
    double *means = SCRATCH(evaluation->worker, double, channels);
    for (size_t at = 0, count = count_from(dims, 0); at < count; at++) {
        size_t channel = at / plane % channels;
        double term = centers ? x[at] - centers[channel] : x[at];
        means[channel] += centers ? term * term : term;
    }
    for (size_t channel = 0; channel < channels; channel++)
        means[channel] /= (double)dims.at[0] * (double)plane;
    return means;
}

/* Gives output `position` the `running` statistics, moved towards the batch's. */
static bool give_running(Evaluation *evaluation, uint32_t position, const double *running,
                         const double *batch)
{
    size_t channels = (size_t)evaluation->inputs[0]->dims[1];
    double momentum = call_float(evaluation->call, "momentum");
    double *moved = SCRATCH(evaluation->worker, double, channels);
    for (size_t channel = 0; channel < channels; channel++)
        moved[channel] = running[channel] * momentum + batch[channel] * (1 - momentum);
    return numbers_give(evaluation, position, moved, channels);
}

/* Networks that standardize their weights do so with this op in training mode. Before opset 14,
 * runtimes disagree on that mode's further outputs. */
static bool evaluate_batch_norm(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    Ints dims = tensor_dims(evaluation->inputs[0]);
    bool trains = call_int(call, "training_mode");
    if (call->output_count > (trains ? 3 : 1) || dims.count < 2 ||
        (call->opset < 9 && !call_int(call, "spatial")))
        return false;
    double *x = reals_in(evaluation), epsilon = call_float(call, "epsilon");
    const double *running_mean = channels_in(evaluation, 3);
    const double *running_variance = channels_in(evaluation, 4);
    if (!x || !running_mean || !running_variance)
        return false;
    const double *mean = trains ? channel_means(evaluation, x, NULL) : running_mean;
    const double *variance = trains ? channel_means(evaluation, x, mean) : running_variance;
    for (size_t at = 0, plane = count_from(dims, 2), count = count_from(dims, 0); at < count;
         at++) {
        size_t channel = at / plane % (size_t)dims.at[1];
        x[at] = (x[at] - mean[channel]) / sqrt(variance[channel] + epsilon);
    }
    return give_scaled_channels(evaluation, x) && give_running(evaluation, 1, running_mean, mean) &&
           give_running(evaluation, 2, running_variance, variance);
}

/* InstanceNormalization is GroupNormalization with a group for each channel. */
static bool evaluate_group_norm(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    Ints dims = tensor_dims(evaluation->inputs[0]);
    double *x = reals_in(evaluation), epsilon = call_float(call, "epsilon");
    if (!x || dims.count < 2)
        return false;
    int64_t groups =
        call_is(call, "GroupNormalization") ? call_int(call, "num_groups") : dims.at[1];
    if (groups < 1 || dims.at[1] % groups)
        return false;
    size_t size = count_from(dims, 1) / (size_t)groups;
    for (size_t at = 0, count = count_from(dims, 0); at < count; at += size)
        standardize(x + at, size, true, epsilon);
    return give_scaled_channels(evaluation, x);
}

static bool evaluate_lp_norm(Evaluation *evaluation)
{
    int64_t order = call_int(evaluation->call, "p");
    double *numbers = reals_in(evaluation);
    Lanes lanes;
    if (!numbers || (order != 1 && order != 2) ||
        !lanes_along(evaluation->inputs[0], call_int(evaluation->call, "axis"), &lanes))
        return false;
    size_t end = lanes.length * lanes.stride;
    for (size_t lane = 0; lane < lanes.count; lane++) {
        double *x = numbers + lane_start(lanes, lane), sum = 0;
        for (size_t at = 0; at < end; at += lanes.stride)
            sum += order == 1 ? fabs(x[at]) : x[at] * x[at];
        for (size_t at = 0; at < end; at += lanes.stride)
            x[at] /= order == 1 ? sum : sqrt(sum);
    }
    return reals_give(evaluation, numbers);
}

/* Before opset 13, the Softmax family works on the axis and all later ones together. */
static bool softmax_lanes(const Evaluation *evaluation, Lanes *lanes)
{
    int64_t axis = call_int(evaluation->call, "axis");
    return evaluation->call->opset < 13 ? lanes_from(evaluation->inputs[0], axis, lanes)
                                        : lanes_along(evaluation->inputs[0], axis, lanes);
}

static bool evaluate_softmax(Evaluation *evaluation)
{
    double *x = reals_in(evaluation);
    Lanes lanes;
    if (!x || !softmax_lanes(evaluation, &lanes))
        return false;
    lanes_log_softmax(lanes, x);
    if (call_is(evaluation->call, "Softmax"))
        for (size_t at = 0; at < lanes.count * lanes.length; at++)
            x[at] = exp(x[at]);
    return reals_give(evaluation, x);
}

static bool evaluate_hardmax(Evaluation *evaluation)
{
    double *numbers = reals_in(evaluation);
    Lanes lanes;
    if (!numbers || !softmax_lanes(evaluation, &lanes))
        return false;
    size_t end = lanes.length * lanes.stride;
    for (size_t lane = 0; lane < lanes.count; lane++) {
        double *x = numbers + lane_start(lanes, lane);
        size_t best = 0;
        for (size_t at = 0; at < end; at += lanes.stride)
            best = x[at] > x[best] ? at : best;
        for (size_t at = 0; at < end; at += lanes.stride)
            x[at] = at == best;
    }
    return reals_give(evaluation, numbers);
}

static const AttributeSpec batch_attributes[] = {
    {"epsilon", FLOAT_OR(1e-5F)},
    {"momentum", FLOAT_OR(0.9F)},
    {"spatial", INT_OR(1), .until = 9},
    {"training_mode", INT_OR(0), .since = 14},
    {0},
};

static const AttributeSpec layer_attributes[] = {
    {"axis", INT_OR(-1)},
    {"epsilon", FLOAT_OR(1e-5F)},
    {"stash_type", INT_OR(1)},
    {0},
};

static const AttributeSpec group_attributes[] = {
    {"epsilon", FLOAT_OR(1e-5F)},
    {"num_groups", ATTRIBUTE_INT},
    {"stash_type", INT_OR(1), .since = 21},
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
    {"BatchNormalization", NULL, 7, 5, 5, 5, OP_PER_CHANNEL, batch_attributes, infer_batch_norm,
     evaluate_batch_norm},
    {"LayerNormalization", NULL, 17, 2, 3, 3, 0, layer_attributes, infer_layer_norm,
     evaluate_layer_norm},
    {"RMSNormalization", NULL, 23, 2, 2, 1, 0, layer_attributes, infer_rms_norm,
     evaluate_layer_norm},
    {"GroupNormalization", NULL, 18, 3, 3, 1, 0, group_attributes, infer_like_first,
     evaluate_group_norm},
    {"InstanceNormalization", NULL, 6, 3, 3, 1, 0, ATTRIBUTES({"epsilon", FLOAT_OR(1e-5F)}),
     infer_like_first, evaluate_group_norm},
    {"LpNormalization", NULL, 1, 1, 1, 1, 0, ATTRIBUTES({"axis", INT_OR(-1)}, {"p", INT_OR(2)}),
     infer_like_first, evaluate_lp_norm},
    {"MeanVarianceNormalization", NULL, 9, 1, 1, 1, 0,
     ATTRIBUTES({"axes", ATTRIBUTE_INTS}, {"epsilon", FLOAT_OR(1e-9F), .since = 29}),
     infer_like_first},
    {"LRN", NULL, 1, 1, 1, 1, 0, response_attributes, infer_like_first},
    {"Softmax", NULL, 1, 1, 1, 1, 0, softmax_attributes, infer_like_first, evaluate_softmax},
    {"LogSoftmax", NULL, 1, 1, 1, 1, 0, softmax_attributes, infer_like_first, evaluate_softmax},
    {"Hardmax", NULL, 1, 1, 1, 1, 0, softmax_attributes, infer_like_first, evaluate_hardmax},
};

const OpFamily norm_ops = {ops, COUNT_OF(ops)};
