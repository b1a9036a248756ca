/* Convolutions. Evaluating one costs a step for each multiplication. */
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/nn/numbers.h"
#include "optimizer/ops/nn/window.h"

/* [N, channels, ...] with the spatial dims unknown. */
static Shape shape_of_maps(const Type *x, const Type *weights, Dim channels)
{
    Shape maps = shape_of(x->rank > 2 ? x : weights);
    if (maps.rank <= 2)
        maps.rank = UNKNOWN_RANK;
    for (int32_t axis = 2; axis < maps.rank; axis++)
        maps.dims[axis] = DIM_UNKNOWN;
    shape_set(&maps, 0, dim_at(x, 0));
    shape_set(&maps, 1, channels);
    return maps;
}

static void output_convolved(const Inference *inference, Dtype dtype, const Type *weights)
{
    const Type *x = inference->inputs[0];
    Shape maps = shape_of_maps(x, weights, dim_at(weights, 0));
    Window window;
    if (window_read(inference->call, weights, &window) && (int32_t)window.rank + 2 == maps.rank)
        for (uint32_t axis = 0; axis < window.rank; axis++)
            maps.dims[axis + 2] =
                window_places(inference->worker, &window, axis, dim_at(x, axis + 2), false);
    output_tensor(inference, 0, dtype, &maps);
}

static void infer_conv(const Inference *inference)
{
    const Type *x = inference->inputs[0], *weights = inference->inputs[1];
    output_convolved(inference, x->dtype ? x->dtype : weights->dtype, weights);
}

static void infer_conv_integer(const Inference *inference)
{
    output_convolved(inference, DTYPE_INT32, inference->inputs[1]);
}

static void infer_qlinear_conv(const Inference *inference)
{
    output_convolved(inference, inference->inputs[7]->dtype, inference->inputs[3]);
}

static Dim transposed_length(const Inference *inference, const Window *window, uint32_t axis)
{
    Worker *worker = inference->worker;
    const WindowAxis *along = &window->axes[axis];
    Ints asked = call_ints(inference->call, "output_shape");
    Ints extra = call_ints(inference->call, "output_padding");
    if (asked.count)
        return asked.count == window->rank ? dim_of(asked.at[axis]) : DIM_UNKNOWN;
    if (extra.count && extra.count != window->rank)
        return DIM_UNKNOWN;
    Dim length = dim_at(inference->inputs[0], axis + 2);
    int64_t added = extra.count ? extra.at[axis] : 0;
    if (!window_pads_same(window))
        return dim_add(worker, window_extent(worker, along, length), dim_of(added));

    /* Runtimes disagree on SAME with output padding, or with gaps between the windows. */
    if (added || window_reach(along) < along->stride)
        return DIM_UNKNOWN;
    return dim_mul(worker, length, dim_of(along->stride));
}

static void infer_conv_transpose(const Inference *inference)
{
    const Type *x = inference->inputs[0], *weights = inference->inputs[1];
    Dim groups = dim_of(call_int(inference->call, "group"));
    Shape maps = shape_of_maps(x, weights, dim_mul(inference->worker, dim_at(weights, 1), groups));
    Window window;
    if (window_read(inference->call, weights, &window) && (int32_t)window.rank + 2 == maps.rank)
        for (uint32_t axis = 0; axis < window.rank; axis++)
            maps.dims[axis + 2] = transposed_length(inference, &window, axis);
    output_tensor(inference, 0, x->dtype ? x->dtype : weights->dtype, &maps);
}

/* A convolution links a wide tensor, which the window slides over, to a narrow one with an element
 * for each place. Conv gathers from the wide one, and ConvTranspose scatters into it. */
typedef struct Convolution {
    bool transposed;
    double *wide, *narrow;
    const double *weights; /* [narrow channels, wide channels of a group, kernel] */
    size_t batch, narrow_channels, groups, group_width;
    size_t wide_plane, narrow_plane, kernel_size;
} Convolution;

static void convolve_place(const Convolution *conv, size_t place, const Tap *taps, size_t count)
{
    size_t group_height = conv->narrow_channels / conv->groups;
    for (size_t map = 0; map < conv->batch * conv->narrow_channels; map++) {
        double *narrow = conv->narrow + map * conv->narrow_plane + place;
        double *wide = conv->wide + map / group_height * conv->group_width * conv->wide_plane;
        const double *weights =
            conv->weights + map % conv->narrow_channels * conv->group_width * conv->kernel_size;
        for (size_t channel = 0; channel < conv->group_width; channel++) {
            for (const Tap *tap = taps; tap < taps + count; tap++) {
                if (conv->transposed)
                    wide[tap->input] += *narrow * weights[tap->kernel];
                else
                    *narrow += wide[tap->input] * weights[tap->kernel];
            }
            wide += conv->wide_plane;
            weights += conv->kernel_size;
        }
    }
}

static bool add_bias(Evaluation *evaluation, double *result)
{
    Ints dims = tensor_dims(&evaluation->outputs[0]);
    const double *bias = numbers_counted(evaluation, 2, dims.at[1], 0);
    size_t plane = count_from(dims, 2), count = count_from(dims, 0);
    for (size_t at = 0; bias && at < count; at++)
        result[at] += bias[at / plane % (size_t)dims.at[1]];
    return bias;
}

static bool evaluate_conv(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    const Tensor *x = evaluation->inputs[0], *w = evaluation->inputs[1], *y = evaluation->outputs;
    bool transposed = call_is(call, "ConvTranspose");
    int64_t groups = call_int(call, "group");
    double *result = numbers_out(evaluation, 0);
    Window window;
    if (!result || x->rank != y->rank || w->rank != y->rank || groups < 1 ||
        call_ints(call, "output_shape").count ||
        !window_read(call, type_of_tensor(evaluation->worker, w), &window))
        return false;
    Ints wide = tensor_dims(transposed ? y : x), narrow = tensor_dims(transposed ? x : y);
    double *input = numbers_in(evaluation, 0);
    const double *weights = numbers_in(evaluation, 1);
    if (!input || !weights || narrow.at[1] != w->dims[0] || w->dims[0] % groups ||
        wide.at[1] % groups || wide.at[1] / groups != w->dims[1] ||
        !window_settle(&window, wide.at + 2, narrow.at + 2) || !window_size(&window) ||
        !spend_for_each(evaluation, narrow, (uint64_t)(w->dims[1] + 1) * window_size(&window)))
        return false;

    Convolution conv = {
        .transposed = transposed,
        .wide = transposed ? result : input,
        .narrow = transposed ? input : result,
        .weights = weights,
        .batch = (size_t)x->dims[0],
        .narrow_channels = (size_t)w->dims[0],
        .groups = (size_t)groups,
        .group_width = (size_t)w->dims[1],
        .wide_plane = count_from(wide, 2),
        .narrow_plane = count_from(narrow, 2),
        .kernel_size = window_size(&window),
    };
    Tap *taps = SCRATCH(evaluation->worker, Tap, conv.kernel_size);
    int64_t index[MAX_RANK] = {0};
    for (size_t place = 0; place < conv.narrow_plane; place++) {
        convolve_place(&conv, place, taps, window_taps(&window, wide.at + 2, index, taps));
        index_next(dims_from(narrow, 2), index);
    }
    return add_bias(evaluation, result) && numbers_store(evaluation, 0, result);
}

static void infer_causal_conv(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *x = inference->inputs[0];
    int64_t dilation = inference->call->opset >= 29 ? call_int(inference->call, "dilation") : 1;
    Dim gaps = dim_sub(worker, dim_at(inference->inputs[1], 2), dim_of(1));
    infer_like_first(inference);
    OUTPUT_DIMS(inference, 1, x->dtype, dim_at(x, 0), dim_at(x, 1),
                dim_mul(worker, gaps, dim_of(dilation)));
}

#define CONV_ATTRIBUTES                                                                            \
    WINDOW_ATTRIBUTES, {"dilations", ATTRIBUTE_INTS},                                              \
    {                                                                                              \
        "group", INT_OR(1)                                                                         \
    }

static const AttributeSpec conv_attributes[] = {
    CONV_ATTRIBUTES,
    {"auto_pad", STRING_OR("NOTSET")},
    {0},
};

static const AttributeSpec transposed_attributes[] = {
    CONV_ATTRIBUTES,
    {"auto_pad", STRING_OR("NOTSET")},
    {"output_padding", ATTRIBUTE_INTS},
    {"output_shape", ATTRIBUTE_INTS},
    {0},
};

static const Op ops[] = {
    {"Conv", NULL, 1, 2, 3, 1, OP_CONTRACTS, conv_attributes, infer_conv, evaluate_conv,
     .linear = {{SECOND_OPERAND | THIRD_OPERAND}}, .fails = conv_fails},
    {"ConvTranspose", NULL, 1, 2, 3, 1, OP_CONTRACTS, transposed_attributes, infer_conv_transpose,
     evaluate_conv, .linear = {{SECOND_OPERAND | THIRD_OPERAND}}},
    {"ConvInteger", NULL, 10, 2, 4, 1, OP_CONTRACTS, conv_attributes, infer_conv_integer},
    {"QLinearConv", NULL, 10, 8, 9, 1, OP_CONTRACTS, conv_attributes, infer_qlinear_conv},
    {"DeformConv", NULL, 19, 3, 5, 1, OP_CONTRACTS,
     ATTRIBUTES(CONV_ATTRIBUTES, {"offset_group", INT_OR(1)}), infer_conv},
    {"CausalConvWithState", NULL, 27, 2, 4, 2, OP_CONTRACTS,
     ATTRIBUTES({"activation", STRING_OR("none")}, {"dilation", INT_OR(1), .since = 29}),
     infer_causal_conv},
};

const OpFamily conv_ops = {ops, COUNT_OF(ops)};
