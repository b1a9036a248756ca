/* Grows a tree from the needs of each rule, and packs it. */
#include <stdlib.h>

#include "optimizer/pattern/tree.h"
#include "optimizer/pattern/tree_layout.h"

typedef struct Shoot Shoot;

/* A fork while it grows. */
typedef struct Bud {
    Question question;
    LIST(Shoot *) shoots;
} Bud;

/* A branch while it grows. */
struct Shoot {
    const Bud *parent;
    uint64_t answer;
    Shoot *colliding; /* the next in its bucket */
    LIST(Bud *) buds;
    LIST(uint32_t) rules;
};

typedef struct Growth {
    Worker *worker;
    Shoot trunk;
    Shoot **buckets; /* every other shoot, by its parent and answer */
    size_t bucket_count;
    uint32_t rule;
    size_t size; /* of the packed tree, at most */
} Growth;

static Bud *bud_for(Growth *growth, Shoot *from, const Question *question)
{
    for (uint32_t index = 0; index < from->buds.count; index++)
        if (questions_equal(&from->buds.at[index]->question, question))
            return from->buds.at[index];
    Bud *bud = lasting_copy(growth->worker, &(Bud){*question}, 1, sizeof *bud);
    LIST_PUSH(growth->worker, from->buds, bud);
    growth->size += sizeof(Fork);
    return bud;
}

static Shoot *shoot_for(Growth *growth, Bud *bud, uint64_t answer)
{
    Shoot **bucket = &growth->buckets[hash_stir((uintptr_t)bud, answer) % growth->bucket_count];
    for (Shoot *shoot = *bucket; shoot; shoot = shoot->colliding)
        if (shoot->parent == bud && shoot->answer == answer)
            return shoot;
    *bucket = lasting_copy(growth->worker, &(Shoot){bud, answer, *bucket}, 1, sizeof(Shoot));
    LIST_PUSH(growth->worker, bud->shoots, *bucket);
    growth->size += sizeof(Edge) + sizeof(Branch);
    return *bucket;
}

static void hang_rule(void *context, const Need *needs, uint32_t count)
{
    Growth *growth = context;
    Shoot *shoot = &growth->trunk;
    for (const Need *need = needs; need < needs + count; need++)
        shoot = shoot_for(growth, bud_for(growth, shoot, &need->question), need->answer);
    if (shoot->rules.count == 0 || shoot->rules.at[shoot->rules.count - 1] != growth->rule)
        LIST_PUSH(growth->worker, shoot->rules, growth->rule);
    growth->size += 2 * sizeof(uint32_t); /* with padding */
}

static int compare_shoots(const void *a, const void *b)
{
    uint64_t first = (*(Shoot *const *)a)->answer, second = (*(Shoot *const *)b)->answer;
    return (first > second) - (first < second);
}

/* Writes the shoot at `offset`, and returns where it ends. */
static size_t pack(char *tree, size_t offset, const Shoot *shoot)
{
    Branch *branch = (Branch *)(tree + offset);
    branch->fork_count = shoot->buds.count;
    branch->rule_count = shoot->rules.count;
    uint32_t *rules = (uint32_t *)(branch->forks + branch->fork_count);
    for (uint32_t index = 0; index < branch->rule_count; index++)
        rules[index] = shoot->rules.at[index];
    offset = (size_t)((char *)(rules + branch->rule_count + branch->rule_count % 2) - tree);
    for (uint32_t index = 0; index < branch->fork_count; index++) {
        const Bud *bud = shoot->buds.at[index];
        qsort(bud->shoots.at, bud->shoots.count, sizeof(Shoot *), compare_shoots);
        branch->forks[index] = (Fork){bud->question, bud->shoots.count, (uint32_t)offset};
        Edge *edges = (Edge *)(tree + offset);
        offset += bud->shoots.count * sizeof(Edge);
        for (uint32_t edge = 0; edge < bud->shoots.count; edge++) {
            edges[edge] = (Edge){bud->shoots.at[edge]->answer, offset};
            offset = pack(tree, offset, bud->shoots.at[edge]);
        }
    }
    return offset;
}

Str tree_compile(Worker *worker, const Rule *const *rules, uint32_t count)
{
    Growth growth = {worker, .bucket_count = 4 * (size_t)count + 1, .size = sizeof(Branch)};
    growth.buckets = NEW(worker, Shoot *, growth.bucket_count);
    for (; growth.rule < count; growth.rule++)
        if (rules[growth.rule])
            rule_needs(rules[growth.rule], hang_rule, &growth);
    if (growth.size > UINT32_MAX)
        fail(worker, REGRAFT_ERROR_LIMIT, "there are too many rules");
    char *tree = NEW(worker, char, growth.size);
    return (Str){tree, pack(tree, 0, &growth.trunk)};
}
