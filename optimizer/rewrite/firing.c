/* One rewrite: finding it, checking it and booking it. */
#include "optimizer/model/declared.h"
#include "optimizer/rewrite/folding.h"

static bool rule_fires(const Compiled *rules, Builder *builder, const Readers *readers, Value root,
                       Rewrite *rewrite)
{
    if (rules->count == 0 || !matcher_rewrite(rules->matcher, builder, readers, root, rewrite))
        return false;
    rewrite->rule = rules->rules[rewrite->rule];
    return true;
}

/* A once rule cannot fire again to show a cycle, so built-in rules leave its result alone. */
static bool is_claimed(const Driver *driver, Value root)
{
    return driver->claimed && driver->claimed[driver->graph->nodes[root].origin];
}

/* A lowering replaces a foreign node, whatever that costs in rounding and whoever has built it. */
static Patch *propose_lowering(Worker *worker, const Driver *driver, const Readers *readers,
                               Value root)
{
    const Graph *graph = driver->graph;
    const StageRules *rules = &driver->stages[STAGE_LOWER];
    const Node *call = &graph->nodes[root];
    call = call->kind == NODE_OUTPUT ? &graph->nodes[call->operands[0]] : call;
    if (!node_is_foreign(graph, call) || (driver->lowers_only_stranded && !call->call->stranded))
        return NULL;
    ScratchMark mark = scratch_mark(worker);
    Builder builder = {.worker = worker, .graph = graph, .scope = call->scope};
    Rewrite rewrite = {0};
    bool fires = rule_fires(&rules->own, &builder, readers, root, &rewrite) ||
                 rule_fires(&rules->builtin, &builder, readers, root, &rewrite);
    Patch *patch = fires ? patch_new(&builder, &rewrite, &worker->passing) : NULL;
    scratch_reset(worker, mark);
    return patch;
}

Patch *propose(Worker *worker, const Driver *driver, RuleStage stage, const Readers *readers,
               Value root)
{
    if (stage == STAGE_LOWER)
        return propose_lowering(worker, driver, readers, root);
    const Graph *graph = driver->graph;
    const StageRules *rules = &driver->stages[stage];
    ScratchMark mark = scratch_mark(worker);
    Builder builder = {.worker = worker, .graph = graph, .scope = graph->nodes[root].scope};
    Value replacement = REFUSED;
    Rewrite rewrite = {.count = 1, .roots = &root, .replacements = &replacement};
    if (stage != STAGE_ONCE && stage != STAGE_SIBLINGS)
        replacement = fold_at(driver, &builder, root, &rewrite);
    const Compiled *builtin =
        must_be_exact(driver->exactness, root) ? &rules->unrounded : &rules->builtin;
    bool fires =
        replacement != REFUSED || rule_fires(&rules->own, &builder, readers, root, &rewrite) ||
        (!is_claimed(driver, root) && rule_fires(builtin, &builder, readers, root, &rewrite));
    Patch *patch = fires ? patch_new(&builder, &rewrite, &worker->passing) : NULL;
    if (worker->scratch.next != mark.next)
        scratch_reset(worker, mark);
    return patch;
}

static bool is_number_or_name(Dim dim)
{
    return dim_is_number(dim) || dim_is_name(dim);
}

/* [N,4] and [4,N] are the same shape only by chance. Longer expressions may be equal in disguise.
 */
static bool changes_dims(const Type *a, const Type *b)
{
    for (int32_t axis = 0; axis < a->rank && axis < b->rank; axis++)
        if (!dim_equal(a->dims[axis], b->dims[axis]) && is_number_or_name(a->dims[axis]) &&
            is_number_or_name(b->dims[axis]))
            return true;
    return false;
}

/* A built-in rule or a fold can meet a clash of types only in a model that cannot run, such as an
 * If whose branch gives less than it declares. That is left as it is. */
static bool keeps_types(Worker *worker, const Driver *driver, const Patch *patch)
{
    const Graph *graph = driver->graph;
    const RuleFacts *facts = driver->rules[patch->rewrite.rule].facts;
    for (uint32_t index = 0; index < patch->rewrite.count; index++) {
        const Node *root = &graph->nodes[patch->rewrite.roots[index]];
        const Type *type = patch_type(graph, patch, index);
        bool is_tuple = root->type->kind == TYPE_TUPLE;
        if (!type_conflicts(type, root->type) && (type->kind == TYPE_TUPLE) == is_tuple &&
            (facts->builtin || !changes_dims(type, root->type)))
            continue;
        if (facts->builtin && !driver->options->verify)
            return false;
        fail(worker, facts->builtin ? REGRAFT_ERROR_INTERNAL : REGRAFT_ERROR_RULE,
             "rule '%s' would change the type of %s from %s to %s", str_shown(worker, facts->name),
             graph_describe(worker, graph, root), type_shown(worker, root->type),
             type_shown(worker, type));
    }
    return true;
}

void trace_at(Worker *worker, const Driver *driver, const char *what, const Node *node)
{
    Str name = graph_value_name(driver->graph, node);
    driver->options->trace(driver->options->trace_user, driver->round, what,
                           name.size ? str_shown(worker, name)
                                     : graph_describe(worker, driver->graph, node));
}

void trace_given_up(Worker *worker, const Driver *driver, RuleStage stage)
{
    const Graph *graph = driver->graph;
    if (driver->stages[stage].builtin.count == 0)
        return;
    Readers readers = readers_new(worker, graph);
    for (Value root = 0; root < graph->count; root++) {
        const Node *node = &graph->nodes[root];
        ScratchMark mark = scratch_mark(worker);
        Builder builder = {.worker = worker, .graph = graph, .scope = node->scope};
        if (node->uses > 0)
            rule_fires(&driver->stages[stage].builtin, &builder, &readers, root, &(Rewrite){0});
        if (builder.gave_up)
            trace_at(worker, driver,
                     str_format(worker, "%s gave up, since matching took too many steps,",
                                str_shown(worker, *builder.gave_up))
                         .at,
                     node);
        scratch_reset(worker, mark);
    }
    readers_free(readers);
}

bool carry_out(Worker *worker, Driver *driver, const Patch *patch)
{
    if (!keeps_types(worker, driver, patch))
        return false;
    if (driver->options->trace)
        trace_at(worker, driver, str_shown(worker, driver->rules[patch->rewrite.rule].facts->name),
                 &driver->graph->nodes[patch->rewrite.roots[0]]);
    DriverRule *rule = &driver->rules[patch->rewrite.rule];
    for (uint32_t index = 0; rule->facts->stage == STAGE_ONCE && index < patch->rewrite.count;
         index++) {
        uint32_t origin = driver->graph->nodes[patch->rewrite.roots[index]].origin;
        driver->claimed[origin] = origin != 0;
    }
    rule->fired++;
    rule->last_round = driver->round;
    driver->fired++;
    driver->folded_bytes += patch->constant_bytes;
    termination_count(worker, driver, patch);
    graph_apply(worker, driver->graph, patch);
    if (rule->facts->stage != STAGE_LOWER)
        exactness_follow(worker, driver->exactness, patch);
    return true;
}
