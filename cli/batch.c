/* regraft batch: optimizes many models in one run. */
#include <inttypes.h>

#include "cli/settings.h"

static const Option own_options[] = {
    {"out", "DIR", "The folder for the results (required)"},
    {0},
};

static void free_batch(void *batch)
{
    regraft_batch_free(batch);
}

static void print_figures(const regraft_outcome *outcome)
{
    printf("%9" PRIu64 " %9" PRIu64 " %11s %11s %9s  ", outcome->report->nodes_before,
           outcome->report->nodes_after, bytes_text(outcome->bytes_before).text,
           bytes_text(outcome->bytes_after).text, seconds_text(outcome->seconds).text);
}

static void print_table(Call *call, const regraft_batch *batch)
{
    const char *bold = style(stdout, BOLD), *plain = style(stdout, PLAIN);
    printf("%s%9s %9s %11s %11s %9s  Output%s\n", bold, "Nodes", "After", "Size", "After", "Time",
           plain);
    regraft_report nodes = {0};
    regraft_outcome total = {.report = &nodes, .seconds = batch->seconds};
    for (const regraft_outcome *one = batch->outcomes; one < batch->outcomes + batch->count;
         one++) {
        if (one->failure)
            continue;
        print_figures(one);
        puts(shown(call, one->output));
        nodes.nodes_before += one->report->nodes_before;
        nodes.nodes_after += one->report->nodes_after;
        total.bytes_before += one->bytes_before;
        total.bytes_after += one->bytes_after;
    }
    size_t done = batch->count - batch->failures;
    fputs(bold, stdout);
    print_figures(&total);
    printf("%zu optimized, %zu failed%s\n", done, batch->failures, plain);
    printf("Throughput: %.1f models/s, %.0f nodes/s, %s/s\n", (double)done / batch->seconds,
           (double)nodes.nodes_before / batch->seconds,
           bytes_text((uint64_t)((double)total.bytes_before / batch->seconds)).text);
    fflush(stdout);
}

static int run(Call *call)
{
    const char *folder = option_text(call, "out");
    if (!folder)
        stop(call, "batch needs --out DIR");
    regraft_options options = chosen_options(call);
    regraft_saving saving = chosen_saving(call);
    probe_report(call);

    regraft_batch *batch;
    regraft_strings inputs = {call->operands, (size_t)call->operand_count};
    require(call, regraft_batch_plan(&batch, inputs, folder, &call->runtime, &call->error));
    hold(call, batch, free_batch);
    if (batch->count == 0)
        stop(call, "found no models in %s", call->operands[0]);
    require(call, regraft_batch_run(batch, &saving, &options, &call->runtime, &call->error));

    if (!call->quiet)
        print_table(call, batch);
    for (size_t index = 0; index < batch->count; index++)
        if (batch->outcomes[index].failure)
            print_message(call, RED, "error", batch->outcomes[index].failure);
    if (option_given(call, "report")) {
        char *json;
        require(call, regraft_batch_json(&json, batch, &call->error));
        write_report(call, json);
    }
    return batch->failures ? EXIT_ERROR : EXIT_DONE;
}

const Command batch_command = {
    .name = "batch",
    .operands = "--out DIR IN...",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .summary = "Optimize many files or folders in one run",
    .details = "A folder keeps its layout, and names that would meet keep their parent folders.\n"
               "A bad file does not stop the rest, but sets exit status 2.",
    .examples = "regraft batch --out optimized zoo/\n"
                "regraft batch --out optimized a.onnx b.onnx --dim batch=1 --report report.json\n",
    .options = {own_options, optimizer_options, check_options, weights_options, report_options},
    .takes_peer_flags = true,
    .run = run,
};
