/* regraft partition: outlines composites and target regions, and says how that went. */
#include <inttypes.h>

#include "cli/settings.h"

enum { SHOWN_SPLITTERS = 8, NARROWEST_NAME = 10 };

const Option partition_options[] = {
    {"rules", "FILE", "Read composites and targets from this file; may be repeated"},
    {"min-nodes", "N", "Leave regions of fewer than N nodes on the host"},
    {"fuse", NULL, "Also outline fusion groups, such as a Conv and the elementwise ops after it"},
    {"no-merge", NULL, "Make a region of each supported node or composite"},
    {"lift-constants", NULL, "Pass constants to regions as parameters instead of embedding them"},
    {"duplicate", NULL, "Let a composite copy nodes that are also read outside it"},
    {0},
};

static const Option own_options[] = {
    {"split", "DIR", "Also write each top-level region as a model, with manifest.json"},
    {0},
};

const regraft_partition_report *partition_as_asked(Call *call, regraft_model *model,
                                                   const regraft_rules *rules)
{
    regraft_partition_options options = REGRAFT_PARTITION_OPTIONS_INIT;
    options.rules = rules;
    options.min_nodes = (uint32_t)option_count(call, "min-nodes", UINT32_MAX);
    options.fuse = option_given(call, "fuse");
    options.no_merge = option_given(call, "no-merge");
    options.lift_constants = option_given(call, "lift-constants");
    options.duplicate = option_given(call, "duplicate");
    const regraft_partition_report *report;
    require(call, regraft_partition(&report, model, &options, &call->runtime, &call->error));
    return report;
}

static int widened(int width, const char *name)
{
    return text_width(name) + 1 > width ? text_width(name) + 1 : width;
}

static void print_heading(const char *name, int width, const char *columns)
{
    fputs(style(stdout, BOLD), stdout);
    print_padded(name, width);
    printf("%s%s\n", columns, style(stdout, PLAIN));
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_targets(const regraft_partition_report *report, int width)
{
    print_heading("Target", width, "  Regions    Nodes   Share  Largest   Inputs  Outputs");
    for (size_t index = 0; index < report->target_count; index++) {
        const regraft_target_summary *target = &report->targets[index];
        print_padded(target->name, width);
        printf(" %8" PRIu64 " %8" PRIu64 " %6.1f%% %8" PRIu64 " %8" PRIu64 " %8" PRIu64 "\n",
               target->regions, target->nodes, percent(target->nodes, report->nodes),
               target->largest, target->inputs, target->outputs);
    }
    print_padded("(host)", width);
    printf(" %8s %8" PRIu64 " %6.1f%%\n\n", "", report->host_nodes,
           percent(report->host_nodes, report->nodes));
    printf("Tensors that cross a region's border: %" PRIu64 "\n", report->crossing_tensors);
    for (size_t index = 0; index < report->splitter_count && index < SHOWN_SPLITTERS; index++)
        printf("%s%s (%" PRIu64 ")",
               index ? ", " : "Unsupported ops that split regions: ", report->splitters[index].op,
               report->splitters[index].nodes);
    if (report->splitter_count > 0)
        puts(report->splitter_count > SHOWN_SPLITTERS ? ", ..." : "");
}

static void print_summary(const Call *call, const regraft_partition_report *report)
{
    int width = NARROWEST_NAME;
    for (size_t index = 0; index < report->target_count; index++)
        width = widened(width, report->targets[index].name);
    for (size_t index = 0; index < report->composite_count; index++)
        width = widened(width, report->composites[index].name);

    if (report->composite_count > 0)
        print_heading("Composite", width, "  Matches   Bodies");
    for (size_t index = 0; index < report->composite_count; index++) {
        const regraft_composite_summary *composite = &report->composites[index];
        print_padded(composite->name, width);
        printf(" %8" PRIu64 " %8" PRIu64 "\n", composite->calls, composite->functions);
    }
    if (report->composite_count > 0 && report->target_count > 0)
        putchar('\n');
    if (report->target_count > 0)
        print_targets(report, width);
    if (option_given(call, "fuse"))
        printf("Fusion groups: %" PRIu64 "\n", report->fusion_groups);
}

static int run(Call *call)
{
    if (!option_given(call, "rules") && !option_given(call, "fuse"))
        stop(call, "partition needs --rules FILE with composites or targets, or --fuse");
    regraft_weights weights = chosen_weights(call);
    const regraft_rules *rules = load_rules(call);
    regraft_model *model = load_model(call, call->operands[0]);
    const regraft_partition_report *report = partition_as_asked(call, model, rules);
    const char *folder = option_text(call, "split");
    if (folder)
        require(call, regraft_model_split(model, folder, weights, &call->runtime, &call->error));
    require(call,
            regraft_model_save(model, call->operands[1], weights, &call->runtime, &call->error));
    if (!call->quiet)
        print_summary(call, report);
    return EXIT_DONE;
}

const Command partition_command = {
    .name = "partition",
    .operands = "IN OUT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Outline composites and the regions that back ends support",
    .details = "Each becomes a function of the model, which still runs as it did.",
    .examples = "regraft partition model.onnx out.onnx --rules npu.rules\n"
                "regraft partition model.onnx out.onnx --rules npu.rules --split parts\n",
    .options = {partition_options, own_options, weights_options},
    .run = run,
};
