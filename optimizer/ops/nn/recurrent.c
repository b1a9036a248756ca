/* RNN, GRU and LSTM. */
#include "optimizer/ops/infer/shapes.h"

static void infer_recurrent(const Inference *inference)
{
    const Call *call = inference->call;
    const Type *x = inference->inputs[0];
    bool batch_first = call_int(call, "layout");
    Dim steps = dim_at(x, batch_first ? 1 : 0), batch = dim_at(x, batch_first ? 0 : 1);
    Dim directions = dim_of(str_is(call_string(call, "direction"), "bidirectional") ? 2 : 1);
    Dim hidden = call_attribute(call, "hidden_size") ? dim_of(call_int(call, "hidden_size"))
                                                     : dim_at(inference->inputs[2], 2);
    if (batch_first)
        OUTPUT_DIMS(inference, 0, x->dtype, batch, steps, directions, hidden);
    else
        OUTPUT_DIMS(inference, 0, x->dtype, steps, directions, batch, hidden);
    for (uint32_t state = 1; state < call->output_count; state++)
        OUTPUT_DIMS(inference, state, x->dtype, batch_first ? batch : directions,
                    batch_first ? directions : batch, hidden);
}

#define RECURRENT_ATTRIBUTES                                                                       \
    {"activation_alpha", ATTRIBUTE_FLOATS}, {"activation_beta", ATTRIBUTE_FLOATS},                 \
        {"activations", ATTRIBUTE_STRINGS}, {"clip", ATTRIBUTE_FLOAT},                             \
        {"direction", STRING_OR("forward")}, {"hidden_size", ATTRIBUTE_INT},                       \
    {                                                                                              \
        "layout", INT_OR(0), .since = 14                                                           \
    }

static const Op ops[] = {
    {"RNN", NULL, 7, 3, 6, 2, 0, ATTRIBUTES(RECURRENT_ATTRIBUTES), infer_recurrent,
     .magnitude = MAGNITUDE_MIXED},
    {"GRU", NULL, 7, 3, 6, 2, 0,
     ATTRIBUTES(RECURRENT_ATTRIBUTES, {"linear_before_reset", INT_OR(0)}), infer_recurrent,
     .magnitude = MAGNITUDE_MIXED},
    {"LSTM", NULL, 7, 3, 8, 3, 0, ATTRIBUTES(RECURRENT_ATTRIBUTES, {"input_forget", INT_OR(0)}),
     infer_recurrent, .magnitude = MAGNITUDE_MIXED},
};

const OpFamily recurrent_ops = {ops, COUNT_OF(ops)};
