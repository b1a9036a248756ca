/* The main graph and its bodies as units, and groups of units with what flows between them.
 *
 * A group is what the user docs call a target region. A unit is a node of the file, or a whole
 * composite. A unit that has bodies also reads all that they capture from its scope, so a unit
 * depends only on what it reads. */
#ifndef REGRAFT_PARTITION_UNITS_H
#define REGRAFT_PARTITION_UNITS_H

#include "optimizer/partition/claims.h"

#define NO_UNIT UINT32_MAX
#define NO_GROUP UINT32_MAX

typedef struct Unit {
    const NodeRecord *record;
    Value value; /* its call or Constant node; of a composite, the last call */
    uint32_t scope;
    uint32_t target;
    uint32_t size;       /* the calls that it stands for; 0 for a Constant node */
    uint32_t first_read; /* its reads end where the next unit's begin */
    uint32_t group;
} Unit;

typedef struct Group {
    const uint32_t *units;
    uint32_t unit_count;
    ValueSpan inputs;  /* by first use */
    ValueSpan outputs; /* never empty, even if nothing reads them */
} Group;

typedef struct Units {
    const Graph *graph;
    Unit *at; /* each after those that it reads */
    uint32_t count;
    Value *reads;
    uint32_t *unit_of; /* for each value: the unit that gives it, or NO_UNIT */

    /* Set by `units_wire`. */
    Group *groups;
    uint32_t group_count;
    bool *shared; /* for each value: read in more than one group, or outside all */
} Units;

/* The units, in no group. Without `claims`, each node is a unit on the host. */
Units units_new(Worker *worker, const Graph *graph, const Claims *claims);
void units_free(Units *units);

static inline ValueSpan unit_reads(const Units *units, const Unit *unit)
{
    return (ValueSpan){units->reads + unit->first_read, unit[1].first_read - unit->first_read};
}

/* The unit that gives a value in this scope, or NO_UNIT. */
static inline uint32_t unit_giving(const Units *units, Value value, uint32_t scope)
{
    uint32_t unit = units->unit_of[value];
    return unit != NO_UNIT && units->at[unit].scope == scope ? unit : NO_UNIT;
}

/* Puts supported units into groups of one target each, and returns how many. Groups form no cycle,
 * and no two that touch could be one. Those of fewer than `min_size` calls are then given up. */
uint32_t units_form_groups(Worker *worker, Units *units, bool merge, uint32_t min_size);

/* Finds each group's units, inputs and outputs, once `Unit.group` is set. */
void units_wire(Worker *worker, Units *units, uint32_t group_count);

/* Each sets flags in an array that has one for each value: for these values, for the results of
 * every scope, and for those results and all that is read outside groups. */
void mark_values(ValueSpan values, bool *marks);
void mark_results(const Graph *graph, bool *marks);
void mark_loose_reads(const Units *units, bool *marks);

typedef void (*UnitVisitor)(void *context, const Unit *unit);

/* Visits each unit that is in no group, and the first unit of each group, after all that it reads.
 * The order is the file's as far as the groups allow. */
void units_in_order(Worker *worker, const Units *units, UnitVisitor visit, void *context);

#endif
