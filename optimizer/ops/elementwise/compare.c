/* Comparisons, tests for special values, and the ops that choose between values: Where and Clip. */
#include <math.h>

#include "optimizer/ops/elementwise/infer.h"
#include "optimizer/ops/fold/batch.h"
#include "optimizer/ops/form.h"

/* How two numbers may stand to each other. A comparison is the set of those for which it holds; a
 * NaN stands in none. */
enum { BELOW = 1, SAME = 2, ABOVE = 4 };

static unsigned order_of_reals(double a, double b)
{
    return (a < b ? BELOW : 0) | (a == b ? SAME : 0) | (a > b ? ABOVE : 0);
}

static unsigned order_of_ints(Dtype dtype, int64_t a, int64_t b)
{
    if (a == b)
        return SAME;
    return (dtype == DTYPE_UINT64 ? (uint64_t)a < (uint64_t)b : a < b) ? BELOW : ABOVE;
}

static unsigned possible_orders(Worker *worker, Dim a, Dim b)
{
    unsigned orders = BELOW | SAME | ABOVE;
    if (dim_at_most(a, b))
        orders &= dim_at_most(dim_of(1), dim_sub(worker, b, a)) ? BELOW : BELOW | SAME;
    if (dim_at_most(b, a))
        orders &= dim_at_most(dim_of(1), dim_sub(worker, a, b)) ? ABOVE : ABOVE | SAME;
    return orders;
}

static Dim symbolic_comparison(const Inference *inference, const Dim *operands)
{
    unsigned holds = *(const unsigned *)inference->call->op->detail;
    unsigned possible = possible_orders(inference->worker, operands[0], operands[1]);
    if ((possible & holds) == 0)
        return dim_of(0);
    return (possible & holds) == possible ? dim_of(1) : DIM_UNKNOWN;
}

static void infer_comparison(const Inference *inference)
{
    infer_broadcast(inference, DTYPE_BOOL, symbolic_comparison);
}

static bool compute_comparison(const Batch *batch)
{
    unsigned holds = *(const unsigned *)batch->call->op->detail;
    Dtype dtype = batch->inputs[0]->dtype;
    uint8_t *results = batch->into;
    if (dtype != batch->inputs[1]->dtype)
        return false;
    if (dtype_is_float(dtype)) {
        double reals[2][BATCH];
        batch_doubles(batch, 0, reals[0]);
        batch_doubles(batch, 1, reals[1]);
        for (size_t index = 0; index < batch->count; index++)
            results[index] = (order_of_reals(reals[0][index], reals[1][index]) & holds) != 0;
    } else {
        int64_t ints[2][BATCH];
        batch_ints(batch, 0, ints[0]);
        batch_ints(batch, 1, ints[1]);
        for (size_t index = 0; index < batch->count; index++)
            results[index] = (order_of_ints(dtype, ints[0][index], ints[1][index]) & holds) != 0;
    }
    return true;
}

static void infer_test(const Inference *inference)
{
    infer_broadcast(inference, DTYPE_BOOL, NULL);
}

static bool compute_test(const Batch *batch)
{
    bool nan = call_is(batch->call, "IsNaN");
    bool negative = call_int(batch->call, "detect_negative") != 0;
    bool positive = call_int(batch->call, "detect_positive") != 0;
    double reals[BATCH];
    uint8_t *results = batch->into;
    batch_doubles(batch, 0, reals);
    for (size_t index = 0; index < batch->count; index++) {
        double x = reals[index];
        results[index] = isnan(x) ? nan : isinf(x) && (x < 0 ? negative : positive);
    }
    return true;
}

static Dim symbolic_where(const Inference *inference, const Dim *operands)
{
    (void)inference;
    if (dim_is_number(operands[0]))
        return operands[operands[0].number ? 1 : 2];
    return dim_equal(operands[1], operands[2]) ? operands[1] : DIM_UNKNOWN;
}

static void infer_where(const Inference *inference)
{
    Dtype condition = inference->inputs[0]->dtype;
    if (condition == DTYPE_BOOL || condition == DTYPE_UNKNOWN)
        infer_broadcast(inference, shared_dtype(inference, 1), symbolic_where);
}

static bool compute_where(const Batch *batch)
{
    uint64_t buffers[3][BATCH];
    const uint8_t *conditions = batch_elements(batch, 0, buffers[0]);
    const char *if_true = batch_elements(batch, 1, buffers[1]);
    const char *if_false = batch_elements(batch, 2, buffers[2]);
    size_t size = dtype_size(batch->dtype);
    for (size_t index = 0; index < batch->count; index++)
        memcpy((char *)batch->into + index * size,
               (conditions[index] ? if_true : if_false) + index * size, size);
    return true;
}

enum { CLIP_MIN = 1, CLIP_MAX = 2 };

static Dim symbolic_clip(const Inference *inference, const Dim *operands)
{
    Dim result = operands[0];
    if (input_type(inference, CLIP_MIN))
        result = dim_max(inference->worker, result, operands[CLIP_MIN]);
    if (input_type(inference, CLIP_MAX))
        result = dim_min(inference->worker, result, operands[CLIP_MAX]);
    return result;
}

/* The bounds are scalars, though exporters write some with rank 1: they never add an axis. */
static void infer_clip(const Inference *inference)
{
    Dtype dtype = shared_dtype(inference, 0);
    bool scalars = true;
    for (uint32_t position = CLIP_MIN; position < inference->input_count; position++)
        scalars &= !inference->inputs[position] || inference->inputs[position]->rank == 0;
    if (scalars)
        infer_broadcast(inference, dtype, symbolic_clip);
    else
        output_type(inference, 0, type_with_dtype(inference->worker, inference->inputs[0], dtype));
}

static void clip_reals(const Batch *batch)
{
    double largest = omitted_clip_bound(batch->call->opset, batch->dtype);
    double bounds[] = {[CLIP_MIN] = -largest, [CLIP_MAX] = largest};
    for (uint32_t position = CLIP_MIN; position < batch->input_count; position++)
        if (batch->inputs[position])
            bounds[position] = tensor_double_at(batch->inputs[position], 0);
    double reals[BATCH];
    batch_doubles(batch, 0, reals);
    for (size_t index = 0; index < batch->count; index++) {
        double raised = reals[index] < bounds[CLIP_MIN] ? bounds[CLIP_MIN] : reals[index];
        reals[index] = raised > bounds[CLIP_MAX] ? bounds[CLIP_MAX] : raised;
    }
    doubles_store(batch->dtype, reals, batch->count, batch->into);
}

static void clip_ints(const Batch *batch)
{
    int64_t ints[BATCH];
    batch_ints(batch, 0, ints);
    for (uint32_t position = CLIP_MIN; position < batch->input_count; position++) {
        if (!batch->inputs[position])
            continue;
        int64_t bound = tensor_int_at(batch->inputs[position], 0);
        unsigned outside = position == CLIP_MIN ? BELOW : ABOVE;
        for (size_t index = 0; index < batch->count; index++)
            if (order_of_ints(batch->dtype, ints[index], bound) == outside)
                ints[index] = bound;
    }
    ints_store(batch->dtype, ints, batch->count, batch->into);
}

static bool compute_clip(const Batch *batch)
{
    if (dtype_is_float(batch->dtype))
        clip_reals(batch);
    else
        clip_ints(batch);
    return true;
}

static const AttributeSpec is_inf_attributes[] = {
    {"detect_negative", ATTRIBUTE_INT, true, 1},
    {"detect_positive", ATTRIBUTE_INT, true, 1},
    {0},
};
static const AttributeSpec clip_attributes[] = {
    {"min", ATTRIBUTE_FLOAT, .until = 11, .operand = CLIP_MIN},
    {"max", ATTRIBUTE_FLOAT, .until = 11, .operand = CLIP_MAX},
    {0},
};

/* clang-format off */
#define COMPARISON(name, since, holds) \
    {name, NULL, since, 2, 2, .flags = OP_BROADCASTS | ((holds) == SAME ? OP_COMMUTATIVE : 0), \
     .infer = infer_comparison, .evaluate = evaluate_batches, \
     .compute_batch = compute_comparison, .detail = &(const unsigned){holds}}
/* clang-format on */

static const Op ops[] = {
    COMPARISON("Equal", 7, SAME),
    COMPARISON("Greater", 7, ABOVE),
    COMPARISON("GreaterOrEqual", 12, ABOVE | SAME),
    COMPARISON("Less", 7, BELOW),
    COMPARISON("LessOrEqual", 12, BELOW | SAME),
    {"IsInf", NULL, 10, 1, 1, .flags = OP_UNARY, .attributes = is_inf_attributes,
     .infer = infer_test, .evaluate = evaluate_batches, .compute_batch = compute_test},
    {"IsNaN", NULL, 9, 1, 1, .flags = OP_UNARY, .infer = infer_test, .evaluate = evaluate_batches,
     .compute_batch = compute_test},
    {"Where", NULL, 9, 3, 3, .flags = OP_BROADCASTS | OP_EXACT, .infer = infer_where,
     .evaluate = evaluate_batches, .compute_batch = compute_where,
     .linear = {{SECOND_OPERAND | THIRD_OPERAND}}},
    {"Clip", NULL, 6, 1, 3, .flags = OP_UNARY | OP_EXACT, .attributes = clip_attributes,
     .infer = infer_clip, .evaluate = evaluate_batches, .compute_batch = compute_clip,
     .magnitude = MAGNITUDE_BETWEEN},
};

const OpFamily compare_ops = {ops, COUNT_OF(ops)};
