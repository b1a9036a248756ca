/* What the parts of the parser share.
 *
 * It descends recursively, and resolves names as it goes. A name must be bound to the left of where
 * it is used, so a replacement that uses an unbound one is refused here. */
#ifndef REGRAFT_PATTERN_PARSER_H
#define REGRAFT_PATTERN_PARSER_H

#include "optimizer/pattern/syntax/lexer.h"
#include "optimizer/pattern/syntax/library.h"

typedef enum Role {
    ROLE_VALUE, /* a pattern binds it to a value */
    ROLE_NODE,  /* the same, by `name = ...`, so it may be called to build the op again */
    ROLE_DATUM, /* a pattern binds it to anything else */
    ROLE_LOCAL  /* an expression binds it */
} Role;

typedef struct Variable {
    Str name;
    uint16_t slot;
    Role role;
    struct Variable *earlier;
} Variable;

typedef struct Parser {
    Lexer lexer;
    const Library *library;
    Reading reading;
    uint32_t visible; /* definitions from this serial on are not seen */
    uint32_t nesting;

    /* Of the current statement. */
    Variable *variables; /* in scratch memory, the latest first */
    uint32_t slot_count;
    uint32_t size; /* patterns and expressions so far */

    /* Of the current root: how many slots earlier roots have, and the first of them that it uses.
     */
    uint32_t shared_slots;
    uint16_t anchor;
} Parser;

/* Whether names are checked, and what is only for people is kept. */
static inline bool is_thorough(const Parser *parser)
{
    return parser->reading == READ_USER || parser->reading == READ_BUILTIN;
}

#define KIND(kind) (1U << (kind))

/* names.c */

/* Brackets each construct that may hold another. */
static inline void parser_enter(Parser *parser)
{
    if (++parser->nesting > MAX_RULE_NESTING)
        lexer_fail(&parser->lexer, parser->lexer.text.at, "this is nested more than %d deep",
                   MAX_RULE_NESTING);
}

static inline void parser_leave(Parser *parser)
{
    parser->nesting--;
}

/* Memory for one more pattern or expression of the statement. */
void *parser_new(Parser *parser, size_t size);

Str parse_name(Parser *parser, const char *what);
uint16_t new_slot(Parser *parser);
Variable *find_variable(const Parser *parser, Str name);
Variable *add_variable(Parser *parser, Str name, uint16_t slot, Role role);

/* What the current name is defined as, or NULL. */
const Definition *find_definition(const Parser *parser, unsigned kinds);

/* Refuses the current name, and suggests a definition of these kinds or a variable. */
_Noreturn void refuse_name(const Parser *parser, const char *what, unsigned kinds);

/* Whether the current token starts a dotted name, or is the name of a known standard op. */
bool at_op_name(const Parser *parser);

OpName *parse_op_name(Parser *parser);
void require_known_op(const Parser *parser, const OpName *op, unsigned suggested_kinds);
void require_attribute(const Parser *parser, const OpName *op, Str name);

/* `Add | com.acme.Blend | @unary`, or only the first of them. */
OpClass parse_op_class(Parser *parser, bool several);

/* Whether the current token is the keyword `not`, and no use of the op that is spelled like it. */
bool at_negation(const Parser *parser);

/* parse_pattern.c */

Pattern *new_pattern(Parser *parser, PatternKind kind, const Pattern *parts);
Pattern *parse_pattern(Parser *parser);
Pattern *parse_operand(Parser *parser);
const TypePattern *parse_type_pattern(Parser *parser);

/* The slot of the current name, which is consumed, and declared if it is new. */
uint16_t parse_variable(Parser *parser, Role role);

/* Whether a name stands alone here, and means no constant. */
bool at_lone_variable(const Parser *parser);

/* parse_named.c */

Pattern *parse_clauses(Parser *parser, Pattern *pattern);

/* A use of a named pattern reads its definition again, with the names that it saw then. */
Pattern *parse_named(Parser *parser, const Definition *definition);

/* `(a, b) = PATTERN CLAUSES`. The parameters take the slots of `arguments`, or else new ones. */
Pattern *parse_pattern_definition(Parser *parser, const Variable *const *arguments,
                                  uint32_t *count);

/* parse_expression.c */

Expression *parse_expression(Parser *parser);

/* `(a, b) = EXPRESSION`, into `function`. */
void parse_function_definition(Parser *parser, Definition *function);

/* An expression that stops before a comparison, as it must between angle brackets. */
Expression *parse_term(Parser *parser);

/* Reads a number, a boolean or an infinity, which may be negative, if one is next. */
bool parse_number(Parser *parser, Datum *number);

#endif
