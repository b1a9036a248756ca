/* regraft bench: times two models in ONNX Runtime. */
#include "cli/python.h"

static const Option own_options[] = {
    {"dim", "NAME=SIZE", "The size of a dynamic dim (repeatable; default: batch 1, others 128)"},
    {"input", "NAME:DATA", "An input's dims or .npy file; or a .npz file alone (repeatable)"},
    {"seconds", "X", "Measure for about this long (default: 3)"},
    {"as-written", NULL, "Turn ONNX Runtime's own optimizations off"},
    {"custom-lib", "FILE", "A library of custom ops for ONNX Runtime"},
    {0},
};

static int run(Call *call)
{
    PythonTask task = python_task(call, "bench", 1);
    add_given(&task, own_options, "--");
    add_word(&task, formatted(call, "--threads=%u", (unsigned)call->runtime.threads));
    require(call, run_python(&task, call->operands[0], call->operands[1], &call->error));
    return EXIT_DONE;
}

const Command bench_command = {
    .name = "bench",
    .operands = "A B",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Time two models in ONNX Runtime",
    .details = "They take turns on the same inputs, and --threads is ONNX Runtime's.\n"
               "Needs Python with onnx and onnxruntime.",
    .examples = "regraft bench model.onnx smaller.onnx\n"
                "regraft bench a.onnx b.onnx --dim sequence=1 --dim past=500 --threads 4\n",
    .options = {own_options},
    .run = run,
};
