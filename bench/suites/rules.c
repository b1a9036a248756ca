/* What a user's rules cost when they do not fire. Their roots are the sample's commonest ops. */
#include <stdio.h>

#include "bench/suites/suites.h"
#include "parallel/job.h"

static const char *const roots[] = {"Add", "Mul", "Div", "MatMul"};
static const char *const inner_ops[] = {"Sigmoid", "Softmax", "Sqrt", "Sin",  "Cos",  "Tan",
                                        "Exp",     "Log",     "Erf",  "Tanh", "Ceil", "Floor",
                                        "Abs",     "Neg",     "Relu", "Sign"};

static void add_idle_rule(regraft_rules *rules, size_t number)
{
    size_t pair = number / COUNT_OF(roots);
    char text[128];
    int size = snprintf(text, sizeof text, "rule idle_%zu: %s(%s(%s(x)), y) => y;", number,
                        roots[number % COUNT_OF(roots)], inner_ops[pair % COUNT_OF(inner_ops)],
                        inner_ops[pair / COUNT_OF(inner_ops) % COUNT_OF(inner_ops)]);
    MUST(regraft_rules_parse(rules, text, (size_t)size, "idle.rules", &error));
}

static void time_idle_rules(Timer *timer, const void *subject, uint32_t threads)
{
    const size_t *count = subject;
    regraft_rules *rules = NULL;
    MUST(regraft_rules_create(&rules, &error));
    for (size_t number = 0; number < *count; number++)
        add_idle_rule(rules, number);
    time_optimize(timer, &(regraft_options){REGRAFT_OPTIONS_VERSION, .rules = rules}, threads);
    regraft_rules_free(rules);
}

void add_rule_suite(void)
{
    static const size_t none = 0;
    static const size_t thousand = 1000;
    bench_add("rules", "none_extra", time_idle_rules, &none);
    bench_add("rules", "1000_extra", time_idle_rules, &thousand);
}
