/* Outcomes and batches as JSON. docs/cli.md describes the keys. */
#include "pipeline/json.h"
#include "regraft/files.h"

static void add_counts(Worker *worker, cJSON *json, const regraft_report *report)
{
    cJSON *ops = json_object(worker, json, "ops");
    for (const regraft_op_count *op = report->ops; op < report->ops + report->op_count; op++) {
        cJSON *counts = json_object(worker, ops, str_shown(worker, str_of(op->op)));
        json_integer(worker, counts, "before", (int64_t)op->before);
        json_integer(worker, counts, "after", (int64_t)op->after);
    }
    cJSON *rules = json_object(worker, json, "rules");
    for (size_t index = 0; index < report->rule_count; index++)
        json_integer(worker, rules, report->rules[index].rule, (int64_t)report->rules[index].fired);
}

static void add_phases(Worker *worker, cJSON *json, const regraft_outcome *outcome)
{
    const regraft_report *report = outcome->report;
    cJSON *phases = json_object(worker, json, "phases");
    json_seconds(worker, phases, "read", outcome->read_seconds);
    for (size_t index = 0; index < report->phase_count; index++)
        json_seconds(worker, phases, report->phases[index].name, report->phases[index].seconds);
    json_seconds(worker, phases, "write", outcome->write_seconds);
}

static void add_outcome(Worker *worker, cJSON *json, const regraft_outcome *outcome)
{
    json_text(worker, json, "input", str_of(outcome->input));
    json_text(worker, json, "output", str_of(outcome->output));
    if (outcome->failure)
        json_text(worker, json, "error", str_of(outcome->failure));
    const regraft_report *report = outcome->report;
    if (!report)
        return;
    json_integer(worker, json, "nodes_before", (int64_t)report->nodes_before);
    json_integer(worker, json, "nodes_after", (int64_t)report->nodes_after);
    json_integer(worker, json, "bytes_before", (int64_t)outcome->bytes_before);
    json_integer(worker, json, "bytes_after", (int64_t)outcome->bytes_after);
    json_integer(worker, json, "rounds", report->rounds);
    json_integer(worker, json, "threads", report->threads);
    json_integer(worker, json, "freezable_inputs", (int64_t)report->freezable_inputs);
    json_seconds(worker, json, "seconds", outcome->seconds);
    add_phases(worker, json, outcome);
    add_counts(worker, json, report);
    cJSON *notes = json_array(worker, json, "notes");
    for (size_t index = 0; index < report->notes.count; index++)
        json_text(worker, notes, NULL, str_of(report->notes.at[index]));
}

typedef struct Printing {
    const void *subject;
    char **json;
} Printing;

static void print_outcome(Worker *worker, void *context)
{
    const Printing *printing = context;
    cJSON *json = json_document(worker);
    add_outcome(worker, json, printing->subject);
    *printing->json = json_print(worker, json);
}

static void print_batch(Worker *worker, void *context)
{
    const Printing *printing = context;
    const regraft_batch *batch = printing->subject;
    cJSON *json = json_document(worker);
    json_integer(worker, json, "failures", (int64_t)batch->failures);
    json_seconds(worker, json, "seconds", batch->seconds);
    cJSON *models = json_array(worker, json, "models");
    for (size_t index = 0; index < batch->count; index++)
        add_outcome(worker, json_object(worker, models, NULL), &batch->outcomes[index]);
    *printing->json = json_print(worker, json);
}

regraft_status regraft_outcome_json(char **json, const regraft_outcome *outcome,
                                    regraft_error *error)
{
    *json = NULL;
    return job_once(NULL, print_outcome, &(Printing){outcome, json}, error);
}

regraft_status regraft_batch_json(char **json, const regraft_batch *batch, regraft_error *error)
{
    *json = NULL;
    return job_once(NULL, print_batch, &(Printing){batch, json}, error);
}
