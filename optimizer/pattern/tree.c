#include "optimizer/pattern/tree.h"

#include <stdlib.h>

#include "optimizer/pattern/question.h"

typedef struct Branch Branch;

typedef struct Hung {
    uint32_t rule;
    const struct Hung *next;
} Hung;

/* A question that a branch asks. */
typedef struct Fork {
    Question question;
    const Branch *branches; /* one for each answer */
    struct Fork *next;
} Fork;

struct Branch {
    const Fork *parent;
    uint64_t answer;
    const Branch *sibling;
    Branch *colliding; /* the next in its bucket */
    Fork *forks;
    const Hung *rules;
};

struct Tree {
    Branch trunk;
    Branch **buckets; /* every other branch, by its parent and answer */
    uint64_t mask;
};

static Branch **bucket_of(const Tree *tree, const Fork *fork, uint64_t answer)
{
    return &tree->buckets[hash_stir((uintptr_t)fork, answer) & tree->mask];
}

static Branch *branch_for(const Tree *tree, const Fork *fork, uint64_t answer)
{
    Branch *branch = *bucket_of(tree, fork, answer);
    while (branch && (branch->parent != fork || branch->answer != answer))
        branch = branch->colliding;
    return branch;
}

static bool questions_equal(const Question *a, const Question *b)
{
    return memcmp(&a->path, &b->path, sizeof a->path) == 0 && a->feature == b->feature &&
           a->detail == b->detail && str_equal(a->name, b->name);
}

typedef struct Growth {
    Worker *worker;
    Tree *tree;
    uint32_t rule;
} Growth;

static Branch *grow(const Growth *growth, Branch *from, const Need *need)
{
    Fork *fork = from->forks;
    while (fork && !questions_equal(&fork->question, &need->question))
        fork = fork->next;
    if (!fork) {
        fork = NEW(growth->worker, Fork, 1);
        *fork = (Fork){need->question, .next = from->forks};
        from->forks = fork;
    }
    Branch *branch = branch_for(growth->tree, fork, need->answer);
    if (branch)
        return branch;
    Branch **bucket = bucket_of(growth->tree, fork, need->answer);
    branch = NEW(growth->worker, Branch, 1);
    *branch = (Branch){fork, need->answer, fork->branches, *bucket};
    fork->branches = *bucket = branch;
    return branch;
}

static void hang_rule(void *context, const Need *needs, uint32_t count)
{
    const Growth *growth = context;
    Branch *branch = &growth->tree->trunk;
    for (uint32_t index = 0; index < count; index++)
        branch = grow(growth, branch, &needs[index]);
    if (!branch->rules || branch->rules->rule != growth->rule)
        branch->rules =
            lasting_copy(growth->worker, &(Hung){growth->rule, branch->rules}, 1, sizeof(Hung));
}

const Tree *tree_compile(Worker *worker, const Rule *const *rules, uint32_t count)
{
    Tree *tree = NEW(worker, Tree, 1);
    tree->mask = 63;
    while (tree->mask < 4 * (uint64_t)count)
        tree->mask = tree->mask * 2 + 1;
    tree->buckets = NEW(worker, Branch *, tree->mask + 1);
    for (Growth growth = {worker, tree, 0}; growth.rule < count; growth.rule++)
        rule_needs(rules[growth.rule], hang_rule, &growth);
    return tree;
}

typedef struct Walk {
    const Tree *tree;
    Builder *builder;
    Value root;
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

/* The values that a path may lead to: at a commutative node, it goes both ways. */
static uint32_t follow(const Walk *walk, const Path *path, Value *values)
{
    uint32_t count = 1;
    values[0] = walk->root;
    for (uint32_t step = 0; step < path->length; step++) {
        uint32_t position = path->operands[step], reached = 0;
        Value from[1 << LONGEST_PATH];
        for (uint32_t index = 0; index < count; index++)
            from[index] = values[index];
        for (uint32_t index = 0; index < count; index++) {
            const Node *call = node_maker(walk->builder, &walk->builder->graph->nodes[from[index]]);
            if (!call || position >= node_input_count(call))
                continue;
            values[reached] = call->operands[position];
            reached += values[reached] != NO_VALUE;
            if (node_commutes(call) && call->operands[!position] != NO_VALUE)
                values[reached++] = call->operands[!position];
        }
        count = reached;
    }
    return count;
}

static void descend(const Walk *walk, const Branch *branch);

static void ask(const Walk *walk, const Fork *fork)
{
    Value values[1 << LONGEST_PATH];
    uint64_t answers[1 << LONGEST_PATH];
    uint32_t count = follow(walk, &fork->question.path, values);
    for (uint32_t index = 0; index < count; index++) {
        answers[index] = question_answer(walk->builder, &fork->question, values[index]);
        if (answers[index] == ANY_ANSWER) {
            for (const Branch *branch = fork->branches; branch; branch = branch->sibling)
                descend(walk, branch);
            return;
        }
    }
    for (uint32_t index = 0; index < count; index++) {
        uint32_t first = 0;
        while (answers[first] != answers[index])
            first++;
        const Branch *branch = first == index && answers[index] != NO_ANSWER
                                   ? branch_for(walk->tree, fork, answers[index])
                                   : NULL;
        if (branch)
            descend(walk, branch);
    }
}

static void descend(const Walk *walk, const Branch *branch)
{
    for (const Hung *hung = branch->rules; hung; hung = hung->next)
        add_candidate(walk, hung->rule);
    for (const Fork *fork = branch->forks; fork; fork = fork->next)
        ask(walk, fork);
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

void tree_candidates(const Tree *tree, Builder *builder, Value root, Candidates *candidates)
{
    candidates->at = candidates->few;
    candidates->count = 0;
    candidates->capacity = FEW_CANDIDATES;
    descend(&(Walk){tree, builder, root, candidates}, &tree->trunk);
    candidates->count = sort_distinct(candidates->at, candidates->count);
}
