/* regraft match: finds a pattern in a model, or says why it is not at some node. */
#include <inttypes.h>

#include "cli/settings.h"

static const Option options[] = {
    {"count", NULL, "Print only how many matches there are"},
    {"why", "NAME", "Say why the pattern does not match at this value or node"},
    {"rules", "FILE", "Use this file's patterns, functions and op lines (repeatable)"},
    {0},
};

static void print_match(void *call, const regraft_match *match)
{
    clear_progress(call);
    printf("%s%s%s", match->value, *match->op ? " = " : "", match->op);
    for (size_t index = 0; index < match->binding_count; index++)
        printf("%s%s = %s", index ? ", " : ": ", match->bindings[index].name,
               match->bindings[index].text);
    putchar('\n');
}

static int explain(Call *call, const regraft_model *model, const regraft_rules *rules)
{
    char *text;
    regraft_status status =
        regraft_model_explain(&text, model, call->operands[1], rules, option_text(call, "why"),
                              &call->runtime, &call->error);
    require(call, status == REGRAFT_DIFFERENT ? REGRAFT_OK : status);
    puts(hold(call, text, regraft_free));
    return status == REGRAFT_OK ? EXIT_DONE : EXIT_NO;
}

static int run(Call *call)
{
    const regraft_rules *rules = load_rules(call);
    const regraft_model *model = load_model(call, call->operands[0]);
    if (option_given(call, "why"))
        return explain(call, model, rules);
    bool counting = option_given(call, "count");
    uint64_t count;
    require(call,
            regraft_model_match(&count, model, call->operands[1], rules,
                                counting ? NULL : print_match, call, &call->runtime, &call->error));
    if (counting)
        printf("%" PRIu64 "\n", count);
    return count > 0 ? EXIT_DONE : EXIT_NO;
}

const Command match_command = {
    .name = "match",
    .operands = "IN PATTERN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "List the places where a pattern matches",
    .details = "PATTERN is the left side of a rule. The model is searched as it is written, bodies "
               "and functions included. The exit status is 1 if nothing matches.",
    .examples = "regraft match model.onnx 'Add(Relu(x), const)'\n"
                "regraft match model.onnx 'Conv<group = g>(x, ...) if g > 1' --count\n"
                "regraft match model.onnx 'Relu(Conv!(...))' --why relu_3\n",
    .options = {options},
    .run = run,
};
