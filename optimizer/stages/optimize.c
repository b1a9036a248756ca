/* The whole of an optimization, as a list of stages. */
#include "optimizer/model/handle.h"
#include "optimizer/stages/census.h"
#include "optimizer/stages/interface.h"
#include "optimizer/stages/stages.h"

typedef struct Stage {
    const char *name;
    void (*run)(Worker *worker, Driver *driver);
    bool (*is_wanted)(const Driver *driver); /* NULL if it always is */
} Stage;

/* Each is followed by what it takes for granted. */
static const Stage stages[] = {
    {"prepare", prepare},                         /* the model as it was read */
    {"sign", sign, wants_signatures},             /* its inputs have their types */
    {"link", link_model},                         /* its inputs and outputs are final */
    {"inline", inline_functions, hides_weights},  /* constants are known */
    {"convert", convert, wants_opset},            /* the graph is as the file has it */
    {"once", run_once_rules, wants_once_rules},   /* nothing is folded yet */
    {"pair", tie_weights, wants_quantizing},      /* no weight is scaled yet */
    {"simplify", simplify_and_unguard},           /* every value has a type */
    {"relink", relink, may_learn_from_functions}, /* the functions are simplified */
    {"fuse", fuse},                               /* each computation has one spelling */
    {"unguard", unguard, has_nan_guards},         /* attention that can be one op is one */
    {"spare", settle_spared, spares_any},         /* no new kind of op computes in float */
    {"precision", precision, wants_dtype},        /* all is marked that stays in float */
    {"quantize", quantize, wants_quantizing},     /* weights have their final values */
    {"lower", lower, wants_opset},                /* no later stage builds an op of another opset */
    {"branch", make_ifs, has_branches},           /* every node can be emitted */
    {"tie", tie_weights, wants_tied_weights},     /* nothing folds its Transposes any more */
    {"tidy", tidy, has_bodies},                   /* no rule runs afterwards */
    {"emit", emit},                               /* the graph has no edits */
    {"unsign", unsign, wants_signatures},         /* nothing infers types any more */
};

static void report_rules(Worker *worker, const Driver *driver, regraft_report *report)
{
    regraft_rule_count *rules = NEW(worker, regraft_rule_count, driver->rule_count);
    for (const DriverRule *rule = driver->rules; rule < driver->rules + driver->rule_count; rule++)
        if (rule->fired > 0)
            rules[report->rule_count++] =
                (regraft_rule_count){str_shown(worker, rule->facts->name), rule->fired};
    report->rules = rules;
    report->rounds = driver->round;
}

static void run_stages(Worker *worker, Driver *driver, regraft_report *report)
{
    regraft_phase *phases = NEW(worker, regraft_phase, COUNT_OF(stages));
    for (const Stage *stage = stages; stage < stages + COUNT_OF(stages); stage++) {
        if (stage->is_wanted && !stage->is_wanted(driver))
            continue;
        double start = seconds_now();
        worker->job->phase = stage->name;
        stage->run(worker, driver);
        phases[report->phase_count++] = (regraft_phase){stage->name, seconds_now() - start};
    }
    report->phases = phases;
}

typedef struct Request {
    const regraft_options *options;
    const regraft_report *report;
} Request;

static const Model *optimize(Worker *worker, const Model *model, void *context)
{
    Request *request = context;
    if (request->options->version != REGRAFT_OPTIONS_VERSION)
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "the options did not start as REGRAFT_OPTIONS_INIT of this release's header");
    worker->job->phase = stages->name;
    regraft_report *report = NEW(worker, regraft_report, 1);
    Driver driver = {request->options, model};
    asked_dtype(worker, request->options);
    select_rules(worker, &driver);
    quantize_settings(worker, &driver);
    Census *census = census_new(worker);
    driver.input_bytes = census_take(worker, census, model, false);

    run_stages(worker, &driver, report);

    census_take(worker, census, driver.model, true);
    census_report(worker, census, report);
    report_rules(worker, &driver, report);
    report->notes = (regraft_strings){driver.notes.at, driver.notes.count};
    report->threads = worker->job->threads;
    report->freezable_inputs = freezable_inputs(driver.graph);
    request->report = report;
    return driver.model;
}

regraft_status regraft_optimize(const regraft_report **report, regraft_model *model,
                                const regraft_options *options, const regraft_runtime *runtime,
                                regraft_error *error)
{
    Request request = {options ? options : &(regraft_options)REGRAFT_OPTIONS_INIT, NULL};
    regraft_status status = handle_change(model, optimize, &request, runtime, error);
    if (report)
        *report = request.report;
    return status;
}
