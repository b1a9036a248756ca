/* Ops that rank or accumulate the elements along one axis. TopK sorts; the rest take one pass. */
#include <stdlib.h>

#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

static void infer_arg_extreme(const Inference *inference)
{
    const Type *x = inference->inputs[0];
    int64_t reduced = call_int(inference->call, "axis");
    Shape result = {axis_normalize(&reduced, x->rank) ? 0 : UNKNOWN_RANK};
    for (int32_t axis = 0; axis < x->rank; axis++)
        if (axis != reduced || call_int(inference->call, "keepdims"))
            shape_push(&result, axis == reduced ? dim_of(1) : x->dims[axis]);
    output_tensor(inference, 0, DTYPE_INT64, &result);
}

static bool evaluate_arg_extreme(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    double *positions = numbers_out(evaluation, 0), sign = call_is(call, "ArgMax") ? 1 : -1;
    const double *numbers = numbers_in(evaluation, 0);
    bool takes_last = call_int(call, "select_last_index");
    Lines lines;
    if (!positions || !numbers ||
        !lines_along(evaluation->inputs[0], call_int(call, "axis"), &lines) || !lines.length)
        return false;
    for (size_t line = 0; line < lines.count; line++) {
        const double *x = numbers + line_start(lines, line);
        double best = sign * x[0];
        for (size_t at = 1; at < lines.length; at++) {
            double next = sign * x[at * lines.stride];
            if (next > best || (takes_last && next == best)) {
                best = next;
                positions[line] = (double)at;
            }
        }
    }
    return numbers_store(evaluation, 0, positions);
}

static void infer_top_k(const Inference *inference)
{
    Shape result = shape_of(inference->inputs[0]);
    shape_set(&result, call_int(inference->call, "axis"), element_at(inference->inputs[1], 0));
    output_tensor(inference, 0, inference->inputs[0]->dtype, &result);
    output_tensor(inference, 1, DTYPE_INT64, &result);
}

typedef struct Ranked {
    double key;
    size_t position;
} Ranked;

/* Of equal keys, the earlier comes first. */
static int compare_ranked(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static bool evaluate_top_k(Evaluation *evaluation)
{
    enum { STEPS_TO_SORT = 64 };
    const Call *call = evaluation->call;
    bool has_options = call->opset >= 11;
    if (call->output_count != 2 || (has_options && !call_int(call, "sorted")))
        return false;
    double *values = numbers_out(evaluation, 0), *positions = numbers_out(evaluation, 1);
    const double *numbers = numbers_in(evaluation, 0);
    Lines all, top;
    if (!values || !positions || !numbers ||
        !lines_along(evaluation->inputs[0], call_int(call, "axis"), &all) ||
        !lines_along(evaluation->outputs, call_int(call, "axis"), &top) ||
        top.length > all.length ||
        !spend_for_each(evaluation, tensor_dims(evaluation->inputs[0]), STEPS_TO_SORT))
        return false;
    double sign = has_options && !call_int(call, "largest") ? 1 : -1;
    Ranked *ranked = SCRATCH(evaluation->worker, Ranked, all.length);
    for (size_t line = 0; line < all.count; line++) {
        const double *x = numbers + line_start(all, line);
        for (size_t at = 0; at < all.length; at++)
            ranked[at] = (Ranked){sign * x[at * all.stride], at};
        qsort(ranked, all.length, sizeof *ranked, compare_ranked);
        for (size_t at = 0, into = line_start(top, line); at < top.length;
             at++, into += top.stride) {
            values[into] = x[ranked[at].position * all.stride];
            positions[into] = (double)ranked[at].position;
        }
    }
    return numbers_store(evaluation, 0, values) && numbers_store(evaluation, 1, positions);
}

static bool evaluate_cumulative(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    const Tensor *axis = evaluation->inputs[1];
    double *numbers = numbers_in(evaluation, 0);
    Lines lines;
    if (!numbers || !dtype_is_integer(axis->dtype) || tensor_count(axis) != 1 ||
        !lines_along(evaluation->inputs[0], tensor_int_at(axis, 0), &lines))
        return false;
    bool multiplies = call_is(call, "CumProd");
    bool exclusive = call_int(call, "exclusive"), reverse = call_int(call, "reverse");
    for (size_t line = 0; line < lines.count; line++) {
        double *x = numbers + line_start(lines, line), total = multiplies ? 1 : 0;
        for (size_t step = 0; step < lines.length; step++) {
            double *next = x + (reverse ? lines.length - 1 - step : step) * lines.stride;
            double before = total;
            total = multiplies ? total * *next : total + *next;
            *next = exclusive ? before : total;
        }
    }
    return numbers_give(evaluation, 0, numbers, lines.count * lines.length);
}

static const AttributeSpec arg_attributes[] = {
    {"axis", INT_OR(0)},
    {"keepdims", INT_OR(1)},
    {"select_last_index", INT_OR(0), .since = 12},
    {0},
};

static const AttributeSpec top_attributes[] = {
    {"axis", INT_OR(-1)},
    {"k", ATTRIBUTE_INT, .until = 10, .operand = 1},
    {"largest", INT_OR(1), .since = 11},
    {"sorted", INT_OR(1), .since = 11},
    {0},
};

static const AttributeSpec cumulative_attributes[] = {
    {"exclusive", INT_OR(0)},
    {"reverse", INT_OR(0)},
    {0},
};

static const Op ops[] = {
    {"ArgMax", NULL, 1, 1, 1, 1, OP_REDUCES, arg_attributes, infer_arg_extreme,
     evaluate_arg_extreme},
    {"ArgMin", NULL, 1, 1, 1, 1, OP_REDUCES, arg_attributes, infer_arg_extreme,
     evaluate_arg_extreme},
    {"TopK", NULL, 1, 2, 2, 2, 0, top_attributes, infer_top_k, evaluate_top_k,
     .fails = top_k_fails},
    {"CumSum", NULL, 11, 2, 2, 1, 0, cumulative_attributes, infer_like_first, evaluate_cumulative,
     .linear = {{FIRST_OPERAND}}, .magnitude = MAGNITUDE_TOTAL},
    {"CumProd", NULL, 26, 2, 2, 1, 0, cumulative_attributes, infer_like_first, evaluate_cumulative,
     .magnitude = MAGNITUDE_TOTAL},
    {"LogCumSumExp", NULL, 29, 1, 1, 1, 0, ATTRIBUTES({"axis", INT_OR(0)}), infer_like_first,
     .magnitude = MAGNITUDE_AVERAGE},
};

const OpFamily along_axis_ops = {ops, COUNT_OF(ops)};
