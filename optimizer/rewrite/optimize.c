/* The whole of an optimization, as a list of its phases. */
#include "optimizer/model/handle.h"
#include "optimizer/model/inline.h"
#include "optimizer/rewrite/census.h"
#include "optimizer/rewrite/driver.h"
#include "optimizer/rewrite/interface.h"

static const char *const phase_names[PHASE_COUNT] = {"prepare", "link",  "match",
                                                     "apply",   "merge", "emit"};

typedef struct Request {
    regraft_options options;
    const regraft_report *report;
} Request;

void driver_enter(Worker *worker, Driver *driver, Phase phase)
{
    double now = seconds_now();
    driver->seconds[driver->phase] += now - driver->phase_start;
    driver->phase = phase;
    driver->phase_start = now;
    worker->job->phase = phase_names[phase];
}

static GraphOptions graph_options(Worker *worker, const Driver *driver)
{
    const regraft_options *options = driver->options;
    RuleSet own = options->rules ? rules_of_handle(options->rules) : (RuleSet){0};
    Str *keep = NEW(worker, Str, options->keep.count);
    for (size_t index = 0; index < options->keep.count; index++)
        keep[index] = str_format(worker, "%s", options->keep.at[index]);
    bool has_once_rules = driver->pass.own.count > 0; /* which see the graph before any fold */
    return (GraphOptions){
        .fold = driver->rules[STEP_FOLD].enabled && !has_once_rules,
        .merge_values = driver->rules[STEP_EQUAL_VALUES].enabled && !has_once_rules,
        .exact = options->exact,
        .freeze_inputs = options->freeze_inputs,
        .verify = options->verify,
        .reshaped = options->input_shapes.count > 0 || options->dims.count > 0,
        .cut = options->outputs.count > 0,
        .keep = keep,
        .keep_count = (uint32_t)options->keep.count,
        .declarations = own.declarations,
        .declaration_count = own.declaration_count,
    };
}

static regraft_report *report_of(Worker *worker, const Driver *driver)
{
    regraft_rule_count *rules = NEW(worker, regraft_rule_count, driver->rule_count);
    regraft_phase *phases = NEW(worker, regraft_phase, PHASE_COUNT);
    regraft_report *report = NEW(worker, regraft_report, 1);
    *report = (regraft_report){.rounds = driver->round,
                               .threads = worker->job->threads,
                               .freezable_inputs = freezable_inputs(driver->graph),
                               .rules = rules,
                               .phases = phases,
                               .phase_count = PHASE_COUNT};
    for (const DriverRule *rule = driver->rules; rule < driver->rules + driver->rule_count; rule++)
        if (rule->fired > 0)
            rules[report->rule_count++] =
                (regraft_rule_count){str_shown(worker, rule->facts->name), rule->fired};
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        phases[phase] = (regraft_phase){phase_names[phase], driver->seconds[phase]};
    return report;
}

/* Whether inference could say no more of the value, short of giving its elements. */
static bool is_settled(const Type *type)
{
    if (type->kind == TYPE_TUPLE) {
        for (int32_t index = 0; index < type->length; index++)
            if (!is_settled(type->items[index]))
                return false;
        return true;
    }
    bool has_name = false;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        if (!dim_is_number(type->dims[axis]) && !dim_is_name(type->dims[axis]))
            return false;
        has_name |= !dim_is_number(type->dims[axis]);
    }
    size_t size;
    return type->dtype != DTYPE_UNKNOWN &&
           (has_name || (type_size(type, &size) && size > SMALL_ELEMENTS * sizeof(Str)));
}

/* A call's types and purity come from its function as it was linked, and a simpler one may tell
 * more. What once rules have claimed would be forgotten in a second graph. */
static bool may_learn_from_functions(const Driver *driver)
{
    const Graph *graph = driver->graph;
    if (graph->model->function_count == 0 || driver->claimed)
        return false;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->uses > 0 && node->kind == NODE_CALL && node->call->function &&
            !(node->call->pure && is_settled(node->type)))
            return true;
    return false;
}

static const Model *rewritten(Worker *worker, Driver *driver, const Model *model, bool *again)
{
    driver_enter(worker, driver, PHASE_LINK);
    GraphOptions settings = graph_options(worker, driver);
    driver->graph = graph_link(worker, model, &settings);
    driver->termination = (Termination){0};
    run_rounds(worker, driver);
    *again = may_learn_from_functions(driver);
    driver->pass = (Pass){0}; /* a next graph has no once rules */

    driver_enter(worker, driver, PHASE_EMIT);
    model = graph_emit(worker, driver->graph);
    graph_free(driver->graph);
    return model;
}

static const Model *optimize(Worker *worker, const Model *model, void *context)
{
    Request *request = context;
    const regraft_options *options = &request->options;
    if (options->version != REGRAFT_OPTIONS_VERSION)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "the options did not start as REGRAFT_OPTIONS_INIT");
    Driver driver = {.options = options, .phase_start = seconds_now()};
    driver_enter(worker, &driver, PHASE_PREPARE);
    select_rules(worker, &driver);
    driver.pass = compile_pass(worker, &driver, PASS_ONCE);
    Census *census = census_new(worker);
    driver.input_bytes = census_take(worker, census, model, false);
    model = with_interface(worker, model, options);
    if (options->inline_functions)
        model = model_inline_functions(worker, model);

    bool again;
    model = rewritten(worker, &driver, model, &again);
    if (again)
        model = rewritten(worker, &driver, model, &again);
    census_take(worker, census, model, true);
    driver_enter(worker, &driver, PHASE_EMIT);
    regraft_report *report = report_of(worker, &driver);
    census_report(worker, census, report);
    request->report = report;
    return model;
}

regraft_status regraft_optimize(const regraft_report **report, regraft_model *model,
                                const regraft_options *options, const regraft_runtime *runtime,
                                regraft_error *error)
{
    Request request = {options ? *options : (regraft_options)REGRAFT_OPTIONS_INIT, NULL};
    regraft_status status = handle_change(model, optimize, &request, runtime, error);
    if (report)
        *report = request.report;
    return status;
}
