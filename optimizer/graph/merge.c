/* The one serial pass of a round: it places the live nodes in a new array, operands first.
 *
 * Whatever flows along the graph (types and symbols) is worked out here, at a few nanoseconds
 * a node where nothing changed. Hashes follow on another thread (intern.h). A node whose type gives
 * its value away is not placed at all: it becomes a constant, or the earlier value of that type. */
#include "optimizer/graph/merge.h"

#include "optimizer/graph/intern.h"
#include "optimizer/graph/pairs.h"
#include "optimizer/graph/state.h"
#include "optimizer/ops/form.h"

/* What became of an old node: nothing yet, or its new value and what changed about it. */
typedef uint32_t Placement;
enum {
    UNSEEN = 0,
    WAITING = 1,
    NEW_TYPE = 1,
    NEW_HASH = 2,
    REPLACED = 4,
    PLACED = 8,
    VALUE_SHIFT = 4
};

enum { PROGRESS_EVERY = 1 << 16, OTHER_FLOATS = 3 };

/* A node that waits for its operands. */
typedef struct Frame {
    Value value;
    uint32_t next; /* its first dependency that may not be placed yet */
} Frame;

typedef struct Merge {
    Worker *worker;
    Graph *graph; /* the new array */
    const Node *old;
    const Hash *old_hashes;
    uint32_t old_count;
    size_t most;  /* new nodes */
    bool linking; /* the first merge: nodes are in file order, and their uses are not counted yet */
    Interning *interning;
    Placement *placements;
    Value *free_operands;
    Pairs values; /* (constant or symbolic type, scope) to its value plus one, after its first place
                   */
    Pairs symbols; /* a node's hash to the first symbol that it minted, plus one */
    LIST(Frame) stack;
} Merge;

/* Where the next node goes. It is built in place, and counts once `append` is called. */
static Node *next_node(const Merge *merge)
{
    if (merge->graph->count == merge->most)
        fail(merge->worker, REGRAFT_ERROR_INTERNAL, "a merge made more nodes than it had room for");
    return &merge->graph->nodes[merge->graph->count];
}

static Value append(Merge *merge, Hash hash)
{
    Graph *graph = merge->graph;
    merge->free_operands += graph->nodes[graph->count].operand_count;
    if (graph->count % PASS_REGION == 0)
        interning_offer(merge->interning, graph->count);
    graph->state->hashes[graph->count] = hash;
    return graph->count++;
}

/* `value` stands for a node that is not placed. If it has no name, it takes that node's. */
static Value adopt(Merge *merge, Value value, uint32_t origin)
{
    Node *node = &merge->graph->nodes[value];
    if (node->origin == 0)
        node->origin = origin;
    return value;
}

static Value add_constant(Merge *merge, const Constant *constant, uint32_t scope, uint32_t origin)
{
    Node *node = next_node(merge);
    *node = (Node){.constant = constant,
                   .type = constant->type,
                   .origin = origin,
                   .scope = scope,
                   .kind = NODE_CONSTANT,
                   .varies = constant->varies};
    return append(merge, node_hash(node, NULL));
}

/* Small constants come by the hundred thousand, so each is placed once. Weights are left for the
 * intern pass to make one. A constant knows its first place, which spares a miss in the map. */
static Value place_constant(Merge *merge, const Constant *constant, uint32_t scope, uint32_t origin)
{
    const Graph *graph = merge->graph;
    uint32_t root = graph->scopes[scope].root;
    if (graph->options.literal || constant->varies)
        return add_constant(merge, constant, graph->options.literal && origin ? scope : root,
                            origin);
    const Node *first = constant->place < graph->count ? &graph->nodes[constant->place] : NULL;
    if (!first || first->kind != NODE_CONSTANT || first->constant != constant) {
        ((Constant *)constant)->place = graph->count;
        return add_constant(merge, constant, root, origin);
    }
    if (first->scope == root)
        return adopt(merge, constant->place, origin);
    uint32_t found = pairs_find(&merge->values, (uintptr_t)constant, root);
    if (found)
        return adopt(merge, found - 1, origin);
    pairs_add(merge->worker, &merge->values, (uintptr_t)constant, root, graph->count + 1);
    return add_constant(merge, constant, root, origin);
}

/* An earlier value, in sight of the next node, that has the same symbolic elements. If there is
 * none, the node is noted as one, and this gives NO_VALUE. */
static Value equal_value(Merge *merge, const Node *node)
{
    const Graph *graph = merge->graph;
    const Type *type = node->type;
    const Node *first = type->place < graph->count ? &graph->nodes[type->place] : NULL;
    if (!first || first->type != type || first->kind == NODE_CONSTANT) {
        ((Type *)type)->place = graph->count;
        return NO_VALUE;
    }
    for (uint32_t scope = node->scope; scope != NO_SCOPE; scope = graph->scopes[scope].parent) {
        if (scope == first->scope)
            return type->place;
        uint32_t found = pairs_find(&merge->values, (uintptr_t)type, scope);
        if (found)
            return found - 1;
    }
    pairs_add(merge->worker, &merge->values, (uintptr_t)type, node->scope, graph->count + 1);
    return NO_VALUE;
}

/* Gives each unknown dim a symbol, so that what is computed from it can be related to it. Nodes
 * that are about to become one have the same hash, and get the same symbols. */
static const Type *with_symbols(Merge *merge, const Node *node, Hash hash)
{
    const Type *type = node->type;
    GraphState *state = merge->graph->state;
    if (!is_hashed(hash)) {
        interning_hash(merge->interning, merge->graph->count);
        hash = node_hash(node, state->hashes);
    }
    uint32_t serial = pairs_find(&merge->symbols, hash.low, (uint32_t)hash.high);
    if (serial == 0) {
        serial = state->symbols + 1;
        state->symbols += (uint32_t)type->rank;
        pairs_add(merge->worker, &merge->symbols, hash.low, (uint32_t)hash.high, serial);
    }
    Dim dims[MAX_RANK];
    for (int32_t axis = 0; axis < type->rank; axis++)
        dims[axis] = dim_is_known(type->dims[axis])
                         ? type->dims[axis]
                         : dim_minted(merge->worker, serial + (uint32_t)axis,
                                      merge->graph->scopes[node->scope].depth);
    return type_tensor(merge->worker, type->dtype, type->rank, dims);
}

/* Gives the operands that were float attributes their proper dtype. */
static void settle_implied(Merge *merge, const Node *old, Value *operands)
{
    const Graph *graph = merge->graph;
    for (uint32_t index = old->call->first_implied; index < old->operand_count; index++) {
        Value operand = operands[index];
        if (operand == NO_VALUE || operands[0] == NO_VALUE ||
            graph->nodes[operand].kind != NODE_CONSTANT)
            continue;
        const Constant *written = graph->nodes[operand].constant;
        const Constant *constant = form_operand(merge->worker, old->call, index, written,
                                                graph->nodes[operands[0]].type->dtype);
        if (constant != written)
            operands[index] = place_constant(merge, constant, old->scope, 0);
    }
}

/* Places the next node, or finds what stands for it. `changes` is what changed beneath it. */
static Value place_next(Merge *merge, Node *node, Hash hash, unsigned changes)
{
    Graph *graph = merge->graph;
    if (node->kind == NODE_OUTPUT && graph->nodes[node->operands[0]].kind == NODE_TUPLE)
        return adopt(merge, graph->nodes[node->operands[0]].operands[node->position], node->origin);

    if (graph->options.untyped) {
        node->type = &type_unknown;
    } else if (changes & NEW_TYPE) {
        const Type *type = node_infer_in(merge->worker, graph, node);
        node->type = node->type ? type_refined(merge->worker, type, node->type) : type;
    }
    /* A call that stays still writes this output under its name, so no other value may take it. */
    uint32_t origin = node->kind == NODE_OUTPUT ? 0 : node->origin;
    const Type *type = node->type;
    if (type->constant && graph->options.fold)
        return place_constant(merge, type->constant, node->scope, origin);
    Value equal =
        type->is_symbolic && graph->options.merge_values ? equal_value(merge, node) : NO_VALUE;
    if (equal != NO_VALUE)
        return adopt(merge, equal, origin);

    if (node_is_unique(node) || graph->options.literal) {
        if (!is_hashed(hash))
            hash = (Hash){hash_stir(0, ++graph->state->identities), 0};
    } else if (changes & NEW_HASH) {
        hash = (Hash){0};
    }
    if (type->has_unknown_dim)
        node->type = with_symbols(merge, node, hash);
    return append(merge, hash);
}

static Value new_value(Placement placement)
{
    return placement >> VALUE_SHIFT;
}

static Value place_with_new_operands(Merge *merge, const Node *old, Hash hash)
{
    const Graph *graph = merge->graph;
    Value *operands = merge->free_operands;
    uint32_t scope = graph->scopes[old->scope].home;
    unsigned changes = (scope != old->scope) * NEW_HASH | old->stale * NEW_TYPE;
    for (uint32_t index = 0; index < old->operand_count; index++) {
        Value operand = old->operands[index];
        changes |= operand == NO_VALUE ? 0 : merge->placements[operand];
        operands[index] = operand == NO_VALUE ? NO_VALUE : new_value(merge->placements[operand]);
    }
    if (merge->linking && old->kind == NODE_CALL && old->call->first_implied &&
        !graph->options.literal)
        settle_implied(merge, old, operands);
    Node *node = next_node(merge);
    *node = (Node){.call = old->call, /* or its position */
                   .type = old->type,
                   .operands = operands,
                   .operand_count = old->operand_count,
                   .origin = old->origin,
                   .scope = scope,
                   .kind = old->kind};
    return place_next(merge, node, hash, changes);
}

static Value place_old_constant(Merge *merge, const Node *old, Hash hash)
{
    Value placed;
    if (old->varies && is_hashed(hash)) { /* a weight that was placed before: all is known */
        Node *node = next_node(merge);
        *node = *old;
        node->uses = node->stale = 0;
        placed = append(merge, hash);
    } else {
        placed = place_constant(merge, old->constant, old->scope, old->origin);
    }
    return placed;
}

/* Places the old node `value`, whose dependencies are placed. */
static void place(Merge *merge, Value value)
{
    const Graph *graph = merge->graph;
    const Node *old = &merge->old[value];
    Hash hash = merge->linking ? (Hash){0} : merge->old_hashes[value];
    Value placed, count = graph->count;
    if (old->kind == NODE_ALIAS)
        placed = adopt(merge, new_value(merge->placements[old->position]), old->origin);
    else if (old->kind == NODE_CONSTANT)
        placed = place_old_constant(merge, old, hash);
    else
        placed = place_with_new_operands(merge, old, hash);
    const Node *node = &graph->nodes[placed];
    /* Another thread may be hashing an earlier node. */
    bool is_mine = node->kind == NODE_CONSTANT || placed == count;
    bool same_hash = is_mine && is_hashed(hash) && hash_equal(graph->state->hashes[placed], hash);
    merge->placements[value] = placed << VALUE_SHIFT | PLACED |
                               (placed < count || node->kind != old->kind) * REPLACED |
                               (node->type != old->type) * NEW_TYPE | !same_hash * NEW_HASH;
}

/* The frame's next dependency that is not placed, or NO_VALUE. While linking, the results of a body
 * depend on all of it, so that its nodes keep their order and come before their owner. */
static Value next_dependency(const Merge *merge, Frame *frame)
{
    const Node *node = &merge->old[frame->value];
    if (node->kind == NODE_ALIAS)
        return merge->placements[node->position] & PLACED ? NO_VALUE : node->position;
    const Scope *scope = &merge->graph->scopes[node->scope];
    uint32_t members = merge->linking && node->kind == NODE_TUPLE ? scope->origin_count - 1 : 0;
    for (; frame->next < members + node->operand_count; frame->next++) {
        Value dependency = frame->next < members ? scope->first_origin + frame->next
                                                 : node->operands[frame->next - members];
        if (dependency != NO_VALUE && !(merge->placements[dependency] & PLACED))
            return dependency;
    }
    return NO_VALUE;
}

static _Noreturn void fail_on_cycle(const Merge *merge, Value value)
{
    Worker *worker = merge->worker;
    const char *where = graph_describe(worker, merge->graph, &merge->old[value]);
    if (merge->linking)
        fail(worker, REGRAFT_ERROR_MODEL, "the graph has a cycle: %s depends on itself", where);
    fail(worker, REGRAFT_ERROR_RULE, "a rule made a cycle: %s now depends on itself", where);
}

static void place_with_dependencies(Merge *merge, Value value)
{
    for (Frame frame = {value, 0};;) {
        Value dependency = next_dependency(merge, &frame);
        if (dependency == NO_VALUE) {
            place(merge, frame.value);
            if (merge->stack.count == 0)
                return;
            frame = merge->stack.at[--merge->stack.count];
            continue;
        }
        merge->placements[frame.value] = WAITING;
        if (merge->placements[dependency] == WAITING)
            fail_on_cycle(merge, dependency);
        LIST_PUSH(merge->worker, merge->stack, frame);
        frame = (Frame){dependency, 0};
    }
}

/* Whether the old node has a place of its own. An alias holds the place of its replacement. */
static bool is_wanted(const Merge *merge, Value value)
{
    const Node *node = &merge->old[value];
    if (merge->linking)
        return true;
    if (node->kind == NODE_ALIAS)
        return merge->old[node->position].uses > 0;
    return node->uses > 0 || (node->kind == NODE_PARAMETER && node->scope == 0);
}

/* Follows bodies that were opened to where their nodes go. Outer scopes come first. */
static void settle_scopes(Graph *graph)
{
    for (Scope *scope = graph->scopes; scope < graph->scopes + graph->scope_count; scope++) {
        scope->home = graph->scopes[scope->home].home;
        if (scope->parent != NO_SCOPE)
            scope->parent = graph->scopes[scope->parent].home;
    }
}

static void renumber(const Merge *merge, Value *value)
{
    if (*value != NO_VALUE)
        *value =
            merge->placements[*value] & PLACED ? new_value(merge->placements[*value]) : NO_VALUE;
}

static void place_all(Worker *worker, void *context, Interning *interning)
{
    Merge merge = *(const Merge *)context;
    Graph *graph = merge.graph;
    GraphState *state = graph->state;
    merge.worker = worker;
    merge.interning = interning;
    merge.values = pairs_new(worker, state->value_total);
    merge.symbols = pairs_new(worker, 0);
    for (uint32_t turn = merge.linking; turn < merge.old_count; turn++) { /* origin 0 is no node */
        if (turn % PROGRESS_EVERY == PROGRESS_EVERY - 1)
            job_progress(worker, turn, merge.old_count);
        Value value = turn;
        if (merge.placements[value] == UNSEEN && is_wanted(&merge, value))
            place_with_dependencies(&merge, value);
    }
    interning_offer(interning, graph->count);
    for (Scope *scope = graph->scopes; scope < graph->scopes + graph->scope_count; scope++) {
        renumber(&merge, &scope->results);
        for (uint32_t index = 0; index < scope->record->input_count; index++)
            renumber(&merge, &scope->parameters[index]);
    }
    state->operand_total = (size_t)(merge.free_operands - state->operands);
    state->value_total = merge.values.used;
    pairs_free(&merge.values);
    pairs_free(&merge.symbols);
}

void graph_merge(Worker *worker, Graph *graph)
{
    GraphState *state = graph->state;
    Value *old_operands = state->operands;
    state->operands = BLOCK(worker, Value, state->operand_total);
    Merge merge = {.graph = graph,
                   .old = graph->nodes,
                   .old_hashes = state->hashes,
                   .old_count = graph->count,
                   .linking = !state->linked,
                   .placements = BLOCK(worker, Placement, graph->count),
                   .free_operands = state->operands};
    /* An implied constant, which follows the origins, may be wanted in each other float dtype. */
    merge.most = graph->count;
    if (merge.linking)
        merge.most += (size_t)OTHER_FLOATS * (graph->count - graph_origin_count(graph));
    graph_turn_over(worker, graph, merge.most);
    settle_scopes(graph);
    graph_intern(worker, graph, merge.most, place_all, &merge);
    state->linked = true;

    if (graph->options.literal)
        graph_drop_spare(graph);
    block_free(old_operands);
    arena_reset(state->added_operands);
    block_free(merge.placements);
    if (graph->options.verify)
        graph_verify(worker, graph);
}
