/* Parses what gives names to things inside a pattern: named patterns, and clauses. */
#include "optimizer/pattern/syntax/parser.h"

Pattern *parse_pattern_definition(Parser *parser, const Variable *const *arguments, uint32_t *count)
{
    Lexer *lexer = &parser->lexer;
    parser->variables = NULL;
    add_variable(parser, STR("root"), ROOT_SLOT, ROLE_NODE);
    *count = 0;
    for (bool open = lexer_accept(lexer, '('); open && !lexer_accept(lexer, ')'); ++*count) {
        if (*count > 0)
            lexer_expect(lexer, ',', "',' or ')'");
        Str name = parse_name(parser, "a parameter");
        add_variable(parser, name, arguments ? arguments[*count]->slot : new_slot(parser),
                     ROLE_VALUE);
    }
    lexer_expect(lexer, '=', "'='");
    return parse_clauses(parser, parse_pattern(parser));
}

/* A lone name shares its slot with the parameter. Any other argument is matched afterwards, and is
 * linked after `*last`. */
static const Variable *parse_argument(Parser *parser, Pattern **last)
{
    Variable *argument = SCRATCH(parser->lexer.worker, Variable, 1);
    if (at_lone_variable(parser) && lexer_peek(&parser->lexer) != '?' && !at_op_name(parser) &&
        !lexer_is_word(&parser->lexer, STR("const")) &&
        !find_definition(parser, KIND(DEFINED_PATTERN))) {
        uint16_t slot = parse_variable(parser, ROLE_VALUE);
        argument->slot = slot == NO_SLOT ? new_slot(parser) : slot;
        return argument;
    }
    Pattern *later = new_pattern(parser, PATTERN_ARGUMENT, parse_operand(parser));
    if (later->parts->kind == PATTERN_REST)
        lexer_fail(&parser->lexer, later->parts->text.at, "a list is passed by its name alone");
    later->slot = argument->slot = new_slot(parser);
    (*last)->next = later;
    *last = later;
    return argument;
}

Pattern *parse_named(Parser *parser, const Definition *definition)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    const Variable **arguments =
        SCRATCH(lexer->worker, const Variable *, definition->parameter_count + 1);
    Pattern head = {0}, *last = &head;
    uint32_t count = 0;
    lexer_next(lexer);
    for (bool open = lexer_accept(lexer, '('); open && !lexer_accept(lexer, ')'); count++) {
        if (count > 0)
            lexer_expect(lexer, ',', "',' or ')'");
        arguments[count < definition->parameter_count ? count : definition->parameter_count] =
            parse_argument(parser, &last);
    }
    if (count != definition->parameter_count)
        lexer_fail(lexer, start, "this pattern takes %u arguments, not %u",
                   definition->parameter_count, count);

    Parser outer = *parser;
    parser->lexer = lexer_at(lexer->worker, definition->source, definition->start);
    parser->visible = definition->serial;
    Pattern *body = parse_pattern_definition(parser, arguments, &count);
    parser->lexer = outer.lexer;
    parser->visible = outer.visible;
    parser->variables = outer.variables;
    body->next = head.next;
    return new_pattern(parser, PATTERN_BOTH, body);
}

static Clause *parse_clause(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Str name = {0};
    if (lexer_accept_word(lexer, STR("let"))) {
        name = parse_name(parser, "a name");
        lexer_expect(lexer, '=', "'='");
    } else if (!lexer_accept_word(lexer, STR("if"))) {
        return NULL;
    }
    const char *start = lexer->text.at;
    Clause *clause = parser_new(parser, sizeof *clause);
    clause->expression = parse_expression(parser);
    clause->text = lexer_since(lexer, start);
    clause->slot =
        name.at ? add_variable(parser, name, new_slot(parser), ROLE_LOCAL)->slot : NO_SLOT;
    return clause;
}

Pattern *parse_clauses(Parser *parser, Pattern *pattern)
{
    Clause *last = parse_clause(parser);
    if (!last)
        return pattern;
    Pattern *guarded = new_pattern(parser, PATTERN_GUARDED, pattern);
    guarded->clauses = last;
    guarded->text = pattern->text;
    for (Clause *clause; (clause = parse_clause(parser)); last = clause)
        last->next = clause;
    return guarded;
}
