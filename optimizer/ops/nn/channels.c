/* Normalizations of [N, C, ...] with a scale and a bias for each channel. Networks that standardize
 * their weights apply them to every weight, so they take a plane at a time, and their folds can
 * wait. They let NaN through, as every runtime does. */
#include <math.h>

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/arrays/element_reader.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

/* Whether the first operand is of floats with channels, and the next are a float for each. */
static bool has_channels(const Tensor *const *inputs, uint32_t count)
{
    const Tensor *x = inputs[0];
    bool fits = dtype_is_float(x->dtype) && x->rank >= 2 && x->size > 0;
    for (uint32_t position = 1; fits && position < count; position++)
        fits = dtype_is_float(inputs[position]->dtype) && inputs[position]->rank == 1 &&
               inputs[position]->dims[0] == x->dims[1];
    return fits;
}

static double *channels_in(const Evaluation *evaluation, uint32_t position)
{
    const Tensor *vector = evaluation->inputs[position];
    double *numbers = SCRATCH(evaluation->worker, double, tensor_count(vector));
    doubles_load(vector->dtype, vector->data, tensor_count(vector), numbers);
    return numbers;
}

/* The first operand, cut into groups of whole planes. */
typedef struct Groups {
    ElementReader reader;
    size_t channels, plane, planes; /* of the whole tensor */
    double *numbers;                /* room for one group */
} Groups;

static Groups groups_start(const Evaluation *evaluation, size_t planes_in_one)
{
    const Tensor *x = evaluation->inputs[0];
    size_t plane = count_from(tensor_dims(x), 2);
    return (Groups){element_reader_new(evaluation->worker, x), (size_t)x->dims[1], plane,
                    tensor_count(x) / plane,
                    SCRATCH(evaluation->worker, double, planes_in_one *plane)};
}

/* Gives the first output. Each channel has its `given` moments, or else those of its group. */
static bool give_normalized(Evaluation *evaluation, size_t planes_in_one, const Moments *given)
{
    char *into = evaluation_output(evaluation, 0);
    if (!into)
        return false;
    Dtype dtype = evaluation->outputs[0].dtype;
    const double *scales = channels_in(evaluation, 1), *biases = channels_in(evaluation, 2);
    double epsilon = call_float(evaluation->call, "epsilon");
    Groups groups = groups_start(evaluation, planes_in_one);
    size_t size = planes_in_one * groups.plane;
    for (size_t first = 0; first < groups.planes; first += planes_in_one) {
        size_t channel = first % groups.channels;
        elements_read(&groups.reader, size, groups.numbers);
        Moments moments =
            given ? given[channel] : numbers_moments(groups.numbers, size, true, epsilon);
        for (double *x = groups.numbers; x < groups.numbers + size; x += groups.plane, channel++) {
            double factor = moments.inverse_deviation * scales[channel], bias = biases[channel];
            for (size_t at = 0; at < groups.plane; at++)
                x[at] = (x[at] - moments.mean) * factor + bias;
        }
        doubles_store(dtype, groups.numbers, size, into + first * groups.plane * dtype_size(dtype));
    }
    return true;
}

static void infer_batch_norm(const Inference *inference)
{
    infer_like_first(inference);
    const Type *mean = inference->inputs[3];
    for (uint32_t position = 1; position < inference->call->output_count; position++)
        output_like(inference, position, mean->dtype, mean);
}

/* The mean over each channel of x or, given `centers`, of the square of its distance from them. */
static double *channel_means(const Evaluation *evaluation, const double *centers)
{
    Groups groups = groups_start(evaluation, 1);
    double *means = SCRATCH(evaluation->worker, double, groups.channels);
    for (size_t plane = 0; plane < groups.planes; plane++) {
        size_t channel = plane % groups.channels;
        elements_read(&groups.reader, groups.plane, groups.numbers);
        means[channel] += centers ? numbers_squares(groups.numbers, groups.plane, centers[channel])
                                  : numbers_sum(groups.numbers, groups.plane);
    }
    for (size_t channel = 0; channel < groups.channels; channel++)
        means[channel] /= (double)evaluation->inputs[0]->dims[0] * (double)groups.plane;
    return means;
}

/* Gives output `position` the running statistics, moved towards the batch's. */
static bool give_running(Evaluation *evaluation, uint32_t position, const double *batch)
{
    size_t channels = (size_t)evaluation->inputs[0]->dims[1];
    double momentum = call_float(evaluation->call, "momentum");
    double *running = channels_in(evaluation, 2 + position);
    for (size_t channel = 0; channel < channels; channel++)
        running[channel] = running[channel] * momentum + batch[channel] * (1 - momentum);
    return numbers_give(evaluation, position, running, channels);
}

/* Before opset 14, runtimes disagree on the further outputs of training. */
static bool batch_norm_fits(const Call *call, const Tensor *const *inputs)
{
    return call->output_count <= (call_int(call, "training_mode") ? 3 : 1) &&
           (call->opset >= 9 || call_int(call, "spatial")) && has_channels(inputs, 5);
}

static bool batch_norm_is_sure(const Call *call, const Tensor *const *inputs)
{
    return call->output_count == 1 && batch_norm_fits(call, inputs);
}

static bool evaluate_batch_norm(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    if (!batch_norm_fits(call, evaluation->inputs))
        return false;
    bool trains = call_int(call, "training_mode");
    const double *mean = trains ? channel_means(evaluation, NULL) : channels_in(evaluation, 3);
    const double *variance = trains ? channel_means(evaluation, mean) : channels_in(evaluation, 4);
    size_t channels = (size_t)evaluation->inputs[0]->dims[1];
    double epsilon = call_float(call, "epsilon");
    Moments *moments = SCRATCH(evaluation->worker, Moments, channels);
    for (size_t channel = 0; channel < channels; channel++)
        moments[channel] = (Moments){mean[channel], 1 / sqrt(variance[channel] + epsilon)};
    return give_normalized(evaluation, 1, moments) && give_running(evaluation, 1, mean) &&
           give_running(evaluation, 2, variance);
}

/* InstanceNormalization is GroupNormalization with a group for each channel. */
static int64_t group_count(const Call *call, const Tensor *x)
{
    return call_is(call, "GroupNormalization") ? call_int(call, "num_groups") : x->dims[1];
}

static bool group_norm_fits(const Call *call, const Tensor *const *inputs)
{
    return has_channels(inputs, 3) && group_count(call, inputs[0]) > 0 &&
           inputs[0]->dims[1] % group_count(call, inputs[0]) == 0;
}

static bool evaluate_group_norm(Evaluation *evaluation)
{
    const Tensor *x = evaluation->inputs[0];
    return group_norm_fits(evaluation->call, evaluation->inputs) &&
           give_normalized(evaluation, (size_t)(x->dims[1] / group_count(evaluation->call, x)),
                           NULL);
}

static const AttributeSpec batch_attributes[] = {
    {"epsilon", FLOAT_OR(1e-5F)},
    {"momentum", FLOAT_OR(0.9F)},
    {"spatial", INT_OR(1), .until = 9},
    {"training_mode", INT_OR(0), .since = 14},
    {0},
};

static const AttributeSpec group_attributes[] = {
    {"epsilon", FLOAT_OR(1e-5F)},
    {"num_groups", ATTRIBUTE_INT},
    {"stash_type", INT_OR(1), .since = 21},
    {0},
};

static const Op ops[] = {
    {"BatchNormalization", NULL, 7, 5, 5, 5, OP_PER_CHANNEL | OP_COUNTS_OUTPUTS | OP_READS_IN_ORDER,
     batch_attributes, infer_batch_norm, evaluate_batch_norm, .is_sure = batch_norm_is_sure,
     .linear = {{SECOND_OPERAND | THIRD_OPERAND}}, .fails = channels_fail},
    {"GroupNormalization", NULL, 18, 3, 3, 1, OP_READS_IN_ORDER, group_attributes, infer_like_first,
     evaluate_group_norm, .is_sure = group_norm_fits, .magnitude = MAGNITUDE_NORMALIZED},
    {"InstanceNormalization", NULL, 6, 3, 3, 1, OP_READS_IN_ORDER,
     ATTRIBUTES({"epsilon", FLOAT_OR(1e-5F)}), infer_like_first, evaluate_group_norm,
     .is_sure = group_norm_fits, .linear = {{SECOND_OPERAND | THIRD_OPERAND}},
     .fails = channels_fail, .magnitude = MAGNITUDE_NORMALIZED},
};

const OpFamily channel_ops = {ops, COUNT_OF(ops)};
