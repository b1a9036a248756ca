/* A greatest flow from the source's units to the sink's, in which each net carries at most one
 * path. A search starts at each net of the source. If it fails, all that it has reached is on the
 * source's side, and no later search goes there. One that runs long is given up, which keeps the
 * whole linear and at worst leaves a cut that is not the least. */
#include "optimizer/passes/precision/cut.h"

enum { LONGEST_SEARCH = 4096 }; /* touches */

#define SOURCE UINT32_MAX
#define SINK (UINT32_MAX - 1)

typedef struct Net {
    uint32_t from, to; /* the units between which it carries a path; equal if there is none */
    uint32_t search;   /* the last that reached all its units */
    uint8_t sides;     /* of its units that are not open, a bit each */
} Net;

/* How a search reached a unit. */
typedef struct Arrival {
    uint32_t search, unit, net;
} Arrival;

/* The items of `key` are at[first[key]] up to at[first[key + 1]]. */
typedef struct Index {
    uint32_t *first, *at;
} Index;

typedef struct Flow {
    uint8_t *sides;
    Net *nets;
    Index units_of, nets_of; /* open units alone */
    Arrival *arrivals;
    uint32_t *queue;
    uint32_t search, queued, steps;
} Flow;

/* A net that touches both sides already is cut whatever happens. */
static bool matters(const Flow *flow, Touch touch)
{
    return flow->sides[touch.unit] == SIDE_OPEN &&
           flow->nets[touch.net].sides != (SIDE_SOURCE | SIDE_SINK);
}

static Index index_new(Worker *worker, const Flow *flow, bool by_net, uint32_t key_count,
                       const Touch *touches, size_t count)
{
    uint32_t *first = BLOCK(worker, uint32_t, (size_t)key_count + 2);
    for (const Touch *touch = touches; touch < touches + count; touch++)
        first[(by_net ? touch->net : touch->unit) + 2] += matters(flow, *touch);
    for (uint32_t key = 0; key < key_count; key++)
        first[key + 2] += first[key + 1];
    uint32_t *at = BLOCK(worker, uint32_t, first[key_count + 1]);
    for (const Touch *touch = touches; touch < touches + count; touch++)
        if (matters(flow, *touch))
            at[first[(by_net ? touch->net : touch->unit) + 1]++] =
                by_net ? touch->unit : touch->net;
    return (Index){first, at};
}

static void reach(Flow *flow, uint32_t unit, uint32_t from, uint32_t net)
{
    flow->steps++;
    if (unit == SOURCE || flow->sides[unit] != SIDE_OPEN ||
        flow->arrivals[unit].search == flow->search)
        return;
    flow->arrivals[unit] = (Arrival){flow->search, from, net};
    flow->queue[flow->queued++] = unit;
}

/* Sends a path to the sink, along the way by which the search came to this unit and net. */
static void augment(Flow *flow, uint32_t unit, uint32_t index)
{
    for (uint32_t next = SINK;;
         index = flow->arrivals[next].net, unit = flow->arrivals[next].unit) {
        Net *net = &flow->nets[index];
        if (net->from == net->to)
            net->from = net->to = unit;
        if (unit == net->to)
            net->to = next;
        else
            net->from = unit;
        if (unit == SOURCE)
            return;
        next = unit;
    }
}

/* A net that carries a path leads back along it, and onwards only from its end. Returns whether the
 * sink was reached. */
static bool cross(Flow *flow, uint32_t unit, uint32_t index)
{
    Net *net = &flow->nets[index];
    if (net->from != net->to && unit != net->to) {
        reach(flow, net->from, unit, index);
    } else if (net->sides & SIDE_SINK) {
        augment(flow, unit, index);
        return true;
    } else if (net->search != flow->search) {
        net->search = flow->search;
        for (uint32_t at = flow->units_of.first[index];
             at < flow->units_of.first[index + 1] && flow->steps <= LONGEST_SEARCH; at++)
            reach(flow, flow->units_of.at[at], unit, index);
    }
    return false;
}

static void search_from(Flow *flow, uint32_t net)
{
    flow->search++;
    flow->queued = flow->steps = 0;
    cross(flow, SOURCE, net);
    for (uint32_t next = 0; next < flow->queued; next++) {
        uint32_t unit = flow->queue[next];
        for (uint32_t at = flow->nets_of.first[unit]; at < flow->nets_of.first[unit + 1]; at++)
            if (++flow->steps > LONGEST_SEARCH || cross(flow, unit, flow->nets_of.at[at]))
                return;
    }
    for (uint32_t next = 0; next < flow->queued; next++)
        flow->sides[flow->queue[next]] = SIDE_SOURCE;
}

void cut_least(Worker *worker, uint8_t *sides, uint32_t unit_count, uint32_t net_count,
               const Touch *touches, size_t touch_count)
{
    Flow flow = {.sides = sides,
                 .nets = BLOCK(worker, Net, net_count),
                 .arrivals = BLOCK(worker, Arrival, unit_count),
                 .queue = BLOCK(worker, uint32_t, unit_count)};
    for (const Touch *touch = touches; touch < touches + touch_count; touch++)
        flow.nets[touch->net].sides |= sides[touch->unit];
    flow.units_of = index_new(worker, &flow, true, net_count, touches, touch_count);
    flow.nets_of = index_new(worker, &flow, false, unit_count, touches, touch_count);
    for (uint32_t net = 0; net < net_count; net++)
        if (flow.nets[net].sides == SIDE_SOURCE)
            search_from(&flow, net);
    for (uint32_t unit = 0; unit < unit_count; unit++)
        sides[unit] = sides[unit] == SIDE_OPEN ? SIDE_SINK : sides[unit];

    void *blocks[] = {flow.nets,        flow.arrivals,      flow.queue,     flow.units_of.first,
                      flow.units_of.at, flow.nets_of.first, flow.nets_of.at};
    for (size_t index = 0; index < COUNT_OF(blocks); index++)
        block_free(blocks[index]);
}
