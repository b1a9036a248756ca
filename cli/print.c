/* regraft print: a model as ONNX text. */
#include "cli/command.h"

static int run(Call *call)
{
    const regraft_model *model = load_model(call, call->operands[0]);
    require(call, regraft_model_print(model, write_stdout, call, &call->runtime, &call->error));
    return EXIT_DONE;
}

const Command print_command = {
    .name = "print",
    .operands = "IN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Print a model as ONNX text",
    .details = "To keep docs and metadata too, convert it to an .onnxtxt file.",
    .examples = "regraft print model.onnx | less\n"
                "diff <(regraft print before.onnx) <(regraft print after.onnx)\n",
    .run = run,
};
