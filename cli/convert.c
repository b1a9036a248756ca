/* regraft convert: changes the format and nothing else. */
#include "cli/settings.h"

static int run(Call *call)
{
    regraft_weights weights = chosen_weights(call);
    const regraft_model *model = load_model(call, call->operands[0]);
    require(call,
            regraft_model_save(model, call->operands[1], weights, &call->runtime, &call->error));
    return EXIT_DONE;
}

const Command convert_command = {
    .name = "convert",
    .operands = "IN OUT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Change a model's format and nothing else",
    .details = "The extension gives the format: .onnx or .pb, .msgpack, .onnxtxt.",
    .examples = "regraft convert model.onnx model.msgpack\n"
                "regraft convert model.onnx split.onnx --external-data\n",
    .options = {weights_options},
    .run = run,
};
