/* Does the work of one command through the shared library, and prints the seconds that it took.
 *
 *     bench-calls COMMAND IN [OUT | OTHER | PATTERN] [RULES]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench/suites/suites.h"

void give_up(const char *message)
{
    fprintf(stderr, "bench-calls: %s\n", message);
    exit(2);
}

static regraft_model *load(const char *path)
{
    regraft_model *model = NULL;
    MUST(regraft_model_load(&model, path, NULL, &error));
    return model;
}

static bool discard(void *user, const char *text, size_t size)
{
    (void)user, (void)text, (void)size;
    return true;
}

static void partition(regraft_model *model, const char *rules_path)
{
    regraft_rules *rules = NULL;
    MUST(regraft_rules_create(&rules, &error));
    MUST(regraft_rules_load(rules, rules_path, &error));
    regraft_partition_options options = {REGRAFT_PARTITION_OPTIONS_VERSION, .rules = rules};
    MUST(regraft_partition(NULL, model, &options, NULL, &error));
    regraft_rules_free(rules);
}

static void run_batch(const char *input, const char *folder)
{
    regraft_batch *batch = NULL;
    MUST(regraft_batch_plan(&batch, (regraft_strings){&input, 1}, folder, NULL, &error));
    MUST(regraft_batch_run(batch, NULL, NULL, NULL, &error));
    if (batch->failures > 0)
        give_up("a model of the batch failed");
    regraft_batch_free(batch);
}

static void run_on(regraft_model *model, const char *command, const char *operand,
                   const char *rules)
{
    char digest[33], *json = NULL;
    uint64_t count;
    regraft_model *other = NULL;
    if (strcmp(command, "hash") == 0) {
        MUST(regraft_hash(digest, model, NULL, &error));
    } else if (strcmp(command, "info") == 0) {
        MUST(regraft_info_json(&json, model, NULL, &error));
    } else if (strcmp(command, "print") == 0) {
        MUST(regraft_model_print(model, discard, NULL, NULL, &error));
    } else if (strcmp(command, "equal") == 0) {
        other = load(operand);
        MUST(regraft_equal(model, other, 0, NULL, &error));
    } else if (strcmp(command, "match") == 0) {
        MUST(regraft_model_match(&count, model, operand, NULL, NULL, NULL, NULL, &error));
    } else {
        if (strcmp(command, "optimize") == 0)
            MUST(regraft_optimize(NULL, model, NULL, NULL, &error));
        else if (strcmp(command, "partition") == 0)
            partition(model, rules);
        else if (strcmp(command, "convert") != 0)
            give_up("no such command");
        MUST(regraft_model_save(model, operand, REGRAFT_WEIGHTS_AUTO, NULL, &error));
    }
    regraft_free(json);
    regraft_model_free(other);
}

int main(int count, char **words)
{
    if (count < 3)
        give_up("usage: bench-calls COMMAND IN [OUT | OTHER | PATTERN] [RULES]");
    const char *operand = count > 3 ? words[3] : "";
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (strcmp(words[1], "batch") == 0) {
        run_batch(words[2], operand);
    } else {
        regraft_model *model = load(words[2]);
        run_on(model, words[1], operand, count > 4 ? words[4] : "");
        regraft_model_free(model);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n",
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
