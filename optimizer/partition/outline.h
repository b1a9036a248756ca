/* Turning composites and groups into functions. Bodies are made of the file's own records, under
 * the file's own names, so a function's parameters are named like the values that they stand for.
 */
#ifndef REGRAFT_PARTITION_OUTLINE_H
#define REGRAFT_PARTITION_OUTLINE_H

#include "optimizer/model/functions/functions.h"
#include "optimizer/partition/units.h"
#include "regraft/partition.h"

typedef struct Outliner {
    Worker *worker;
    const Graph *graph;
    const RuleSet *rules;
    Table *existing; /* the functions that the model had */
    LIST(FunctionRecord) functions;
    LIST(Opset) opsets;
    bool *embedded; /* for each constant: some function holds it */
} Outliner;

Outliner outliner_new(Worker *worker, const Graph *graph, const RuleSet *rules);

/* Makes room for so many more functions at once, where growing bit by bit would waste as much. */
void outliner_reserve(Outliner *outliner, uint32_t more);

/* The Constant node that puts a constant into a function. */
NodeRecord constant_node(Worker *worker, const Graph *graph, Value constant);

/* A node without an op, which reads and gives these values. */
NodeRecord node_between(Worker *worker, const Graph *graph, ValueSpan inputs, ValueSpan outputs);

/* Adds the function that `call` calls. `body` lacks only its name and interface. */
void outliner_add(Outliner *outliner, const NodeRecord *call, GraphRecord body);

/* Gives each composite its function and its call. Counts them in `report`. */
void outline_composites(Outliner *outliner, Claims *claims, regraft_partition_report *report);

/* The model with a call in place of each group and composite. */
const Model *outline_groups(Outliner *outliner, const Units *units, bool lift_constants);

#endif
