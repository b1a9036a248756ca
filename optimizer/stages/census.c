#include "optimizer/stages/census.h"

#include <stdlib.h>

#include "optimizer/ops/call.h"
#include "parallel/regions.h"
#include "parallel/table.h"

enum { CENSUS_REGION = 32768, FUNCTION_REGION = 4096, SHARES = 256 };

typedef struct Tally {
    Str domain, type;
    _Atomic(uint64_t) counts[2];
    struct Tally *next;
} Tally;

struct Census {
    Table *table;
    _Atomic(Tally *) tallies;
    atomic_size_t tally_count;
    _Atomic(uint64_t) bytes;
    bool after;
};

typedef struct Share {
    Tally *tally;
    uint64_t count;
} Share;

/* One thread's counts. They reach the census seldom, since all threads write to that. */
typedef struct Ledger {
    Census *census;
    Share shares[SHARES];
    uint64_t bytes;
} Ledger;

typedef struct Counting {
    Census *census;
    const Model *model;
} Counting;

Census *census_new(Worker *worker)
{
    Census *census = NEW(worker, Census, 1);
    census->table = table_new(worker, SHARES);
    return census;
}

static bool is_tally_of(const void *key, Entry entry)
{
    const OpRecord *op = key;
    const Tally *tally = entry_pointer(entry);
    return str_equal(op->type, tally->type) && domain_equal(op->domain, tally->domain);
}

static Tally *tally_of(Worker *worker, Census *census, const OpRecord *op)
{
    uint64_t hash = op_name_hash(op->domain, op->type);
    Entry entry = table_find(census->table, hash, is_tally_of, op);
    if (entry)
        return (Tally *)entry_pointer(entry);
    Tally *tally = NEW(worker, Tally, 1);
    tally->domain = op->domain;
    tally->type = op->type;
    entry = table_add(worker, census->table, hash, is_tally_of, op, (Entry)tally);
    if (entry == (Entry)tally) {
        tally->next = atomic_exchange(&census->tallies, tally);
        census->tally_count++;
    }
    return (Tally *)entry_pointer(entry);
}

static void hand_in(const Ledger *ledger, Share share)
{
    if (share.count > 0)
        share.tally->counts[ledger->census->after] += share.count;
}

static uint64_t tensor_bytes(const GraphRecord *graph)
{
    uint64_t bytes = 0;
    for (uint32_t index = 0; index < graph->tensor_count; index++)
        bytes += graph->tensors[index].tensor.size;
    return bytes;
}

static void count_op(Worker *worker, Ledger *ledger, const OpRecord *op)
{
    Tally *tally = tally_of(worker, ledger->census, op);
    Share *share = &ledger->shares[hash_stir(0, (uintptr_t)tally) % SHARES];
    if (share->tally != tally) {
        hand_in(ledger, *share);
        *share = (Share){tally};
    }
    share->count++;
}

static void count_nodes(Worker *worker, Ledger *ledger, const NodeRecord *nodes, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const OpRecord *op = nodes[index].op;
        count_op(worker, ledger, op);
        for (uint32_t at = 0; at < op->attribute_count; at++) {
            const Attribute *attribute = &op->attributes[at];
            if (attribute->kind == ATTRIBUTE_TENSOR && attribute->count > 0)
                ledger->bytes += attribute->tensors->tensor.size;
            for (uint32_t item = 0; attribute_holds_graphs(attribute) && item < attribute->count;
                 item++) {
                const GraphRecord *body = &attribute->graphs[item];
                ledger->bytes += tensor_bytes(body);
                count_nodes(worker, ledger, body->nodes, body->node_count);
            }
        }
    }
}

static void close_ledger(const Ledger *ledger)
{
    for (size_t index = 0; index < SHARES; index++)
        hand_in(ledger, ledger->shares[index]);
    ledger->census->bytes += ledger->bytes;
}

static void count_region(Worker *worker, void *context, Region region)
{
    const Counting *counting = context;
    Ledger ledger = {counting->census};
    count_nodes(worker, &ledger, counting->model->graph.nodes + region.begin,
                region.end - region.begin);
    close_ledger(&ledger);
}

static void count_functions(Worker *worker, void *context, Region region)
{
    const Counting *counting = context;
    Ledger ledger = {counting->census};
    for (size_t index = region.begin; index < region.end; index++) {
        const GraphRecord *body = &counting->model->functions[index].body;
        count_nodes(worker, &ledger, body->nodes, body->node_count);
    }
    close_ledger(&ledger);
}

uint64_t census_take(Worker *worker, Census *census, const Model *model, bool after)
{
    census->after = after;
    census->bytes = tensor_bytes(&model->graph);
    Counting counting = {census, model};
    for_each_region(worker, model->graph.node_count, CENSUS_REGION, count_region, &counting);
    for_each_region(worker, model->function_count, FUNCTION_REGION, count_functions, &counting);
    return census->bytes;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const regraft_op_count *)a)->op, ((const regraft_op_count *)b)->op);
}

void census_report(Worker *worker, const Census *census, regraft_report *report)
{
    regraft_op_count *ops = NEW(worker, regraft_op_count, census->tally_count);
    for (const Tally *tally = census->tallies; tally; tally = tally->next) {
        const char *name = op_shown(worker, tally->domain, tally->type);
        ops[report->op_count++] = (regraft_op_count){name, tally->counts[0], tally->counts[1]};
        report->nodes_before += tally->counts[0];
        report->nodes_after += tally->counts[1];
    }
    qsort(ops, report->op_count, sizeof *ops, by_name);
    report->ops = ops;
}
