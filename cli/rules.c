/* regraft rules: lists rules, or tests them. */
#include <inttypes.h>
#include <string.h>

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

static void print_rule(void *call, const regraft_rule_info *rule)
{
    printf("%-14s %-36s %-7s %s%s\n", rule->topic, rule->name, rule->exact ? "exact" : "inexact",
           rule->optional ? "[off] " : "", rule->description);
    if (option_given(call, "text"))
        print_indented(call, rule->text);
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
    const regraft_rules *rules = load_rule_files(
        call, (regraft_strings){call->operands + 1, (size_t)call->operand_count - 1});
    if (!listing)
        return check(call, rules);
    require(call, regraft_rules_list(rules, print_rule, call, &call->error));
    return EXIT_DONE;
}

const Command rules_command = {
    .name = "rules",
    .operands = "list|check [FILE...] | profile NAME",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .summary = "List rules, test them on random tensors, or print a profile",
    .details = "Without a file, these are the built-in rules. Those marked [off] need --enable. "
               "The exit status of check is 1 if it "
               "finds a counterexample.",
    .examples = "regraft rules list\n"
                "regraft rules check my.rules\n"
                "regraft rules profile onnxruntime > mine.rules\n",
    .options = {options},
    .run = run,
};
