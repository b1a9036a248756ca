/* Placing: building the graph's next array from its nodes, operands first. Linking and merging both
 * do it, and differ in which nodes they place and in what order.
 *
 * What flows along the graph is worked out on the way: types, hashes and the symbols of unknown
 * dims. A node whose type gives its value away takes no place: it becomes a constant, or the
 * earlier value of that type. */
#ifndef REGRAFT_GRAPH_PLACE_H
#define REGRAFT_GRAPH_PLACE_H

#include "optimizer/graph/map.h"
#include "optimizer/graph/state.h"

/* What became of an old node. */
typedef struct Placement {
    uint32_t value : 28; /* in the new array */
    uint32_t is_waiting : 1, is_placed : 1;
    uint32_t has_new_type : 1, has_new_hash : 1;
} Placement;

/* An old node that waits for those that must come before it. */
typedef struct Waiting {
    Value value;
    uint32_t next; /* the first of them that may not be placed yet */
} Waiting;

typedef struct Placing {
    Worker *worker;
    Graph *graph; /* has the new array */
    const Node *old;
    const Hash *old_hashes;
    Value *old_operands;
    uint32_t old_count;
    Placement *placements; /* one for each old node */
    Value *free_operands;  /* where those of the next node go */
    Map values;            /* (constant or symbolic type, scope) to its new value, plus one */
    Map symbols;           /* a node's hash to the first symbol of its unknown dims */
    LIST(Waiting) stack;
} Placing;

/* Makes the graph's nodes the old ones. There is room for them all and for `extra` constants. */
Placing placing_begin(Worker *worker, Graph *graph, size_t extra);

/* Places an old node whose operands are placed. */
void place_node(Placing *placing, Value value);

/* From here on, `constant` stands for the old constant `value`. */
void place_constant_for(Placing *placing, Value value, const Constant *constant);

/* Interns the new nodes and counts their uses. */
void placing_end(Placing *placing);

/* The first of the waiting node's dependencies that is not placed, or NO_VALUE. */
typedef Value (*NextDependency)(const Placing *placing, Waiting *waiting);

/* Calls `place` for an old node, after doing the same for each dependency that is not placed.
 * Returns NO_VALUE, or else a node that depends on itself. */
static inline Value place_depth_first(Placing *placing, Value value, NextDependency next,
                                      void (*place)(Placing *placing, Value value))
{
    enum { PROGRESS_EVERY = 1 << 16 };
    if (value % PROGRESS_EVERY == PROGRESS_EVERY - 1)
        job_progress(placing->worker, value, placing->old_count);
    for (Waiting waiting = {value, 0}; !placing->placements[value].is_placed;) {
        Value dependency = next(placing, &waiting);
        if (dependency == NO_VALUE) {
            place(placing, waiting.value);
            if (placing->stack.count > 0)
                waiting = placing->stack.at[--placing->stack.count];
            continue;
        }
        placing->placements[waiting.value].is_waiting = true;
        if (placing->placements[dependency].is_waiting)
            return dependency;
        LIST_PUSH(placing->worker, placing->stack, waiting);
        waiting = (Waiting){dependency, 0};
    }
    return NO_VALUE;
}

static inline bool awaits_place(const Placing *placing, Value value)
{
    return value != NO_VALUE && !placing->placements[value].is_placed;
}

#endif
