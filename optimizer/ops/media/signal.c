/* Fourier transforms, and the windows and filter banks that go with them. */
#include <math.h>

#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

/* How many bins of a transform of this length are not mirror images. */
static Dim one_side(Worker *worker, Dim length)
{
    return dim_add(worker, dim_floor_div(worker, length, dim_of(2)), dim_of(1));
}

static Dtype output_datatype(const Inference *inference)
{
    return dtype_attribute(inference->call, "output_datatype", DTYPE_UNKNOWN);
}

static void infer_window(const Inference *inference)
{
    OUTPUT_DIMS(inference, 0, output_datatype(inference), element_at(inference->inputs[0], 0));
}

/* Each window is a sum of three cosines, whose coefficients are the row's detail. */
static bool evaluate_window(Evaluation *evaluation)
{
    const double *terms = evaluation->call->op->detail;
    double *window = numbers_out(evaluation, 0);
    if (!window || !dtype_is_float(evaluation->outputs[0].dtype))
        return false;
    size_t size = tensor_count(evaluation->outputs);
    double period = (double)size - !call_int(evaluation->call, "periodic");
    for (size_t at = 0; at < size; at++) {
        double angle = 2 * M_PI * (double)at / period;
        double sum = terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle);
        window[at] =
            sum < 0 ? 0 : sum; /* only rounding takes it below, and roots are taken of it */
    }
    return numbers_store(evaluation, 0, window);
}

static void infer_mel_matrix(const Inference *inference)
{
    OUTPUT_DIMS(inference, 0, output_datatype(inference),
                one_side(inference->worker, element_at(inference->inputs[1], 0)),
                element_at(inference->inputs[0], 0));
}

static void infer_dft(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Call *call = inference->call;
    const Type *x = inference->inputs[0], *length = input_type(inference, 1);
    Dim axis = call->opset < 20           ? dim_of(call_int(call, "axis"))
               : input_type(inference, 2) ? element_at(inference->inputs[2], 0)
                                          : dim_of(-2);
    bool halves = call_int(call, "onesided"), inverse = call_int(call, "inverse");
    Shape result = shape_of(x);
    if (!dim_is_number(axis) || (halves && inverse)) {
        output_type(inference, 0, type_tensor(worker, x->dtype, x->rank, NULL));
        return;
    }
    Dim bins = length ? element_at(length, 0) : dim_at(x, axis.number);
    shape_set(&result, axis.number, halves ? one_side(worker, bins) : bins);
    shape_set(&result, -1, dim_of(2));
    output_tensor(inference, 0, x->dtype, &result);
}

static void infer_stft(const Inference *inference)
{
    Worker *worker = inference->worker;
    const Type *signal = inference->inputs[0];
    Dim frame =
        dim_either(dim_at(input_type(inference, 2), 0), element_at(input_type(inference, 3), 0));
    Dim steps = dim_floor_div(worker, dim_sub(worker, dim_at(signal, 1), frame),
                              element_at(inference->inputs[1], 0));
    OUTPUT_DIMS(inference, 0, signal->dtype, dim_at(signal, 0), dim_add(worker, steps, dim_of(1)),
                call_int(inference->call, "onesided") ? one_side(worker, frame) : frame, dim_of(2));
}

#define TAPER_ATTRIBUTES                                                                           \
    {"output_datatype", INT_OR(DTYPE_FLOAT)},                                                      \
    {                                                                                              \
        "periodic", INT_OR(1)                                                                      \
    }

static const AttributeSpec hamming_attributes[] = {
    TAPER_ATTRIBUTES,
    {"alpha", FLOAT_OR(0.54F), .since = 29},
    {"beta", FLOAT_OR(0.46F), .since = 29},
    {0},
};

static const AttributeSpec dft_attributes[] = {
    {"axis", INT_OR(1), .until = 20},
    {"inverse", INT_OR(0)},
    {"onesided", INT_OR(0)},
    {0},
};

static const Op ops[] = {
    {"HannWindow", NULL, 17, 1, 1, 1, 0, ATTRIBUTES(TAPER_ATTRIBUTES), infer_window,
     evaluate_window, .detail = (const double[]){0.5, 0.5, 0}},
    {"BlackmanWindow", NULL, 17, 1, 1, 1, 0, ATTRIBUTES(TAPER_ATTRIBUTES), infer_window,
     evaluate_window, .detail = (const double[]){0.42, 0.5, 0.08}},
    {"HammingWindow", NULL, 17, 1, 1, 1, 0, hamming_attributes, infer_window},
    {"MelWeightMatrix", NULL, 17, 5, 5, 1, 0, ATTRIBUTES({"output_datatype", INT_OR(DTYPE_FLOAT)}),
     infer_mel_matrix},
    {"DFT", NULL, 17, 1, 3, 1, 0, dft_attributes, infer_dft, .magnitude = MAGNITUDE_TOTAL},
    {"STFT", NULL, 17, 2, 4, 1, 0, ATTRIBUTES({"onesided", INT_OR(1)}), infer_stft,
     .magnitude = MAGNITUDE_TOTAL},
};

const OpFamily signal_ops = {ops, COUNT_OF(ops)};
