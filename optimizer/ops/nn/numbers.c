#include "optimizer/ops/nn/numbers.h"

#include <math.h>

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/infer/broadcast.h"
#include "optimizer/ops/infer/infer.h"

/* A double holds every integer up to this, with a bit to spare. */
static const double exact_limit = 0x1p52;

bool spend_for_each(Evaluation *evaluation, Ints dims, uint64_t factor)
{
    uint64_t steps = factor;
    for (uint32_t axis = 0; axis < dims.count; axis++)
        if (dims.at[axis] && __builtin_mul_overflow(steps, (uint64_t)dims.at[axis], &steps))
            return false;
    return evaluation_spend(evaluation, steps);
}

Inference inference_for(const Evaluation *evaluation)
{
    const Type **types = SCRATCH(evaluation->worker, const Type *, evaluation->input_count);
    for (uint32_t at = 0; at < evaluation->input_count; at++)
        if (evaluation->inputs[at])
            types[at] = type_of_operand(evaluation->worker, evaluation->inputs[at]);
    return (Inference){evaluation->worker, evaluation->call, types, evaluation->input_count};
}

size_t broadcast_offset(const int64_t *index, Ints dims)
{
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < dims.count; axis++)
        offset = offset * dims.at[axis] + (dims.at[axis] == 1 ? 0 : index[axis]);
    return (size_t)offset;
}

/* Each byte counts as a step, which bounds the memory too. */
double *numbers_new(Evaluation *evaluation, Ints dims)
{
    if (!spend_for_each(evaluation, dims, sizeof(double)))
        return NULL;
    return SCRATCH(evaluation->worker, double, count_from(dims, 0));
}

/* A sum in eight parts, which vectorizes and has the same bits on every machine. */
static inline __attribute__((always_inline)) double sum_of(const double *numbers, size_t count,
                                                           double center, double (*term)(double))
{
    enum { PARTS = 8 };
    double parts[PARTS] = {0}, sum = 0;
    size_t at = 0;
    for (; at + PARTS <= count; at += PARTS)
        for (size_t part = 0; part < PARTS; part++)
            parts[part] += term(numbers[at + part] - center);
    for (size_t part = 0; part < PARTS; part++)
        sum += parts[part];
    for (; at < count; at++)
        sum += term(numbers[at] - center);
    return sum;
}

static double itself(double number)
{
    return number;
}

static double square(double number)
{
    return number * number;
}

double numbers_sum(const double *numbers, size_t count)
{
    return sum_of(numbers, count, 0, itself);
}

double numbers_magnitude(const double *numbers, size_t count)
{
    return sum_of(numbers, count, 0, fabs);
}

double numbers_squares(const double *numbers, size_t count, double center)
{
    return sum_of(numbers, count, center, square);
}

Moments numbers_moments(const double *numbers, size_t count, bool centered, double epsilon)
{
    double mean = centered ? numbers_sum(numbers, count) / (double)count : 0;
    return (Moments){mean,
                     1 / sqrt(numbers_squares(numbers, count, mean) / (double)count + epsilon)};
}

bool numbers_admit(const Evaluation *evaluation, Dtype dtype, double magnitude)
{
    if (dtype_is_float(dtype))
        return !isnan(magnitude);
    return (call_has(evaluation->call, OP_CONTRACTS) ? square(magnitude) : magnitude) < exact_limit;
}

double *numbers_in(Evaluation *evaluation, uint32_t position)
{
    const Tensor *tensor = evaluation_input(evaluation, position);
    if (!tensor || dtype_facts(tensor->dtype)->class_ == CLASS_OTHER)
        return NULL;
    double *numbers = numbers_new(evaluation, tensor_dims(tensor));
    if (!numbers)
        return NULL;
    size_t count = tensor_count(tensor);
    doubles_load(tensor->dtype, tensor->data, count, numbers);
    return numbers_admit(evaluation, tensor->dtype, numbers_magnitude(numbers, count)) ? numbers
                                                                                       : NULL;
}

const double *numbers_spread(Evaluation *evaluation, uint32_t position, Ints dims, double absent)
{
    const Tensor *tensor = evaluation_input(evaluation, position);
    Ints from = tensor ? tensor_dims(tensor) : (Ints){0};
    double *source = tensor ? numbers_in(evaluation, position) : numbers_new(evaluation, from);
    if (!source || !spend_for_each(evaluation, dims, sizeof(double)))
        return NULL;
    if (!tensor)
        *source = absent;
    return broadcast_items(evaluation->worker, source, sizeof(double), from, dims);
}

const double *numbers_counted(Evaluation *evaluation, uint32_t position, int64_t count,
                              double absent)
{
    const Tensor *tensor = evaluation_input(evaluation, position);
    if (!tensor)
        return numbers_spread(evaluation, position, (Ints){&count, 1}, absent);
    return tensor_count(tensor) == (size_t)count ? numbers_in(evaluation, position) : NULL;
}

double *numbers_out(Evaluation *evaluation, uint32_t position)
{
    if (dtype_facts(evaluation->types[position]->dtype)->class_ == CLASS_OTHER ||
        !evaluation_output(evaluation, position))
        return NULL;
    return numbers_new(evaluation, tensor_dims(&evaluation->outputs[position]));
}

static bool dtype_holds(Dtype dtype, const double *numbers, size_t count)
{
    const DtypeFacts *facts = dtype_facts(dtype);
    if (facts->class_ == CLASS_FLOAT)
        return !isnan(numbers_magnitude(numbers, count));
    bool is_signed = facts->class_ == CLASS_SIGNED;
    int bits = facts->class_ == CLASS_BOOL ? 1 : facts->bits - is_signed;
    double limit = fmin(ldexp(1, bits), exact_limit), least = is_signed ? -limit : 0;
    for (const double *number = numbers; number < numbers + count; number++)
        if (!(*number == floor(*number) && *number < limit && *number >= least))
            return false;
    return true;
}

bool numbers_store(Evaluation *evaluation, uint32_t position, const double *numbers)
{
    const Tensor *output = &evaluation->outputs[position];
    if (!dtype_holds(output->dtype, numbers, tensor_count(output)))
        return false;
    doubles_store(output->dtype, numbers, tensor_count(output), (void *)output->data);
    return true;
}

bool numbers_give(Evaluation *evaluation, uint32_t position, const double *numbers, size_t count)
{
    if (position >= evaluation->call->output_count)
        return true;
    return dtype_facts(evaluation->types[position]->dtype)->class_ != CLASS_OTHER &&
           evaluation_output(evaluation, position) &&
           tensor_count(&evaluation->outputs[position]) == count &&
           numbers_store(evaluation, position, numbers);
}

bool lines_along(const Tensor *tensor, int64_t axis, Lines *lines)
{
    if (!axis_normalize(&axis, tensor->rank))
        return false;
    Ints dims = tensor_dims(tensor);
    size_t stride = count_from(dims, (uint32_t)axis + 1);
    *lines = (Lines){(size_t)dims_product(dims, 0, (uint32_t)axis) * stride, (size_t)dims.at[axis],
                     stride};
    return true;
}

bool lines_from(const Tensor *tensor, int64_t axis, Lines *lines)
{
    if (!axis_normalize(&axis, tensor->rank))
        return false;
    Ints dims = tensor_dims(tensor);
    *lines =
        (Lines){(size_t)dims_product(dims, 0, (uint32_t)axis), count_from(dims, (uint32_t)axis), 1};
    return true;
}

void lines_log_softmax(Lines lines, double *numbers)
{
    size_t end = lines.length * lines.stride;
    for (size_t line = 0; line < lines.count; line++) {
        double *x = numbers + line_start(lines, line), greatest = -INFINITY, sum = 0;
        for (size_t at = 0; at < end; at += lines.stride)
            greatest = fmax(greatest, x[at]);
        for (size_t at = 0; at < end; at += lines.stride)
            sum += exp(x[at] - greatest);
        double log_sum = log(sum);
        for (size_t at = 0; at < end; at += lines.stride)
            x[at] = x[at] - greatest - log_sum;
    }
}
