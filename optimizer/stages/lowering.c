/* The option `opset`: converting the graph to another version of the standard opset.
 *
 * Most nodes are only relabelled, right after linking. The others are replaced by rules with the
 * mark `lower`, at one of two times. One that is older than the target, or that the target would
 * give another meaning, goes at once, since no other rule may look at it. One that the target only
 * cannot spell waits for the stage `lower`, so that folding may remove it and other stages may
 * take it whole. */
#include "optimizer/model/functions/inline.h"
#include "optimizer/ops/form.h"
#include "optimizer/ops/infer/function.h"
#include "optimizer/stages/stages.h"

static bool can_be_lowered(Worker *worker, const Driver *driver, Value value)
{
    const Graph *graph = driver->graph;
    bool fires = propose(worker, driver, STAGE_LOWER, NULL, value);
    for (Value next = value + 1; !fires && next < graph->count; next++) {
        if (graph->nodes[next].kind != NODE_OUTPUT || graph->nodes[next].operands[0] != value)
            break;
        fires = propose(worker, driver, STAGE_LOWER, NULL, next);
    }
    arena_reset(&worker->passing);
    return fires;
}

/* Why the node is foreign and will stay so; else NULL. */
static const char *lasting_obstacle(Worker *worker, const Driver *driver, Value value)
{
    const Graph *graph = driver->graph;
    const Node *node = &graph->nodes[value];
    if (node->uses == 0 || !node_is_foreign(graph, node))
        return NULL;
    const char *obstacle = node_obstacle(worker, graph, node);
    return obstacle && !can_be_lowered(worker, driver, value) ? obstacle : NULL;
}

/* A function holds its constants in Constant nodes. */
static bool is_unwritable(const Graph *graph, const Node *node)
{
    if (node->kind != NODE_CONSTANT)
        return false;
    Schema schema =
        op_schema(op_find(STR(""), STR("Constant")), opsets_version(graph->model->opsets, STR("")));
    return !formal_allows(&schema, &schema.results.at[0], node->type);
}

static bool omits_arguments(const Node *node)
{
    for (uint32_t at = 0; at < node->call->function->record->body.input_count; at++)
        if (node_input(node, at) == NO_VALUE)
            return true;
    return false;
}

/* A function is inlined only into the main graph, so its callers must go there too. */
static void add_callers(const Graph *graph, bool *stuck)
{
    for (bool more = true; more;) {
        more = false;
        for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
            uint32_t root = graph->scopes[node->scope].root;
            if (root > 0 && !stuck[root - 1] && node->kind == NODE_CALL && node->call->function &&
                stuck[node->call->function->index])
                more = stuck[root - 1] = true;
        }
    }
}

/* For each function, whether it must be inlined; NULL if none must. A lowering takes a function's
 * inputs to be there, and may need constants that are integers. */
static const bool *stuck_functions(Worker *worker, const Driver *driver)
{
    const Graph *graph = driver->graph;
    uint32_t count = graph->model->function_count;
    bool *stuck = NEW(worker, bool, count), *partial = NEW(worker, bool, count), any = false;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->uses > 0 && node->kind == NODE_CALL && node->call->function)
            partial[node->call->function->index] |= omits_arguments(node);
    TypeSet types = graph_types(graph);
    bool has_integer_constants = form_has_constant(graph->scopes[0].dialect, DTYPE_INT64);
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        uint32_t root = graph->scopes[node->scope].root;
        if (root == 0 || node->uses == 0 || stuck[root - 1])
            continue;
        bool may_lower = has_integer_constants && !partial[root - 1];
        bool is_in_the_way =
            may_lower ? lasting_obstacle(worker, driver, value) != NULL
                      : node_is_foreign(graph, node) && node_obstacle(worker, graph, node);
        stuck[root - 1] = is_in_the_way || is_unwritable(graph, node) ||
                          node_is_doubtful(worker, graph, node, types);
        any |= stuck[root - 1];
    }
    add_callers(graph, stuck);
    return any ? stuck : NULL;
}

static const char *and_more(Worker *worker, uint32_t count)
{
    return count > 0 ? str_format(worker, " and %u more", count).at : "";
}

/* Takes the graph as it was linked. Returns NULL, or else the model to link instead: one in which
 * functions are inlined that cannot be converted without knowing their callers. */
static const Model *retarget(Worker *worker, Driver *driver)
{
    const Model *model = driver->model;
    uint32_t opset = driver->options->opset;
    if (opset < OLDEST_OPSET || opset > NEWEST_OPSET)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "the opset must be from %d to %d, not %u",
             OLDEST_OPSET, NEWEST_OPSET, opset);
    if (model->has_training && opsets_version(model->opsets, STR("")) != opset)
        fail(worker, REGRAFT_ERROR_LIMIT,
             "cannot convert to opset %u: the model has training info, which Regraft does not read",
             opset);
    graph_retarget(worker, driver->graph, opset);
    const bool *stuck = model->function_count > 0 ? stuck_functions(worker, driver) : NULL;
    const Model *inlined = stuck ? model_inline_chosen(worker, model, stuck) : model;
    if (!stuck || inlined->function_count == model->function_count)
        return NULL;
    uint32_t first = 0;
    while (!stuck[first])
        first++;
    uint32_t others = model->function_count - inlined->function_count - 1;
    LIST_PUSH(worker, driver->notes,
              str_format(worker, "inlined function '%s'%s for the conversion to opset %u",
                         str_shown(worker, model->functions[first].body.name),
                         and_more(worker, others), opset)
                  .at);
    return inlined;
}

/* Relabels and lowers until no node that is due is left, or no rule fires. */
static void run_lowerings(Worker *worker, Driver *driver, bool only_stranded)
{
    termination_start(driver);
    driver->termination.fingerprint = (Hash){0}; /* which is blind to opsets */
    driver->lowers_only_stranded = only_stranded;
    do
        driver->foreign = graph_relabel(worker, driver->graph);
    while ((only_stranded ? driver->foreign.stranded : driver->foreign.all) > 0 &&
           run_round(worker, driver, STAGE_LOWER));
    driver->lowers_only_stranded = false;
}

/* Rules can rebuild a node once it is relabelled, so that too is followed by simplifying. */
bool lower_what_can_be(Worker *worker, Driver *driver)
{
    for (uint32_t before; (before = driver->foreign.all) > 0;) {
        uint64_t fired = driver->fired;
        run_lowerings(worker, driver, false);
        if (driver->foreign.all == before && driver->fired == fired)
            return false;
        simplify(worker, driver);
    }
    return true;
}

/* Refusing */

/* Nodes of one op that are in the way. */
typedef struct Obstacle {
    Str op;
    const char *reason; /* of the first */
    LIST(Value) nodes;
    int64_t nearest; /* opset to which all of them can be converted, or 0 */
} Obstacle;

typedef LIST(Obstacle) Obstacles;

static Obstacles find_obstacles(Worker *worker, const Driver *driver)
{
    const Graph *graph = driver->graph;
    Obstacles found = {0};
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        if (node->uses == 0 || !node_is_foreign(graph, node))
            continue;
        uint32_t index = 0;
        while (index < found.count && !str_equal(found.at[index].op, node->call->record.type))
            index++;
        if (index == found.count)
            LIST_PUSH(worker, found,
                      ((Obstacle){node->call->record.type, node_obstacle(worker, graph, node)}));
        LIST_PUSH(worker, found.at[index].nodes, value);
    }
    return found;
}

static bool is_passable(Worker *worker, const Driver *driver, const Obstacle *obstacle)
{
    for (uint32_t index = 0; index < obstacle->nodes.count; index++)
        if (lasting_obstacle(worker, driver, obstacle->nodes.at[index]))
            return false;
    return true;
}

/* Tries the opsets from the target back to the source. Returns the first that suits all. */
static int64_t nearest_opset(Worker *worker, Driver *driver, Obstacles obstacles, int64_t source)
{
    int64_t step = source > driver->options->opset ? 1 : -1;
    for (int64_t opset = driver->options->opset + step;; opset += step) {
        if (opset < OLDEST_OPSET || opset > NEWEST_OPSET)
            opset = source;
        graph_retarget(worker, driver->graph, opset);
        bool suits_all = true;
        for (Obstacle *at = obstacles.at; at < obstacles.at + obstacles.count; at++) {
            bool suits = opset == source || is_passable(worker, driver, at);
            at->nearest = suits && !at->nearest ? opset : at->nearest;
            suits_all &= suits;
        }
        if (suits_all)
            return opset;
    }
}

static const char *node_shown(Worker *worker, const Graph *graph, const Node *node)
{
    const NodeRecord *record = graph->origins[node->origin].record;
    if (record && record->name.size > 0)
        return str_format(worker, "node '%s'", str_shown(worker, record->name)).at;
    return graph_describe(worker, graph, node);
}

static _Noreturn void refuse(Worker *worker, Driver *driver)
{
    const Graph *graph = driver->graph;
    Obstacles obstacles = find_obstacles(worker, driver);
    int64_t source = graph->nodes[obstacles.at->nodes.at[0]].call->opset;
    bool is_down = source > driver->options->opset;
    int64_t nearest = nearest_opset(worker, driver, obstacles, source);
    const char *lines = "";
    for (const Obstacle *at = obstacles.at; at < obstacles.at + obstacles.count; at++)
        lines = str_format(worker, "%s\n  %s needs opset %lld or %s: %s (%s%s)", lines,
                           str_shown(worker, at->op), (long long)at->nearest,
                           is_down ? "higher" : "lower", at->reason,
                           node_shown(worker, graph, &graph->nodes[at->nodes.at[0]]),
                           and_more(worker, at->nodes.count - 1))
                    .at;
    fail(worker, REGRAFT_ERROR_LIMIT,
         "cannot convert to opset %u%s; the %s that would work is %lld, unless a rule marked "
         "`lower` replaces these:%s",
         driver->options->opset, driver->options->exact ? " bit for bit" : "",
         is_down ? "lowest" : "highest", (long long)nearest, lines);
}

/* No other spelling would help, but the user should not learn this from the runtime. */
static void note_lost_kernel(Worker *worker, Driver *driver)
{
    const Graph *graph = driver->graph;
    const Node *node = graph->nodes, *end = graph->nodes + graph->count;
    while (node < end &&
           !(node->uses > 0 && node->kind == NODE_CALL && call_lost_cpu_kernel(node->call)))
        node++;
    if (node < end && opsets_version(driver->model->opsets, STR("")) < node->call->schema.since)
        LIST_PUSH(worker, driver->notes,
                  str_format(worker, "ONNX Runtime 1.32 cannot run %s on a CPU from opset %u on",
                             node->call->op->name, node->call->schema.since)
                      .at);
}

void lower(Worker *worker, Driver *driver)
{
    uint64_t fired = driver->fired;
    if (!lower_what_can_be(worker, driver))
        refuse(worker, driver);
    if (driver->fired > fired) /* as a second run would, within what the opset has */
        run_fusions(worker, driver);
    note_lost_kernel(worker, driver);
    graph_settle_ir_version(worker, driver->graph, driver->model->ir_version);
}

void convert(Worker *worker, Driver *driver)
{
    for (const Model *inlined; (inlined = retarget(worker, driver));) {
        graph_free(driver->graph);
        driver->model = inlined;
        link_model(worker, driver);
    }
    run_lowerings(worker, driver, true);
}
