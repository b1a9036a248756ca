/* Errors are counted in roundings: a step whose result is v is off by up to |v| of them.
 *
 * After each step the value is x * factor + term. Seen from the last step, all those values differ
 * only in their terms, and no x brings them all near zero. So the original is off by about the
 * distance between the terms of the steps that round, at the least. The regrouped form rounds
 * x * factor, which is as large as the term where the two cancel. That is what is compared:
 *
 *     (x - 100) * 1e6 + 0.25    rounds at terms 0.25 apart; regrouped, it is off by 1e8
 *     (x * 3 - 100) * 0.1       rounds at terms 10 apart; regrouped, it is off by 10 */
#include "optimizer/passes/digits.h"

#include <float.h>
#include <math.h>

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/fold/batch.h"
#include "optimizer/ops/fold/boxes.h"
#include "optimizer/passes/building.h"
#include "optimizer/passes/precision/extents.h"

enum {
    MOST_ELEMENTS = 1 << 18, /* that steps are judged on */
    FEW_WEIGHTS = 4096,      /* that cost nothing to read one by one */
    DEEPEST_LOOK = 6,        /* ops beneath a value in which `is_rounded` looks for a rounding */
};

typedef struct Precision {
    double rounding; /* the relative error of one */
    double least_normal;
    double slack;    /* how many times the original's error is not yet much more */
    double top_term; /* past it, adding a term rounds a value of ordinary size, maybe on purpose */
    double top_factor; /* up to it, and down to its reciprocal, factors are far from the limits */
} Precision;

static const Precision *precision_of(Dtype dtype)
{
    static const Precision precisions[] = {
        [DTYPE_DOUBLE] = {0x1p-53, DBL_MIN, 16, 1024, 0x1p32},
        [DTYPE_FLOAT] = {0x1p-24, FLT_MIN, 16, 1024, 0x1p32},
        [DTYPE_FLOAT16] = {0x1p-11, 0x1p-14, 4, 32, 0x1p14},
        [DTYPE_BFLOAT16] = {0x1p-8, FLT_MIN, 4, 16, 0x1p32},
    };
    return &precisions[dtype];
}

static double larger(double a, double b)
{
    return b > a ? b : a;
}

static bool is_moderate(const Precision *precision, double factor)
{
    return fabs(factor) <= precision->top_factor && fabs(factor) * precision->top_factor >= 1;
}

/* Whether multiplying by it never rounds: it is zero or a power of two. */
static bool is_exact_factor(double factor)
{
    uint64_t bits;
    memcpy(&bits, &factor, sizeof bits);
    return bits << 12 == 0;
}

static double rounded_to(Dtype dtype, double number)
{
    uint64_t element = 0;
    element_set_double(dtype, &element, 0, number);
    return tensor_double_at(&(Tensor){dtype, .data = &element}, 0);
}

static double *doubles_of(Worker *worker, const Tensor *tensor)
{
    double *numbers = SCRATCH(worker, double, tensor_count(tensor));
    doubles_load(tensor->dtype, tensor_loaded(worker, tensor).data, tensor_count(tensor), numbers);
    return numbers;
}

/* One element of x * factor + term, on its way through the steps. */
typedef struct Element {
    double factor, term;
    double lost;      /* what `term` lacks, since its sums round even in a double */
    double largest;   /* the largest that the term has been */
    double low, high; /* the range of the terms at which the original rounds, if it `rounds` */
    double last;      /* the term that the latest step added, if it added one */
    double spread;
    size_t last_count; /* of the constant that `last` is from */
    uint32_t terms;
    bool rounds;
    bool distributes; /* a factor that rounds was applied to a term */
    bool in_weights, divides;
    bool extreme; /* a factor, or a product of them, is not moderate */
} Element;

static void note_rounding(Element *element)
{
    element->low = element->rounds && element->low < element->term ? element->low : element->term;
    element->high = element->rounds ? larger(element->high, element->term) : element->term;
    element->rounds = true;
}

static void add_term(Element *element, double term, size_t count)
{
    if (term == 0)
        return;
    double sum = element->term + term, taken = sum - element->term;
    element->lost += (element->term - (sum - taken)) + (term - taken); /* Knuth's two-sum */
    element->term = sum;
    element->largest = larger(element->largest, larger(fabs(term), fabs(element->term)));
    element->last = fabs(term);
    element->last_count = count;
    element->terms++;
    note_rounding(element);
}

static void apply_factor(Element *element, const Precision *precision, double factor, bool rounds)
{
    double low = element->low * factor, high = element->high * factor;
    element->low = factor < 0 ? high : low;
    element->high = factor < 0 ? low : high;
    element->term *= factor;
    element->lost *= factor;
    element->largest *= fabs(factor);
    element->factor *= factor;
    element->last = 0;
    element->extreme |= factor != 0 && !is_moderate(precision, factor);
    element->extreme |= element->factor != 0 && !is_moderate(precision, element->factor);
    if (!rounds)
        return;
    element->distributes |= element->terms > 0;
    note_rounding(element);
}

static void take_step(Element *element, const Precision *precision, AffineOp op, double number,
                      size_t count)
{
    element->in_weights |= op == AFFINE_LAYER;
    element->divides |= op == AFFINE_DIV;
    if (op == AFFINE_SPREAD)
        element->spread = fabs(number);
    else if (op == AFFINE_ADD || op == AFFINE_SUB)
        add_term(element, op == AFFINE_ADD ? number : -number, count);
    else
        apply_factor(element, precision, op == AFFINE_DIV ? 1 / number : number,
                     op == AFFINE_LAYER || !is_exact_factor(number));
}

static bool element_keeps_digits(const Element *element, Dtype dtype)
{
    const Precision *precision = precision_of(dtype);
    if (!isfinite(element->factor) || isnan(element->term))
        return false;
    if (!element->in_weights && (element->extreme || (element->divides && element->factor == 0)))
        return false;
    if (element->terms < 2 && !element->distributes)
        return isinf(element->last) || element->largest <= dtype_largest(dtype);
    if (element->largest > precision->top_term)
        return false;
    double off = rounded_to(dtype, element->term) - element->term - element->lost;
    double error = element->distributes ? element->largest : fabs(off) / precision->rounding;
    double allowed = error / precision->slack - element->spread;
    /* A last term that drowns in the others may be there to keep the result from zero. But of n
     * ordinary terms, one is n times smaller than the rest by chance. */
    return allowed <= element->high - element->low &&
           (element->last == 0 || allowed <= element->last * (double)element->last_count);
}

/* The dims that the constants broadcast to, last axis first. Returns the number of elements, or
 * SIZE_MAX if they do not broadcast or are too many. */
static size_t broadcast_dims(const Affine *affine, size_t dims[MAX_RANK])
{
    size_t count = 1;
    for (uint32_t back = 0; back < MAX_RANK; back++) {
        dims[back] = 1;
        for (const AffineStep *step = affine->steps; step < affine->steps + affine->count; step++) {
            const Tensor *tensor = step->constant;
            size_t dim = back < tensor->rank ? (size_t)tensor->dims[tensor->rank - 1 - back] : 1;
            if (dim > MOST_ELEMENTS || (dim != 1 && dims[back] != 1 && dim != dims[back]))
                return SIZE_MAX;
            dims[back] = dim == 1 ? dims[back] : dim;
        }
        count *= dims[back];
        if (count > MOST_ELEMENTS)
            return SIZE_MAX;
    }
    return count;
}

/* The element of the tensor that is broadcast to `index`. */
static size_t source_index(const Tensor *tensor, const size_t *dims, size_t index)
{
    size_t source = 0, stride = 1;
    for (uint32_t back = 0; back < tensor->rank; index /= dims[back++]) {
        size_t dim = (size_t)tensor->dims[tensor->rank - 1 - back];
        source += index % dim * stride;
        stride *= dim;
    }
    return source;
}

bool affine_keeps_digits(Worker *worker, const Affine *affine)
{
    size_t dims[MAX_RANK], counts[MOST_AFFINE_STEPS], total = broadcast_dims(affine, dims);
    const double *numbers[MOST_AFFINE_STEPS];
    Dtype dtype = affine->dtype; /* a norm may keep its constants in a narrower one */
    if (total == 0 || total == SIZE_MAX || !dtype_is_float(dtype))
        return false;
    for (uint32_t at = 0; at < affine->count; at++) {
        const Tensor *constant = affine->steps[at].constant;
        if (!dtype_is_float(constant->dtype))
            return false;
        dtype = dtype_size(constant->dtype) < dtype_size(dtype) ? constant->dtype : dtype;
        counts[at] = tensor_count(constant);
        numbers[at] = doubles_of(worker, constant);
    }
    for (size_t index = 0; index < total; index++) {
        Element element = {.factor = 1, .rounds = affine->rounded};
        for (uint32_t at = 0; at < affine->count; at++) {
            const AffineStep *step = &affine->steps[at];
            size_t source = counts[at] == total ? index
                            : counts[at] == 1   ? 0
                                                : source_index(step->constant, dims, index);
            take_step(&element, precision_of(dtype), step->op, numbers[at][source], counts[at]);
        }
        if (!element_keeps_digits(&element, dtype))
            return false;
    }
    return true;
}

/* Such factors overflow nothing, and a weight that they make subnormal loses less than the slack.
 */
static bool only_shrink_a_little(Dtype dtype, const double *factors, size_t count)
{
    bool holds = dtype != DTYPE_FLOAT16; /* whose ordinary weights lie near the subnormal ones */
    for (size_t index = 0; index < count; index++)
        holds &=
            fabs(factors[index]) <= 1 && fabs(factors[index]) * precision_of(dtype)->slack >= 1;
    return holds;
}

/* Whether no factor can bring any weight near a limit of its dtype. That holds for nearly all
 * trained weights, and is found much faster than the peaks below. */
static bool has_ample_room(Worker *worker, const Tensor *weights, const double *factors,
                           size_t count)
{
    if (!dtype_computes_in_float(weights->dtype) || tensor_count(weights) <= FEW_WEIGHTS)
        return false;
    if (only_shrink_a_little(weights->dtype, factors, count))
        return true;
    Extent extent = extent_of_tensor(worker, weights);
    double least = precision_of(weights->dtype)->least_normal, most = dtype_largest(weights->dtype);
    for (size_t index = 0; index < count; index++) {
        double factor = fabs(factors[index]);
        if (factor * extent.peak > most || (factor != 0 && factor * fmin(extent.least, 1) < least))
            return false;
    }
    return !extent.has_others;
}

/* The weights as rows and columns of kernels, and the largest scaled weight of each. */
typedef struct Peaks {
    size_t rows, columns, kernel, group_rows;
    double *of_rows, *of_columns; /* each group has columns of its own */
    const double *factors;
    size_t row_step, column_step; /* from one factor to the next: 0 or 1 */
} Peaks;

/* Takes in weights of one row, which start at its element `first`. */
static void note_peaks(const Peaks *peaks, size_t row, size_t first, const double *weights,
                       size_t count)
{
    size_t column = row / peaks->group_rows * peaks->columns + first / peaks->kernel;
    double of_row = peaks->of_rows[row];
    for (size_t index = 0, left = peaks->kernel - first % peaks->kernel; index < count; index++) {
        double factor = peaks->factors[row * peaks->row_step + column * peaks->column_step];
        double scaled = fabs(weights[index] * factor);
        if (scaled == 0 && weights[index] != 0 && factor != 0) /* even a double underflows */
            scaled = DBL_TRUE_MIN;
        of_row = larger(of_row, scaled);
        peaks->of_columns[column] = larger(peaks->of_columns[column], scaled);
        if (--left == 0) {
            left = peaks->kernel;
            column++;
        }
    }
    peaks->of_rows[row] = of_row;
}

static void find_peaks(Worker *worker, const Tensor *weights, const Peaks *peaks)
{
    size_t width = dtype_size(weights->dtype), row_length = peaks->columns * peaks->kernel;
    Scan scan = scan_new(worker, weights);
    for (size_t index = 0; index < scan.count; index++) {
        ScratchMark mark = scratch_mark(worker);
        Box box = scan_box(&scan, index);
        const char *data = box_loaded(worker, &scan.tensor, &box, false);
        size_t run = box_run(&box, tensor_dims(weights));
        for (size_t at = 0, count = box_count(&box), length; at < count; at += length) {
            double numbers[BATCH];
            size_t element = box_element(&box, tensor_dims(weights), at);
            length = row_length - element % row_length;
            length = length < run - at % run ? length : run - at % run;
            length = length < BATCH ? length : BATCH;
            doubles_load(weights->dtype, data + at * width, length, numbers);
            note_peaks(peaks, element / row_length, element % row_length, numbers, length);
        }
        scratch_reset(worker, mark);
    }
}

static bool any_below(const double *numbers, size_t count, double least)
{
    for (size_t index = 0; index < count; index++)
        if (numbers[index] != 0 && fabs(numbers[index]) < least)
            return true;
    return false;
}

/* A weight may become subnormal beside a larger one in its row and another in its column, since
 * what it loses is then less than their rounding. */
bool weights_keep_digits(Worker *worker, const Scaling *scaling)
{
    const Tensor *weights = scaling->weights;
    size_t count = tensor_count(scaling->factors), groups = (size_t)scaling->groups;
    Peaks peaks = {weights->rank > 0 ? (size_t)weights->dims[0] : 1,
                   weights->rank > 1 ? (size_t)weights->dims[1] : 1};
    if (!dtype_is_float(weights->dtype) || !dtype_is_float(scaling->factors->dtype) ||
        weights->size == 0 || scaling->groups < 1 || peaks.rows % groups != 0 ||
        (count != 1 && count != (scaling->axis == 0 ? peaks.rows : groups * peaks.columns)))
        return false;
    peaks.factors = doubles_of(worker, scaling->factors);
    for (size_t index = 0; index < count; index++)
        if (!isfinite(peaks.factors[index]))
            return false;
    if (has_ample_room(worker, weights, peaks.factors, count))
        return true;

    peaks.kernel = tensor_count(weights) / peaks.rows / peaks.columns;
    peaks.group_rows = peaks.rows / groups;
    peaks.row_step = count > 1 && scaling->axis == 0;
    peaks.column_step = count > 1 && scaling->axis != 0;
    size_t lines = peaks.rows + groups * peaks.columns;
    peaks.of_rows = SCRATCH(worker, double, lines);
    peaks.of_columns = peaks.of_rows + peaks.rows;
    find_peaks(worker, weights, &peaks);
    double peak = 0;
    for (size_t row = 0; row < peaks.rows; row++)
        peak = larger(peak, peaks.of_rows[row]);
    const Precision *precision = precision_of(weights->dtype);
    if (peak > dtype_largest(weights->dtype))
        return false;
    if (scaling->normalizes && weights->dtype != DTYPE_FLOAT16 && is_moderate(precision, peak))
        return true;
    return !any_below(peaks.of_rows, lines, precision->least_normal) &&
           !any_below(peaks.factors, count, precision_of(scaling->factors->dtype)->least_normal);
}

/* A float16 has little room, and exporters place its factors with care, so there a factor may only
 * shrink values sooner. */
bool factor_may_move(Dtype dtype, double factor)
{
    factor = fabs(factor);
    return dtype == DTYPE_FLOAT16 ? factor >= 0x1p-7 && factor <= 1
                                  : factor >= 0x1p-14 && factor <= 0x1p14;
}

static bool is_rounding_factor(const Node *node)
{
    if (node->kind != NODE_CONSTANT)
        return true;
    const Tensor *tensor = &node->constant->tensor;
    if (tensor->deferred || tensor_count(tensor) > FEW_WEIGHTS || !dtype_is_float(tensor->dtype))
        return false;
    for (size_t index = 0, count = tensor_count(tensor); index < count; index++)
        if (is_exact_factor(tensor_double_at(tensor, index)))
            return false;
    return true;
}

static bool rounds_within(const Builder *builder, Value value, uint32_t depth)
{
    if (value == NO_VALUE || depth == 0)
        return false;
    const Node *node = builder_node(builder, value);
    if (node->kind == NODE_OUTPUT)
        return rounds_within(builder, node->operands[0], depth);
    if (node->kind != NODE_CALL || call_has(node->call, OP_QUANTIZES))
        return false;
    Value first = node_input(node, 0), second = node_input(node, 1);
    unsigned linear = call_linearity(node->call).sets[0];
    bool scales_by_weights = linear & SECOND_OPERAND && !(linear & FIRST_OPERAND) &&
                             !call_has(node->call, OP_BROADCASTS);
    if (call_has(node->call, OP_CONTRACTS) || scales_by_weights) /* a product or a norm */
        return true;
    bool multiplies = call_multiplies(node->call);
    if (multiplies && first != NO_VALUE && second != NO_VALUE &&
        is_rounding_factor(builder_node(builder, first)) &&
        is_rounding_factor(builder_node(builder, second)))
        return true;
    if (multiplies || call_adds(node->call))
        return rounds_within(builder, first, depth - 1) ||
               rounds_within(builder, second, depth - 1);
    return (call_has(node->call, OP_MOVES | OP_RESHAPES) ||
            (linear == FIRST_OPERAND && call_has(node->call, OP_EXACT))) &&
           rounds_within(builder, first, depth - 1);
}

bool is_rounded(const Builder *builder, Value value)
{
    return rounds_within(builder, value, DEEPEST_LOOK);
}
