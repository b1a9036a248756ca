#include "optimizer/graph/edit.h"

#include "optimizer/graph/state.h"

Patch *patch_new(const Builder *builder, const Rewrite *rewrite, Arena *arena)
{
    Worker *worker = builder->worker;
    Patch *patch = arena_unzeroed(worker, arena, 1, sizeof *patch);
    Value *values = arena_unzeroed(
        worker, arena, (size_t)(rewrite->count + rewrite->matched_count) * 2, sizeof *values);
    Value *roots = values, *replacements = roots + rewrite->count;
    Value *matched = replacements + rewrite->count;
    uint32_t *uses = matched + rewrite->matched_count;
    for (uint32_t index = 0; index < rewrite->count; index++) {
        roots[index] = rewrite->roots[index];
        replacements[index] = rewrite->replacements[index];
    }
    for (uint32_t index = 0; index < rewrite->matched_count; index++) {
        matched[index] = rewrite->matched[index];
        uses[index] = builder->graph->nodes[matched[index]].uses;
    }
    uint64_t bytes = 0;
    Node *drafts = arena_unzeroed(worker, arena, builder->count, sizeof *drafts);
    for (uint32_t index = 0; index < builder->count; index++) {
        Node *draft = &drafts[index];
        *draft = *builder->drafts[index];
        draft->operands =
            arena_copy(worker, arena, draft->operands, draft->operand_count, sizeof(Value));
        const Tensor *tensor = draft->kind == NODE_CONSTANT ? &draft->constant->tensor : NULL;
        bytes += tensor && !tensor->deferred && !tensor->file ? tensor->size : 0;
    }
    *patch = (Patch){NULL, *rewrite, uses, drafts, builder->count, bytes};
    patch->rewrite.roots = roots;
    patch->rewrite.replacements = replacements;
    patch->rewrite.matched = matched;
    return patch;
}

const Type *patch_type(const Graph *graph, const Patch *patch, uint32_t index)
{
    Value value = patch->rewrite.replacements[index];
    return (value_is_draft(value) ? &patch->drafts[value - FIRST_DRAFT] : &graph->nodes[value])
        ->type;
}

/* Whether one of the values is a node that has died, or has been replaced by one. A helper may
 * reach deeper than its pattern does, and to revive a long chain for each patch takes quadratic
 * time. */
static bool revives(Graph *graph, const Value *values, uint32_t count)
{
    for (uint32_t index = 0; index < count; index++) {
        const Node *node =
            values[index] < FIRST_DRAFT ? &graph->nodes[graph_resolve(graph, values[index])] : NULL;
        if (node && node->uses == 0 && (node->kind == NODE_CALL || node->kind == NODE_OUTPUT))
            return true;
    }
    return false;
}

bool patch_is_current(Graph *graph, const Patch *patch)
{
    const Rewrite *rewrite = &patch->rewrite;
    for (uint32_t index = 0; index < rewrite->count; index++)
        if (graph->nodes[rewrite->roots[index]].uses == 0)
            return false;
    for (uint32_t index = 0; index < rewrite->matched_count; index++) {
        uint32_t uses = graph->nodes[rewrite->matched[index]].uses;
        if (uses == 0 || uses > patch->matched_uses[index])
            return false;
    }
    for (uint32_t index = 0; index < patch->draft_count; index++)
        if (revives(graph, patch->drafts[index].operands, patch->drafts[index].operand_count))
            return false;
    return !revives(graph, rewrite->replacements, rewrite->count);
}

Value graph_resolve(Graph *graph, Value value)
{
    Node *nodes = graph->nodes;
    while (value != NO_VALUE && nodes[value].kind == NODE_ALIAS) {
        Node *target = &nodes[nodes[value].position];
        if (target->kind == NODE_ALIAS) /* halves the path, so long chains stay cheap */
            nodes[value].position = target->position;
        value = nodes[value].position;
    }
    return value;
}

static void push_operands(Worker *worker, Graph *graph, const Node *node)
{
    for (uint32_t index = 0; index < node->operand_count; index++)
        if (node->operands[index] != NO_VALUE)
            LIST_PUSH(worker, graph->state->stack, graph_resolve(graph, node->operands[index]));
}

/* Gives the node's operands a use more or less, and theirs in turn as they come alive or die. */
static void count_operands(Worker *worker, Graph *graph, const Node *reader, bool more)
{
    GraphState *state = graph->state;
    push_operands(worker, graph, reader);
    while (state->stack.count > 0) {
        Node *node = &graph->nodes[state->stack.at[--state->stack.count]];
        assert(node->kind != NODE_ALIAS && (more || node->uses > 0));
        bool turned = more ? node->uses++ == 0 : --node->uses == 0;
        node->touched |= !more && node->uses == 1;
        if (turned)
            push_operands(worker, graph, node);
    }
}

static void replace(Worker *worker, Graph *graph, Value root, Value value, bool is_new)
{
    Node *old = &graph->nodes[root], *node = &graph->nodes[value];
    if (old->uses == 0 || root == value)
        return;
    assert(old->kind != NODE_ALIAS && node->kind != NODE_ALIAS);
    if (is_new && node->origin == 0) {
        node->origin = old->origin;
        old->origin = 0;
    }
    if (is_new && node->kind != NODE_CONSTANT)
        node->type = type_refined(worker, node->type, old->type);
    if (node->uses == 0)
        count_operands(worker, graph, node, true);
    node->uses += old->uses;
    Node replaced = *old;
    old->uses = 0;
    old->kind = NODE_ALIAS;
    old->position = value;
    count_operands(worker, graph, &replaced, false);
}

static Value joined(Value value, Value first_draft)
{
    return value_is_draft(value) ? value - FIRST_DRAFT + first_draft : value;
}

/* Whether the rewrite takes a spared call apart, and whether it reads a spared constant. */
typedef struct Spared {
    bool call, constant;
} Spared;

static Spared spared_in(Graph *graph, const Rewrite *rewrite)
{
    Spared spared = {0};
    for (uint32_t at = 0; at < rewrite->count + rewrite->matched_count; at++) {
        Value value =
            at < rewrite->count ? rewrite->roots[at] : rewrite->matched[at - rewrite->count];
        const Node *node = &graph->nodes[value];
        spared.call |= node->spared && (node->kind != NODE_CONSTANT || at < rewrite->count);
        for (uint32_t index = 0; index < node->operand_count; index++) {
            Value operand = graph_resolve(graph, node->operands[index]);
            spared.constant |= operand != NO_VALUE && graph->nodes[operand].spared &&
                               graph->nodes[operand].kind == NODE_CONSTANT;
        }
    }
    return spared;
}

/* A scalar or a bias of zeros is shared with nodes that have nothing to do with a spared one. */
static bool is_distinctive(const Constant *constant)
{
    const Tensor *tensor = &constant->tensor;
    uint32_t long_axes = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        long_axes += tensor->dims[axis] > 1;
    return dtype_is_float(tensor->dtype) && (constant->varies || long_axes > 1);
}

void graph_apply(Worker *worker, Graph *graph, const Patch *patch)
{
    GraphState *state = graph->state;
    Value first = graph->count;
    /* An Identity that gives an output its name goes on every run, and comes back. */
    const Node *root = &graph->nodes[patch->rewrite.roots[0]];
    state->edited |= root->kind != NODE_CALL || !call_has(root->call, OP_COPIES);
    graph_reserve(worker, graph, (size_t)first + patch->draft_count);
    Spared spared = graph->has_spared ? spared_in(graph, &patch->rewrite) : (Spared){0};
    for (uint32_t index = 0; index < patch->draft_count; index++) {
        Node *node = &graph->nodes[graph->count++];
        *node = patch->drafts[index];
        assert(node->type && node->uses == 0 && node->origin == 0);
        node->touched = true;
        node->spared |= node->kind == NODE_CONSTANT
                            ? (spared.constant || spared.call) && is_distinctive(node->constant)
                            : spared.call;
        node->operands =
            arena_unzeroed(worker, state->added_operands, node->operand_count, sizeof(Value));
        for (uint32_t at = 0; at < node->operand_count; at++)
            node->operands[at] = joined(patch->drafts[index].operands[at], first);
        state->hashes[first + index] = (Hash){0};
        state->operand_total += node->operand_count;
    }
    const Rewrite *rewrite = &patch->rewrite;
    for (uint32_t index = 0; index < rewrite->count; index++) {
        Value value = graph_resolve(graph, joined(rewrite->replacements[index], first));
        replace(worker, graph, rewrite->roots[index], value, value >= first);
    }
    if (rewrite->opened)
        graph->scopes[rewrite->opened].home = graph->scopes[rewrite->opened].parent;
}

Value graph_add(Worker *worker, Graph *graph, Node node)
{
    GraphState *state = graph->state;
    node.operands =
        arena_copy(worker, state->added_operands, node.operands, node.operand_count, sizeof(Value));
    node.uses = 1;
    graph_reserve(worker, graph, (size_t)graph->count + 1);
    graph->nodes[graph->count] = node;
    state->hashes[graph->count] = (Hash){0};
    state->operand_total += node.operand_count;
    return graph->count++;
}

void graph_note_change(Graph *graph, Value value)
{
    graph->state->edited = true;
    if (!node_is_unique(&graph->nodes[value]))
        graph->state->hashes[value] = (Hash){0};
}

void graph_refresh(Worker *worker, Graph *graph, Value value)
{
    Node *node = &graph->nodes[value];
    bool changed = false;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        if (operand == NO_VALUE)
            continue;
        /* An operand that is stale here is one whose type has just changed. */
        node->stale |= graph->nodes[operand].stale;
        if (graph->nodes[operand].kind != NODE_ALIAS)
            continue;
        node->operands[index] = graph_resolve(graph, operand);
        const Node *now = &graph->nodes[node->operands[index]];
        node->stale |= now->stale || now->type != graph->nodes[operand].type;
        changed = true;
    }
    if (changed && !has_identity(graph, node))
        graph->state->hashes[value] = (Hash){0};
    node->touched |= changed || node->stale;
    if (!node->stale)
        return;
    const Type *type = type_refined(worker, node_infer_in(worker, graph, node), node->type);
    node->stale = type != node->type;
    node->type = type;
}
