/* Merges supported units into groups.
 *
 * Units arrive in order, and each joins the groups of its target that it reads, unless another way
 * leads from that group to it. Any such way passes through a unit of another target, so a refusal
 * is final and one pass is enough.
 *
 * Two searches look for the way, in turns: forwards from the producer and backwards from the
 * consumer. Every cluster has a level that never falls along an edge, so both keep to the levels
 * between the two. The first to run dry proves that there is no way, and what it saw moves out from
 * between them. Searches draw on a budget that grows with the edges. One that overdraws it counts
 * as a refusal, which is always safe, so the whole takes near-linear time on any graph. */
#include "optimizer/partition/units.h"

enum { FIRST_BUDGET = 1 << 24, BUDGET_PER_EDGE = 64, UNITS_PER_PROGRESS = 1 << 16 };

typedef enum Direction { BACKWARDS, FORWARDS } Direction;

/* A group, or a unit on the host. All but `parent` hold only for the unit that stands for it. */
typedef struct Cluster {
    uint32_t parent;
    int32_t level;
    uint32_t edges[2]; /* a list for each direction; 0 ends one */
    uint32_t weight;   /* the edges that it has ever had */
    uint32_t seen;     /* by which search */
} Cluster;

typedef struct Edge {
    uint32_t unit, next;
} Edge;

typedef struct Search {
    uint32_t *queue; /* starts with where it starts */
    uint32_t done, count;
    uint32_t *link; /* to the next edge of `queue[done]` */
    uint32_t mark;
} Search;

typedef struct Merger {
    Cluster *clusters;
    Edge *edges;
    uint32_t edge_count;
    Search searches[2];
    uint32_t marks;
    int32_t top_level;
    uint64_t budget;
} Merger;

typedef enum Outcome { GOING_ON, RAN_DRY, FOUND_WAY } Outcome;

static uint32_t cluster_of(const Merger *merger, uint32_t unit)
{
    Cluster *clusters = merger->clusters;
    while (clusters[unit].parent != unit)
        unit = clusters[unit].parent = clusters[clusters[unit].parent].parent;
    return unit;
}

static void add_edge(Merger *merger, uint32_t from, Direction direction, uint32_t to)
{
    Cluster *cluster = &merger->clusters[from];
    merger->edges[++merger->edge_count] = (Edge){to, cluster->edges[direction]};
    cluster->edges[direction] = merger->edge_count;
    cluster->weight++;
}

/* Follows one edge. */
static Outcome advance(Merger *merger, Direction direction)
{
    Search *search = &merger->searches[direction];
    const Search *other = &merger->searches[!direction];
    while (*search->link == 0) {
        if (++search->done == search->count)
            return RAN_DRY;
        search->link = &merger->clusters[search->queue[search->done]].edges[direction];
    }
    Edge *edge = &merger->edges[*search->link];
    uint32_t next = cluster_of(merger, edge->unit);
    if (next == search->queue[search->done]) {
        *search->link = edge->next; /* it has become an inner edge */
        return GOING_ON;
    }
    search->link = &edge->next;

    Cluster *cluster = &merger->clusters[next];
    if (cluster->seen == other->mark)
        return search->done == 0 && next == other->queue[0] ? GOING_ON : FOUND_WAY;
    int32_t bound = merger->clusters[other->queue[0]].level;
    bool between = direction == FORWARDS ? cluster->level <= bound : cluster->level >= bound;
    if (between && cluster->seen != search->mark) {
        cluster->seen = search->mark;
        search->queue[search->count++] = next;
    }
    return GOING_ON;
}

static void start_search(Merger *merger, Direction direction, uint32_t start)
{
    Search *search = &merger->searches[direction];
    Cluster *cluster = &merger->clusters[start];
    *search = (Search){search->queue, 0, 1, &cluster->edges[direction], ++merger->marks};
    search->queue[0] = start;
    cluster->seen = search->mark;
}

/* The lighter cluster's edges move to the heavier one. */
static void unite(Merger *merger, uint32_t a, uint32_t b, int32_t level)
{
    bool a_stays = merger->clusters[a].weight > merger->clusters[b].weight;
    uint32_t kept = a_stays ? a : b;
    Cluster *heavy = &merger->clusters[kept];
    Cluster *light = &merger->clusters[a_stays ? b : a];
    light->parent = kept;
    heavy->weight += light->weight;
    heavy->level = level;
    for (Direction direction = BACKWARDS; direction <= FORWARDS; direction++) {
        for (uint32_t link = light->edges[direction], next = 0; link; link = next) {
            Edge *edge = &merger->edges[link];
            next = edge->next;
            if (cluster_of(merger, edge->unit) != kept) {
                edge->next = heavy->edges[direction];
                heavy->edges[direction] = link;
            }
        }
    }
}

static void try_to_merge(Merger *merger, uint32_t producer, uint32_t consumer)
{
    start_search(merger, FORWARDS, producer);
    start_search(merger, BACKWARDS, consumer);
    merger->budget += BUDGET_PER_EDGE;
    Direction direction = FORWARDS;
    Outcome outcome = GOING_ON;
    for (; outcome == GOING_ON && merger->budget > 0; merger->budget--) {
        direction = direction == FORWARDS ? BACKWARDS : FORWARDS;
        outcome = advance(merger, direction);
    }
    if (outcome != RAN_DRY)
        return;
    const Search *dry = &merger->searches[direction];
    int32_t level = merger->clusters[direction == FORWARDS ? consumer : producer].level;
    for (uint32_t at = 1; at < dry->count; at++)
        merger->clusters[dry->queue[at]].level = direction == FORWARDS ? level + 1 : level - 1;
    merger->top_level += level == merger->top_level;
    unite(merger, producer, consumer, level);
}

/* The unit that computes what `unit` reads, or NO_UNIT. A constant depends on nothing. */
static uint32_t computing_unit(const Units *units, const Unit *unit, Value read)
{
    uint32_t giver = unit_giving(units, read, unit->scope);
    return giver != NO_UNIT && units->at[giver].size > 0 ? giver : NO_UNIT;
}

static void add_unit(Merger *merger, const Units *units, uint32_t index)
{
    const Unit *unit = &units->at[index];
    ValueSpan reads = unit_reads(units, unit);
    merger->clusters[index].level = ++merger->top_level;
    for (uint32_t at = 0; at < reads.count; at++) {
        uint32_t giver = computing_unit(units, unit, reads.at[at]);
        if (giver != NO_UNIT) {
            add_edge(merger, cluster_of(merger, giver), FORWARDS, index);
            add_edge(merger, index, BACKWARDS, giver);
        }
    }
    for (uint32_t at = 0; unit->target != HOST && at < reads.count; at++) {
        uint32_t giver = computing_unit(units, unit, reads.at[at]);
        if (giver != NO_UNIT && units->at[giver].target == unit->target &&
            cluster_of(merger, giver) != cluster_of(merger, index))
            try_to_merge(merger, cluster_of(merger, giver), cluster_of(merger, index));
    }
}

static uint32_t number_groups(Worker *worker, const Merger *merger, Units *units, uint32_t min_size)
{
    uint32_t *sizes = BLOCK(worker, uint32_t, units->count);
    for (uint32_t index = 0; index < units->count; index++)
        sizes[cluster_of(merger, index)] += units->at[index].size;
    uint32_t count = 0;
    for (uint32_t index = 0; index < units->count; index++) {
        uint32_t cluster = cluster_of(merger, index);
        if (units->at[index].target == HOST || sizes[cluster] < min_size)
            continue;
        if (units->at[cluster].group == NO_GROUP)
            units->at[cluster].group = count++;
        units->at[index].group = units->at[cluster].group;
    }
    block_free(sizes);
    return count;
}

uint32_t units_form_groups(Worker *worker, Units *units, bool merge, uint32_t min_size)
{
    Merger merger = {BLOCK(worker, Cluster, units->count),
                     BLOCK(worker, Edge, 2 * (size_t)units->at[units->count].first_read + 1),
                     .searches = {{BLOCK(worker, uint32_t, units->count)},
                                  {BLOCK(worker, uint32_t, units->count)}},
                     .budget = FIRST_BUDGET};
    for (uint32_t index = 0; index < units->count; index++) {
        merger.clusters[index].parent = index;
        if (merge)
            add_unit(&merger, units, index);
        if (index % UNITS_PER_PROGRESS == 0)
            job_progress(worker, index, units->count);
    }
    uint32_t count = number_groups(worker, &merger, units, min_size);
    block_free(merger.clusters);
    block_free(merger.edges);
    block_free(merger.searches[BACKWARDS].queue);
    block_free(merger.searches[FORWARDS].queue);
    return count;
}
