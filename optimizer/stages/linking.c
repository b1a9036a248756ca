/* The stages at both ends: from the model to a graph, and back. */
#include <assert.h>

#include "optimizer/graph/failures.h"
#include "optimizer/graph/imports.h"
#include "optimizer/model/functions/inline.h"
#include "optimizer/passes/quantize/weights.h"
#include "optimizer/stages/interface.h"
#include "optimizer/stages/stages.h"

/* Takes the model as it was read. Applies the options on its interface. */
void prepare(Worker *worker, Driver *driver)
{
    driver->model = with_interface(worker, driver->model, driver->options, &driver->resized);
    driver->model = model_with_one_opset(worker, driver->model);
    if (driver->options->inline_functions)
        driver->model = model_inline_functions(worker, driver->model);
}

bool wants_once_rules(const Driver *driver)
{
    return has_rules(driver, STAGE_ONCE);
}

GraphOptions graph_options(Worker *worker, const Driver *driver)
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

void link_model(Worker *worker, Driver *driver)
{
    GraphOptions settings = graph_options(worker, driver);
    driver->graph = graph_link(worker, driver->model, &settings);
    driver->termination = (Termination){0};
    mark_spared(worker, driver);
    if (pins_dims(driver->options))
        graph_require_fit(worker, driver->graph);
}

bool has_bodies(const Driver *driver)
{
    return driver->graph->scope_count > 1 + driver->model->function_count;
}

void tidy(Worker *worker, Driver *driver)
{
    if (pins_dims(driver->options)) /* nodes may have left their branches */
        graph_require_fit(worker, driver->graph);
    graph_hide_failures(worker, driver->graph);
    weights_copy_into_bodies(worker, driver->graph);
    shield_dequantized_from_bodies(worker, driver->graph);
}

void emit_model(Worker *worker, Driver *driver)
{
    assert(driver->foreign.all == 0);
    passing_free(worker);
    driver->model = graph_emit(worker, driver->graph);
    graph_free(driver->graph);
}

void emit(Worker *worker, Driver *driver)
{
    bool withholds = driver->rules[PASS_DIM_NAMES].enabled && dim_names_would_cost(driver->graph);
    emit_model(worker, driver);
    if (withholds)
        driver->model = model_without_dim_names(worker, driver->model);
}
