/* Resize and Upsample. Evaluation filters one axis after another, in a pass for each. */
#include <math.h>

#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

/* Floats hold every whole number up to this, and runtimes work out lengths in floats. */
enum { LONGEST_AXIS = 1 << 24 };

/* What the call asks of each axis of its operand. */
typedef struct Resizing {
    Shape result;
    double scales[MAX_RANK]; /* 0 where unknown */
} Resizing;

/* Upsample, and Resize at opset 10, have no region of interest and no choice of coordinates. */
static bool is_early_form(const Call *call)
{
    return call->opset < 11 || call_is(call, "Upsample");
}

static bool text_is(const Call *call, const char *attribute, const char *text)
{
    return str_is(call_string(call, attribute), text);
}

static Dim scaled_length(Worker *worker, Dim length, double scale)
{
    enum { FINEST_STEP = 64 };
    if (!(scale > 0 && scale < LONGEST_AXIS))
        return DIM_UNKNOWN;
    if (dim_is_number(length)) {
        double exact = floor((double)length.number * scale);
        bool agreed = exact == floorf((float)length.number * (float)scale);
        return agreed && exact < LONGEST_AXIS ? dim_of((int64_t)exact) : DIM_UNKNOWN;
    }
    for (int64_t divisor = 1; divisor <= FINEST_STEP; divisor *= 2) {
        double factor = scale * (double)divisor;
        if (factor == floor(factor))
            return dim_floor_div(worker, dim_mul(worker, length, dim_of((int64_t)factor)),
                                 dim_of(divisor));
    }
    return DIM_UNKNOWN;
}

/* Item `at` of the `count` scales, or 0 if it is unknown. */
static double scale_at(const Call *call, const Type *scales, uint32_t at, uint32_t count)
{
    const Attribute *listed = call_attribute(call, "scales");
    if (listed)
        return listed->count == count ? listed->floats[at] : 0;
    if (!scales || !scales->constant || scales->dtype != DTYPE_FLOAT ||
        tensor_count(&scales->constant->tensor) != count)
        return 0;
    return tensor_double_at(&scales->constant->tensor, at);
}

/* Gives all of `axes` the one scale that fits them inside, or around, the sizes asked for. */
static void keep_aspect_ratio(const Call *call, const Type *x, Ints axes, Resizing *resizing)
{
    bool inside = text_is(call, "keep_aspect_ratio_policy", "not_larger"), known = true;
    double scale = inside ? INFINITY : 0;
    for (uint32_t at = 0; at < axes.count; at++) {
        double next = resizing->scales[axes.at[at]];
        known = known && next > 0;
        scale = inside ? fmin(scale, next) : fmax(scale, next);
    }
    for (uint32_t at = 0; at < axes.count; at++) {
        double length = scale * (double)x->dims[axes.at[at]].number;
        bool clear = known && length < LONGEST_AXIS && fabs(length - round(length)) < 0.49;
        resizing->result.dims[axes.at[at]] = clear ? dim_of(llround(length)) : DIM_UNKNOWN;
        resizing->scales[axes.at[at]] = 0;
    }
}

static bool resized_axes(const Call *call, int32_t rank, int64_t *axes, uint32_t *count)
{
    Ints listed = call_ints(call, "axes");
    if (rank < 0 || listed.count > (uint32_t)rank)
        return false;
    *count = listed.count ? listed.count : (uint32_t)rank;
    for (uint32_t at = 0; at < *count; at++) {
        axes[at] = listed.count ? listed.at[at] : at;
        if (!axis_normalize(&axes[at], rank))
            return false;
    }
    return true;
}

static Resizing resizing_read(const Inference *inference)
{
    const Call *call = inference->call;
    const Type *x = inference->inputs[0], *sizes = input_type(inference, 3);
    const Type *scales = input_type(inference, is_early_form(call) ? 1 : 2);
    Resizing resizing = {shape_of(x)};
    int64_t axes[MAX_RANK];
    uint32_t count;
    if (!resized_axes(call, x->rank, axes, &count))
        return (Resizing){{UNKNOWN_RANK}};
    for (int32_t axis = 0; axis < x->rank; axis++)
        resizing.scales[axis] = 1;

    /* Runtimes disagree on whether a region of interest shrinks a scaled result. */
    bool crops = text_is(call, "coordinate_transformation_mode", "tf_crop_and_resize");
    bool sized = sizes && !dim_is(dim_at(sizes, 0), 0);
    for (uint32_t at = 0; at < count; at++) {
        Dim length = x->dims[axes[at]], *result = &resizing.result.dims[axes[at]];
        double *scale = &resizing.scales[axes[at]];
        if (sized) {
            *result = element_at(sizes, at);
            bool known = dim_is_number(*result) && dim_is_number(length) && length.number > 0;
            *scale = known ? (double)result->number / (double)length.number : 0;
        } else {
            *scale = crops ? 0 : scale_at(call, scales, at, count);
            *result = scaled_length(inference->worker, length, *scale);
        }
    }
    if (sized && call->opset >= 18 && !text_is(call, "keep_aspect_ratio_policy", "stretch"))
        keep_aspect_ratio(call, x, (Ints){axes, count}, &resizing);
    return resizing;
}

static void infer_resize(const Inference *inference)
{
    Resizing resizing = resizing_read(inference);
    output_tensor(inference, 0, inference->inputs[0]->dtype, &resizing.result);
}

typedef struct Stretch {
    const Call *call;
    double from, to, scale; /* the axis' length before and after, and the scale asked for */
} Stretch;

/* Where position `x` of the result lies in the operand. NaN where runtimes disagree. */
static double source_of(const Stretch *stretch, double x)
{
    Str mode = call_string(stretch->call, "coordinate_transformation_mode");
    double centered = (x + 0.5) / stretch->scale - 0.5, wanted = stretch->from * stretch->scale;
    bool whole = fabs(wanted - stretch->to) < 1e-4;
    if (is_early_form(stretch->call) || str_is(mode, "asymmetric"))
        return x / stretch->scale;
    if (str_is(mode, "half_pixel") || (str_is(mode, "pytorch_half_pixel") && stretch->to > 1))
        return centered;
    if (str_is(mode, "half_pixel_symmetric"))
        return centered + stretch->from / 2 * (1 - stretch->to / wanted);
    if (str_is(mode, "align_corners") && whole)
        return stretch->to == 1 ? 0 : x * (stretch->from - 1) / (stretch->to - 1);
    return NAN;
}

/* The position nearest to `source`, or NaN if rounding in floats could choose another. */
static double nearest_to(const Stretch *stretch, double source)
{
    Str mode = call_string(stretch->call, "nearest_mode");
    if (is_early_form(stretch->call))
        mode = stretch->scale < 1 ? STR("") : STR("floor");
    bool ties_up = str_is(mode, "round_prefer_ceil"),
         ties_down = str_is(mode, "round_prefer_floor");
    source += ties_up ? 0.5 : ties_down ? -0.5 : 0;
    double margin = fabs(source - round(source));
    bool is_tie = margin == 0 && (source == 0 || (float)stretch->scale == stretch->scale);
    if (text_is(stretch->call, "coordinate_transformation_mode", "half_pixel_symmetric"))
        is_tie = is_tie && stretch->from * stretch->scale == stretch->to;
    if (!is_tie && margin < 1e-6 * (stretch->from + 1))
        return NAN;
    if (ties_up || str_is(mode, "floor"))
        return floor(source);
    return ties_down || str_is(mode, "ceil") ? ceil(source) : NAN;
}

static double cubic_weight(double distance, double a)
{
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/* The elements of the operand that one element of the result mixes. */
typedef struct Filter {
    uint32_t count;
    size_t positions[4];
    double weights[4];
} Filter;

static bool filter_at(const Stretch *stretch, double x, Filter *filter)
{
    const Call *call = stretch->call;
    double source = source_of(stretch, x), total = 0;
    filter->count = text_is(call, "mode", "cubic") ? 4 : text_is(call, "mode", "linear") ? 2 : 1;
    if (filter->count == 1)
        source = text_is(call, "mode", "nearest") ? nearest_to(stretch, source) : NAN;
    if (isnan(source))
        return false;
    for (uint32_t at = 0; at < filter->count; at++) {
        double position = floor(source) + at - (filter->count == 4);
        double inside = fmax(0, fmin(position, stretch->from - 1)), gap = fabs(source - position);
        double weight =
            filter->count == 4 ? cubic_weight(gap, call_float(call, "cubic_coeff_a")) : 1 - gap;
        if (filter->count == 4 && inside != position && call_int(call, "exclude_outside"))
            weight = 0;
        filter->positions[at] = (size_t)inside;
        filter->weights[at] = weight;
        total += weight;
    }
    for (uint32_t at = 0; at < filter->count; at++)
        filter->weights[at] /= total;
    return true;
}

/* Resizes `numbers` along one axis, and updates their `dims`. NULL if it is refused. */
static double *resize_axis(Evaluation *evaluation, const Stretch *stretch, const double *numbers,
                           uint32_t axis, int64_t *dims)
{
    enum { STEPS_FOR_A_FILTER = 512 };
    Tensor shape = {.rank = evaluation->inputs[0]->rank, .dims = dims};
    Lines from, to;
    lines_along(&shape, axis, &from);
    dims[axis] = (int64_t)stretch->to;
    double *resized = numbers_new(evaluation, tensor_dims(&shape));
    if (!resized || !lines_along(&shape, axis, &to) ||
        !evaluation_spend(evaluation, to.length * STEPS_FOR_A_FILTER))
        return NULL;
    for (size_t x = 0; x < to.length; x++) {
        Filter filter;
        if (!filter_at(stretch, (double)x, &filter))
            return NULL;
        for (size_t line = 0; line < to.count; line++) {
            const double *source = numbers + line_start(from, line);
            double sum = -0.0;
            for (uint32_t at = 0; at < filter.count; at++)
                sum += filter.weights[at] * source[filter.positions[at] * from.stride];
            resized[line_start(to, line) + x * to.stride] = sum;
        }
    }
    return resized;
}

static bool evaluate_resize(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    const Tensor *x = evaluation->inputs[0];
    size_t count;
    if (!evaluation_count(evaluation, 0, &count) || !count || call_int(call, "antialias") ||
        text_is(call, "coordinate_transformation_mode", "tf_crop_and_resize") ||
        !(dtype_is_float(x->dtype) || text_is(call, "mode", "nearest")))
        return false;
    Inference inference = inference_for(evaluation);
    Resizing resizing = resizing_read(&inference);
    const double *numbers = numbers_in(evaluation, 0);
    int64_t dims[MAX_RANK];
    for (uint32_t axis = 0; axis < x->rank; axis++)
        dims[axis] = x->dims[axis];
    for (uint32_t axis = 0; axis < x->rank && numbers; axis++) {
        Stretch stretch = {call, (double)dims[axis], (double)resizing.result.dims[axis].number,
                           resizing.scales[axis]};
        /* Some runtimes skip an axis whose length stays, whatever its scale. */
        if (stretch.scale == 0 || (stretch.scale == 1) != (stretch.from == stretch.to))
            return false;
        if (stretch.scale != 1)
            numbers = resize_axis(evaluation, &stretch, numbers, axis, dims);
    }
    return numbers && numbers_give(evaluation, 0, numbers, count);
}

static const AttributeSpec resize_attributes[] = {
    {"mode", STRING_OR("nearest")},
    {"coordinate_transformation_mode", STRING_OR("half_pixel"), .since = 11},
    {"cubic_coeff_a", FLOAT_OR(-0.75F), .since = 11},
    {"exclude_outside", INT_OR(0), .since = 11},
    {"extrapolation_value", FLOAT_OR(0), .since = 11},
    {"nearest_mode", STRING_OR("round_prefer_floor"), .since = 11},
    {"antialias", INT_OR(0), .since = 18},
    {"axes", ATTRIBUTE_INTS, .since = 18},
    {"keep_aspect_ratio_policy", STRING_OR("stretch"), .since = 18},
    {0},
};

static const Op ops[] = {
    {"Resize", NULL, 10, 1, 4, 1, OP_RESAMPLES, resize_attributes, infer_resize, evaluate_resize,
     .fails = resize_fails},
    {"Upsample", NULL, 7, 1, 2, 1, OP_RESAMPLES,
     ATTRIBUTES({"mode", STRING_OR("nearest")}, {"scales", ATTRIBUTE_FLOATS, .until = 9}),
     infer_resize, evaluate_resize},
};

const OpFamily resize_ops = {ops, COUNT_OF(ops)};
