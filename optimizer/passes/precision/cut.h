/* The least cut of a hypergraph: units are put on two sides, so that as few nets as possible touch
 * both. Here a unit is a node, a net is a value, and a net that touches both sides needs a cast. */
#ifndef REGRAFT_PASSES_PRECISION_CUT_H
#define REGRAFT_PASSES_PRECISION_CUT_H

#include "parallel/memory.h"

typedef enum Side { SIDE_OPEN, SIDE_SOURCE, SIDE_SINK } Side;

typedef struct Touch {
    uint32_t net, unit;
} Touch;

/* Gives each open unit a Side. Of equal cuts it takes the one with the most on the sink's side. */
void cut_least(Worker *worker, uint8_t *sides, uint32_t unit_count, uint32_t net_count,
               const Touch *touches, size_t touch_count);

#endif
