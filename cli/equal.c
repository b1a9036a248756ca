/* regraft equal: structural equality. */
#include "cli/command.h"

static const Option own_options[] = {
    {"ordered", NULL, "Let node order, operand order and duplicated nodes count"},
    {"ignore-names", NULL, "Do not let the names of inputs and outputs count"},
    {0},
};

static int run(Call *call)
{
    unsigned flags = (option_given(call, "ordered") ? REGRAFT_COMPARE_ORDERED : 0) |
                     (option_given(call, "ignore-names") ? REGRAFT_COMPARE_IGNORE_NAMES : 0);
    const regraft_model *a = load_model(call, call->operands[0]);
    const regraft_model *b = load_model(call, call->operands[1]);
    regraft_status status = regraft_equal(a, b, flags, &call->runtime, &call->error);
    bool different = status == REGRAFT_DIFFERENT;
    require(call, different ? REGRAFT_OK : status);
    if (!call->quiet)
        puts(different ? call->error.message : "equal");
    return different ? EXIT_NO : EXIT_DONE;
}

const Command equal_command = {
    .name = "equal",
    .operands = "A B",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Say whether two models have the same structure and weights",
    .details = "If not, prints the path to the first difference and exits with status 1.",
    .examples = "regraft equal model.onnx model.msgpack\n"
                "regraft equal --ordered first.onnx second.onnx\n",
    .options = {own_options},
    .run = run,
};
