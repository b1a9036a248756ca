#include "optimizer/rules/builtin.h"

#include "optimizer/rules/topics.h"

#define STEP(name)                                                                                 \
    {                                                                                              \
        {name, sizeof(name) - 1}, {"fold", 4}, .exact = true, .builtin = true                      \
    }

const BuiltinStep builtin_steps[STEP_COUNT] = {
    [STEP_FOLD] = {STEP("fold_constants"), "An op on constants is a constant."},
    [STEP_CONSTANT_IF] = {STEP("constant_if"), "An If on a constant is one of its branches."},
    [STEP_EQUAL_VALUES] = {STEP("equal_values"), "Values that are provably equal are one."},
};

const Library *builtin_library(Worker *worker, Reading reading)
{
    Library *library = library_new(worker);
    for (const Topic *topic = builtin_topics; topic->name; topic++) {
        if (topic->helpers)
            library_add_helpers(worker, library, topic->helpers);
        library_parse(worker, library, &topic->source, str_of(topic->name), reading);
    }
    return library;
}

RuleSet builtin_rules(Worker *worker)
{
    return library_rules(builtin_library(worker, READ_BUILTIN_QUICKLY));
}
