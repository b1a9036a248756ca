/* Hash-consing: nodes with equal Merkle hashes meet in the lock-free table, on all threads, and the
 * earliest of each group stays. Structure then confirms each match, so a collision costs a missed
 * merge and never a wrong one. */
#include "optimizer/graph/state.h"
#include "parallel/regions.h"
#include "parallel/table.h"

typedef struct Interning {
    const Hash *hashes;
    Table *table;
    uint32_t *twins; /* for each node, an earlier one that it equals, plus one; or 0 */
} Interning;

typedef struct Key {
    const Hash *hashes;
    Value value;
} Key;

static bool same_hash(const void *context, Entry entry)
{
    const Key *key = context;
    return hash_equal(key->hashes[key->value], key->hashes[entry - 1]);
}

/* A node leaves the table, or fails to enter it, only once, so each twin has one writer. */
static void find_twins(Worker *worker, void *context, Region region)
{
    const Interning *interning = context;
    const Hash *hashes = interning->hashes;
    for (Value value = (Value)region.begin; value < region.end; value++) {
        if (value + FETCH_AHEAD < region.end)
            table_prefetch(interning->table, hashes[value + FETCH_AHEAD].low);
        Entry entry = value + 1;
        Entry met = table_add_least(worker, interning->table, hashes[value].low, same_hash,
                                    &(Key){hashes, value}, entry);
        if (met)
            interning->twins[(met > entry ? met : entry) - 1] =
                (uint32_t)(met > entry ? entry : met);
    }
}

static Value survivor(const uint32_t *twins, Value value)
{
    return value != NO_VALUE && twins[value] ? twins[value] - 1 : value;
}

static bool same_operands(const uint32_t *twins, const Node *a, const Node *b, uint32_t flip)
{
    for (uint32_t index = 0; index < a->operand_count; index++)
        if (survivor(twins, a->operands[index]) != survivor(twins, b->operands[index ^ flip]))
            return false;
    return true;
}

static bool same_node(const uint32_t *twins, const Node *a, const Node *b)
{
    if (node_is_unique(a) || a->kind != b->kind || a->scope != b->scope ||
        a->operand_count != b->operand_count ||
        !(a->kind == NODE_CALL       ? call_same(a->call, b->call)
          : a->kind == NODE_CONSTANT ? a->constant == b->constant
                                     : a->position == b->position))
        return false;
    return same_operands(twins, a, b, 0) || (node_commutes(a) && same_operands(twins, a, b, 1));
}

static void confirm_twins(Graph *graph, uint32_t *twins)
{
    for (Value value = 0; value < graph->count; value++) {
        if (!twins[value])
            continue;
        Value first = survivor(twins, twins[value] - 1);
        Node *kept = &graph->nodes[first], *twin = &graph->nodes[value];
        twins[value] = !stays_apart(graph, twin) && same_node(twins, kept, twin) ? first + 1 : 0;
        kept->spared |= twins[value] && twin->spared;
        if (twins[value] && kept->origin == 0) {
            kept->origin = twin->origin;
            twin->origin = 0;
        }
    }
}

/* From the results backwards, pointing each live node at the survivors on the way. */
static void count_uses(Graph *graph, const uint32_t *twins)
{
    Node *nodes = graph->nodes;
    const Hash *hashes = graph->state->hashes;
    Hash sum = {0};
    graph->state->output_total = 0;
    for (uint32_t scope = 0; scope <= graph->model->function_count; scope++)
        nodes[graph->scopes[scope].results].uses = 1;
    for (Value value = graph->count; value-- > 0;) {
        Node *node = &nodes[value];
        if (node->uses == 0 && !graph->options.literal)
            continue;
        if (node->type->kind == TYPE_TUPLE)
            graph->state->output_total += (size_t)node->type->length;
        /* The hash of a unique node is its identity, blind to what it reads. */
        if (has_identity(graph, node) && !graph->options.literal)
            sum = hash_sum(sum, hash_join(hashes[value], node_hash(node, hashes)));
        else
            sum = hash_sum(sum, hashes[value]);
        for (uint32_t index = 0; index < node->operand_count; index++) {
            Value operand = node->operands[index];
            if (operand == NO_VALUE)
                continue;
            if (twins[operand]) {
                node->operands[index] = twins[operand] - 1;
                node->stale |= nodes[operand].type != nodes[twins[operand] - 1].type;
            }
            if (nodes[node->operands[index]].uses++ == 0)
                graph->last_readers[node->operands[index]] = value;
        }
    }
    graph->state->fingerprint = sum;
}

void graph_intern(Worker *worker, Graph *graph)
{
    Interning interning = {graph->state->hashes, .twins = BLOCK(worker, uint32_t, graph->count)};
    if (!graph->options.literal) {
        interning.table = table_new(worker, graph->count);
        for_each_region(worker, graph->count, TABLE_REGION, find_twins, &interning);
        table_free(interning.table);
        confirm_twins(graph, interning.twins);
    }
    block_free(graph->last_readers);
    graph->last_readers = BLOCK(worker, Value, graph->count);
    graph->merged_count = graph->count;
    count_uses(graph, interning.twins);
    block_free(interning.twins);
}
