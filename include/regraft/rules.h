/* Rule files, and matching patterns. */
#ifndef REGRAFT_RULES_H
#define REGRAFT_RULES_H

#include "base.h"

REGRAFT_API regraft_status regraft_rules_create(regraft_rules **rules, regraft_error *error);

/* Adds a file's rules after those already there. On failure nothing is added. */
REGRAFT_API regraft_status regraft_rules_load(regraft_rules *rules, const char *path,
                                              regraft_error *error);

/* The same for a runtime's profile: one that ships with Regraft by its name, or else a file. */
REGRAFT_API regraft_status regraft_rules_load_profile(regraft_rules *rules, const char *name,
                                                      regraft_error *error);

/* The text of a profile that ships with Regraft, or NULL. */
REGRAFT_API const char *regraft_profile_text(const char *name);

/* Adds rules from text, which is copied. Messages call it `name`. */
REGRAFT_API regraft_status regraft_rules_parse(regraft_rules *rules, const char *text, size_t size,
                                               const char *name, regraft_error *error);

REGRAFT_API void regraft_rules_free(regraft_rules *rules);

typedef enum regraft_term_kind {
    REGRAFT_TERM_UNDEFINED, /* also a dynamic dim. As a result, it keeps the rule from firing */
    REGRAFT_TERM_NONE,
    REGRAFT_TERM_BOOL,
    REGRAFT_TERM_INT,
    REGRAFT_TERM_REAL,
    REGRAFT_TERM_TEXT,
    REGRAFT_TERM_LIST,
    REGRAFT_TERM_VALUE /* of the graph */
} regraft_term_kind;

/* What an expression of the rule language gives. */
typedef struct regraft_term {
    regraft_term_kind kind;
    int64_t integer; /* also a boolean, or the handle of a value */
    double real;
    const char *text;
    const struct regraft_term *items;
    size_t count; /* of `items` */
} regraft_term;

/* One call of a callback. It, and all that it gave out, ends when the callback returns. */
typedef struct regraft_site regraft_site;

/* May run on several threads at once, and should depend on its arguments alone. Text and items
 * that it returns must outlive the call, as static ones and those of `site` do. */
typedef regraft_term (*regraft_callback)(void *user, regraft_site *site,
                                         const regraft_term *arguments);

/* Lets the rules that are added later call `name` with this many arguments: in a guard, for an
 * attribute, or as the whole replacement. */
REGRAFT_API regraft_status regraft_rules_define(regraft_rules *rules, const char *name,
                                                size_t argument_count, regraft_callback callback,
                                                void *user, regraft_error *error);

typedef struct regraft_attribute {
    const char *name;
    regraft_term term;
} regraft_attribute;

/* Builds a node, as `op<attributes>(operands)` does in a rule. `op` may start with a domain. */
REGRAFT_API regraft_term regraft_site_build(regraft_site *site, const char *op,
                                            const regraft_term *operands, size_t operand_count,
                                            const regraft_attribute *attributes,
                                            size_t attribute_count);

/* A constant. `dtype` is ONNX's code, and `data` is laid out as its raw_data. */
typedef struct regraft_tensor {
    int32_t dtype;
    const int64_t *dims;
    size_t rank;
    const void *data;
} regraft_tensor;

/* False unless `value` is a constant of numbers. */
REGRAFT_API bool regraft_site_read(regraft_tensor *tensor, regraft_site *site, regraft_term value);

/* Copies the tensor into a new constant. */
REGRAFT_API regraft_term regraft_site_constant(regraft_site *site, const regraft_tensor *tensor);

typedef struct regraft_rule_info {
    const char *name, *topic;
    const char *description; /* the comment above the rule, on one line */
    const char *text;        /* the rule as it is written */
    bool exact, once;
    bool optional; /* it is off unless it is enabled by name */
} regraft_rule_info;

/* Told of each rule in order. Its strings last until it returns. */
typedef void (*regraft_rule_visitor)(void *user, const regraft_rule_info *rule);

/* Lists `rules`, or the built-in rules if that is NULL. */
REGRAFT_API regraft_status regraft_rules_list(const regraft_rules *rules,
                                              regraft_rule_visitor visit, void *user,
                                              regraft_error *error);

typedef enum regraft_verdict {
    REGRAFT_RULE_HOLDS, /* on every instance that was tried */
    REGRAFT_RULE_UNTESTED,
    REGRAFT_RULE_WRONG
} regraft_verdict;

typedef struct regraft_rule_check {
    const char *name;
    regraft_verdict verdict;
    uint32_t instances; /* on which both sides were evaluated */
    const char *detail; /* the counterexample, or why the rule could not be tested */
} regraft_rule_check;

typedef void (*regraft_check_visitor)(void *user, const regraft_rule_check *check);

/* Evaluates both sides of each rule (each built-in one if `rules` is NULL) on small instances.
 * Returns REGRAFT_DIFFERENT if any is wrong. */
REGRAFT_API regraft_status regraft_rules_check(const regraft_rules *rules,
                                               regraft_check_visitor visit, void *user,
                                               const regraft_runtime *runtime,
                                               regraft_error *error);

typedef struct regraft_binding {
    const char *name;
    const char *text; /* the name of a value, or an attribute as a rule would spell it */
} regraft_binding;

typedef struct regraft_match {
    const char *value; /* the name of the root */
    const char *op;    /* that gives it, or "" */
    const regraft_binding *bindings;
    size_t binding_count;
} regraft_match;

/* Told of each match in the model's order. Its strings last until it returns. */
typedef void (*regraft_match_visitor)(void *user, const regraft_match *match);

/* Finds the values at which `pattern`, the left side of a rule, matches the model as it is written.
 * `rules` lends its definitions. It and `visit` may be NULL. */
REGRAFT_API regraft_status regraft_model_match(uint64_t *count, const regraft_model *model,
                                               const char *pattern, const regraft_rules *rules,
                                               regraft_match_visitor visit, void *user,
                                               const regraft_runtime *runtime,
                                               regraft_error *error);

/* Says why `pattern` does not match at the value or node called `name`, and returns
 * REGRAFT_DIFFERENT; or says that it does. Free `text` with regraft_free. */
REGRAFT_API regraft_status regraft_model_explain(char **text, const regraft_model *model,
                                                 const char *pattern, const regraft_rules *rules,
                                                 const char *name, const regraft_runtime *runtime,
                                                 regraft_error *error);

#endif
