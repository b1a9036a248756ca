/* A step of the build: reads the built-in rules in full, so that a mistake in one stops the build,
 * and prints their trees as C. A run then reads only the rules that those trees lead it to. */
#include <stdio.h>

#include "optimizer/pattern/index/tree.h"
#include "optimizer/rules/topics.h"

static void print_bytes(Str bytes)
{
    for (size_t at = 0; at < bytes.size; at++)
        printf("%d,%s", bytes.at[at], at % 32 == 31 ? "\n" : "");
    puts("};");
}

static void print_trees(Worker *worker, void *context)
{
    (void)context;
    RuleSet set = library_rules(builtin_library(worker, READ_BUILTIN));
    const Rule **rules = NEW(worker, const Rule *, set.count);
    for (RuleStage stage = 0; stage < STAGE_COUNT; stage++) {
        for (uint32_t index = 0; index < set.count; index++)
            rules[index] = set.rules[index]->facts.stage == stage ? set.rules[index] : NULL;
        printf("static _Alignas(8) const char tree%d[] = {", (int)stage);
        print_bytes(tree_compile(worker, rules, set.count));
    }
    printf("const char *const builtin_trees[] = {");
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        printf("tree%d,", stage);
    printf("};\nconst unsigned char builtin_stages[] = {");
    for (uint32_t index = 0; index < set.count; index++)
        printf("%d,", (int)set.rules[index]->facts.stage);
    printf("};\nconst unsigned char builtin_several_roots[] = {");
    for (uint32_t index = 0; index < set.count; index++)
        printf("%d,", set.rules[index]->facts.several_roots);
    puts("};");
}

int main(void)
{
    regraft_error error;
    if (job_once(NULL, print_trees, NULL, &error) != REGRAFT_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    return fflush(stdout) != 0;
}
