/* The evaluators of this folder compute in double, whatever the dtype, and round once at the end.
 *
 * Three refusals keep that right. Runtimes disagree on NaN in maxima, sorts and softmaxes, so none
 * may come in or go out, except through the norms of channels.c. Integers come in only while every
 * sum of them, or of products of two, is exact. And an integer goes out only if it is whole and
 * fits its dtype. */
#ifndef REGRAFT_OPS_NN_NUMBERS_H
#define REGRAFT_OPS_NN_NUMBERS_H

#include "optimizer/ops/arrays/strided.h"
#include "optimizer/ops/infer/evaluate.h"

/* The inference that came before an evaluation, for evaluators that share code with it. It has no
 * outputs. */
Inference inference_for(const Evaluation *evaluation);

/* Zeros for a tensor with these dims, in scratch memory. NULL if that is too much work. */
double *numbers_new(Evaluation *evaluation, Ints dims);

/* Sums: of the numbers, of their absolute values, and of the squares of their distances. */
double numbers_sum(const double *numbers, size_t count);
double numbers_magnitude(const double *numbers, size_t count);
double numbers_squares(const double *numbers, size_t count, double center);

typedef struct Moments {
    double mean, inverse_deviation;
} Moments;

/* What gives the numbers a mean square of 1, after a mean of 0 if they are to be `centered`. */
Moments numbers_moments(const double *numbers, size_t count, bool centered, double epsilon);

/* Whether an operand may come in whose absolute values add up to `magnitude`. */
bool numbers_admit(const Evaluation *evaluation, Dtype dtype, double magnitude);

/* The elements of an operand, in scratch memory. NULL if it is omitted or refused. */
double *numbers_in(Evaluation *evaluation, uint32_t position);

/* The same, broadcast to `dims`. An omitted operand stands for `absent` everywhere. */
const double *numbers_spread(Evaluation *evaluation, uint32_t position, Ints dims, double absent);

/* The same, for an operand that must have exactly `count` elements. */
const double *numbers_counted(Evaluation *evaluation, uint32_t position, int64_t count,
                              double absent);

/* Makes an output, and returns zeros in scratch memory to compute it in. NULL if it is refused. */
double *numbers_out(Evaluation *evaluation, uint32_t position);

/* Rounds `numbers` into an output that `numbers_out` has made. */
bool numbers_store(Evaluation *evaluation, uint32_t position, const double *numbers);

/* Makes an output and stores it, if the call has it. `numbers` holds `count` elements. */
bool numbers_give(Evaluation *evaluation, uint32_t position, const double *numbers, size_t count);

/* Asks for `factor` steps of work for each element of a tensor with these dims. An empty dim
 * counts as 1, since the loops around it still run. */
bool spend_for_each(Evaluation *evaluation, Ints dims, uint64_t factor);

/* The number of elements in the dims from `first` on. */
static inline size_t count_from(Ints dims, uint32_t first)
{
    return (size_t)dims_product(dims, first, dims.count);
}

static inline Ints dims_from(Ints dims, uint32_t first)
{
    return (Ints){dims.at + first, dims.count - first};
}

/* Where `index` lies in a tensor with these dims. Dims of 1 broadcast. */
size_t broadcast_offset(const int64_t *index, Ints dims);

/* A tensor seen as `count` lines along one axis, each of `length` elements `stride` apart. */
typedef struct Lines {
    size_t count, length, stride;
} Lines;

/* False if the axis, which may count from the end, is out of range. */
bool lines_along(const Tensor *tensor, int64_t axis, Lines *lines);

/* The same for lines that run over `axis` and every later one. */
bool lines_from(const Tensor *tensor, int64_t axis, Lines *lines);

static inline size_t line_start(Lines lines, size_t line)
{
    return line / lines.stride * lines.length * lines.stride + line % lines.stride;
}

/* Turns each line into the logarithm of its softmax. */
void lines_log_softmax(Lines lines, double *numbers);

#endif
