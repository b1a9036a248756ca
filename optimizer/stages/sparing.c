/* What `--keep-float` spares. The user knows the input's names, and rewrites lose those, so nodes
 * are marked as soon as they are linked, and edits hand the mark on (`Node.spared`). */
#include "optimizer/stages/stages.h"

/* Whether the option has this name. Notes that the name has matched. */
static bool is_named(Driver *driver, Str name)
{
    regraft_strings names = driver->options->keep_float;
    bool found = false;
    for (size_t index = 0; name.size > 0 && index < names.count; index++)
        if (str_is(name, names.at[index]))
            found = driver->spared_names[index] = true;
    return found;
}

static bool origin_is_named(Driver *driver, const Origin *origin)
{
    bool found = origin->name && is_named(driver, *origin->name);
    if (origin->record) {
        found |= is_named(driver, origin->record->name);
        found |= is_named(driver, origin->record->op->type);
    }
    return found;
}

/* Equal weights are one node, which has only one of their names. */
static void mark_weight(Worker *worker, Graph *graph, const TensorRecord *record)
{
    if (!record || record->opaque)
        return;
    const Constant *constant = constant_borrow(worker, &record->tensor);
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        node->spared |= node->kind == NODE_CONSTANT && node->constant == constant;
}

void mark_spared(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    if (driver->options->keep_float.count == 0)
        return;
    if (!driver->spared_names)
        driver->spared_names = NEW(worker, bool, driver->options->keep_float.count);
    graph->has_spared = true;
    bool *named = BLOCK(worker, bool, graph_origin_count(graph));
    for (uint32_t origin = 1; origin < graph_origin_count(graph); origin++) {
        named[origin] = origin_is_named(driver, &graph->origins[origin]);
        if (named[origin])
            mark_weight(worker, graph, graph_origin_tensor(graph, &(Node){.origin = origin}));
    }
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        node->spared |= named[node->origin];
        if (node->kind == NODE_OUTPUT)
            graph->nodes[node->operands[0]].spared |= node->spared;
    }
    block_free(named);
}

static _Noreturn void fail_unmatched(Worker *worker, const Graph *graph, const char *name)
{
    Suggestion suggestion = {.typed = str_of(name)};
    for (uint32_t index = 1; index < graph_origin_count(graph); index++) {
        const Origin *origin = &graph->origins[index];
        if (origin->name)
            suggestion_offer(&suggestion, *origin->name);
        if (origin->record) {
            suggestion_offer(&suggestion, origin->record->name);
            suggestion_offer(&suggestion, origin->record->op->type);
        }
    }
    fail(worker, REGRAFT_ERROR_ARGUMENT, "there is no node, weight or op '%s' to keep in float%s",
         str_shown(worker, suggestion.typed), suggestion_text(worker, &suggestion));
}

void settle_spared(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    for (Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        node->spared |= node->kind == NODE_CALL && is_named(driver, node->call->record.type);
    for (size_t index = 0; index < driver->options->keep_float.count; index++)
        if (!driver->spared_names[index])
            fail_unmatched(worker, graph, driver->options->keep_float.at[index]);
}

bool spares_any(const Driver *driver)
{
    return driver->options->keep_float.count > 0;
}
