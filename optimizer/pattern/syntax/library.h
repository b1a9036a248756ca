/* A library is what some rule files define: their statements in order, and their names. */
#ifndef REGRAFT_PATTERN_LIBRARY_H
#define REGRAFT_PATTERN_LIBRARY_H

#include "optimizer/pattern/syntax/syntax.h"

enum { DEFINITION_BUCKETS = 512 };

/* Adding to a copy leaves the original as it was. */
struct Library {
    LIST(const Rule *) rules, composites;
    LIST(Target) targets;
    LIST(OpDeclaration) declarations;
    LIST(RuleSwitch) switches;
    const Definition *buckets[DEFINITION_BUCKETS];
    uint32_t definition_count;
};

/* A library of the language's own functions and constants. */
Library *library_new(Worker *worker);

void library_define(Worker *worker, Library *library, Definition definition);
void library_add_helpers(Worker *worker, Library *library, const Helper *helpers);

/* The latest definition of `name` before `serial` whose kind is a bit of `kinds`, or NULL. */
const Definition *library_find(const Library *library, Str name, unsigned kinds, uint32_t serial);

/* Offers the name of each definition whose kind is a bit of `kinds`. */
void library_suggest(const Library *library, unsigned kinds, Suggestion *suggestion);

RuleSet library_rules(const Library *library);

typedef enum Reading {
    READ_USER,
    READ_BUILTIN,
    READ_HEADINGS,  /* of built-in rules: only their names and marks; see `rule_completed` */
    READ_COMPLETION /* of one such rule, without its examples */
} Reading;

/* Adds the statements of a source, which must outlive the library. */
void library_parse(Worker *worker, Library *library, const RuleSource *source, Str topic,
                   Reading reading);

/* The whole of a rule that was read as a heading. Most built-in rules come near no match in any one
 * model, so a run reads only those that do. Any thread may call this. */
const Rule *rule_completed(Worker *worker, const Rule *heading);

/* The left side of a rule, as a rule that only matches. */
const Rule *library_parse_pattern(Worker *worker, const Library *library, const RuleSource *source);

#endif
