/* regraft dot: a model as a Graphviz picture. */
#include "cli/settings.h"

static const Option own_options[] = {
    {"collapse", NULL, "Draw each region as one box (default: above 300 nodes)"},
    {"expand", NULL, "Draw the nodes inside regions"},
    {"around", "NAME", "Draw only the neighbourhood of this node or value"},
    {"depth", "N", "How many edges the neighbourhood reaches (default: 3)"},
    {"max-nodes", "N", "Draw at most N nodes (default: 2000)"},
    {0},
};

static int run(Call *call)
{
    regraft_dot_options options = REGRAFT_DOT_OPTIONS_INIT;
    if (option_given(call, "collapse") && option_given(call, "expand"))
        stop(call, "--collapse and --expand contradict each other");
    if (option_given(call, "collapse"))
        options.regions = REGRAFT_DOT_COLLAPSED;
    if (option_given(call, "expand"))
        options.regions = REGRAFT_DOT_EXPANDED;
    options.around = option_text(call, "around");
    options.depth = (uint32_t)option_count(call, "depth", UINT32_MAX);
    options.max_nodes = (uint32_t)option_count(call, "max-nodes", UINT32_MAX);
    if (options.depth && !options.around)
        stop(call, "--depth needs --around NAME");

    const regraft_rules *rules = load_rules(call);
    regraft_model *model = load_model(call, call->operands[0]);
    if (rules || option_given(call, "fuse"))
        partition_as_asked(call, model, rules);
    require(call,
            regraft_model_dot(model, &options, write_stdout, call, &call->runtime, &call->error));
    return EXIT_DONE;
}

const Command dot_command = {
    .name = "dot",
    .operands = "IN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Draw a model for Graphviz, with a colour for each target",
    .details = "With --rules or --fuse, the model is partitioned first.",
    .examples = "regraft dot partitioned.onnx | dot -Tsvg > model.svg\n"
                "regraft dot model.onnx --around logits --depth 5\n",
    .options = {own_options, partition_options},
    .run = run,
};
