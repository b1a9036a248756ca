/* regraft optimize: the main job. */
#include <inttypes.h>
#include <string.h>

#include "cli/settings.h"

static void print_op_row(const char *label, int width, uint64_t before, uint64_t after)
{
    Style colour = after < before ? GREEN : after > before ? YELLOW : PLAIN;
    print_padded(label, width);
    printf(" %11" PRIu64 " %s%11" PRIu64 "%s\n", before, style(stdout, colour), after,
           style(stdout, PLAIN));
}

static void print_table(Call *call, const regraft_outcome *outcome)
{
    const regraft_report *report = outcome->report;
    const char **labels = allocate(call, report->op_count, sizeof *labels);
    int width = text_width("Nodes");
    for (size_t index = 0; index < report->op_count; index++) {
        labels[index] = shown(call, report->ops[index].op);
        if (text_width(labels[index]) > width)
            width = text_width(labels[index]);
    }
    const char *bold = style(stdout, BOLD), *plain = style(stdout, PLAIN);
    printf("%s%-*s %11s %11s%s\n", bold, width, "Op", "Before", "After", plain);
    for (size_t index = 0; index < report->op_count; index++)
        print_op_row(labels[index], width, report->ops[index].before, report->ops[index].after);
    printf("%s%-*s %11" PRIu64 " %11" PRIu64 "%s\n", bold, width, "Nodes", report->nodes_before,
           report->nodes_after, plain);
    printf("%-*s %11s %11s\n", width, "Size", bytes_text(outcome->bytes_before).text,
           bytes_text(outcome->bytes_after).text);
    printf("%-*s %23s\n", width, "Time", seconds_text(outcome->seconds).text);
    for (size_t index = 0; index < report->notes.count; index++)
        puts(shown(call, report->notes.at[index]));
}

static void hint_at_freezing(Call *call, uint64_t inputs)
{
    print_message(call, YELLOW, "hint",
                  formatted(call,
                            "%" PRIu64
                            " %s an initializer that callers may override; --freeze-inputs makes "
                            "constants of them, which allows more rewrites",
                            inputs, inputs == 1 ? "input has" : "inputs have"));
}

/* As in `onnxsim IN OUT 3`. */
static void take_check_count(Call *call, const char *word)
{
    if (!*word || word[strspn(word, "0123456789")])
        stop(call, "unexpected argument '%s'; 'regraft batch' takes many models", word);
    if (word[strspn(word, "0")])
        add_option(call, "check-runs", word);
}

static int run(Call *call)
{
    if (call->operand_count == 3)
        take_check_count(call, call->operands[2]);
    regraft_options options = chosen_options(call);
    regraft_saving saving = chosen_saving(call);
    probe_report(call);

    regraft_outcome outcome;
    regraft_status status =
        regraft_optimize_and_save(&outcome, load_model(call, call->operands[0]), call->operands[1],
                                  &saving, &options, &call->runtime, &call->error);
    if (status == REGRAFT_DIFFERENT) {
        print_message(call, RED, "error", call->error.message);
        return EXIT_NO;
    }
    require(call, status);

    if (option_given(call, "report")) {
        char *json;
        require(call, regraft_outcome_json(&json, &outcome, &call->error));
        write_report(call, json);
    }
    if (call->quiet)
        return EXIT_DONE;
    print_table(call, &outcome);
    fflush(stdout);
    if (outcome.report->freezable_inputs && !options.freeze_inputs &&
        !option_given(call, "mutable-initializer"))
        hint_at_freezing(call, outcome.report->freezable_inputs);
    return EXIT_DONE;
}

const Command optimize_command = {
    .name = "optimize",
    .operands = "IN OUT",
    .least_operands = 2,
    .most_operands = 3,
    .summary = "Write a model that computes the same with fewer nodes",
    .details = "OUT may be IN. It is replaced whole or not at all.\n"
               "The common flags of onnxsim and onnxslim work too; docs/cli.md lists them.",
    .examples = "regraft optimize model.onnx smaller.onnx\n"
                "regraft model.onnx fixed.onnx --input-shape image:1,3,224,224 --check\n"
                "regraft model.onnx out.msgpack --rules mine.rules --report report.json\n",
    .options = {optimizer_options, check_options, weights_options, report_options},
    .takes_peer_flags = true,
    .run = run,
};
