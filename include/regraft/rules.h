/* Rule files, and matching patterns. */
#ifndef REGRAFT_RULES_H
#define REGRAFT_RULES_H

#include "base.h"

REGRAFT_API regraft_status regraft_rules_create(regraft_rules **rules, regraft_error *error);

/* Adds a file's rules after those already there. On failure nothing is added. */
REGRAFT_API regraft_status regraft_rules_load(regraft_rules *rules, const char *path,
                                              regraft_error *error);

/* The same from text, which is copied. Messages call it `name`. */
REGRAFT_API regraft_status regraft_rules_parse(regraft_rules *rules, const char *text, size_t size,
                                               const char *name, regraft_error *error);

REGRAFT_API void regraft_rules_free(regraft_rules *rules);

#endif
