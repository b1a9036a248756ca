/* Parses expressions, by precedence climbing. */
#include <math.h>

#include "optimizer/pattern/syntax/parser.h"

#define CALLABLE (KIND(DEFINED_HELPER) | KIND(DEFINED_CALLBACK) | KIND(DEFINED_FUNCTION))

typedef enum Precedence {
    NO_OPERATOR,
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_NOT,
    PRECEDENCE_COMPARISON,
    PRECEDENCE_OTHERWISE,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_SIGN
} Precedence;

typedef struct Infix {
    Operator operator_;
    Precedence precedence;
} Infix;

static Expression *new_expression(Parser *parser, ExpressionKind kind, const Expression *parts)
{
    Expression *expression = parser_new(parser, sizeof *expression);
    expression->kind = kind;
    expression->parts = parts;
    return expression;
}

static Expression *literal(Parser *parser, Datum datum)
{
    Expression *expression = new_expression(parser, EXPRESSION_LITERAL, NULL);
    expression->literal = datum;
    return expression;
}

static Expression *binary(Parser *parser, Operator operator_, Expression *left, Expression *right)
{
    Expression *expression = new_expression(parser, EXPRESSION_BINARY, left);
    expression->operator_ = operator_;
    left->next = right;
    return expression;
}

static bool at_magnitude(const Lexer *lexer)
{
    return lexer->kind == TOKEN_NUMBER || lexer_is_word(lexer, STR("inf"));
}

bool parse_number(Parser *parser, Datum *number)
{
    Lexer *lexer = &parser->lexer;
    if (lexer_is_word(lexer, STR("true")) || lexer_is_word(lexer, STR("false"))) {
        *number = datum_bool(lexer_is_word(lexer, STR("true")));
        lexer_next(lexer);
        return true;
    }
    bool negative = lexer->kind == '-';
    if (negative) {
        Lexer ahead = *lexer;
        lexer_next(&ahead);
        if (at_magnitude(&ahead))
            *lexer = ahead;
    }
    if (!at_magnitude(lexer))
        return false;
    *number = lexer->kind == TOKEN_NUMBER ? lexer_literal(lexer) : datum_real(INFINITY);
    if (negative)
        *number =
            number->kind == DATUM_REAL ? datum_real(-number->real) : datum_int(-number->number);
    lexer_next(lexer);
    return true;
}

static Expression *parse_item(Parser *parser)
{
    Expression *item = parse_expression(parser);
    bool spreads = lexer_accept(&parser->lexer, TOKEN_ELLIPSIS);
    return spreads ? new_expression(parser, EXPRESSION_SPREAD, item) : item;
}

/* The items up to and including `closer`. */
static const Expression *parse_items(Parser *parser, int closer, Expression *(*parse)(Parser *))
{
    Lexer *lexer = &parser->lexer;
    const Expression *first = NULL, **link = &first;
    while (!lexer_accept(lexer, closer)) {
        if (first)
            lexer_expect(lexer, ',', closer == ')' ? "',' or ')'" : "',' or ']'");
        Expression *item = parse(parser);
        *link = item;
        link = &item->next;
    }
    return first;
}

/* The name that a comprehension binds comes after its first use, so it is looked for ahead. Absent
 * if the brackets that were just opened hold a plain list. */
static Str comprehension_name(Lexer ahead)
{
    for (int depth = 0; ahead.kind != TOKEN_END && ahead.kind != ';'; lexer_next(&ahead)) {
        depth += ahead.kind == '(' || ahead.kind == '[';
        depth -= ahead.kind == ')' || ahead.kind == ']';
        if (depth < 0 || (depth == 0 && ahead.kind == ','))
            break;
        if (depth == 0 && ahead.kind == '<' && ahead.consumed == ahead.text.at)
            while (ahead.kind != '>' && ahead.kind != ';' && ahead.kind != TOKEN_END &&
                   !lexer_is_word(&ahead, STR("for")))
                lexer_next(&ahead); /* attributes, whose commas part no items */
        if (depth == 0 && lexer_accept_word(&ahead, STR("for")))
            return ahead.kind == TOKEN_NAME ? ahead.text : STR("_");
    }
    return (Str){0};
}

static Expression *parse_list(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Str name = comprehension_name(*lexer);
    if (!name.at)
        return new_expression(parser, EXPRESSION_LIST, parse_items(parser, ']', parse_item));

    Variable *outside = parser->variables;
    Variable *bound = add_variable(parser, name, new_slot(parser), ROLE_LOCAL);
    Expression *item = parse_item(parser);
    if (!lexer_accept_word(lexer, STR("for")))
        lexer_expected(lexer, "'for'");
    parse_name(parser, "a name");
    if (!lexer_accept_word(lexer, STR("in")))
        lexer_expected(lexer, "'in'");
    parser->variables = outside;
    Expression *list = parse_expression(parser);
    parser->variables = bound;
    list->next = item;
    if (lexer_accept_word(lexer, STR("if")))
        item->next = parse_expression(parser);
    parser->variables = outside;
    lexer_expect(lexer, ']', "']'");
    Expression *comprehension = new_expression(parser, EXPRESSION_COMPREHENSION, list);
    comprehension->slot = bound->slot;
    return comprehension;
}

/* Whether attributes follow the current name, and no comparison. */
static bool settings_follow(const Lexer *lexer)
{
    if (lexer_peek(lexer) != '<')
        return false;
    Lexer ahead = *lexer;
    lexer_next(&ahead);
    return lexer_accept(&ahead, '<') && lexer_accept(&ahead, TOKEN_NAME) &&
           (ahead.kind == '=' || ahead.kind == TOKEN_ELLIPSIS);
}

static Expression *parse_setting(Parser *parser, const OpName *op)
{
    Lexer *lexer = &parser->lexer;
    Expression *setting = new_expression(parser, EXPRESSION_SETTING, NULL);
    if (lexer->kind == TOKEN_NAME && lexer_peek(lexer) == '.') {
        setting->parts = parse_term(parser);
        lexer_expect(lexer, TOKEN_ELLIPSIS, "'...'");
        return setting;
    }
    setting->name = parse_name(parser, "an attribute");
    if (op)
        require_attribute(parser, op, setting->name);
    lexer_expect(lexer, '=', "'=' after the attribute");
    setting->parts = parse_term(parser);
    return setting;
}

/* What follows the op, or the name of the node whose op is built again. */
static Expression *parse_node(Parser *parser, const OpName *op, uint16_t slot)
{
    Lexer *lexer = &parser->lexer;
    Expression *node = new_expression(parser, EXPRESSION_NODE, NULL);
    node->op = op;
    node->row = op ? op_find(op->domain, op->name) : NULL;
    node->slot = slot;
    if (lexer_accept(lexer, '<')) {
        const Expression **link = &node->settings;
        do {
            Expression *setting = parse_setting(parser, op);
            *link = setting;
            link = &setting->next;
        } while (lexer_accept(lexer, ','));
        lexer_expect(lexer, '>', "',' or '>'");
    }
    lexer_expect(lexer, '(', "'(' and the operands");
    node->parts = parse_items(parser, ')', parse_item);
    return node;
}

void parse_function_definition(Parser *parser, Definition *function)
{
    Lexer *lexer = &parser->lexer;
    parser->variables = NULL;
    function->parameter_count = 0;
    for (bool open = lexer_accept(lexer, '('); open && !lexer_accept(lexer, ')');) {
        if (function->parameter_count++ > 0)
            lexer_expect(lexer, ',', "',' or ')'");
        Str name = parse_name(parser, "a parameter");
        add_variable(parser, name, new_slot(parser), ROLE_LOCAL);
    }
    lexer_expect(lexer, '=', "'='");
    function->body = parse_expression(parser);
    function->slot_count = parser->slot_count;
}

static const Definition *with_body(const Parser *parser, const Definition *heading)
{
    Worker *worker = parser->lexer.worker;
    Definition *function = lasting_copy(worker, heading, 1, sizeof *heading);
    Parser inner = {lexer_at(worker, heading->source, heading->start), parser->library,
                    parser->reading, heading->serial, .slot_count = ROOT_SLOT + 1};
    parse_function_definition(&inner, function);
    return function;
}

/* Functions of one name may differ in their number of parameters. */
static Expression *parse_function_call(Parser *parser, const Definition *latest)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    lexer_next(lexer);
    Expression *call = new_expression(parser, EXPRESSION_FUNCTION, NULL);
    if (lexer_accept(lexer, '('))
        call->parts = parse_items(parser, ')', parse_expression);
    uint32_t count = 0;
    for (const Expression *part = call->parts; part; part = part->next)
        count++;
    const Definition *found = latest;
    while (found && found->parameter_count != count)
        found = library_find(parser->library, found->name, CALLABLE, found->serial);
    if (!found)
        lexer_fail(lexer, start, "this function takes %u arguments, not %u",
                   latest->parameter_count, count);
    bool needs_body = found->kind == DEFINED_FUNCTION && parser->reading == READ_COMPLETION;
    call->definition = needs_body ? with_body(parser, found) : found;
    return call;
}

static Expression *parse_op(Parser *parser)
{
    const OpName *op = parse_op_name(parser);
    require_known_op(parser, op, CALLABLE);
    return parse_node(parser, op, NO_SLOT);
}

static Expression *parse_called_word(Parser *parser, const Variable *variable)
{
    Lexer *lexer = &parser->lexer;
    const Definition *function = find_definition(parser, CALLABLE);
    if (variable && (variable->role == ROLE_NODE || !function)) {
        lexer_next(lexer);
        return parse_node(parser, NULL, variable->slot);
    }
    return function ? parse_function_call(parser, function) : parse_op(parser);
}

/* Whether a dotted name that starts here goes on to operands or attributes. */
static bool at_foreign_op(const Lexer *lexer)
{
    if (lexer_peek(lexer) != '.')
        return false;
    Lexer ahead = *lexer;
    lexer_widen_name(&ahead);
    return lexer_peek(&ahead) == '(' || settings_follow(&ahead);
}

static Expression *parse_word(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const Variable *variable = find_variable(parser, lexer->text);
    if (lexer_peek(lexer) == '(' || settings_follow(lexer))
        return parse_called_word(parser, variable);
    if (variable) {
        lexer_next(lexer);
        Expression *read = new_expression(
            parser, variable->role == ROLE_LOCAL ? EXPRESSION_LOCAL : EXPRESSION_MATCHED, NULL);
        read->slot = variable->slot;
        return read;
    }
    if (lexer_accept_word(lexer, STR("none")))
        return literal(parser, NONE);
    if (at_foreign_op(lexer))
        return parse_op(parser);
    unsigned constants = KIND(DEFINED_DTYPE) | KIND(DEFINED_FUNCTION);
    const Definition *constant = find_definition(parser, constants);
    if (!constant)
        refuse_name(parser, "nothing to the left binds the name", constants);
    if (constant->kind == DEFINED_FUNCTION)
        return parse_function_call(parser, constant);
    lexer_next(lexer);
    return literal(parser, datum_int(constant->dtype));
}

static Expression *parse_primary(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Datum datum;
    if (parse_number(parser, &datum))
        return literal(parser, datum);
    if (lexer->kind == TOKEN_NAME)
        return parse_word(parser);
    if (lexer_accept(lexer, '['))
        return parse_list(parser);
    if (lexer->kind == TOKEN_STRING) {
        if (at_op_name(parser))
            return parse_op(parser);
        datum = lexer_literal(lexer);
        lexer_next(lexer);
        return literal(parser, datum);
    }
    lexer_expect(lexer, '(', "an expression");
    Expression *inner = parse_expression(parser);
    lexer_expect(lexer, ')', "')'");
    return inner;
}

static Expression *parse_subscript(Parser *parser, Expression *list)
{
    Lexer *lexer = &parser->lexer;
    Expression *from = lexer->kind == ':' ? literal(parser, NONE) : parse_expression(parser);
    Expression *subscript = binary(parser, OPERATOR_INDEX, list, from);
    if (lexer_accept(lexer, ':')) {
        subscript->kind = EXPRESSION_SLICE;
        from->next = lexer->kind == ']' ? literal(parser, NONE) : parse_expression(parser);
    }
    lexer_expect(lexer, ']', "']'");
    return subscript;
}

static Expression *parse_postfix(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Expression *expression = parse_primary(parser);
    for (;;) {
        if (lexer_accept(lexer, '[')) {
            expression = parse_subscript(parser, expression);
        } else if (lexer_accept(lexer, '.')) {
            expression = new_expression(parser, EXPRESSION_ATTRIBUTE, expression);
            expression->name = parse_name(parser, "an attribute");
        } else {
            return expression;
        }
    }
}

static Infix infix_at(const Lexer *lexer)
{
    static const Infix marks[TOKEN_OTHERWISE + 1] = {
        ['+'] = {OPERATOR_ADD, PRECEDENCE_SUM},
        ['-'] = {OPERATOR_SUBTRACT, PRECEDENCE_SUM},
        ['*'] = {OPERATOR_MULTIPLY, PRECEDENCE_PRODUCT},
        ['/'] = {OPERATOR_DIVIDE, PRECEDENCE_PRODUCT},
        ['%'] = {OPERATOR_MODULO, PRECEDENCE_PRODUCT},
        ['<'] = {OPERATOR_LESS, PRECEDENCE_COMPARISON},
        ['>'] = {OPERATOR_GREATER, PRECEDENCE_COMPARISON},
        [TOKEN_EQUAL] = {OPERATOR_EQUAL, PRECEDENCE_COMPARISON},
        [TOKEN_UNEQUAL] = {OPERATOR_UNEQUAL, PRECEDENCE_COMPARISON},
        [TOKEN_AT_MOST] = {OPERATOR_AT_MOST, PRECEDENCE_COMPARISON},
        [TOKEN_AT_LEAST] = {OPERATOR_AT_LEAST, PRECEDENCE_COMPARISON},
        [TOKEN_OTHERWISE] = {OPERATOR_OTHERWISE, PRECEDENCE_OTHERWISE},
    };
    if (lexer_is_word(lexer, STR("and")))
        return (Infix){OPERATOR_AND, PRECEDENCE_AND};
    if (lexer_is_word(lexer, STR("or")))
        return (Infix){OPERATOR_OR, PRECEDENCE_OR};
    if (lexer_is_word(lexer, STR("in")) || lexer_is_word(lexer, STR("not")))
        return (Infix){OPERATOR_IN, PRECEDENCE_COMPARISON};
    return marks[lexer->kind];
}

static Expression *parse_at_least(Parser *parser, Precedence least);

static Expression *parse_prefix(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Datum number;
    if (at_negation(parser)) {
        lexer_next(lexer);
        return new_expression(parser, EXPRESSION_NOT, parse_at_least(parser, PRECEDENCE_NOT));
    }
    if (lexer->kind != '-')
        return parse_postfix(parser);
    if (parse_number(parser, &number))
        return literal(parser, number);
    lexer_next(lexer);
    Expression *negated = parse_at_least(parser, PRECEDENCE_SIGN);
    return binary(parser, OPERATOR_MULTIPLY, negated, literal(parser, datum_int(-1)));
}

static Expression *parse_at_least(Parser *parser, Precedence least)
{
    Lexer *lexer = &parser->lexer;
    parser_enter(parser);
    Expression *left = parse_prefix(parser);
    for (Infix infix = infix_at(lexer); infix.precedence >= least; infix = infix_at(lexer)) {
        bool negated = lexer_accept_word(lexer, STR("not"));
        if (negated && !lexer_is_word(lexer, STR("in")))
            lexer_expected(lexer, "'in' after 'not'");
        lexer_next(lexer);
        left = binary(parser, infix.operator_, left, parse_at_least(parser, infix.precedence + 1));
        if (negated)
            left = new_expression(parser, EXPRESSION_NOT, left);
        if (infix.precedence == PRECEDENCE_COMPARISON &&
            infix_at(lexer).precedence == PRECEDENCE_COMPARISON)
            lexer_fail(lexer, lexer->text.at, "comparisons do not chain; join them with 'and'");
    }
    parser_leave(parser);
    return left;
}

Expression *parse_term(Parser *parser)
{
    return parse_at_least(parser, PRECEDENCE_OTHERWISE);
}

Expression *parse_expression(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Expression *condition = parse_at_least(parser, PRECEDENCE_OR);
    if (!lexer_accept(lexer, '?'))
        return condition;
    parser_enter(parser);
    Expression *then = parse_expression(parser);
    lexer_expect(lexer, ':', "':' and the other choice");
    condition->next = then;
    then->next = parse_expression(parser);
    parser_leave(parser);
    return new_expression(parser, EXPRESSION_CHOICE, condition);
}
