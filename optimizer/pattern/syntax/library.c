#include "optimizer/pattern/syntax/library.h"

#include "optimizer/pattern/data/functions.h"

static size_t bucket_of(Str name)
{
    return hash_bytes64(name.at, name.size, 0) % DEFINITION_BUCKETS;
}

void library_define(Worker *worker, Library *library, Definition definition)
{
    const Definition **bucket = &library->buckets[bucket_of(definition.name)];
    definition.serial = library->definition_count++;
    definition.earlier = *bucket;
    *bucket = lasting_copy(worker, &definition, 1, sizeof definition);
}

void library_add_helpers(Worker *worker, Library *library, const Helper *helpers)
{
    for (const Helper *helper = helpers; helper->name; helper++) {
        uint32_t count = 0;
        while (count < MAX_HELPER_PARAMETERS && helper->parameters[count] != AS_NOTHING)
            count++;
        library_define(worker, library,
                       (Definition){str_of(helper->name), DEFINED_HELPER, .parameter_count = count,
                                    .helper = helper});
    }
}

Library *library_new(Worker *worker)
{
    Library *library = NEW(worker, Library, 1);
    library_add_helpers(worker, library, value_functions);
    library_add_helpers(worker, library, number_functions);
    for (Dtype dtype = DTYPE_UNKNOWN + 1; dtype < DTYPE_COUNT; dtype++)
        library_define(
            worker, library,
            (Definition){str_of(dtype_facts(dtype)->name), DEFINED_DTYPE, .dtype = dtype});
    return library;
}

const Definition *library_find(const Library *library, Str name, unsigned kinds, uint32_t serial)
{
    const Definition *found = library->buckets[bucket_of(name)];
    while (found &&
           !(kinds >> found->kind & 1 && found->serial < serial && str_equal(found->name, name)))
        found = found->earlier;
    return found;
}

void library_suggest(const Library *library, unsigned kinds, Suggestion *suggestion)
{
    for (size_t bucket = 0; bucket < DEFINITION_BUCKETS; bucket++)
        for (const Definition *each = library->buckets[bucket]; each; each = each->earlier)
            if (kinds >> each->kind & 1)
                suggestion_offer(suggestion, each->name);
}

const RuleFacts *rule_facts(const Rule *rule)
{
    return &rule->facts;
}

RuleSet library_rules(const Library *library)
{
    return (RuleSet){
        .rules = library->rules.at,
        .count = library->rules.count,
        .declarations = library->declarations.at,
        .declaration_count = library->declarations.count,
        .composites = library->composites.at,
        .composite_count = library->composites.count,
        .targets = library->targets.at,
        .target_count = library->targets.count,
        .switches = library->switches.at,
        .switch_count = library->switches.count,
    };
}
