#include "optimizer/pattern/index/tree.h"

#include <stdlib.h>

#include "optimizer/pattern/index/tree_layout.h"

enum { MOST_VALUES = 8 }; /* that are asked at one node; past that, any answer is possible */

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

/* Asks the values at the end of the fork's path, which has led to `call` in `depth` steps. At a
 * commutative node, it goes both ways. `last` is the answer before, since to take an edge twice
 * only costs time; so is the result. Inlined, the recursion would make each level save every
 * register. */
__attribute__((noinline)) static uint64_t ask_below(const Walk *walk, const Fork *fork,
                                                    const Node *call, uint32_t depth, uint64_t last)
{
    uint32_t from = fork->feature.path.operands[depth], end = node_input_count(call);
    if (from == SOME_OPERAND || node_commutes(call))
        from = 0;
    else if (from < end)
        end = from + 1;
    bool is_end = depth + 1 == fork->feature.path.length, is_many = end > from + MOST_VALUES;
    for (; from < end && last != ANY_ANSWER; from++) {
        Value value = call->operands[from];
        if (value == NO_VALUE)
            continue;
        if (is_end || is_many) {
            uint64_t answer =
                is_many ? ANY_ANSWER : feature_answer(walk->builder, &fork->feature, value);
            if (answer != NO_ANSWER && answer != last)
                take_edges(walk, fork, last = answer);
            continue;
        }
        const Node *below = node_producer(walk->builder, &walk->builder->graph->nodes[value]);
        last = below ? ask_below(walk, fork, below, depth + 1, last) : last;
    }
    return last;
}

__attribute__((noinline)) static void descend(const Walk *walk, uint64_t offset)
{
    const Branch *branch = (const Branch *)(walk->tree + offset);
    const uint32_t *rules = (const uint32_t *)(branch->forks + branch->fork_count);
    for (uint32_t index = 0; index < branch->rule_count; index++)
        if (walk->indexes[rules[index]] != NO_RULE)
            add_candidate(walk, walk->indexes[rules[index]]);
    for (const Fork *fork = branch->forks; fork < branch->forks + branch->fork_count; fork++) {
        if (fork->feature.path.length == 0) {
            uint64_t answer = feature_answer(walk->builder, &fork->feature, walk->root);
            if (answer != NO_ANSWER)
                take_edges(walk, fork, answer);
        } else if (walk->producer) {
            ask_below(walk, fork, walk->producer, 0, NO_ANSWER);
        }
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
