/* The Reduce ops. Each is evaluated in a pass over its operand, and the sum, product, least or
 * greatest of symbolic elements is a symbolic element. */
#include "optimizer/ops/nn/reduce.h"

#include <math.h>

#include "optimizer/ops/arrays/element_reader.h"
#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

enum { RUN = 1024 };

typedef struct Reduction {
    double start;
    void (*add)(double *restrict totals, const double *restrict x, size_t count);
    double (*finish)(double total, double count); /* may be NULL */
    Dim (*add_dims)(Worker *worker, Dim total, Dim x);
    enum { TERM_PLAIN, TERM_MAGNITUDE, TERM_SQUARE, TERM_FINITE } term;
} Reduction;

bool reduced_axes(Worker *worker, const Call *call, const Type *listed, int32_t rank, Axes *axes)
{
    *axes = 0;
    Ints list = {0};
    if (rank < 0 || (listed && !dim_is(dim_at(listed, 0), 0) && !type_ints(worker, listed, &list)))
        return false;
    if (list.count)
        return axes_from_ints(list, rank, axes);
    if (rank > 0 && !call_int(call, "noop_with_empty_axes"))
        *axes = UINT64_MAX >> (MAX_RANK - rank);
    return true;
}

static void combine_elements(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Reduction *reduction = inference->call->op->detail;
    const Type *x = inference->inputs[0], *result = inference->outputs[0];
    if (!reduction->add_dims || x->dtype != DTYPE_INT64 || !x->elements || !x->element_count ||
        !dim_is(type_count(worker, result), 1))
        return;
    Dim total = x->elements[0];
    for (uint32_t at = 1; at < x->element_count; at++)
        total =
            dim_unless_wrapped(DTYPE_INT64, reduction->add_dims(worker, total, x->elements[at]));
    output_type(inference, 0, type_with_elements(worker, result, &total));
}

static void infer_reduce(const Inference *inference)
{
    const Call *call = inference->call;
    const Type *x = inference->inputs[0], *axes = input_type(inference, 1);
    bool keeps = call_int(call, "keepdims");
    Axes reduced;
    bool known = reduced_axes(inference->worker, call, axes, x->rank, &reduced);
    bool to_scalar = !keeps && !axes && !call_int(call, "noop_with_empty_axes");
    Shape result = {known || to_scalar || (keeps && x->rank >= 0) ? 0 : UNKNOWN_RANK};
    for (int32_t axis = 0; axis < x->rank; axis++) {
        if (!known)
            shape_push(&result, dim_is(x->dims[axis], 1) ? dim_of(1) : DIM_UNKNOWN);
        else if (!axes_have(reduced, axis))
            shape_push(&result, x->dims[axis]);
        else if (keeps)
            shape_push(&result, dim_of(1));
    }
    output_tensor(inference, 0, x->dtype, &result);
    combine_elements(inference);
}

/* The operand's dims, with 1 for each that is reduced. Runtimes disagree on whether an op such as
 * ReduceL2 still squares and roots when it reduces no axis, so that is refused. */
static bool kept_dims(const Evaluation *evaluation, int64_t *kept)
{
    const Reduction *reduction = evaluation->call->op->detail;
    const Tensor *x = evaluation->inputs[0], *axes = evaluation_input(evaluation, 1);
    Axes reduced;
    if (!reduced_axes(evaluation->worker, evaluation->call,
                      axes ? type_of_operand(evaluation->worker, axes) : NULL, (int32_t)x->rank,
                      &reduced))
        return false;
    for (uint32_t axis = 0; axis < x->rank; axis++)
        kept[axis] = axes_have(reduced, axis) ? 1 : x->dims[axis];
    return reduced || reduction->add_dims || !call_int(evaluation->call, "noop_with_empty_axes");
}

/* Adds each of a run's numbers to a total of its own; or all to one, half to half. It spoils `x`.
 */
static void add_run(const Reduction *reduction, double *x, size_t count, double *totals,
                    bool to_one)
{
    for (size_t at = 0; reduction->term == TERM_MAGNITUDE && at < count; at++)
        x[at] = fabs(x[at]);
    for (size_t at = 0; reduction->term == TERM_SQUARE && at < count; at++)
        x[at] *= x[at];
    for (size_t at = 0; reduction->term == TERM_FINITE && at < count; at++)
        x[at] = isinf(x[at]) ? NAN : x[at];
    for (size_t half; to_one && count > 1; count -= half) {
        half = count / 2;
        reduction->add(x, x + count - half, half);
    }
    reduction->add(totals, x, count);
}

/* A row is the last axes, as far as they are all reduced or all kept. A NaN reaches its total,
 * which is then refused. */
static bool add_rows(const Evaluation *evaluation, const int64_t *kept, double *totals)
{
    const Tensor *x = evaluation->inputs[0];
    Ints outer = tensor_dims(x);
    size_t length = 1, results = 1;
    for (; outer.count > 0; outer.count--) {
        size_t longer = length * (size_t)x->dims[outer.count - 1];
        size_t more = results * (size_t)kept[outer.count - 1];
        if (more != 1 && more != longer)
            break;
        length = longer;
        results = more;
    }
    ElementReader reader = element_reader_new(evaluation->worker, x);
    double run[RUN], magnitude = 0;
    int64_t index[MAX_RANK] = {0};
    do {
        double *row = totals + results * broadcast_offset(index, (Ints){kept, outer.count});
        for (size_t done = 0; done < length; done += RUN) {
            size_t count = length - done < RUN ? length - done : RUN;
            elements_read(&reader, count, run);
            magnitude += dtype_is_float(x->dtype) ? 0 : numbers_magnitude(run, count);
            add_run(evaluation->call->op->detail, run, count, row + (results > 1 ? done : 0),
                    results == 1);
        }
    } while (index_next(outer, index));
    return numbers_admit(evaluation, x->dtype, magnitude);
}

static bool evaluate_reduce(Evaluation *evaluation)
{
    const Reduction *reduction = evaluation->call->op->detail;
    int64_t kept[MAX_RANK];
    double *totals = kept_dims(evaluation, kept) ? numbers_out(evaluation, 0) : NULL;
    if (!totals)
        return false;
    size_t count = tensor_count(evaluation->inputs[0]), results = tensor_count(evaluation->outputs);
    for (size_t at = 0; at < results; at++)
        totals[at] = reduction->start;
    if (count > 0 && !add_rows(evaluation, kept, totals))
        return false;
    for (size_t at = 0; at < results && reduction->finish; at++)
        totals[at] = reduction->finish(totals[at], (double)count / (double)results);
    return numbers_store(evaluation, 0, totals);
}

static double sum(double total, double x)
{
    return total + x;
}

static double greater(double total, double x)
{
    return x > total || isnan(x) ? x : total;
}

static double lesser(double total, double x)
{
    return x < total || isnan(x) ? x : total;
}

static double multiply(double total, double x)
{
    return total * x;
}

/* log(exp(total) + exp(x)), without overflow. Runtimes disagree on an infinite operand, so
 * TERM_FINITE refuses it. */
static double add_exponential(double total, double x)
{
    return fmax(total, x) + log1p(exp(-fabs(total - x)));
}

/* clang-format off */
#define EACH(add) \
    static void each_##add(double *restrict totals, const double *restrict x, size_t count) \
    { \
        for (size_t at = 0; at < count; at++) \
            totals[at] = add(totals[at], x[at]); \
    }
EACH(sum) EACH(greater) EACH(lesser) EACH(multiply) EACH(add_exponential)
/* clang-format on */

static double finish_mean(double total, double count)
{
    return total / count;
}

static double finish_root(double total, double count)
{
    (void)count;
    return sqrt(total);
}

static double finish_log(double total, double count)
{
    (void)count;
    return log(total);
}

#define REDUCE_ATTRIBUTES(opset)                                                                   \
    ATTRIBUTES({"axes", ATTRIBUTE_INTS, .until = (opset), .operand = 1}, {"keepdims", INT_OR(1)},  \
               {"noop_with_empty_axes", INT_OR(0), .since = (opset)})

/* `opset` is where the axes became an operand. A Reduction follows. */
#define REDUCE(name, opset, ...)                                                                   \
    name, NULL, 1, 1, 2, 1, OP_REDUCES | OP_READS_IN_ORDER, REDUCE_ATTRIBUTES(opset),              \
        infer_reduce, evaluate_reduce, .detail = (const Reduction[])                               \
    {                                                                                              \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static const Op ops[] = {
    {REDUCE("ReduceSum", 13, 0, each_sum, NULL, dim_add), .linear = {{FIRST_OPERAND}},
     .magnitude = MAGNITUDE_TOTAL},
    {REDUCE("ReduceProd", 18, 1, each_multiply, NULL, dim_mul), .magnitude = MAGNITUDE_TOTAL},
    {REDUCE("ReduceMax", 18, -INFINITY, each_greater, NULL, dim_max)},
    {REDUCE("ReduceMin", 18, INFINITY, each_lesser, NULL, dim_min)},
    {REDUCE("ReduceMean", 18, 0, each_sum, finish_mean), .linear = {{FIRST_OPERAND}},
     .magnitude = MAGNITUDE_AVERAGE},
    {REDUCE("ReduceL1", 18, 0, each_sum, .term = TERM_MAGNITUDE), .magnitude = MAGNITUDE_TOTAL},
    {REDUCE("ReduceL2", 18, 0, each_sum, finish_root, .term = TERM_SQUARE),
     .magnitude = MAGNITUDE_LENGTH},
    {REDUCE("ReduceSumSquare", 18, 0, each_sum, .term = TERM_SQUARE), .magnitude = MAGNITUDE_TOTAL},
    {REDUCE("ReduceLogSum", 18, 0, each_sum, finish_log), .magnitude = MAGNITUDE_NORMALIZED},
    {REDUCE("ReduceLogSumExp", 18, -INFINITY, each_add_exponential, .term = TERM_FINITE),
     .magnitude = MAGNITUDE_AVERAGE},
};

const OpFamily reduce_ops = {ops, COUNT_OF(ops)};
