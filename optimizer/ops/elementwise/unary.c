/* Functions of one number. They compute in doubles, so a float result is correctly rounded. */
#include <math.h>

#include "optimizer/ops/batch.h"
#include "optimizer/ops/elementwise/infer.h"

typedef struct Unary {
    double (*real)(double x);
    int64_t (*integer)(int64_t x, bool is_signed); /* NULL leaves integers unfolded */
    ElementRule symbolic;
} Unary;

static void infer_unary(const Inference *inference)
{
    const Unary *unary = inference->call->op->detail;
    infer_broadcast(inference, inference->inputs[0]->dtype, unary->symbolic);
}

static bool compute_unary(const Batch *batch)
{
    const Unary *unary = batch->call->op->detail;
    if (dtype_is_float(batch->dtype)) {
        double reals[BATCH];
        batch_doubles(batch, 0, reals);
        for (size_t index = 0; index < batch->count; index++)
            reals[index] = unary->real(reals[index]);
        doubles_store(batch->dtype, reals, batch->count, batch->into);
        return true;
    }
    if (!unary->integer)
        return false;
    int64_t ints[BATCH];
    bool is_signed = dtype_facts(batch->dtype)->class_ == CLASS_SIGNED;
    batch_ints(batch, 0, ints);
    for (size_t index = 0; index < batch->count; index++)
        ints[index] = unary->integer(ints[index], is_signed);
    ints_store(batch->dtype, ints, batch->count, batch->into);
    return true;
}

static double real_neg(double x)
{
    return -x;
}

static int64_t integer_neg(int64_t x, bool is_signed)
{
    (void)is_signed;
    return (int64_t)(0 - (uint64_t)x);
}

static Dim symbolic_neg(const Inference *inference, const Dim *x)
{
    return dim_sub(inference->worker, dim_of(0), *x);
}

static int64_t integer_abs(int64_t x, bool is_signed)
{
    return is_signed && x < 0 ? integer_neg(x, is_signed) : x;
}

static Dim symbolic_abs(const Inference *inference, const Dim *x)
{
    return dim_max(inference->worker, *x, symbolic_neg(inference, x));
}

static double real_sign(double x)
{
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static int64_t integer_sign(int64_t x, bool is_signed)
{
    return is_signed && x < 0 ? -1 : x != 0;
}

static double real_relu(double x)
{
    return x < 0 ? 0 : x;
}

static int64_t integer_relu(int64_t x, bool is_signed)
{
    return is_signed && x < 0 ? 0 : x;
}

static Dim symbolic_relu(const Inference *inference, const Dim *x)
{
    return dim_max(inference->worker, *x, dim_of(0));
}

static double real_reciprocal(double x)
{
    return 1 / x;
}

/* Ties go to even, whatever rounding mode the caller has set. */
static double real_round(double x)
{
    return fabs(x - trunc(x)) == 0.5 ? 2 * round(x / 2) : round(x);
}

/* clang-format off */
#define UNARY(name, since, traits, ...) \
    {name, NULL, since, 1, 1, .flags = OP_UNARY | (traits), .infer = infer_unary, \
     .evaluate = evaluate_batches, .compute_batch = compute_unary, \
     .detail = &(const Unary){__VA_ARGS__}}
/* clang-format on */

static const Op ops[] = {
    UNARY("Abs", 6, OP_EXACT, fabs, integer_abs, symbolic_abs),
    UNARY("Acos", 7, 0, acos),
    UNARY("Acosh", 9, 0, acosh),
    UNARY("Asin", 7, 0, asin),
    UNARY("Asinh", 9, 0, asinh),
    UNARY("Atan", 7, 0, atan),
    UNARY("Atanh", 9, 0, atanh),
    UNARY("Ceil", 6, OP_EXACT, ceil),
    UNARY("Cos", 7, 0, cos),
    UNARY("Cosh", 9, 0, cosh),
    UNARY("Erf", 9, 0, erf),
    UNARY("Exp", 6, 0, exp),
    UNARY("Expm1", 29, 0, expm1),
    UNARY("Floor", 6, OP_EXACT, floor),
    UNARY("Log", 6, 0, log),
    UNARY("Log1p", 29, 0, log1p),
    UNARY("Neg", 6, OP_EXACT, real_neg, integer_neg, symbolic_neg),
    UNARY("Reciprocal", 6, OP_EXACT, real_reciprocal),
    UNARY("Relu", 6, OP_EXACT, real_relu, integer_relu, symbolic_relu),
    UNARY("Round", 11, OP_EXACT, real_round),
    UNARY("Sign", 9, OP_EXACT, real_sign, integer_sign),
    UNARY("Sin", 7, 0, sin),
    UNARY("Sinh", 9, 0, sinh),
    UNARY("Sqrt", 6, OP_EXACT, sqrt),
    UNARY("Tan", 7, 0, tan),
    UNARY("Tanh", 6, 0, tanh),
};

const OpFamily unary_ops = {ops, COUNT_OF(ops)};
