/* Listing and checking rules: a user's, or the built-in ones. */
#include "optimizer/pattern/check/check.h"
#include "optimizer/pattern/syntax/handle.h"
#include "optimizer/pattern/syntax/lexer.h"
#include "optimizer/rules/builtin.h"
#include "optimizer/rules/topics.h"

extern const Helper attention_helpers[];

regraft_status regraft_rules_create(regraft_rules **rules, regraft_error *error)
{
    return rules_create(rules, attention_helpers, error);
}

typedef struct Catalog {
    const regraft_rules *rules;
    regraft_rule_visitor visit_rule;
    regraft_check_visitor visit_check;
    void *user;
    bool right;
} Catalog;

static RuleSet rules_of(Worker *worker, const Catalog *catalog)
{
    return catalog->rules ? rules_of_handle(catalog->rules)
                          : library_rules(builtin_library(worker, READ_BUILTIN));
}

static void tell(Worker *worker, const Catalog *catalog, const RuleFacts *facts, Str description,
                 Str text)
{
    catalog->visit_rule(
        catalog->user,
        &(regraft_rule_info){str_shown(worker, facts->name), str_shown(worker, facts->topic),
                             str_shown(worker, description),
                             str_format(worker, "%.*s", (int)text.size, text.at).at, facts->exact,
                             facts->stage == STAGE_ONCE, facts->optional});
}

static void list(Worker *worker, void *context)
{
    const Catalog *catalog = context;
    for (size_t pass = 0; !catalog->rules && pass < PASS_COUNT; pass++)
        tell(worker, catalog, &core_passes[pass].facts, str_of(core_passes[pass].description),
             STR(""));
    RuleSet set = rules_of(worker, catalog);
    for (uint32_t index = 0; index < set.count; index++) {
        const Rule *rule = set.rules[index];
        tell(worker, catalog, &rule->facts,
             source_comment_above(worker, rule->source, rule->text.at), rule->text);
    }
}

regraft_status regraft_rules_list(const regraft_rules *rules, regraft_rule_visitor visit,
                                  void *user, regraft_error *error)
{
    return job_once(NULL, list, &(Catalog){rules, visit, .user = user}, error);
}

const char *regraft_profile_text(const char *name)
{
    const Topic *profile = shipped_profiles;
    while (profile->name && strcmp(profile->name, name) != 0)
        profile++;
    return profile->source.text.at;
}

static void check(Worker *worker, void *context)
{
    Catalog *catalog = context;
    RuleSet set = rules_of(worker, catalog);
    LIST(const Rule *) rewrites = {0};
    for (uint32_t index = 0; index < set.count; index++)
        if (set.rules[index]->kind != RULE_HOLD)
            LIST_PUSH(worker, rewrites, set.rules[index]);
    set.rules = rewrites.at;
    set.count = rewrites.count;
    catalog->right = check_rules(worker, set, catalog->visit_check, catalog->user);
}

regraft_status regraft_rules_check(const regraft_rules *rules, regraft_check_visitor visit,
                                   void *user, const regraft_runtime *runtime, regraft_error *error)
{
    Catalog catalog = {rules, .visit_check = visit, .user = user};
    regraft_status status = job_once(runtime, check, &catalog, error);
    return status == REGRAFT_OK && !catalog.right ? REGRAFT_DIFFERENT : status;
}
