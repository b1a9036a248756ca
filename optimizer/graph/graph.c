/* The graph's storage, and questions about it. */
#include "optimizer/graph/merge.h"
#include "optimizer/graph/state.h"

static Storage storage_new(Worker *worker, size_t count)
{
    if (count > MAX_NODES)
        fail(worker, REGRAFT_ERROR_LIMIT, "more than %d nodes and values", MAX_NODES);
    size_t capacity = count + count / 2 + 16;
    return (Storage){BLOCK(worker, Node, capacity), BLOCK(worker, Hash, capacity),
                     (uint32_t)capacity};
}

static void storage_free(Storage *storage)
{
    block_free(storage->nodes);
    block_free(storage->hashes);
    *storage = (Storage){0};
}

/* Makes `storage` the graph's, and returns what it had. */
static Storage exchange(Graph *graph, Storage storage)
{
    Storage had = {graph->nodes, graph->state->hashes, graph->state->capacity};
    graph->nodes = storage.nodes;
    graph->state->hashes = storage.hashes;
    graph->state->capacity = storage.capacity;
    return had;
}

void graph_reserve(Worker *worker, Graph *graph, size_t count)
{
    if (count <= graph->state->capacity)
        return;
    Storage old = exchange(graph, storage_new(worker, count));
    if (graph->count > 0) {
        memcpy(graph->nodes, old.nodes, graph->count * sizeof(Node));
        memcpy(graph->state->hashes, old.hashes, graph->count * sizeof(Hash));
    }
    storage_free(&old);
}

void graph_turn_over(Worker *worker, Graph *graph, size_t most)
{
    Storage *spare = &graph->state->spare;
    if (spare->capacity <= most) {
        storage_free(spare);
        *spare = storage_new(worker, most);
    }
    *spare = exchange(graph, *spare);
    graph->count = 0;
}

void graph_drop_spare(const Graph *graph)
{
    storage_free(&graph->state->spare);
    arena_free(graph->state->added_operands);
}

void graph_free(Graph *graph)
{
    graph_drop_spare(graph);
    block_free(graph->nodes);
    block_free((void *)graph->origins);
    block_free(graph->state->hashes);
    block_free(graph->state->operands);
    block_free(graph->last_readers);
    block_free(graph->state->declared);
}

Hash graph_fingerprint(const Graph *graph)
{
    return graph->state->fingerprint;
}

uint32_t scope_of_origin(const Graph *graph, uint32_t origin)
{
    uint32_t low = 0, high = graph->scope_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(graph->scopes[middle].first_origin <= origin ? &low : &high) = middle;
    }
    return low;
}

/* A scope's origins begin with its inputs, its initializers and its sparse initializers. */
const TensorRecord *graph_origin_tensor(const Graph *graph, const Node *node)
{
    const Scope *scope = &graph->scopes[scope_of_origin(graph, node->origin)];
    uint32_t index = node->origin - scope->first_origin;
    if (index < scope->record->input_count)
        return scope->defaults[index];
    index -= scope->record->input_count;
    return node->origin && index < scope->record->tensor_count ? &scope->record->tensors[index]
                                                               : NULL;
}

const SparseRecord *graph_origin_sparse(const Graph *graph, const Node *node)
{
    const Scope *scope = &graph->scopes[scope_of_origin(graph, node->origin)];
    const GraphRecord *record = scope->record;
    uint32_t index =
        node->origin - scope->first_origin - record->input_count - record->tensor_count;
    return index < record->sparse_count ? &record->sparses[index] : NULL;
}

const ValueRecord *graph_declared(const Graph *graph, const Node *node)
{
    return graph->state->declared[node->origin];
}

const char *graph_describe(Worker *worker, const Graph *graph, const Node *node)
{
    const NodeRecord *record = graph->origins[node->origin].record;
    Str name = graph_value_name(graph, node);
    if (name.size == 0 && record && record->output_count > 0)
        name = node_outputs(record)[0];
    if (name.size > 0)
        return str_format(worker, "value '%s'", str_shown(worker, name)).at;
    if (node->kind != NODE_CALL)
        return "an unnamed value";
    return str_format(worker, "an unnamed %s", str_shown(worker, node->call->record.type)).at;
}

const Node *graph_last_reader(const Graph *graph, Value value)
{
    Value reader = value < graph->merged_count ? graph->last_readers[value] : 0;
    return reader && graph->nodes[reader].uses > 0 ? &graph->nodes[reader] : NULL;
}

Readers readers_new(Worker *worker, const Graph *graph)
{
    uint32_t *first = BLOCK(worker, uint32_t, graph->count + 2), *next = first + 1;
    for (Value value = 0; value < graph->count; value++)
        next[value + 1] = next[value] + graph->nodes[value].uses;
    Value *at = BLOCK(worker, Value, next[graph->count]);
    for (Value reader = 0; reader < graph->count; reader++) {
        const Node *node = &graph->nodes[reader];
        bool counts = node->uses > 0 || graph->options.literal;
        for (uint32_t index = 0; counts && index < node->operand_count; index++)
            if (node->operands[index] != NO_VALUE)
                at[next[node->operands[index]]++] = reader;
        /* The results of the main graph and of a function have a use, but no reader. */
        if (node->scope <= graph->model->function_count &&
            graph->scopes[node->scope].results == reader)
            at[next[reader]++] = reader;
    }
    return (Readers){first, at};
}

void readers_free(Readers readers)
{
    block_free(readers.first);
    block_free(readers.at);
}
