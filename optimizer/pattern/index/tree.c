#include "optimizer/pattern/index/tree.h"

#include <stdlib.h>

#include "optimizer/pattern/index/tree_layout.h"

enum { MOST_ANSWERS = 8 };

typedef struct Walk {
    const char *tree;
    const uint32_t *indexes;
    Builder *builder;
    Value root;
    const Call *call; /* that gives the root, or NULL */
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

/* The distinct answers to one feature. */
typedef struct Answers {
    uint64_t at[MOST_ANSWERS];
    uint32_t count;
    bool any;
} Answers;

static void add_answer(Answers *answers, uint64_t answer)
{
    for (uint32_t index = 0; index < answers->count; index++)
        if (answers->at[index] == answer)
            return;
    if (answer == ANY_ANSWER || answers->count == MOST_ANSWERS)
        answers->any = true;
    else if (answer != NO_ANSWER)
        answers->at[answers->count++] = answer;
}

/* A path may lead to several values: at a commutative node, it goes both ways. */
static void follow(const Walk *walk, const Feature *feature, uint32_t depth, Value value,
                   Answers *answers)
{
    if (depth == feature->path.length) {
        add_answer(answers, feature_answer(walk->builder, feature, value));
        return;
    }
    const Node *call = node_producer(walk->builder, &walk->builder->graph->nodes[value]);
    if (!call)
        return;
    uint32_t from = feature->path.operands[depth], to = from + 1, count = node_input_count(call);
    if (from == SOME_OPERAND || node_commutes(call)) {
        from = 0;
        to = count;
    }
    answers->any |= to - from > MOST_ANSWERS;
    for (; from < to && from < count && !answers->any; from++)
        if (call->operands[from] != NO_VALUE)
            follow(walk, feature, depth + 1, call->operands[from], answers);
}

static void descend(const Walk *walk, uint64_t offset);

static const Edge *edge_for(const Edge *edges, uint32_t count, uint64_t answer)
{
    for (uint32_t half; (half = count / 2) > 0; count -= half)
        edges += edges[half].answer <= answer ? half : 0;
    return edges->answer == answer ? edges : NULL;
}

static void ask(const Walk *walk, const Fork *fork)
{
    const Edge *edges = (const Edge *)(walk->tree + fork->edges);
    Answers answers;
    answers.count = answers.any = 0;
    follow(walk, &fork->feature, 0, walk->root, &answers);
    for (uint32_t index = 0; index < (answers.any ? fork->edge_count : answers.count); index++) {
        const Edge *edge =
            answers.any ? &edges[index] : edge_for(edges, fork->edge_count, answers.at[index]);
        if (edge)
            descend(walk, edge->branch);
    }
}

static void descend(const Walk *walk, uint64_t offset)
{
    const Branch *branch = (const Branch *)(walk->tree + offset);
    const uint32_t *rules = (const uint32_t *)(branch->forks + branch->fork_count);
    for (uint32_t index = 0; index < branch->rule_count; index++)
        if (walk->indexes[rules[index]] != NO_RULE)
            add_candidate(walk, walk->indexes[rules[index]]);
    for (const Fork *fork = branch->forks; fork < branch->forks + branch->fork_count; fork++) {
        const Feature *feature = &fork->feature;
        bool of_root = feature->kind == FEATURE_CLASS && feature->path.length == 0;
        if (!of_root ||
            (walk->call && feature_admits(feature, walk->call))) /* asked at every node */
            ask(walk, fork);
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
        descend(&(Walk){tree->bytes, tree->indexes, builder, root, producer ? producer->call : NULL,
                        candidates},
                0);
    candidates->count = sort_distinct(candidates->at, candidates->count);
}
