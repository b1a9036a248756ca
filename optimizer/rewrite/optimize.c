/* The whole of an optimization, as a list of stages. */
#include <assert.h>

#include "optimizer/graph/failures.h"
#include "optimizer/graph/imports.h"
#include "optimizer/model/functions/inline.h"
#include "optimizer/model/handle.h"
#include "optimizer/passes/branches.h"
#include "optimizer/passes/precision/signatures.h"
#include "optimizer/rewrite/census.h"
#include "optimizer/rewrite/driver.h"
#include "optimizer/rewrite/interface.h"
#include "optimizer/rewrite/lowering.h"
#include "optimizer/rewrite/precision.h"
#include "optimizer/rewrite/quantizing.h"

/* Takes the model as it was read. Applies the options on its interface. */
static void prepare(Worker *worker, Driver *driver)
{
    driver->model = with_interface(worker, driver->model, driver->options, &driver->resized);
    driver->model = model_with_one_opset(worker, driver->model);
    if (driver->options->inline_functions)
        driver->model = model_inline_functions(worker, driver->model);
}

static bool wants_once_rules(const Driver *driver)
{
    return has_rules(driver, STAGE_ONCE);
}

static GraphOptions graph_options(Worker *worker, const Driver *driver)
{
    const regraft_options *options = driver->options;
    RuleSet own = options->rules ? rules_of_handle(options->rules) : (RuleSet){0};
    RuleSet profile = options->profile ? rules_of_handle(options->profile) : (RuleSet){0};
    uint32_t declared = own.declaration_count + profile.declaration_count;
    OpDeclaration *declarations = NEW(worker, OpDeclaration, declared);
    for (uint32_t index = 0; index < declared; index++)
        declarations[index] = index < own.declaration_count
                                  ? own.declarations[index]
                                  : profile.declarations[index - own.declaration_count];
    Str *keep = NEW(worker, Str, options->keep.count);
    for (size_t index = 0; index < options->keep.count; index++)
        keep[index] = str_format(worker, "%s", options->keep.at[index]);
    bool has_once_rules = wants_once_rules(driver); /* which see the graph before any fold */
    return (GraphOptions){
        .fold = driver->rules[PASS_FOLD].enabled && !has_once_rules,
        .merge_values = driver->rules[PASS_EQUAL_VALUES].enabled && !has_once_rules,
        .weights_apart = !driver->rules[PASS_EQUAL_WEIGHTS].enabled,
        .calls_apart = !driver->rules[PASS_EQUAL_NODES].enabled,
        .exact = options->exact,
        .freeze_inputs = options->freeze_inputs,
        .verify = options->verify,
        .resized = driver->resized,
        .cut = options->outputs.count > 0,
        .keep = keep,
        .keep_count = (uint32_t)options->keep.count,
        .declarations = declarations,
        .declaration_count = declared,
    };
}

static bool wants_signatures(const Driver *driver)
{
    return wants_dtype(driver) && driver->model->function_count > 0;
}

static void sign(Worker *worker, Driver *driver)
{
    GraphOptions settings = graph_options(worker, driver);
    uint32_t count = driver->model->function_count;
    driver->model = with_signatures(worker, driver->model, &settings);
    if (driver->model->function_count < count)
        LIST_PUSH(worker, driver->notes,
                  "functions were inlined whose calls differ in dtypes or pass attributes");
}

static void unsign(Worker *worker, Driver *driver)
{
    driver->model = without_signatures(worker, driver->model);
}

static void link_model(Worker *worker, Driver *driver)
{
    GraphOptions settings = graph_options(worker, driver);
    driver->graph = graph_link(worker, driver->model, &settings);
    driver->termination = (Termination){0};
    mark_spared(worker, driver);
    if (pins_dims(driver->options))
        graph_require_fit(worker, driver->graph);
}

/* A weight can be quantized only where its readers see it as a constant. */
static bool hides_weights(const Driver *driver)
{
    return wants_quantizing(driver) && functions_take_weights(driver->graph);
}

static void inline_functions(Worker *worker, Driver *driver)
{
    graph_free(driver->graph);
    driver->model = model_inline_functions(worker, driver->model);
    link_model(worker, driver);
    LIST_PUSH(worker, driver->notes, "functions were inlined, since they are handed weights");
}

static void convert(Worker *worker, Driver *driver)
{
    for (const Model *inlined; (inlined = retarget(worker, driver));) {
        graph_free(driver->graph);
        driver->model = inlined;
        link_model(worker, driver);
    }
    adapt(worker, driver);
}

static void emit_model(Worker *worker, Driver *driver)
{
    assert(driver->foreign.all == 0);
    passing_free(worker);
    driver->model = graph_emit(worker, driver->graph);
    graph_free(driver->graph);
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

static void relink(Worker *worker, Driver *driver)
{
    if (!lower_what_can_be(worker, driver))
        return;
    emit_model(worker, driver);
    link_model(worker, driver);
    simplify(worker, driver);
}

static bool has_branches(const Driver *driver)
{
    return (driver->options->profile || driver->options->rules) &&
           graph_has_branches(driver->graph, false);
}

/* In bodies, rules see no more than they did, so only a constant condition leaves work. What once
 * rules have claimed is forgotten in the second graph, so then no rule runs there. */
static void make_ifs(Worker *worker, Driver *driver)
{
    GraphOptions options = driver->graph->options;
    bool is_decided = graph_has_branches(driver->graph, true);
    emit_model(worker, driver);
    driver->model = model_with_ifs(worker, driver->model, options.keep, options.keep_count);
    link_model(worker, driver);
    if (is_decided && !driver->claimed)
        simplify(worker, driver);
}

static bool spares_any(const Driver *driver)
{
    return driver->options->keep_float.count > 0;
}

/* Does to a converted graph what a second run would. */
static void settle_converted(Worker *worker, Driver *driver)
{
    if (driver->model->function_count > 0) {
        GraphOptions settings = driver->graph->options; /* as they are after the once rules */
        emit_model(worker, driver);
        driver->graph = graph_link(worker, driver->model, &settings);
        driver->claimed = NULL;
        mark_spared(worker, driver);
    }
    simplify(worker, driver);
    run_fusions(worker, driver);
}

/* Lowering comes first, so that what it spells out is judged node by node. */
static void precision(Worker *worker, Driver *driver)
{
    if (lower_what_can_be(worker, driver))
        change_precision(worker, driver, settle_converted);
}

static void unguard(Worker *worker, Driver *driver)
{
    if (!drop_nan_guards(worker, driver))
        return;
    simplify(worker, driver);
    run_fusions(worker, driver);
}

static bool wants_tied_weights(const Driver *driver)
{
    return driver->rules[PASS_TIE_WEIGHTS].enabled;
}

static void emit(Worker *worker, Driver *driver)
{
    bool withholds = driver->rules[PASS_DIM_NAMES].enabled && dim_names_would_cost(driver->graph);
    emit_model(worker, driver);
    if (withholds)
        driver->model = model_without_dim_names(worker, driver->model);
}

static bool has_bodies(const Driver *driver)
{
    return driver->graph->scope_count > 1 + driver->model->function_count;
}

static void tidy(Worker *worker, Driver *driver)
{
    if (pins_dims(driver->options)) /* nodes may have left their branches */
        graph_require_fit(worker, driver->graph);
    graph_hide_failures(worker, driver->graph);
    weights_copy_into_bodies(worker, driver->graph);
}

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
    {"simplify", simplify},                       /* every value has a type */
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
