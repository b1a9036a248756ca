/* Arithmetic on two or more operands, which are combined from left to right.
 *
 * Integers stay integers and wrap around. What would trap at run time is not folded. */
#include <math.h>

#include "optimizer/ops/elementwise/infer.h"
#include "optimizer/ops/fold/batch.h"
#include "optimizer/ops/infer/shapes.h"

typedef enum Operation { ADD, SUB, MUL, DIV, MIN, MAX, MEAN, MOD, FMOD, PRELU } Operation;

static Operation operation_of(const Call *call)
{
    Operation operation = *(const Operation *)call->op->detail;
    return operation == MOD && call_int(call, "fmod") ? FMOD : operation;
}

static double real_mod(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double combine_reals(Operation operation, double a, double b)
{
    switch (operation) {
    case ADD:
    case MEAN:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
        return a * b;
    case DIV:
        return a / b;
    case MIN:
        return b < a || isnan(b) ? b : a;
    case MAX:
        return b > a || isnan(b) ? b : a;
    case MOD:
        return real_mod(a, b);
    case FMOD:
        return fmod(a, b);
    default:
        return a > 0 ? a : a * b;
    }
}

static bool divide_ints(Operation operation, const DtypeFacts *facts, int64_t *a, int64_t b)
{
    if (b == 0)
        return false;
    if (facts->class_ != CLASS_SIGNED) {
        *a = (int64_t)(operation == DIV ? (uint64_t)*a / (uint64_t)b : (uint64_t)*a % (uint64_t)b);
        return true;
    }
    if (b == -1 && *a == (int64_t)(UINT64_MAX << (facts->bits - 1)))
        return false;
    int64_t rest = *a % b;
    if (operation == MOD && rest != 0 && (rest < 0) != (b < 0))
        rest += b;
    *a = operation == DIV ? *a / b : rest;
    return true;
}

static bool combine_ints(Operation operation, const DtypeFacts *facts, int64_t *a, int64_t b)
{
    uint64_t x = (uint64_t)*a;
    uint64_t y = (uint64_t)b;
    bool is_signed = facts->class_ == CLASS_SIGNED;
    switch (operation) {
    case ADD:
        x += y;
        break;
    case SUB:
        x -= y;
        break;
    case MUL:
        x *= y;
        break;
    case MIN:
    case MAX:
        x = (is_signed ? *a < b : x < y) == (operation == MIN) ? x : y;
        break;
    case PRELU:
        x *= is_signed && *a < 0 ? y : 1;
        break;
    case MEAN:
        return false;
    default:
        return divide_ints(operation, facts, a, b);
    }
    *a = (int64_t)x;
    return true;
}

static bool compute_ints(const Batch *batch, Operation operation)
{
    const DtypeFacts *facts = dtype_facts(batch->dtype);
    int64_t results[BATCH];
    int64_t operands[BATCH];
    batch_ints(batch, 0, results);
    for (uint32_t position = 1; position < batch->input_count; position++) {
        batch_ints(batch, position, operands);
        for (size_t index = 0; index < batch->count; index++)
            if (!combine_ints(operation, facts, &results[index], operands[index]))
                return false;
    }
    ints_store(batch->dtype, results, batch->count, batch->into);
    return true;
}

/* Partial results are rounded as they would be at run time, where half floats add up in floats. */
static void compute_reals(const Batch *batch, Operation operation)
{
    double results[BATCH];
    double operands[BATCH];
    batch_doubles(batch, 0, results);
    for (uint32_t position = 1; position < batch->input_count; position++) {
        batch_doubles(batch, position, operands);
        for (size_t index = 0; index < batch->count; index++) {
            double result = combine_reals(operation, results[index], operands[index]);
            results[index] = batch->dtype == DTYPE_DOUBLE ? result : (float)result;
        }
    }
    for (size_t index = 0; operation == MEAN && index < batch->count; index++)
        results[index] /= batch->input_count;
    doubles_store(batch->dtype, results, batch->count, batch->into);
}

/* The ops that scale, shift and bound weights, in loops that vectorize. */
static void combine_floats(Operation operation, const UnalignedFloat *a, const UnalignedFloat *b,
                           size_t count, float *restrict results)
{
    if (operation == ADD)
        for (size_t index = 0; index < count; index++)
            results[index] = a[index] + b[index];
    else if (operation == SUB)
        for (size_t index = 0; index < count; index++)
            results[index] = a[index] - b[index];
    else if (operation == MUL)
        for (size_t index = 0; index < count; index++)
            results[index] = a[index] * b[index];
    else if (operation == DIV)
        for (size_t index = 0; index < count; index++)
            results[index] = a[index] / b[index];
    else if (operation == MIN)
        for (size_t index = 0; index < count; index++)
            results[index] = b[index] < a[index] || isnan(b[index]) ? b[index] : a[index];
    else
        for (size_t index = 0; index < count; index++)
            results[index] = b[index] > a[index] || isnan(b[index]) ? b[index] : a[index];
}

static void compute_floats(const Batch *batch, Operation operation)
{
    _Alignas(64) float buffers[3][BATCH];
    const UnalignedFloat *a = batch_floats(batch, 0, buffers[0]);
    const UnalignedFloat *b = batch_floats(batch, 1, buffers[1]);
    float *results = batch->dtype == DTYPE_FLOAT ? batch->into : buffers[2];
    combine_floats(operation, a, b, batch->count, results);
    if (batch->dtype != DTYPE_FLOAT)
        floats_store(batch->dtype, results, batch->count, batch->into);
}

static bool compute_arithmetic(const Batch *batch)
{
    Operation operation = operation_of(batch->call);
    if (!dtype_is_float(batch->dtype))
        return dtype_is_integer(batch->dtype) && compute_ints(batch, operation);
    if (operation <= MAX && batch->input_count == 2 && dtype_computes_in_float(batch->dtype))
        compute_floats(batch, operation);
    else
        compute_reals(batch, operation);
    return true;
}

/* Truncation is the floor when the signs agree or nothing remains. */
static Dim symbolic_div(Worker *worker, Dim a, Dim b)
{
    const Dim zero = dim_of(0);
    if (!dim_at_most(zero, b))
        return DIM_UNKNOWN;
    if (dim_at_most(zero, a) || dim_is(dim_mod(worker, a, b), 0))
        return dim_floor_div(worker, a, b);
    if (dim_at_most(a, zero))
        return dim_sub(worker, zero, dim_floor_div(worker, dim_sub(worker, zero, a), b));
    return DIM_UNKNOWN;
}

static Dim combine_dims(Worker *worker, Operation operation, Dim a, Dim b)
{
    switch (operation) {
    case ADD:
        return dim_add(worker, a, b);
    case SUB:
        return dim_sub(worker, a, b);
    case MUL:
        return dim_mul(worker, a, b);
    case DIV:
        return symbolic_div(worker, a, b);
    case MIN:
        return dim_min(worker, a, b);
    case MAX:
        return dim_max(worker, a, b);
    case MOD:
        return dim_mod(worker, a, b);
    case FMOD:
        return dim_at_most(dim_of(0), a) && dim_at_most(dim_of(0), b) ? dim_mod(worker, a, b)
                                                                      : DIM_UNKNOWN;
    default:
        return DIM_UNKNOWN;
    }
}

static Dim symbolic_arithmetic(const Inference *inference, const Dim *operands)
{
    Operation operation = operation_of(inference->call);
    Dim result = operands[0];
    for (uint32_t position = 1; position < inference->input_count; position++)
        result = combine_dims(inference->worker, operation, result, operands[position]);
    return result;
}

static void infer_arithmetic(const Inference *inference)
{
    infer_broadcast(inference, shared_dtype(inference, 0), symbolic_arithmetic);
}

/* Only the slope may broadcast. ONNX Runtime lets x do so too, but the checker then holds that the
 * result has x's shape, so what the two disagree on is unknown. */
static void infer_prelu(const Inference *inference)
{
    const Type *x = inference->inputs[0];
    infer_broadcast(inference, shared_dtype(inference, 0), NULL);
    Shape shape = shape_of(inference->outputs[0]);
    if (shape.rank != x->rank)
        shape.rank = UNKNOWN_RANK;
    for (int32_t axis = 0; axis < shape.rank; axis++)
        if (dim_is(dim_at(x, axis), 1) && !dim_is(shape.dims[axis], 1))
            shape.dims[axis] = DIM_UNKNOWN;
    output_tensor(inference, 0, inference->outputs[0]->dtype, &shape);
}

static Dim symbolic_pow(const Inference *inference, const Dim *operands)
{
    if (dim_is(operands[1], 2))
        return dim_mul(inference->worker, operands[0], operands[0]);
    return dim_is(operands[1], 1) ? operands[0] : DIM_UNKNOWN;
}

static void infer_pow(const Inference *inference)
{
    infer_broadcast(inference, inference->inputs[0]->dtype, symbolic_pow);
}

/* Runtimes raise integers to powers in doubles too, so they agree only where that is exact. */
static bool compute_pow(const Batch *batch)
{
    double powers[BATCH];
    double exponents[BATCH];
    batch_doubles(batch, 0, powers);
    batch_doubles(batch, 1, exponents);
    bool exact = true;
    for (size_t index = 0; index < batch->count; index++) {
        powers[index] = exponents[index] == 2 ? powers[index] * powers[index]
                                              : pow(powers[index], exponents[index]);
        exact &= exponents[index] >= 0 && exponents[index] < 0x1p53 && fabs(powers[index]) < 0x1p53;
    }
    if (!dtype_is_float(batch->dtype))
        return exact && dtype_is_integer(batch->dtype) && batch_store_truncated(batch, powers);
    doubles_store(batch->dtype, powers, batch->count, batch->into);
    return true;
}

static const AttributeSpec mod_attributes[] = {{"fmod", ATTRIBUTE_INT, true, 0}, {0}};

/* clang-format off */
#define ARITHMETIC(name, since, least, most, traits, specs, operation) \
    name, NULL, since, least, most, .flags = (traits), .attributes = (specs), \
     .infer = infer_arithmetic, .evaluate = evaluate_batches, \
     .compute_batch = compute_arithmetic, .detail = &(const Operation){operation}
/* clang-format on */

enum { EXACT = OP_BROADCASTS | OP_EXACT, SYMMETRIC = OP_BROADCASTS | OP_COMMUTATIVE };

static const Op ops[] = {
    {ARITHMETIC("Add", 7, 2, 2, SYMMETRIC | EXACT, NULL, ADD), .linear = {{EVERY_OPERAND}},
     .magnitude = MAGNITUDE_SUM},
    {ARITHMETIC("Div", 7, 2, 2, EXACT, NULL, DIV),
     .linear = {{FIRST_OPERAND, SECOND_OPERAND}, .divides = true}, .magnitude = MAGNITUDE_QUOTIENT},
    {ARITHMETIC("Max", 6, 1, ANY_COUNT, SYMMETRIC | EXACT, NULL, MAX),
     .magnitude = MAGNITUDE_AT_LEAST},
    {ARITHMETIC("Mean", 6, 1, ANY_COUNT, SYMMETRIC, NULL, MEAN)},
    {ARITHMETIC("Min", 6, 1, ANY_COUNT, SYMMETRIC | EXACT, NULL, MIN),
     .magnitude = MAGNITUDE_AT_MOST},
    {ARITHMETIC("Mod", 10, 2, 2, EXACT | OP_JUMPS, mod_attributes, MOD)},
    {ARITHMETIC("Mul", 7, 2, 2, SYMMETRIC | EXACT, NULL, MUL),
     .linear = {{FIRST_OPERAND, SECOND_OPERAND}}, .magnitude = MAGNITUDE_PRODUCT},
    {ARITHMETIC("Sub", 7, 2, 2, EXACT, NULL, SUB), .linear = {{EVERY_OPERAND}},
     .magnitude = MAGNITUDE_SUM},
    {ARITHMETIC("Sum", 6, 1, ANY_COUNT, SYMMETRIC, NULL, ADD), .linear = {{EVERY_OPERAND}},
     .magnitude = MAGNITUDE_SUM},
    {"Pow", NULL, 7, 2, 2, .flags = OP_BROADCASTS, .infer = infer_pow, .evaluate = evaluate_batches,
     .compute_batch = compute_pow, .magnitude = MAGNITUDE_POWER},
    {"PRelu", NULL, 7, 2, 2, .infer = infer_prelu, .evaluate = evaluate_batches,
     .compute_batch = compute_arithmetic, .detail = &(const Operation){PRELU}},
};

const OpFamily arithmetic_ops = {ops, COUNT_OF(ops)};
