/* Rules through the C API, with callbacks as guards and replacements. */
#include <criterion/criterion.h>
#include <string.h>

#include "regraft.h"

static const char model_text[] = "<ir_version: 10, opset_import: [\"\" : 18]>"
                                 "g (float[4] x, float[3] z) => (float[4] y, float[3] w)"
                                 "<float two = {2}> { y = Div(x, two) w = Div(z, two) }";

static regraft_model *model;
static regraft_rules *rules;
static regraft_error error;

static void set_up(void)
{
    cr_assert_eq(regraft_model_parse(&model, model_text, strlen(model_text), REGRAFT_FORMAT_TEXT,
                                     NULL, NULL, &error),
                 REGRAFT_OK, "%s", error.message);
    cr_assert_eq(regraft_rules_create(&rules, &error), REGRAFT_OK);
}

static void tear_down(void)
{
    regraft_rules_free(rules);
    regraft_model_free(model);
}

TestSuite(callbacks, .init = set_up, .fini = tear_down);

static regraft_status parse(const char *text)
{
    return regraft_rules_parse(rules, text, strlen(text), "test.rules", &error);
}

static void optimize_with(const char *text)
{
    cr_assert_eq(parse(text), REGRAFT_OK, "%s", error.message);
    regraft_options options = {REGRAFT_OPTIONS_VERSION, .rules = rules, .no_builtin = true};
    cr_assert_eq(regraft_optimize(NULL, model, &options, NULL, &error), REGRAFT_OK, "%s",
                 error.message);
}

static uint64_t count_of(const char *pattern)
{
    uint64_t count;
    cr_assert_eq(regraft_model_match(&count, model, pattern, rules, NULL, NULL, NULL, &error),
                 REGRAFT_OK, "%s", error.message);
    return count;
}

static regraft_term starts_with_multiple(void *divisor, regraft_site *site,
                                         const regraft_term *arguments)
{
    (void)site;
    return (regraft_term){REGRAFT_TERM_BOOL, arguments[0].items[0].integer % *(int *)divisor == 0};
}

Test(callbacks, a_guard_chooses_where_a_rule_fires)
{
    int divisor = 2;
    regraft_rules_define(rules, "fits", 1, starts_with_multiple, &divisor, &error);
    cr_assert_eq(count_of("Div(x, _) if fits(shape(x))"), 1);
    optimize_with("rule r: Div(x, c) if fits(shape(x)) => Sub(x, c);");
    cr_assert_eq(count_of("Sub(input(\"x\"), _)"), 1);
    cr_assert_eq(count_of("Div(input(\"z\"), _)"), 1);
}

static regraft_term times_inverse(void *user, regraft_site *site, const regraft_term *arguments)
{
    (void)user;
    regraft_tensor tensor;
    if (!regraft_site_read(&tensor, site, arguments[1]))
        return (regraft_term){REGRAFT_TERM_UNDEFINED};
    float inverse = 1 / *(const float *)tensor.data;
    tensor.data = &inverse;
    regraft_term operands[] = {arguments[0], regraft_site_constant(site, &tensor)};
    regraft_term product = regraft_site_build(site, "Mul", operands, 2, NULL, 0);
    regraft_attribute alpha = {"alpha", {REGRAFT_TERM_REAL, .real = 1}};
    return regraft_site_build(site, "LeakyRelu", &product, 1, &alpha, 1);
}

Test(callbacks, a_replacement_reads_constants_and_builds_nodes)
{
    regraft_rules_define(rules, "times_inverse", 2, times_inverse, NULL, &error);
    optimize_with("rule r: Div(x, c) => times_inverse(x, c);");
    cr_assert_eq(count_of("LeakyRelu<alpha = 1>(Mul(input(), 0.5))"), 2);
}

Test(callbacks, a_replacement_may_decline)
{
    regraft_rules_define(rules, "times_inverse", 2, times_inverse, NULL, &error);
    optimize_with("rule r: Div(x, c) => times_inverse(c, x);");
    cr_assert_eq(count_of("Div"), 2);
}

static regraft_term stray_value(void *user, regraft_site *site, const regraft_term *arguments)
{
    (void)user, (void)site, (void)arguments;
    return (regraft_term){REGRAFT_TERM_VALUE, 123456};
}

Test(callbacks, a_value_that_is_none_of_the_graphs_does_not_fire)
{
    regraft_rules_define(rules, "stray", 0, stray_value, NULL, &error);
    optimize_with("rule r: Div => stray();");
    cr_assert_eq(count_of("Div"), 2);
}

Test(callbacks, a_text_with_a_mistake_adds_nothing)
{
    cr_assert_eq(parse("let k = 1; rule good: Div(x, _) => x; rule bad: Div(x, _) => y;"),
                 REGRAFT_ERROR_RULE);
    cr_assert_eq(parse("rule r: Div(x, _) => Mul(x, k);"), REGRAFT_ERROR_RULE);
    optimize_with("");
    cr_assert_eq(count_of("Div"), 2);
}
