/* Grows a tree from the predicates of each rule, and packs it. */
#include <stdlib.h>

#include "optimizer/pattern/index/tree.h"
#include "optimizer/pattern/index/tree_layout.h"

typedef struct OpenBranch OpenBranch;

/* A fork while it grows. */
typedef struct OpenFork {
    Feature feature;
    LIST(OpenBranch *) branches;
} OpenFork;

/* A branch while it grows. */
struct OpenBranch {
    const OpenFork *parent;
    uint64_t answer;
    OpenBranch *colliding; /* the next in its bucket */
    LIST(OpenFork *) forks;
    LIST(uint32_t) rules;
};

typedef struct Compiler {
    Worker *worker;
    OpenBranch root;
    OpenBranch **buckets; /* every other branch, by its parent and answer */
    size_t bucket_count;
    uint32_t rule;
    size_t size; /* of the packed tree, at most */
} Compiler;

static OpenFork *fork_for(Compiler *compiler, OpenBranch *from, const Feature *feature)
{
    for (uint32_t index = 0; index < from->forks.count; index++)
        if (features_equal(&from->forks.at[index]->feature, feature))
            return from->forks.at[index];
    OpenFork *fork = lasting_copy(compiler->worker, &(OpenFork){*feature}, 1, sizeof *fork);
    LIST_PUSH(compiler->worker, from->forks, fork);
    compiler->size += sizeof(Fork);
    return fork;
}

static OpenBranch *branch_for(Compiler *compiler, OpenFork *fork, uint64_t answer)
{
    OpenBranch **bucket =
        &compiler->buckets[hash_stir((uintptr_t)fork, answer) % compiler->bucket_count];
    for (OpenBranch *open = *bucket; open; open = open->colliding)
        if (open->parent == fork && open->answer == answer)
            return open;
    *bucket =
        lasting_copy(compiler->worker, &(OpenBranch){fork, answer, *bucket}, 1, sizeof(OpenBranch));
    LIST_PUSH(compiler->worker, fork->branches, *bucket);
    compiler->size += sizeof(Edge) + sizeof(Branch);
    return *bucket;
}

static void add_rule(void *context, const Predicate *predicates, uint32_t count)
{
    Compiler *compiler = context;
    OpenBranch *open = &compiler->root;
    for (const Predicate *predicate = predicates; predicate < predicates + count; predicate++)
        open =
            branch_for(compiler, fork_for(compiler, open, &predicate->feature), predicate->answer);
    if (open->rules.count == 0 || open->rules.at[open->rules.count - 1] != compiler->rule)
        LIST_PUSH(compiler->worker, open->rules, compiler->rule);
    compiler->size += 2 * sizeof(uint32_t); /* with padding */
}

static int compare_branches(const void *a, const void *b)
{
    uint64_t first = (*(OpenBranch *const *)a)->answer, second = (*(OpenBranch *const *)b)->answer;
    return (first > second) - (first < second);
}

/* Writes the branch at `offset`, and returns where it ends. */
static size_t pack(char *tree, size_t offset, const OpenBranch *open)
{
    Branch *branch = (Branch *)(tree + offset);
    branch->fork_count = open->forks.count;
    branch->rule_count = open->rules.count;
    uint32_t *rules = (uint32_t *)(branch->forks + branch->fork_count);
    for (uint32_t index = 0; index < branch->rule_count; index++)
        rules[index] = open->rules.at[index];
    offset = (size_t)((char *)(rules + branch->rule_count + branch->rule_count % 2) - tree);
    for (uint32_t index = 0; index < branch->fork_count; index++) {
        const OpenFork *fork = open->forks.at[index];
        qsort(fork->branches.at, fork->branches.count, sizeof(OpenBranch *), compare_branches);
        branch->forks[index] = (Fork){fork->feature, fork->branches.count, (uint32_t)offset};
        Edge *edges = (Edge *)(tree + offset);
        offset += fork->branches.count * sizeof(Edge);
        for (uint32_t edge = 0; edge < fork->branches.count; edge++) {
            edges[edge] = (Edge){fork->branches.at[edge]->answer, offset};
            offset = pack(tree, offset, fork->branches.at[edge]);
        }
    }
    return offset;
}

Str tree_compile(Worker *worker, const Rule *const *rules, uint32_t count)
{
    Compiler compiler = {worker, .bucket_count = 4 * (size_t)count + 1, .size = sizeof(Branch)};
    compiler.buckets = NEW(worker, OpenBranch *, compiler.bucket_count);
    for (; compiler.rule < count; compiler.rule++)
        if (rules[compiler.rule])
            rule_predicates(rules[compiler.rule], add_rule, &compiler);
    if (compiler.size > UINT32_MAX)
        fail(worker, REGRAFT_ERROR_LIMIT, "there are too many rules");
    char *tree = NEW(worker, char, compiler.size);
    return (Str){tree, pack(tree, 0, &compiler.root)};
}
