/* Which rules run. Of these, a later one overrides an earlier one: a rule's own marks, the `enable`
 * and `skip` statements of rule files, the option `enable`, the option `skip`. Nothing overrides
 * the option `exact`. */
#include "optimizer/pattern/syntax/lexer.h"
#include "optimizer/rewrite/driver.h"

/* Lowerings are built in too, but the option `opset` asks for them. */
static bool is_optimization(const RuleFacts *facts)
{
    return facts->builtin && facts->stage != STAGE_LOWER;
}

static void add_rule(Driver *driver, const Rule *rule, const RuleFacts *facts)
{
    const regraft_options *options = driver->options;
    bool enabled = !facts->optional && !(is_optimization(facts) && options->no_builtin) &&
                   (facts->exact || !options->exact);
    driver->rules[driver->rule_count++] = (DriverRule){rule, facts, enabled};
}

/* "all_but_fold" stands for the built-in rules, without the topic "fold". */
static bool goes_by(const DriverRule *rule, Str name)
{
    return str_equal(name, rule->facts->name) || str_equal(name, rule->facts->topic) ||
           (is_optimization(rule->facts) && !str_is(rule->facts->topic, "fold") &&
            str_is(name, "all_but_fold"));
}

/* Fails if the name is unknown, at its place if a rule file has it. */
static void flip(Worker *worker, Driver *driver, RuleSwitch wanted)
{
    Suggestion suggestion = {.typed = wanted.name};
    bool found = false;
    for (DriverRule *rule = driver->rules; rule < driver->rules + driver->rule_count; rule++)
        if (goes_by(rule, wanted.name)) {
            rule->enabled = wanted.enables && (rule->facts->exact || !driver->options->exact);
            found = true;
        }
    if (found)
        return;
    for (uint32_t index = 0; index < driver->rule_count; index++) {
        suggestion_offer(&suggestion, driver->rules[index].facts->name);
        suggestion_offer(&suggestion, driver->rules[index].facts->topic);
    }
    Str message =
        str_format(worker, "there is no rule or topic '%s' to %s%s", str_shown(worker, wanted.name),
                   wanted.enables ? "enable" : "skip", suggestion_text(worker, &suggestion));
    if (wanted.source)
        lexer_fail(&(Lexer){worker, wanted.source}, wanted.name.at, "%s", message.at);
    fail(worker, REGRAFT_ERROR_ARGUMENT, "%s", message.at);
}

static void flip_as_stated(Worker *worker, Driver *driver, RuleSet rules)
{
    for (uint32_t index = 0; index < rules.switch_count; index++)
        flip(worker, driver, rules.switches[index]);
}

static void flip_all(Worker *worker, Driver *driver, regraft_strings names, bool enables)
{
    for (size_t index = 0; index < names.count; index++)
        flip(worker, driver, (RuleSwitch){str_of(names.at[index]), enables});
}

void select_rules(Worker *worker, Driver *driver)
{
    const regraft_options *options = driver->options;
    RuleSet own = options->rules ? rules_of_handle(options->rules) : (RuleSet){0};
    RuleSet profile = options->profile ? rules_of_handle(options->profile) : (RuleSet){0};
    RuleSet builtin = builtin_rules(worker);
    driver->rules = NEW(worker, DriverRule, PASS_COUNT + own.count + profile.count + builtin.count);
    for (uint32_t index = 0; index < PASS_COUNT; index++)
        add_rule(driver, NULL, &core_passes[index].facts);
    for (uint32_t index = 0; index < own.count; index++)
        add_rule(driver, own.rules[index], rule_facts(own.rules[index]));
    for (uint32_t index = 0; index < profile.count; index++)
        add_rule(driver, profile.rules[index], rule_facts(profile.rules[index]));
    for (uint32_t index = 0; index < builtin.count; index++)
        add_rule(driver, builtin.rules[index], rule_facts(builtin.rules[index]));
    flip_as_stated(worker, driver, profile);
    flip_as_stated(worker, driver, own);
    flip_all(worker, driver, options->enable, true);
    flip_all(worker, driver, options->skip, false);
    compile_rules(worker, driver);
}

static Compiled compile(Worker *worker, Driver *driver, RuleStage stage, bool builtin, bool rounds)
{
    const Rule **rules = SCRATCH(worker, const Rule *, driver->rule_count);
    uint32_t *indexes = NEW(worker, uint32_t, driver->rule_count), count = 0;
    for (uint32_t index = PASS_COUNT; index < driver->rule_count; index++) {
        const DriverRule *rule = &driver->rules[index];
        if (!rule->enabled || rule->facts->stage != stage || rule->facts->builtin != builtin ||
            !(rounds || rule->facts->exact || rule->facts->unrounded))
            continue;
        driver->stages[stage].needs_readers |= rule->facts->several_roots;
        rules[count] = rule->rule;
        indexes[count++] = index;
    }
    return (Compiled){count ? matcher_compile(worker, rules, count) : NULL, indexes, count};
}

void compile_rules(Worker *worker, Driver *driver)
{
    for (RuleStage stage = 0; stage < STAGE_COUNT; stage++) {
        driver->stages[stage].own = compile(worker, driver, stage, false, true);
        driver->stages[stage].builtin = compile(worker, driver, stage, true, true);
        driver->stages[stage].unrounded = compile(worker, driver, stage, true, false);
    }
}
