/* regraft optimize: the main job. */
#include <inttypes.h>

#include "cli/settings.h"

static const Option own_options[] = {
    {"trace", NULL, "Print each rewrite on stderr"},
    {0},
};

static void print_rewrite(void *user, uint32_t round, const char *rule, const char *value)
{
    clear_progress(user);
    fprintf(stderr, "round %" PRIu32 ": %s at %s\n", round, rule, value);
}

static int run(Call *call)
{
    regraft_options options = chosen_options(call);
    if (option_given(call, "trace")) {
        options.trace = print_rewrite;
        options.trace_user = call;
    }
    regraft_weights weights = chosen_weights(call);
    regraft_model *model = load_model(call, call->operands[0]);
    const regraft_report *report;
    require(call, regraft_optimize(&report, model, &options, &call->runtime, &call->error));
    require(call,
            regraft_model_save(model, call->operands[1], weights, &call->runtime, &call->error));
    if (!call->quiet)
        printf("%" PRIu64 " -> %" PRIu64 " nodes\n", report->nodes_before, report->nodes_after);
    return EXIT_DONE;
}

const Command optimize_command = {
    .name = "optimize",
    .operands = "IN OUT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Write a model that computes the same with fewer nodes",
    .details = "OUT may be IN. It is replaced whole or not at all.",
    .examples = "regraft optimize model.onnx smaller.onnx\n"
                "regraft model.onnx fixed.onnx --input-shape image:1,3,224,224\n"
                "regraft model.onnx out.msgpack --rules mine.rules --report report.json\n",
    .options = {optimizer_options, own_options, weights_options},
    .run = run,
};
