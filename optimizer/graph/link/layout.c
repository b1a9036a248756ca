#include "optimizer/graph/link/layout.h"

#include "optimizer/ops/form.h"
#include "optimizer/ops/infer/function.h"
#include "parallel/regions.h"

enum { RUN_SIZE = 4096 };

typedef struct Survey {
    Worker *worker;
    LIST(Scope) scopes;
    LIST(Run) runs;
    uint32_t counted; /* runs before this one are counted */
    size_t node_count;
    atomic_size_t implied_count;
} Survey;

static void add_scope(Survey *survey, Scope scope)
{
    Worker *worker = survey->worker;
    if (survey->scopes.count == MAX_GRAPHS)
        fail(worker, REGRAFT_ERROR_LIMIT, "more than %d graphs and functions", MAX_GRAPHS);
    const GraphRecord *record = scope.record;
    scope.home = survey->scopes.count;
    scope.parameters = NEW(worker, Value, record->input_count);
    scope.defaults = NEW(worker, const TensorRecord *, record->input_count);
    LIST_PUSH(worker, survey->scopes, scope);
    survey->node_count += record->node_count;
    for (uint32_t begin = 0; begin < record->node_count; begin += RUN_SIZE) {
        uint32_t end =
            record->node_count - begin < RUN_SIZE ? record->node_count : begin + RUN_SIZE;
        LIST_PUSH(worker, survey->runs, (Run){scope.home, begin, end});
    }
}

static void count_runs(Worker *worker, void *context, Region region)
{
    (void)worker;
    Survey *survey = context;
    size_t implied = 0;
    for (size_t index = region.begin; index < region.end; index++) {
        Run run = survey->runs.at[survey->counted + index];
        const NodeRecord *nodes = survey->scopes.at[run.scope].record->nodes;
        for (const NodeRecord *node = nodes + run.begin; node < nodes + run.end; node++) {
            const OpRecord *op = node->op;
            run.origin_count += origins_of_node(node);
            run.operand_count += node->input_count + origins_of_node(node) - 1;
            run.sink_count += node->output_count == 0;
            if (node->input_count == 0 && op->attribute_count == 1 &&
                op->attributes->kind == ATTRIBUTE_TENSOR)
                continue; /* the commonest node of all, and a tensor is never an operand */
            run.operand_count += op->attribute_count > 0 ? IMPLIED_POSITIONS : 0;
            implied += op->attribute_count;
            for (uint32_t at = 0; at < op->attribute_count; at++)
                if (attribute_holds_graphs(&op->attributes[at]))
                    run.body_count += op->attributes[at].count;
        }
        run.operand_count += run.body_count;
        survey->runs.at[survey->counted + index] = run;
    }
    survey->implied_count += implied;
}

static void add_bodies(Survey *survey, Run run)
{
    Scope body = survey->scopes.at[run.scope];
    const NodeRecord *nodes = body.record->nodes;
    body.parent = run.scope;
    if (++body.depth > MAX_NESTING)
        fail(survey->worker, REGRAFT_ERROR_LIMIT, "graphs nest more than %d deep", MAX_NESTING);
    for (const NodeRecord *node = nodes + run.begin; node < nodes + run.end; node++)
        for (uint32_t at = 0; at < node->op->attribute_count; at++) {
            const Attribute *attribute = &node->op->attributes[at];
            for (uint32_t item = 0; attribute_holds_graphs(attribute) && item < attribute->count;
                 item++) {
                body.record = &attribute->graphs[item];
                add_scope(survey, body);
            }
        }
}

/* So many runs that a region holds about RUN_SIZE nodes. */
static size_t runs_per_region(const Survey *survey)
{
    return (size_t)survey->runs.count * RUN_SIZE / (survey->node_count + 1) + 1;
}

/* Counts the runs a level of nesting at a time: each level's counts show where the next one is. */
static void find_bodies(Survey *survey)
{
    while (survey->counted < survey->runs.count) {
        uint32_t end = survey->runs.count;
        for_each_region(survey->worker, end - survey->counted, runs_per_region(survey), count_runs,
                        survey);
        for (; survey->counted < end; survey->counted++) {
            Run *run = &survey->runs.at[survey->counted];
            run->first_body = survey->scopes.count;
            if (run->body_count > 0)
                add_bodies(survey, *run);
        }
    }
}

static Layout assign_origins(Survey *survey)
{
    Layout layout = {survey->runs.at,      survey->runs.count, runs_per_region(survey), 1, 0,
                     survey->implied_count};
    Run *run = layout.runs;
    for (uint32_t index = 0; index < survey->scopes.count; index++) {
        Scope *scope = &survey->scopes.at[index];
        const GraphRecord *record = scope->record;
        scope->first_origin = (uint32_t)layout.origin_count;
        layout.origin_count +=
            (size_t)record->input_count + record->tensor_count + record->sparse_count;
        for (; run && run < layout.runs + layout.run_count && run->scope == index; run++) {
            run->first_origin = (uint32_t)layout.origin_count;
            run->first_operand = layout.operand_count;
            layout.origin_count += run->origin_count;
            layout.operand_count += run->operand_count;
        }
        scope->results = (Value)layout.origin_count++;
        scope->origin_count = scope->results + 1 - scope->first_origin;
    }
    return layout;
}

Layout layout_scopes(Worker *worker, Graph *graph)
{
    const Model *model = graph->model;
    Dialect *dialect = NEW(worker, Dialect, 1);
    *dialect =
        (Dialect){model->opsets, graph->options.declarations, graph->options.declaration_count};
    dialect->exact = graph->options.exact;
    const LocalFunction *functions = functions_survey(worker, model, dialect);

    Survey survey = {.worker = worker};
    add_scope(&survey, (Scope){.record = &model->graph, .dialect = dialect, .parent = NO_SCOPE});
    for (uint32_t index = 0; index < model->function_count; index++)
        add_scope(&survey, (Scope){.record = &model->functions[index].body,
                                   .function = &model->functions[index],
                                   .dialect = &functions[index].dialect,
                                   .parent = NO_SCOPE,
                                   .root = index + 1});
    find_bodies(&survey);
    graph->scopes = survey.scopes.at;
    graph->scope_count = survey.scopes.count;
    return assign_origins(&survey);
}
