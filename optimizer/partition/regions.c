/* Merges supported steps into regions.
 *
 * Steps arrive in order, and each joins the regions of its target that it reads, unless another way
 * leads from that region to it. Any such way passes through a step of another target, so a refusal
 * is final and one pass is enough.
 *
 * Two searches look for the way, in turns: forwards from the producer and backwards from the
 * consumer. Every cluster has a level that never falls along an edge, so both keep to the levels
 * between the two. The first to run dry proves that there is no way, and what it saw moves out from
 * between them. Searches draw on a budget that grows with the edges. One that overdraws it counts
 * as a refusal, which is always safe, so the whole takes near-linear time on any graph. */
#include "optimizer/partition/steps.h"

enum { FIRST_BUDGET = 1 << 24, BUDGET_PER_EDGE = 64, STEPS_PER_PROGRESS = 1 << 16 };

typedef enum Direction { BACKWARDS, FORWARDS } Direction;

/* A region, or a step on the host. All but `parent` hold only for the step that stands for it. */
typedef struct Cluster {
    uint32_t parent;
    int32_t level;
    uint32_t edges[2]; /* a list for each direction; 0 ends one */
    uint32_t weight;   /* the edges that it has ever had */
    uint32_t seen;     /* by which search */
} Cluster;

typedef struct Edge {
    uint32_t step, next;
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

static uint32_t cluster_of(const Merger *merger, uint32_t step)
{
    Cluster *clusters = merger->clusters;
    while (clusters[step].parent != step)
        step = clusters[step].parent = clusters[clusters[step].parent].parent;
    return step;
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
    uint32_t next = cluster_of(merger, edge->step);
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
            if (cluster_of(merger, edge->step) != kept) {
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

/* The step that computes what `step` reads, or NO_STEP. A constant depends on nothing. */
static uint32_t computing_step(const Steps *steps, const Step *step, Value read)
{
    uint32_t giver = step_giving(steps, read, step->scope);
    return giver != NO_STEP && steps->at[giver].size > 0 ? giver : NO_STEP;
}

static void add_step(Merger *merger, const Steps *steps, uint32_t index)
{
    const Step *step = &steps->at[index];
    ValueSpan reads = step_reads(steps, step);
    merger->clusters[index].level = ++merger->top_level;
    for (uint32_t at = 0; at < reads.count; at++) {
        uint32_t giver = computing_step(steps, step, reads.at[at]);
        if (giver != NO_STEP) {
            add_edge(merger, cluster_of(merger, giver), FORWARDS, index);
            add_edge(merger, index, BACKWARDS, giver);
        }
    }
    for (uint32_t at = 0; step->target != HOST && at < reads.count; at++) {
        uint32_t giver = computing_step(steps, step, reads.at[at]);
        if (giver != NO_STEP && steps->at[giver].target == step->target &&
            cluster_of(merger, giver) != cluster_of(merger, index))
            try_to_merge(merger, cluster_of(merger, giver), cluster_of(merger, index));
    }
}

static uint32_t number_regions(Worker *worker, const Merger *merger, Steps *steps,
                               uint32_t min_size)
{
    uint32_t *sizes = BLOCK(worker, uint32_t, steps->count);
    for (uint32_t index = 0; index < steps->count; index++)
        sizes[cluster_of(merger, index)] += steps->at[index].size;
    uint32_t count = 0;
    for (uint32_t index = 0; index < steps->count; index++) {
        uint32_t cluster = cluster_of(merger, index);
        if (steps->at[index].target == HOST || sizes[cluster] < min_size)
            continue;
        if (steps->at[cluster].group == NO_GROUP)
            steps->at[cluster].group = count++;
        steps->at[index].group = steps->at[cluster].group;
    }
    block_free(sizes);
    return count;
}

uint32_t steps_form_regions(Worker *worker, Steps *steps, bool merge, uint32_t min_size)
{
    Merger merger = {BLOCK(worker, Cluster, steps->count),
                     BLOCK(worker, Edge, 2 * (size_t)steps->at[steps->count].first_read + 1),
                     .searches = {{BLOCK(worker, uint32_t, steps->count)},
                                  {BLOCK(worker, uint32_t, steps->count)}},
                     .budget = FIRST_BUDGET};
    for (uint32_t index = 0; index < steps->count; index++) {
        merger.clusters[index].parent = index;
        if (merge)
            add_step(&merger, steps, index);
        if (index % STEPS_PER_PROGRESS == 0)
            job_progress(worker, index, steps->count);
    }
    uint32_t count = number_regions(worker, &merger, steps, min_size);
    block_free(merger.clusters);
    block_free(merger.edges);
    block_free(merger.searches[BACKWARDS].queue);
    block_free(merger.searches[FORWARDS].queue);
    return count;
}
