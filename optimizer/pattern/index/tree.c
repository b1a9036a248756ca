#include "optimizer/pattern/index/tree.h"

#include <stdlib.h>

#include "optimizer/pattern/index/tree_layout.h"

enum { MOST_VALUES = 8, TOO_MANY = MOST_VALUES + 1 };

/* Where a path leads. At a commutative node, it goes both ways. */
typedef struct Ends {
    uint32_t count; /* or TOO_MANY, and then any answer is possible */
    Value at[MOST_VALUES];
} Ends;

typedef struct Walk {
    const char *tree;
    const uint32_t *indexes;
    Builder *builder;
    Value root;
    const Node *producer; /* the call that gives the root, or NULL */
    Candidates *candidates;
} Walk;

static void add_candidate(const Walk *walk, uint32_t rule)
{
    Candidates *candidates = walk->candidates;
    if (candidates->count == candidates->capacity) {
        candidates->capacity *= 2;
        uint32_t *grown = SCRATCH(walk->builder->worker, uint32_t, candidates->capacity);
        candidates->at = memcpy(grown, candidates->at, candidates->count * sizeof *grown);
    }
    candidates->at[candidates->count++] = rule;
}

/* Adds the operands of `call`, which may be NULL, that `position` stands for. */
static inline void add_operands(Ends *ends, const Node *call, uint32_t position)
{
    if (!call)
        return;
    uint32_t from = position, end = node_input_count(call);
    if (position == SOME_OPERAND || node_commutes(call))
        from = 0;
    else if (position < end)
        end = position + 1;
    for (; from < end && ends->count < MOST_VALUES; from++)
        if (call->operands[from] != NO_VALUE)
            ends->at[ends->count++] = call->operands[from];
    if (from < end)
        ends->count = TOO_MANY;
}

static void follow(const Walk *walk, const Path *path, Ends *ends)
{
    ends->count = 0;
    add_operands(ends, walk->producer, path->operands[0]);
    for (uint32_t depth = 1; depth < path->length && ends->count != TOO_MANY; depth++) {
        Ends before = *ends;
        ends->count = 0;
        for (const Value *at = before.at; at < before.at + before.count; at++)
            add_operands(ends, node_producer(walk->builder, &walk->builder->graph->nodes[*at]),
                         path->operands[depth]);
    }
}

static void descend(const Walk *walk, uint64_t offset);

static inline void take_edges(const Walk *walk, const Fork *fork, uint64_t answer)
{
    const Edge *edges = (const Edge *)(walk->tree + fork->edges);
    if (answer == ANY_ANSWER) {
        for (uint32_t index = 0; index < fork->edge_count; index++)
            descend(walk, edges[index].branch);
        return;
    }
    for (uint32_t count = fork->edge_count, half; (half = count / 2) > 0; count -= half)
        edges += edges[half].answer <= answer ? half : 0;
    if (edges->answer == answer)
        descend(walk, edges->branch);
}

/* Inlined, the recursion would make each level save every register. */
__attribute__((noinline)) static void ask_below(const Walk *walk, const Fork *fork)
{
    Ends ends;
    follow(walk, &fork->feature.path, &ends);
    if (ends.count == TOO_MANY) {
        take_edges(walk, fork, ANY_ANSWER);
        return;
    }
    uint64_t last = NO_ANSWER; /* to take an edge twice only costs time */
    for (uint32_t index = 0; index < ends.count && last != ANY_ANSWER; index++) {
        uint64_t answer = feature_answer(walk->builder, &fork->feature, ends.at[index]);
        if (answer != NO_ANSWER && answer != last)
            take_edges(walk, fork, last = answer);
    }
}

__attribute__((noinline)) static void descend(const Walk *walk, uint64_t offset)
{
    const Branch *branch = (const Branch *)(walk->tree + offset);
    const uint32_t *rules = (const uint32_t *)(branch->forks + branch->fork_count);
    for (uint32_t index = 0; index < branch->rule_count; index++)
        if (walk->indexes[rules[index]] != NO_RULE)
            add_candidate(walk, walk->indexes[rules[index]]);
    for (const Fork *fork = branch->forks; fork < branch->forks + branch->fork_count; fork++) {
        if (fork->feature.path.length > 0)
            ask_below(walk, fork);
        else
            take_edges(walk, fork, feature_answer(walk->builder, &fork->feature, walk->root));
    }
}

int compare_indexes(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

uint32_t sort_distinct(uint32_t *at, uint32_t total)
{
    uint32_t count = 0;
    if (total > FEW_CANDIDATES)
        qsort(at, total, sizeof *at, compare_indexes);
    for (uint32_t index = 0; index < total; index++) {
        uint32_t rule = at[index], place = count;
        while (place > 0 && at[place - 1] > rule)
            place--;
        if (place > 0 && at[place - 1] == rule)
            continue;
        for (uint32_t moved = count++; moved > place; moved--)
            at[moved] = at[moved - 1];
        at[place] = rule;
    }
    return count;
}

void trees_offer(const Tree *trees, uint32_t count, Builder *builder, Value root,
                 Candidates *candidates)
{
    candidates->at = candidates->few;
    candidates->count = 0;
    candidates->capacity = FEW_CANDIDATES;
    const Node *producer = node_producer(builder, &builder->graph->nodes[root]);
    for (const Tree *tree = trees; tree < trees + count; tree++)
        descend(&(Walk){tree->bytes, tree->indexes, builder, root, producer, candidates}, 0);
    candidates->count = sort_distinct(candidates->at, candidates->count);
}
