/* Pools. Evaluating one costs a step for each element under each window. */
#include <math.h>

#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/nn/numbers.h"
#include "optimizer/ops/nn/window.h"

/* Whether rounding up never adds a window that starts past the input's end. */
static bool windows_start_inside(const WindowAxis *axis, Dim length, Dim places)
{
    if (axis->stride <= window_reach(axis) - axis->after)
        return true;
    return dim_is_number(length) && dim_is_number(places) && length.number > 0 &&
           places.number - 1 <= (length.number - 1 + axis->before) / axis->stride;
}

/* ONNX Runtime still gives one place to a window that overhangs its padded input by less than a
 * stride. `places` is what the standard gives. */
static Dim with_overhang(Worker *worker, const WindowAxis *axis, Dim length, Dim places)
{
    int64_t shortest = window_reach(axis) - axis->before - axis->after;
    if (shortest <= 1 || axis->stride == 1 || dim_is_number(length))
        return places;
    if (shortest <= axis->stride)
        return dim_max(worker, places, dim_of(1));
    Dim lenient =
        dim_floor_div(worker, dim_add(worker, length, dim_of(2 * axis->stride - 1 - shortest)),
                      dim_of(axis->stride));
    return dim_max(worker, places, dim_min(worker, lenient, dim_of(1)));
}

static Dim pooled_length(const Inference *inference, const Window *window, uint32_t axis)
{
    const WindowAxis *along = &window->axes[axis];
    bool round_up = call_int(inference->call, "ceil_mode") && along->stride > 1;

    /* Runtimes disagree on automatic padding with dilation or with rounding up. */
    if ((window_pads_same(window) && along->dilation > 1) ||
        (window->padding != PADDING_GIVEN && round_up))
        return DIM_UNKNOWN;
    Dim length = dim_at(inference->inputs[0], axis + 2);
    Dim places = window_places(inference->worker, window, axis, length, round_up);
    if (!round_up)
        return window_pads_same(window) ? places
                                        : with_overhang(inference->worker, along, length, places);
    if (windows_start_inside(along, length, places))
        return places;

    /* Such a window is dropped, but the standard says so only from opset 22. */
    bool dropped = dim_is_number(places) && inference->call->opset >= 22;
    return dropped ? dim_of(places.number - 1) : DIM_UNKNOWN;
}

static void infer_pool(const Inference *inference)
{
    const Type *x = inference->inputs[0];
    Shape pooled = shape_of(x);
    Window window;
    bool fits = window_read(inference->call, NULL, &window) && (int32_t)window.rank + 2 == x->rank;
    for (int32_t axis = 2; axis < x->rank; axis++)
        pooled.dims[axis] =
            fits ? pooled_length(inference, &window, (uint32_t)axis - 2) : DIM_UNKNOWN;
    output_tensor(inference, 0, x->dtype, &pooled);
    output_tensor(inference, 1, DTYPE_INT64, &pooled);
}

static void infer_global_pool(const Inference *inference)
{
    Shape pooled = shape_of(inference->inputs[0]);
    for (int32_t axis = 2; axis < pooled.rank; axis++)
        pooled.dims[axis] = dim_of(1);
    output_tensor(inference, 0, inference->inputs[0]->dtype, &pooled);
}

typedef enum PoolKind { POOL_MAX, POOL_AVERAGE, POOL_NORM } PoolKind;

/* One window's result. `scale` is what an average divides by, or a norm's order. */
static double pool_taps(PoolKind kind, double scale, const double *plane, const Tap *taps,
                        size_t count)
{
    double result = kind == POOL_MAX ? -INFINITY : 0;
    for (size_t at = 0; at < count; at++) {
        double x = plane[taps[at].input];
        if (kind == POOL_MAX)
            result = fmax(result, x);
        else
            result += kind == POOL_NORM ? pow(fabs(x), scale) : x;
    }
    if (kind == POOL_MAX)
        return isinf(result) ? NAN : result; /* some runtimes start from the least finite number */
    return kind == POOL_NORM ? pow(result, 1 / scale) : result / scale;
}

/* How many elements the window covers at `place`, if the padding counts. */
static double padded_count(const Window *window, const int64_t *lengths, const int64_t *place)
{
    double count = 1;
    for (uint32_t at = 0; at < window->rank; at++) {
        const WindowAxis *axis = &window->axes[at];
        int64_t room = axis->before + lengths[at] + axis->after - place[at] * axis->stride;
        int64_t taps = (room + axis->dilation - 1) / axis->dilation;
        count *= (double)(taps < axis->kernel ? taps : axis->kernel);
    }
    return count;
}

static bool evaluate_windows(Evaluation *evaluation, Window *window)
{
    const Call *call = evaluation->call;
    PoolKind kind = *(const PoolKind *)call->op->detail;
    double *result = call->output_count == 1 ? numbers_out(evaluation, 0) : NULL;
    const double *input = result ? numbers_in(evaluation, 0) : NULL;
    Ints x = tensor_dims(evaluation->inputs[0]), y = tensor_dims(evaluation->outputs);
    size_t size = window_size(window);
    if (!input || !size || !window_settle(window, x.at + 2, y.at + 2) ||
        !spend_for_each(evaluation, y, size * sizeof(Tap)))
        return false;

    Tap *taps = SCRATCH(evaluation->worker, Tap, size);
    size_t plane = count_from(x, 2), places = count_from(y, 2);
    bool count_padding = call_int(call, "count_include_pad");
    int64_t index[MAX_RANK] = {0}, order = call_int(call, "p");
    for (size_t place = 0; place < places; place++) {
        size_t count = window_taps(window, x.at + 2, index, taps);
        double scale = count_padding ? padded_count(window, x.at + 2, index) : (double)count;
        for (size_t map = 0; map < (size_t)dims_product(x, 0, 2); map++)
            result[map * places + place] = pool_taps(
                kind, kind == POOL_NORM ? (double)order : scale, input + map * plane, taps, count);
        index_next(dims_from(y, 2), index);
    }
    return numbers_store(evaluation, 0, result);
}

static bool evaluate_pool(Evaluation *evaluation)
{
    Window window;
    return window_read(evaluation->call, NULL, &window) &&
           window.rank + 2 == evaluation->inputs[0]->rank && evaluate_windows(evaluation, &window);
}

static bool evaluate_global_pool(Evaluation *evaluation)
{
    const Tensor *x = evaluation->inputs[0];
    if (x->rank < 3)
        return false;
    Window window = {x->rank - 2};
    for (uint32_t axis = 0; axis < window.rank; axis++)
        window.axes[axis] = (WindowAxis){.kernel = x->dims[axis + 2], .stride = 1, .dilation = 1};
    return evaluate_windows(evaluation, &window);
}

static void infer_unpool(const Inference *inference)
{
    const Type *x = inference->inputs[0], *asked = input_type(inference, 2);
    Shape result = shape_of(x);
    Window window;
    bool fits = window_read(inference->call, NULL, &window) && (int32_t)window.rank + 2 == x->rank;
    for (int32_t axis = asked ? 0 : 2; axis < x->rank; axis++) {
        result.dims[axis] = element_at(asked, (uint32_t)axis);
        if (!asked && fits)
            result.dims[axis] =
                window_extent(inference->worker, &window.axes[axis - 2], x->dims[axis]);
    }
    output_tensor(inference, 0, x->dtype, &result);
}

#define POOL_ATTRIBUTES(ceil_mode_since, dilations_since)                                          \
    WINDOW_ATTRIBUTES, {"auto_pad", STRING_OR("NOTSET")},                                          \
        {"ceil_mode", INT_OR(0), .since = (ceil_mode_since)},                                      \
    {                                                                                              \
        "dilations", ATTRIBUTE_INTS, .since = (dilations_since)                                    \
    }

static const PoolKind maximum = POOL_MAX, average = POOL_AVERAGE, norm = POOL_NORM;

static const Op ops[] = {
    {"MaxPool", NULL, 1, 1, 1, 2, 0,
     ATTRIBUTES(POOL_ATTRIBUTES(10, 10), {"storage_order", INT_OR(0), .since = 8}), infer_pool,
     evaluate_pool, .detail = &maximum, .linear = {{FIRST_OPERAND}, .positive = true},
     .fails = pool_fails},
    {"AveragePool", NULL, 7, 1, 1, 1, 0,
     ATTRIBUTES(POOL_ATTRIBUTES(10, 19), {"count_include_pad", INT_OR(0)}), infer_pool,
     evaluate_pool, .detail = &average, .linear = {{FIRST_OPERAND}}, .fails = pool_fails},
    {"LpPool", NULL, 2, 1, 1, 1, 0, ATTRIBUTES(POOL_ATTRIBUTES(18, 18), {"p", INT_OR(2)}),
     infer_pool, evaluate_pool, .detail = &norm, .magnitude = MAGNITUDE_LENGTH},
    {"GlobalMaxPool", NULL, 1, 1, 1, 1, OP_REDUCES, NULL, infer_global_pool, evaluate_global_pool,
     .detail = &maximum},
    {"GlobalAveragePool", NULL, 1, 1, 1, 1, OP_REDUCES, NULL, infer_global_pool,
     evaluate_global_pool, .detail = &average, .linear = {{FIRST_OPERAND}}},
    {"GlobalLpPool", NULL, 2, 1, 1, 1, OP_REDUCES, ATTRIBUTES({"p", INT_OR(2)}), infer_global_pool,
     evaluate_global_pool, .detail = &norm, .magnitude = MAGNITUDE_LENGTH},
    {"MaxUnpool", NULL, 9, 2, 3, 1, 0, ATTRIBUTES(WINDOW_ATTRIBUTES), infer_unpool},
};

const OpFamily pool_ops = {ops, COUNT_OF(ops)};
