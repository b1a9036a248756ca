/* regraft rules: lists rules, or tests them. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/settings.h"

static const Option options[] = {
    {"text", NULL, "With list: print each rule as it is written"},
    {0},
};

/* Prints each line of the text, indented and safe for a terminal. */
static void print_indented(Call *call, const char *text)
{
    for (const char *line = text; *line; line += strspn(line, "\r\n")) {
        size_t size = strcspn(line, "\r\n");
        printf("    %s\n", (char *)hold(call, regraft_printable(line, size), regraft_free));
        line += size;
    }
}

typedef struct Listing {
    Call *call;
    const char *name; /* of the rule or topic to show; NULL for all */
    size_t shown;
    const char *nearest; /* to `name`, among those that were passed over */
} Listing;

static void print_rule(void *user, const regraft_rule_info *rule)
{
    Listing *listing = user;
    const char *name = listing->name;
    if (name && strcmp(name, rule->name) != 0 && strcmp(name, rule->topic) != 0) {
        const char *names[] = {rule->name, rule->topic, listing->nearest};
        const char *nearest = regraft_nearest(name, names, listing->nearest ? 3 : 2);
        if (nearest && nearest != listing->nearest)
            listing->nearest = formatted(listing->call, "%s", nearest);
        return;
    }
    listing->shown++;
    printf("%-14s %-36s %-7s %s%s\n", rule->topic, rule->name, rule->exact ? "exact" : "inexact",
           rule->optional ? "[off] " : "", rule->description);
    if (option_given(listing->call, "text") || (name && strcmp(name, rule->name) == 0))
        print_indented(listing->call, rule->text);
}

static void list_named(Call *call, const regraft_rules *rules, const char *name)
{
    Listing listing = {call, name};
    require(call, regraft_rules_list(rules, print_rule, &listing, &call->error));
    if (name && listing.shown == 0)
        stop(call, "there is no rule, topic or file '%s'%s", shown(call, name),
             listing.nearest ? formatted(call, "; did you mean '%s'?", listing.nearest) : "");
}

/* A word is the name of a rule or topic unless it looks like a path, or is that of a file. */
static int list(Call *call, regraft_strings words)
{
    const char **paths = allocate(call, words.count, sizeof *paths);
    const char **names = allocate(call, words.count, sizeof *names);
    size_t path_count = 0, name_count = 0;
    for (size_t index = 0; index < words.count; index++) {
        const char *word = words.at[index];
        struct stat status;
        if (strpbrk(word, "./") || (stat(word, &status) == 0 && !S_ISDIR(status.st_mode)))
            paths[path_count++] = word;
        else
            names[name_count++] = word;
    }
    const regraft_rules *rules = load_rule_files(call, (regraft_strings){paths, path_count});
    if (name_count == 0)
        list_named(call, rules, NULL);
    for (size_t index = 0; index < name_count; index++)
        list_named(call, rules, names[index]);
    return EXIT_DONE;
}

typedef struct Tally {
    Call *call;
    size_t verdicts[REGRAFT_RULE_WRONG + 1];
} Tally;

static void print_check(void *user, const regraft_rule_check *check)
{
    Tally *tally = user;
    clear_progress(tally->call);
    tally->verdicts[check->verdict]++;
    if (check->verdict == REGRAFT_RULE_HOLDS) {
        printf("%s: holds on %" PRIu32 " instances\n", check->name, check->instances);
    } else if (check->verdict == REGRAFT_RULE_UNTESTED) {
        printf("%s: %scould not test%s: %s\n", check->name, style(stdout, YELLOW),
               style(stdout, PLAIN), check->detail);
    } else {
        printf("%s: %swrong%s; a counterexample:\n", check->name, style(stdout, RED),
               style(stdout, PLAIN));
        print_indented(tally->call, check->detail);
    }
}

static int check(Call *call, const regraft_rules *rules)
{
    Tally tally = {call};
    regraft_status status =
        regraft_rules_check(rules, print_check, &tally, &call->runtime, &call->error);
    require(call, status == REGRAFT_DIFFERENT ? REGRAFT_OK : status);
    if (!call->quiet)
        fprintf(stderr, "%zu hold, %zu untested, %zu wrong\n", tally.verdicts[REGRAFT_RULE_HOLDS],
                tally.verdicts[REGRAFT_RULE_UNTESTED], tally.verdicts[REGRAFT_RULE_WRONG]);
    return status == REGRAFT_OK ? EXIT_DONE : EXIT_NO;
}

static int print_profile(Call *call)
{
    const char *text = call->operand_count == 2 ? regraft_profile_text(call->operands[1]) : NULL;
    if (!text)
        stop(call, "expected 'onnxruntime' or 'openvino' after 'rules profile'");
    fputs(text, stdout);
    return EXIT_DONE;
}

static int run(Call *call)
{
    const char *action = call->operands[0];
    if (strcmp(action, "profile") == 0)
        return print_profile(call);
    bool listing = strcmp(action, "list") == 0;
    if (!listing && strcmp(action, "check") != 0)
        stop(call, "expected 'list', 'check' or 'profile' after 'rules', not '%s'",
             shown(call, action));
    regraft_strings words = {call->operands + 1, (size_t)call->operand_count - 1};
    return listing ? list(call, words) : check(call, load_rule_files(call, words));
}

const Command rules_command = {
    .name = "rules",
    .operands = "list [FILE|NAME...] | check [FILE...] | profile NAME",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .summary = "List rules, test them on random tensors, or print a profile",
    .details = "Without a file, these are the built-in rules. Those marked [off] need --enable. "
               "A NAME shows that rule as it is written, or lists that topic. "
               "The exit status of check is 1 if it finds a counterexample.",
    .examples = "regraft rules list\n"
                "regraft rules list fuse_gelu\n"
                "regraft rules check my.rules\n"
                "regraft rules profile onnxruntime > mine.rules\n",
    .options = {options},
    .run = run,
};
