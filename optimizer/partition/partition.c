/* The stages of partitioning, in order. The graph only answers questions: the new model is built
 * from the old one's records. */
#include "optimizer/model/handle.h"
#include "optimizer/partition/outline.h"
#include "optimizer/partition/summary.h"

typedef struct Request {
    const regraft_partition_options *options;
    regraft_partition_report *report;
} Request;

static RuleSet checked_rules(Worker *worker, const regraft_partition_options *options)
{
    if (!options || options->version != REGRAFT_PARTITION_OPTIONS_VERSION)
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "the options must start from REGRAFT_PARTITION_OPTIONS_INIT");
    RuleSet rules = options->rules ? rules_of_handle(options->rules) : (RuleSet){0};
    if (rules.composite_count == 0 && rules.target_count == 0 && !options->fuse)
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "nothing to partition by: the rules have no composite and no target");
    return rules;
}

static const Model *partition(Worker *worker, const Model *model, void *context)
{
    Request *request = context;
    const regraft_partition_options *options = request->options;
    RuleSet rules = checked_rules(worker, options);
    request->report = NEW(worker, regraft_partition_report, 1);

    worker->job->phase = "link";
    Graph *graph = graph_link(worker, model,
                              &(GraphOptions){.literal = true,
                                              .keep_pinned = true,
                                              .declarations = rules.declarations,
                                              .declaration_count = rules.declaration_count});
    worker->job->phase = "partition";
    Claims claims = claims_new(worker, graph, &rules, options->duplicate);
    if (options->fuse)
        claim_fusion_groups(worker, &claims);
    Outliner outliner = outliner_new(worker, graph, &rules);
    outline_composites(&outliner, &claims, request->report);

    Units units = units_new(worker, graph, &claims);
    claims_free(&claims);
    uint32_t groups = units_form_groups(worker, &units, !options->no_merge, options->min_nodes);
    units_wire(worker, &units, groups);
    summarize_groups(worker, &units, &rules, request->report);
    const Model *partitioned = outline_groups(&outliner, &units, options->lift_constants);
    units_free(&units);
    graph_free(graph);
    return partitioned;
}

regraft_status regraft_partition(const regraft_partition_report **report, regraft_model *model,
                                 const regraft_partition_options *options,
                                 const regraft_runtime *runtime, regraft_error *error)
{
    Request request = {options};
    regraft_status status = handle_change(model, partition, &request, runtime, error);
    if (report)
        *report = status == REGRAFT_OK ? request.report : NULL;
    return status;
}
