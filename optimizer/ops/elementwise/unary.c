/* Functions of one number. They compute in doubles, so a float result is correctly rounded. */
#include <math.h>

#include "optimizer/ops/elementwise/infer.h"
#include "optimizer/ops/fold/batch.h"

typedef struct Unary {
    void (*reals)(double *numbers, size_t count);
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
        unary->reals(reals, batch->count);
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
    return isnan(x) ? x : (x > 0 ? 1.0 : 0.0) - (x < 0 ? 1.0 : 0.0);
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

/* Ties go to even, as they do in the sum. */
static double real_round(double x)
{
    return fabs(x) < 0x1p52 ? copysign(fabs(x) + 0x1p52 - 0x1p52, x) : x;
}

/* clang-format off */
/* A loop for each function, into which it can be inlined and vectorized. */
#define EACH(function) \
    static void each_##function(double *numbers, size_t count) \
    { \
        for (size_t index = 0; index < count; index++) \
            numbers[index] = function(numbers[index]); \
    }
EACH(fabs) EACH(acos) EACH(acosh) EACH(asin) EACH(asinh) EACH(atan) EACH(atanh) EACH(ceil) EACH(cos)
EACH(cosh) EACH(erf) EACH(exp) EACH(expm1) EACH(floor) EACH(log) EACH(log1p) EACH(real_neg)
EACH(real_reciprocal) EACH(real_relu) EACH(real_round) EACH(real_sign) EACH(sin) EACH(sinh)
EACH(sqrt) EACH(tan) EACH(tanh)

#define UNARY(name, since, traits, ...) \
    name, NULL, since, 1, 1, .flags = OP_UNARY | (traits), .infer = infer_unary, \
     .evaluate = evaluate_batches, .compute_batch = compute_unary, \
     .detail = &(const Unary){__VA_ARGS__}
/* clang-format on */

static const Op ops[] = {
    {UNARY("Abs", 6, OP_EXACT, each_fabs, integer_abs, symbolic_abs)},
    {UNARY("Acos", 7, 0, each_acos)},
    {UNARY("Acosh", 9, 0, each_acosh)},
    {UNARY("Asin", 7, 0, each_asin)},
    {UNARY("Asinh", 9, 0, each_asinh)},
    {UNARY("Atan", 7, 0, each_atan), .magnitude = MAGNITUDE_BOUNDED},
    {UNARY("Atanh", 9, 0, each_atanh)},
    {UNARY("Ceil", 6, OP_EXACT | OP_JUMPS, each_ceil)},
    {UNARY("Cos", 7, 0, each_cos), .magnitude = MAGNITUDE_BOUNDED, .delicate = FIRST_OPERAND},
    {UNARY("Cosh", 9, 0, each_cosh), .magnitude = MAGNITUDE_EXPONENTIAL},
    {UNARY("Erf", 9, 0, each_erf), .magnitude = MAGNITUDE_BOUNDED},
    {UNARY("Exp", 6, 0, each_exp), .magnitude = MAGNITUDE_EXPONENTIAL},
    {UNARY("Expm1", 29, 0, each_expm1), .magnitude = MAGNITUDE_EXPONENTIAL},
    {UNARY("Floor", 6, OP_EXACT | OP_JUMPS, each_floor)},
    {UNARY("Log", 6, 0, each_log), .magnitude = MAGNITUDE_BOUNDED, .delicate = FIRST_OPERAND},
    {UNARY("Log1p", 29, 0, each_log1p), .magnitude = MAGNITUDE_BOUNDED},
    {UNARY("Neg", 6, OP_EXACT, each_real_neg, integer_neg, symbolic_neg),
     .linear = {{FIRST_OPERAND}}},
    {UNARY("Reciprocal", 6, OP_EXACT, each_real_reciprocal), .magnitude = MAGNITUDE_QUOTIENT},
    {UNARY("Relu", 6, OP_EXACT, each_real_relu, integer_relu, symbolic_relu),
     .linear = {{FIRST_OPERAND}, .positive = true}},
    {UNARY("Round", 11, OP_EXACT | OP_JUMPS, each_real_round)},
    {UNARY("Sign", 9, OP_EXACT | OP_JUMPS, each_real_sign, integer_sign),
     .magnitude = MAGNITUDE_BOUNDED},
    {UNARY("Sin", 7, 0, each_sin), .magnitude = MAGNITUDE_BOUNDED, .delicate = FIRST_OPERAND},
    {UNARY("Sinh", 9, 0, each_sinh), .magnitude = MAGNITUDE_EXPONENTIAL},
    {UNARY("Sqrt", 6, OP_EXACT, each_sqrt), .magnitude = MAGNITUDE_POWER},
    {UNARY("Tan", 7, 0, each_tan), .magnitude = MAGNITUDE_BOUNDED, .delicate = FIRST_OPERAND},
    {UNARY("Tanh", 6, 0, each_tanh), .magnitude = MAGNITUDE_BOUNDED},
};

const OpFamily unary_ops = {ops, COUNT_OF(ops)};
