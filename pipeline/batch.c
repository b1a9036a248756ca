/* Runs a batch. Each model is a call of its own into the library, so its failure and its memory end
 * with it. Large models go first, one at a time on all threads; then each thread takes small ones.
 */
#include "pipeline/batch.h"

#include <errno.h>
#include <sys/stat.h>

#include "io/disk/file.h"
#include "io/sharing.h"
#include "parallel/regions.h"

/* Below this, a model's serial phases would leave the other threads idle for most of its time. */
enum { LARGE_FILE = 32 << 20 };

typedef struct Run {
    Batch *batch;
    const regraft_saving *saving;
    const regraft_options *options;
    regraft_runtime caller;
    regraft_sharing *sharing; /* for each output */
    atomic_size_t finished;
    atomic_bool cancelled;
} Run;

static bool is_going(void *user, const char *phase, uint64_t done, uint64_t total)
{
    (void)phase, (void)done, (void)total;
    return !((const Run *)user)->cancelled;
}

/* The calling thread tells the caller about the batch, not about its model. */
static bool ask_caller(void *user, const char *phase, uint64_t done, uint64_t total)
{
    Run *run = user;
    const regraft_runtime *caller = &run->caller;
    if (caller->progress &&
        !caller->progress(caller->user, "batch", run->finished, run->batch->view.count))
        run->cancelled = true;
    return is_going(run, phase, done, total);
}

static const char *text_copy(Worker *worker, const char *text)
{
    return lasting_copy(worker, text, strlen(text) + 1, 1);
}

static const regraft_report *report_copy(Worker *worker, const regraft_report *report)
{
    regraft_report *copy = lasting_copy(worker, report, 1, sizeof *report);
    regraft_op_count *ops = lasting_copy(worker, report->ops, report->op_count, sizeof *ops);
    for (size_t index = 0; index < report->op_count; index++)
        ops[index].op = text_copy(worker, ops[index].op);
    regraft_rule_count *rules =
        lasting_copy(worker, report->rules, report->rule_count, sizeof *rules);
    for (size_t index = 0; index < report->rule_count; index++)
        rules[index].rule = text_copy(worker, rules[index].rule);
    regraft_phase *phases =
        lasting_copy(worker, report->phases, report->phase_count, sizeof *phases);
    for (size_t index = 0; index < report->phase_count; index++)
        phases[index].name = text_copy(worker, phases[index].name);
    const char **notes = NEW(worker, const char *, report->notes.count);
    for (size_t index = 0; index < report->notes.count; index++)
        notes[index] = text_copy(worker, report->notes.at[index]);
    copy->notes.at = notes;
    copy->ops = ops;
    copy->rules = rules;
    copy->phases = phases;
    return copy;
}

typedef struct Attempt {
    Run *run;
    regraft_outcome *outcome;
    uint32_t threads;
    regraft_model *model;
} Attempt;

static void attempt_model(Worker *worker, void *context)
{
    Attempt *attempt = context;
    Run *run = attempt->run;
    regraft_outcome result, *outcome = attempt->outcome;
    regraft_runtime runtime = {attempt->threads, worker->index ? is_going : ask_caller, run};
    regraft_error error;
    if (regraft_model_load(&attempt->model, outcome->input, &runtime, &error) != REGRAFT_OK)
        fail_again(worker, &error);
    make_parent_folders(worker, outcome->output);
    regraft_saving saving = *run->saving;
    saving.sharing = run->sharing[outcome - run->batch->outcomes];
    if (regraft_optimize_and_save(&result, attempt->model, outcome->output, &saving, run->options,
                                  &runtime, &error) != REGRAFT_OK)
        fail_again(worker, &error);
    result.input = outcome->input;
    result.report = report_copy(worker, result.report);
    *outcome = result;
}

static void run_model(Worker *worker, Run *run, size_t index, uint32_t threads)
{
    regraft_outcome *outcome = &run->batch->outcomes[index];
    Attempt attempt = {run, outcome, threads};
    bool succeeded = job_try(worker, attempt_model, &attempt);
    regraft_model_free(attempt.model);
    if (run->cancelled || (!succeeded && worker->error.status == REGRAFT_ERROR_CANCELLED))
        fail(worker, REGRAFT_ERROR_CANCELLED, "cancelled");
    if (!succeeded)
        outcome->failure = text_copy(worker, worker->error.message);
    run->finished++;
}

/* Callbacks are promised the calling thread. */
static bool goes_alone(const Run *run, size_t index)
{
    return run->batch->file_sizes[index] >= LARGE_FILE || run->batch->view.count == 1 ||
           run->saving->check || (run->options && run->options->trace);
}

static void run_small_model(Worker *worker, void *context, Region region)
{
    if (!goes_alone(context, region.index))
        run_model(worker, context, region.index, 1);
}

/* An input may keep its weights in the output folder, so the inputs count wherever they lie. */
static Usages *usages_of(Worker *worker, const regraft_batch *batch)
{
    const char **inputs = NEW(worker, const char *, batch->count);
    for (size_t index = 0; index < batch->count; index++)
        inputs[index] = batch->outcomes[index].input;
    return usages_new(worker, (regraft_strings){inputs, batch->count});
}

typedef struct Survey {
    const regraft_batch *batch;
    regraft_sharing *sharing;
    Paths shared; /* the earlier weights that their own model's save has to leave */
} Survey;

static void survey_outputs(Worker *worker, void *context)
{
    Survey *survey = context;
    Usages *usages = usages_of(worker, survey->batch);
    for (size_t index = 0; index < survey->batch->count; index++) {
        const char *output = survey->batch->outcomes[index].output;
        Paths earlier = earlier_weights(worker, output);
        survey->sharing[index] = sharing_of(worker, usages, output, earlier);
        for (uint32_t at = 0; survey->sharing[index] == REGRAFT_SHARING_FOUND && at < earlier.count;
             at++)
            LIST_PUSH(worker, survey->shared, earlier.at[at]);
    }
}

regraft_status regraft_batch_sharing(regraft_sharing *sharing, const regraft_batch *batch,
                                     const regraft_runtime *runtime, regraft_error *error)
{
    return job_once(runtime, survey_outputs, &(Survey){batch, sharing}, error);
}

static void run_all(Worker *worker, void *context)
{
    Run *run = context;
    const regraft_batch *batch = &run->batch->view;
    run->sharing = NEW(worker, regraft_sharing, batch->count);
    Survey survey = {batch, run->sharing};
    survey_outputs(worker, &survey);
    for (size_t index = 0; index < batch->count; index++)
        if (goes_alone(run, index))
            run_model(worker, run, index, worker->job->threads);
    for_each_region(worker, batch->count, 1, run_small_model, run);

    /* The batch may have replaced all the models that shared a file. */
    remove_unused_weights(worker, usages_of(worker, batch), survey.shared);
}

regraft_status regraft_batch_run(regraft_batch *view, const regraft_saving *saving,
                                 const regraft_options *options, const regraft_runtime *runtime,
                                 regraft_error *error)
{
    Batch *batch = (Batch *)view;
    for (regraft_outcome *each = batch->outcomes; each < batch->outcomes + view->count; each++)
        *each = (regraft_outcome){each->input, each->output};
    job_destroy(batch->run);

    double start = seconds_now();
    Run run = {batch, saving ? saving : &(regraft_saving){0}, options,
               runtime ? *runtime : (regraft_runtime){0}};
    batch->run = job_create(&(regraft_runtime){.threads = run.caller.threads}, error);
    if (!batch->run)
        return REGRAFT_ERROR_MEMORY;
    regraft_status status = job_run(batch->run, run_all, &run, error);
    view->seconds = seconds_now() - start;
    view->failures = 0;
    for (size_t index = 0; index < view->count; index++)
        view->failures += batch->outcomes[index].failure != NULL;
    return status;
}

void regraft_batch_free(regraft_batch *view)
{
    Batch *batch = (Batch *)view;
    if (!batch)
        return;
    job_destroy(batch->run);
    job_destroy(batch->plan);
}
