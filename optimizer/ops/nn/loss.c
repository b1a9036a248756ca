/* Classification losses, on scores of [N, C, ...] and labels of [N, ...]. */
#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

static bool reduction_is(const Call *call, const char *name)
{
    return str_is(call_string(call, "reduction"), name);
}

static void infer_loss(const Inference *inference)
{
    const Type *scores = inference->inputs[0];
    if (reduction_is(inference->call, "none"))
        output_like(inference, 0, scores->dtype, inference->inputs[1]);
    else
        output_tensor(inference, 0, scores->dtype, &(Shape){0});
    output_like(inference, 1, scores->dtype, scores);
}

static bool evaluate_loss(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    double *scores = numbers_in(evaluation, 0);
    Lines classes;
    if (!scores || !lines_along(evaluation->inputs[0], 1, &classes))
        return false;
    const double *labels = numbers_counted(evaluation, 1, (int64_t)classes.count, 0);
    const double *weights = numbers_counted(evaluation, 2, (int64_t)classes.length, 1);
    if (!labels || !weights)
        return false;
    if (call_is(call, "SoftmaxCrossEntropyLoss"))
        lines_log_softmax(classes, scores);

    const Attribute *ignored = call_attribute(call, "ignore_index");
    double *losses = SCRATCH(evaluation->worker, double, classes.count), sum = 0, weight = 0;
    for (size_t at = 0; at < classes.count; at++) {
        if (ignored && labels[at] == (double)ignored->ints[0])
            continue;
        if (labels[at] < 0 || labels[at] >= (double)classes.length)
            return false;
        size_t label = (size_t)labels[at];
        losses[at] = -scores[line_start(classes, at) + label * classes.stride] * weights[label];
        sum += losses[at];
        weight += weights[label];
    }
    if (reduction_is(call, "mean"))
        sum /= weight;
    bool each = reduction_is(call, "none");
    return numbers_give(evaluation, 0, each ? losses : &sum, each ? classes.count : 1) &&
           numbers_give(evaluation, 1, scores, classes.count * classes.length);
}

static const AttributeSpec loss_attributes[] = {
    {"ignore_index", ATTRIBUTE_INT},
    {"reduction", STRING_OR("mean")},
    {0},
};

static const Op ops[] = {
    {"NegativeLogLikelihoodLoss", NULL, 12, 2, 3, 1, 0, loss_attributes, infer_loss, evaluate_loss,
     .magnitude = MAGNITUDE_AVERAGE},
    {"SoftmaxCrossEntropyLoss", NULL, 12, 2, 3, 2, 0, loss_attributes, infer_loss, evaluate_loss,
     .magnitude = MAGNITUDE_AVERAGE},
};

const OpFamily loss_ops = {ops, COUNT_OF(ops)};
