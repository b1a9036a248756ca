#include "optimizer/partition/summary.h"

#include <stdlib.h>

#include "parallel/table.h"

enum { AFTER_GROUP = 1, BEFORE_GROUP = 2, EXPECTED_OPS = 256 };

static void count_groups(Worker *worker, const Units *units, regraft_target_summary *targets,
                         regraft_partition_report *report)
{
    bool *crosses = BLOCK(worker, bool, units->graph->count);
    for (const Unit *unit = units->at; unit < units->at + units->count; unit++) {
        report->nodes += unit->size;
        report->host_nodes += unit->group == NO_GROUP ? unit->size : 0;
    }
    for (const Group *group = units->groups; group < units->groups + units->group_count; group++) {
        regraft_target_summary *target = &targets[units->at[group->units[0]].target];
        uint64_t size = 0;
        for (uint32_t at = 0; at < group->unit_count; at++)
            size += units->at[group->units[at]].size;
        target->regions++;
        target->nodes += size;
        target->largest = size > target->largest ? size : target->largest;
        target->outputs += group->outputs.count;
        for (uint32_t at = 0; at < group->outputs.count; at++)
            crosses[group->outputs.at[at]] = true;
        for (uint32_t at = 0; at < group->inputs.count; at++) {
            NodeKind kind = units->graph->nodes[group->inputs.at[at]].kind;
            if (kind != NODE_CONSTANT && kind != NODE_STORED) {
                target->inputs++;
                crosses[group->inputs.at[at]] = true;
            }
        }
    }
    for (Value value = 0; value < units->graph->count; value++)
        report->crossing_tensors += crosses[value];
    block_free(crosses);
}

/* For each unit: whether a group lies before it, after it, or both. */
static uint8_t *find_sides(Worker *worker, const Units *units)
{
    uint8_t *sides = BLOCK(worker, uint8_t, units->count);
    for (uint32_t index = 0; index < units->count; index++) {
        const Unit *unit = &units->at[index];
        ValueSpan reads = unit_reads(units, unit);
        sides[index] = unit->group == NO_GROUP ? 0 : AFTER_GROUP | BEFORE_GROUP;
        for (uint32_t at = 0; at < reads.count; at++)
            if (units->unit_of[reads.at[at]] != NO_UNIT)
                sides[index] |= sides[units->unit_of[reads.at[at]]] & AFTER_GROUP;
    }
    for (uint32_t index = units->count; index-- > 0;) {
        ValueSpan reads = unit_reads(units, &units->at[index]);
        for (uint32_t at = 0; at < reads.count; at++)
            if (units->unit_of[reads.at[at]] != NO_UNIT)
                sides[units->unit_of[reads.at[at]]] |= sides[index] & BEFORE_GROUP;
    }
    return sides;
}

typedef struct Tally {
    const OpRecord *op;
    uint64_t nodes;
} Tally;

static bool tallies_op(const void *key, Entry entry)
{
    const OpRecord *op = key;
    const OpRecord *tallied = ((const Tally *)entry_pointer(entry))->op;
    return str_equal(op->type, tallied->type) && domain_equal(op->domain, tallied->domain);
}

static int compare_splitters(const void *left, const void *right)
{
    const regraft_splitter *a = left;
    const regraft_splitter *b = right;
    return a->nodes != b->nodes ? (a->nodes < b->nodes ? 1 : -1) : strcmp(a->op, b->op);
}

static void find_splitters(Worker *worker, const Units *units, regraft_partition_report *report)
{
    uint8_t *sides = find_sides(worker, units);
    Table *table = table_new(worker, EXPECTED_OPS);
    LIST(Tally *) tallies = {0};
    for (uint32_t index = 0; index < units->count; index++) {
        const OpRecord *op = units->at[index].record->op;
        if (units->at[index].target != HOST || sides[index] != (AFTER_GROUP | BEFORE_GROUP))
            continue;
        uint64_t hash = op_name_hash(op->domain, op->type);
        Tally *tally = (Tally *)entry_pointer(table_find(table, hash, tallies_op, op));
        if (!tally) {
            tally = lasting_copy(worker, &(Tally){op}, 1, sizeof *tally);
            table_add(worker, table, hash, tallies_op, op, (Entry)tally);
            LIST_PUSH(worker, tallies, tally);
        }
        tally->nodes++;
    }
    block_free(sides);

    regraft_splitter *splitters = NEW(worker, regraft_splitter, tallies.count + 1);
    for (uint32_t at = 0; at < tallies.count; at++)
        splitters[at] = (regraft_splitter){
            op_shown(worker, tallies.at[at]->op->domain, tallies.at[at]->op->type),
            tallies.at[at]->nodes};
    qsort(splitters, tallies.count, sizeof *splitters, compare_splitters);
    report->splitters = splitters;
    report->splitter_count = tallies.count;
}

void summarize_groups(Worker *worker, const Units *units, const RuleSet *rules,
                      regraft_partition_report *report)
{
    regraft_target_summary *targets = NEW(worker, regraft_target_summary, rules->target_count);
    for (uint32_t target = 0; target < rules->target_count; target++)
        targets[target].name = str_shown(worker, rules->targets[target].name);
    report->targets = targets;
    report->target_count = rules->target_count;
    count_groups(worker, units, targets, report);
    find_splitters(worker, units, report);
}
