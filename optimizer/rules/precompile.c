/* A step of the build: reads the built-in rules in full, so that a mistake in one stops the build,
 * and prints their trees as C. A run then reads only the rules that those trees lead it to. */
#include <stdio.h>

#include "optimizer/pattern/tree.h"
#include "optimizer/rules/topics.h"

static void print_bytes(const char *name, Str bytes)
{
    printf("_Alignas(8) const char %s[] = {", name);
    for (size_t at = 0; at < bytes.size; at++)
        printf("%d,%s", bytes.at[at], at % 32 == 31 ? "\n" : "");
    puts("};");
}

static void print_trees(Worker *worker, void *context)
{
    (void)context;
    RuleSet set = library_rules(builtin_library(worker, READ_BUILTIN));
    const Rule **single = NEW(worker, const Rule *, set.count);
    const Rule **siblings = NEW(worker, const Rule *, set.count);
    char *several_roots = NEW(worker, char, set.count);
    for (uint32_t index = 0; index < set.count; index++) {
        several_roots[index] = set.rules[index]->facts.several_roots;
        (several_roots[index] ? siblings : single)[index] = set.rules[index];
    }
    print_bytes("builtin_tree", tree_compile(worker, single, set.count));
    print_bytes("builtin_siblings_tree", tree_compile(worker, siblings, set.count));
    print_bytes("builtin_several_roots", (Str){several_roots, set.count});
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
