/* The first step of linking: finding the scopes, and giving everything in the file an origin.
 *
 * A scope's origins are consecutive: its inputs, initializers and sparse initializers, then each
 * node (followed by its outputs if it has several), and last its results. */
#ifndef REGRAFT_GRAPH_LINK_LAYOUT_H
#define REGRAFT_GRAPH_LINK_LAYOUT_H

#include "optimizer/graph/graph.h"

/* Consecutive nodes of one scope: the unit of parallel work. */
typedef struct Run {
    uint32_t scope;
    uint32_t begin, end;   /* in the scope's record */
    uint32_t first_origin; /* of its first node */
    uint32_t first_body;   /* the scope of its first body; the others follow */
    uint32_t sink_count;   /* nodes that have no output */
    size_t origin_count, body_count;
    size_t first_operand, operand_count; /* room enough for its nodes' operands */
} Run;

typedef struct Layout {
    Run *runs;
    uint32_t run_count;
    size_t runs_per_region;
    size_t origin_count, operand_count;
    size_t implied_count; /* room enough for the constants that attributes stand for */
} Layout;

/* Makes `graph->scopes`, except for the owners of bodies. */
Layout layout_scopes(Worker *worker, Graph *graph);

static inline uint32_t origins_of_node(const NodeRecord *node)
{
    return node->output_count > 1 ? node->output_count + 1 : 1;
}

#endif
