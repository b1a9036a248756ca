#include "optimizer/pattern/tree.h"

#include <stdlib.h>

#include "optimizer/pattern/question.h"

enum { MOST_ANSWERS = 8 };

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

/* The distinct answers to one question. */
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
static void follow(const Walk *walk, const Question *question, uint32_t step, Value value,
                   Answers *answers)
{
    if (step == question->path.length) {
        add_answer(answers, question_answer(walk->builder, question, value));
        return;
    }
    const Node *call = node_maker(walk->builder, &walk->builder->graph->nodes[value]);
    if (!call)
        return;
    uint32_t from = question->path.operands[step], to = from + 1, count = node_input_count(call);
    if (from == SOME_OPERAND || node_commutes(call)) {
        from = 0;
        to = count;
    }
    answers->any |= to - from > MOST_ANSWERS;
    for (; from < to && from < count && !answers->any; from++)
        if (call->operands[from] != NO_VALUE)
            follow(walk, question, step + 1, call->operands[from], answers);
}

static void descend(const Walk *walk, const Branch *branch);

static void ask(const Walk *walk, const Fork *fork)
{
    const Question *question = &fork->question;
    if (question->path.length == 0 &&
        question->feature == FEATURE_CLASS) { /* asked at every node */
        if (walk->call && class_has(&(OpClass){question->names, question->flags}, walk->call))
            descend(walk, fork->branches);
        return;
    }
    Answers answers;
    answers.count = answers.any = 0;
    follow(walk, question, 0, walk->root, &answers);
    for (const Branch *branch = fork->branches; answers.any && branch; branch = branch->sibling)
        descend(walk, branch);
    for (uint32_t index = 0; !answers.any && index < answers.count; index++) {
        const Branch *branch = branch_for(walk->tree, fork, answers.at[index]);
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
    const Node *maker = node_maker(builder, &builder->graph->nodes[root]);
    descend(&(Walk){tree, builder, root, maker ? maker->call : NULL, candidates}, &tree->trunk);
    candidates->count = sort_distinct(candidates->at, candidates->count);
}
