#include "optimizer/pattern/syntax/handle.h"

#include "optimizer/pattern/syntax/lexer.h"
#include "optimizer/pattern/syntax/library.h"

typedef struct Creation {
    regraft_rules **rules;
    const Helper *helpers;
} Creation;

static void create(Worker *worker, void *context)
{
    const Creation *creation = context;
    regraft_rules rules = {worker->job, library_new(worker)};
    library_add_helpers(worker, rules.library, creation->helpers);
    *creation->rules = lasting_copy(worker, &rules, 1, sizeof rules);
}

regraft_status rules_create(regraft_rules **rules, const Helper *helpers, regraft_error *error)
{
    *rules = NULL;
    Job *job = job_create(&(regraft_runtime){.threads = 1}, error);
    if (!job)
        return REGRAFT_ERROR_MEMORY;
    regraft_status status = job_run(job, create, &(Creation){rules, helpers}, error);
    if (status != REGRAFT_OK)
        job_destroy(job);
    return status;
}

void regraft_rules_free(regraft_rules *rules)
{
    if (rules)
        job_destroy(rules->job);
}

RuleSet rules_of_handle(const regraft_rules *handle)
{
    return library_rules(handle->library);
}

static Str stem_of(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return dot && dot > name ? (Str){name, (size_t)(dot - name)} : str_of(name);
}

void rules_add(Worker *worker, regraft_rules *rules, const char *name, Str text)
{
    const RuleSource *source = source_new(worker, name, text);
    Library grown = *rules->library;
    library_parse(worker, &grown, source, stem_of(source->name), READ_USER);
    *rules->library = grown;
}

typedef struct Addition {
    regraft_rules *rules;
    const char *name;
    Str text;
    Definition definition;
} Addition;

static void add_text(Worker *worker, void *context)
{
    const Addition *addition = context;
    rules_add(worker, addition->rules, addition->name ? addition->name : "rules", addition->text);
}

regraft_status regraft_rules_parse(regraft_rules *rules, const char *text, size_t size,
                                   const char *name, regraft_error *error)
{
    return job_run(rules->job, add_text, &(Addition){rules, name, {text, size}}, error);
}

static void add_callback(Worker *worker, void *context)
{
    Addition *addition = context;
    Definition *definition = &addition->definition;
    if (!addition->name || !definition->callback || definition->parameter_count > MAX_RULE_SIZE)
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "a callback needs a name, a function and at most %d arguments", MAX_RULE_SIZE);
    definition->name = str_format(worker, "%s", addition->name);
    library_define(worker, addition->rules->library, *definition);
}

regraft_status regraft_rules_define(regraft_rules *rules, const char *name, size_t argument_count,
                                    regraft_callback callback, void *user, regraft_error *error)
{
    Definition definition = {
        .kind = DEFINED_CALLBACK,
        .parameter_count = argument_count < UINT32_MAX ? (uint32_t)argument_count : UINT32_MAX,
        .callback = callback,
        .user = user,
    };
    return job_run(rules->job, add_callback, &(Addition){rules, name, .definition = definition},
                   error);
}
