/* The public handle of a library. */
#ifndef REGRAFT_PATTERN_HANDLE_H
#define REGRAFT_PATTERN_HANDLE_H

#include "optimizer/pattern/data/helper.h"

typedef struct Library Library;

struct regraft_rules {
    Job *job; /* which holds the handle too */
    Library *library;
};

/* A library of the language's own functions and these. */
regraft_status rules_create(regraft_rules **rules, const Helper *helpers, regraft_error *error);

/* Adds the rules of a text, whose topic is the stem of `name`. On failure nothing is added. */
void rules_add(Worker *worker, regraft_rules *rules, const char *name, Str text);

#endif
