#include "optimizer/graph/place.h"

_Static_assert(MAX_NODES + MAX_NODES / 2 < 1 << 28, "a placement holds any value");

/* Where the next node goes. It is built in place, and counts once `append` is called. */
static Node *next_node(const Placing *placing)
{
    assert(placing->graph->count < placing->graph->state->capacity);
    return &placing->graph->nodes[placing->graph->count];
}

static Value append(Placing *placing, Hash hash)
{
    Graph *graph = placing->graph;
    assert(is_hashed(hash) && next_node(placing)->type && next_node(placing)->kind != NODE_ALIAS);
    placing->free_operands += next_node(placing)->operand_count;
    graph->state->hashes[graph->count] = hash;
    return graph->count++;
}

/* `value` stands for a node that takes no place. If it has no name, it gets that node's. */
static Value adopt(Placing *placing, Value value, uint32_t origin)
{
    Node *node = &placing->graph->nodes[value];
    if (node->origin == 0)
        node->origin = origin;
    return value;
}

/* The hash of a node that equals no other: the one that it had, if any. */
static Hash identity(Graph *graph, Hash had)
{
    return is_hashed(had) ? had : (Hash){hash_stir(0, ++graph->state->identities), 0};
}

/* Folds make the same few constants again and again, so each is placed once in a root scope.
 * `had` is the hash of a node that was this constant before. */
static Value place_constant(Placing *placing, const Constant *constant, uint32_t scope,
                            uint32_t origin, Hash had)
{
    Graph *graph = placing->graph;
    if (!graph->options.literal || origin == 0)
        scope = graph->scopes[scope].root;
    Node node = {.constant = constant,
                 .type = constant->type,
                 .origin = origin,
                 .scope = scope,
                 .kind = NODE_CONSTANT};
    bool is_apart = stays_apart(graph, &node);
    if (!graph->options.literal && !constant->varies &&
        !is_apart) { /* weights are left to interning */
        uint32_t found = map_find(&placing->values, (uintptr_t)constant, scope);
        if (found)
            return adopt(placing, found - 1, origin);
        map_add(placing->worker, &placing->values, (uintptr_t)constant, scope, graph->count + 1);
    }
    *next_node(placing) = node;
    return append(placing, is_apart ? identity(graph, had) : node_hash(&node, NULL));
}

/* An earlier value, in sight of the next node, that has the same symbolic elements. If there is
 * none, the node is noted as one, and this gives NO_VALUE. */
static Value equal_value(Placing *placing, const Node *node)
{
    const Graph *graph = placing->graph;
    for (uint32_t scope = node->scope; scope != NO_SCOPE; scope = graph->scopes[scope].parent) {
        uint32_t found = map_find(&placing->values, (uintptr_t)node->type, scope);
        if (found)
            return found - 1;
    }
    map_add(placing->worker, &placing->values, (uintptr_t)node->type, node->scope,
            graph->count + 1);
    return NO_VALUE;
}

/* Gives each unknown dim a symbol, so that what is computed from it can be related to it. Nodes
 * that are about to become one have the same hash, and get the same symbols. */
static const Type *with_symbols(Placing *placing, const Node *node, Hash hash)
{
    const Type *type = node->type;
    GraphState *state = placing->graph->state;
    uint32_t serial = map_find(&placing->symbols, hash.low, (uint32_t)hash.high);
    if (serial == 0) {
        serial = state->symbols + 1;
        state->symbols += (uint32_t)type->rank;
        map_add(placing->worker, &placing->symbols, hash.low, (uint32_t)hash.high, serial);
    }
    Dim dims[MAX_RANK];
    for (int32_t axis = 0; axis < type->rank; axis++)
        dims[axis] = dim_is_known(type->dims[axis])
                         ? type->dims[axis]
                         : dim_minted(placing->worker, serial + (uint32_t)axis,
                                      placing->graph->scopes[node->scope].depth);
    return type_tensor(placing->worker, type->dtype, type->rank, dims);
}

/* Appends the next node, or finds what stands for it. `hash` is the one that it had, and `beneath`
 * says what has changed among its operands. */
static Value place_next(Placing *placing, Node *node, Hash hash, Placement beneath)
{
    Graph *graph = placing->graph;
    if (node->kind == NODE_OUTPUT && graph->nodes[node->operands[0]].kind == NODE_TUPLE)
        return adopt(placing, graph->nodes[node->operands[0]].operands[node->position],
                     node->origin);

    if (graph->options.untyped) {
        node->type = &type_unknown;
    } else if (beneath.has_new_type) {
        const Type *type = node_infer_in(placing->worker, graph, node);
        node->type = node->type ? type_refined(placing->worker, type, node->type) : type;
    }
    /* A call that stays still writes this output under its name, so no other value may take it. */
    uint32_t origin = node->kind == NODE_OUTPUT ? 0 : node->origin;
    const Type *type = node->type;
    if (type->constant && graph->options.fold)
        return place_constant(placing, type->constant, node->scope, origin, (Hash){0});
    Value equal =
        type->is_symbolic && graph->options.merge_values ? equal_value(placing, node) : NO_VALUE;
    if (equal != NO_VALUE)
        return adopt(placing, equal, origin);

    if (has_identity(graph, node) || graph->options.literal)
        hash = identity(graph, hash);
    else if (beneath.has_new_hash || !is_hashed(hash))
        hash = node_hash(node, graph->state->hashes);
    if (type->has_unknown_dim)
        node->type = with_symbols(placing, node, hash);
    return append(placing, hash);
}

static Value place_with_operands(Placing *placing, const Node *old, Hash hash)
{
    Value *operands = placing->free_operands;
    uint32_t scope = placing->graph->scopes[old->scope].home;
    Placement beneath = {.has_new_type = old->stale, .has_new_hash = scope != old->scope};
    for (uint32_t index = 0; index < old->operand_count; index++) {
        operands[index] = NO_VALUE;
        if (old->operands[index] == NO_VALUE)
            continue;
        Placement operand = placing->placements[old->operands[index]];
        assert(operand.is_placed);
        operands[index] = operand.value;
        beneath.has_new_type |= operand.has_new_type;
        beneath.has_new_hash |= operand.has_new_hash;
    }
    Node *node = next_node(placing);
    *node = (Node){.call = old->call, /* or its position */
                   .spared = old->spared,
                   .type = old->type,
                   .operands = operands,
                   .operand_count = old->operand_count,
                   .origin = old->origin,
                   .scope = scope,
                   .kind = old->kind};
    return place_next(placing, node, hash, beneath);
}

static void record_place(Placing *placing, Value value, Value placed)
{
    const Graph *graph = placing->graph;
    placing->placements[value] = (Placement){
        .value = placed,
        .is_placed = true,
        .has_new_type = graph->nodes[placed].type != placing->old[value].type,
        .has_new_hash = !hash_equal(graph->state->hashes[placed], placing->old_hashes[value])};
}

void place_constant_for(Placing *placing, Value value, const Constant *constant)
{
    const Node *old = &placing->old[value];
    assert(old->kind == NODE_CONSTANT);
    Value placed =
        place_constant(placing, constant, old->scope, old->origin, placing->old_hashes[value]);
    placing->graph->nodes[placed].spared |= old->spared;
    record_place(placing, value, placed);
}

void place_node(Placing *placing, Value value)
{
    const Node *old = &placing->old[value];
    if (old->kind == NODE_CONSTANT)
        place_constant_for(placing, value, old->constant);
    else if (old->kind == NODE_ALIAS)
        record_place(placing, value,
                     adopt(placing, placing->placements[old->position].value, old->origin));
    else
        record_place(placing, value, place_with_operands(placing, old, placing->old_hashes[value]));
}

Placing placing_begin(Worker *worker, Graph *graph, size_t extra)
{
    GraphState *state = graph->state;
    Placing placing = {.worker = worker,
                       .graph = graph,
                       .old = graph->nodes,
                       .old_hashes = state->hashes,
                       .old_operands = state->operands,
                       .old_count = graph->count,
                       .placements = BLOCK(worker, Placement, graph->count),
                       .values = map_new(worker, 0),
                       .symbols = map_new(worker, 0)};
    placing.free_operands = state->operands = BLOCK(worker, Value, state->operand_total);
    graph_turn_over(worker, graph, graph->count + extra);
    return placing;
}

static void renumber(const Placing *placing, Value *value)
{
    if (*value != NO_VALUE)
        *value =
            placing->placements[*value].is_placed ? placing->placements[*value].value : NO_VALUE;
}

void placing_end(Placing *placing)
{
    Graph *graph = placing->graph;
    GraphState *state = graph->state;
    for (Scope *scope = graph->scopes; scope < graph->scopes + graph->scope_count; scope++) {
        renumber(placing, &scope->results);
        for (uint32_t index = 0; index < scope->record->input_count; index++)
            renumber(placing, &scope->parameters[index]);
    }
    assert(placing->free_operands <= state->operands + state->operand_total);
    state->operand_total = (size_t)(placing->free_operands - state->operands);
    map_free(&placing->values);
    map_free(&placing->symbols);
    block_free(placing->placements);
    block_free(placing->old_operands);
    arena_reset(state->added_operands);

    graph_intern(placing->worker, graph);
    if (graph->options.verify)
        graph_verify(placing->worker, graph);
}
