/* Parses patterns. From the loosest to the tightest: `=`, `|`, `&`, `not`, `:`. */
#include "optimizer/pattern/syntax/parser.h"

Pattern *new_pattern(Parser *parser, PatternKind kind, const Pattern *parts)
{
    Pattern *pattern = parser_new(parser, sizeof *pattern);
    pattern->kind = kind;
    pattern->slot = NO_SLOT;
    pattern->parts = parts;
    return pattern;
}

static Pattern *spanning(const Parser *parser, Pattern *pattern, const char *start)
{
    pattern->text = lexer_since(&parser->lexer, start);
    return pattern;
}

uint16_t parse_variable(Parser *parser, Role role)
{
    Str name = parse_name(parser, "a name");
    if (str_is(name, "_"))
        return NO_SLOT;
    Variable *variable = find_variable(parser, name);
    if (!variable)
        variable = add_variable(parser, name, new_slot(parser), role);
    if (role == ROLE_NODE && variable->role == ROLE_VALUE)
        variable->role = ROLE_NODE;
    if (role != ROLE_DATUM && variable->slot < parser->shared_slots && parser->anchor == NO_SLOT)
        parser->anchor = variable->slot;
    return variable->slot;
}

static bool at_literal_word(const Lexer *lexer)
{
    return lexer_is_word(lexer, STR("none")) || lexer_is_word(lexer, STR("true")) ||
           lexer_is_word(lexer, STR("false")) || lexer_is_word(lexer, STR("inf"));
}

bool at_lone_variable(const Parser *parser)
{
    const Lexer *lexer = &parser->lexer;
    if (lexer->kind != TOKEN_NAME || at_literal_word(lexer) || !strchr(",>?])", lexer_peek(lexer)))
        return false;
    if (find_variable(parser, lexer->text))
        return true;
    const Definition *defined =
        find_definition(parser, KIND(DEFINED_DTYPE) | KIND(DEFINED_FUNCTION));
    return !defined || defined->parameter_count > 0;
}

static Capture *parse_capture(Parser *parser)
{
    Capture *capture = parser_new(parser, sizeof *capture);
    capture->slot = NO_SLOT;
    if (at_lone_variable(parser))
        capture->slot = parse_variable(parser, ROLE_DATUM);
    else
        capture->expected = parse_term(parser);
    capture->optional = lexer_accept(&parser->lexer, '?');
    return capture;
}

static const Capture *parse_attributes(Parser *parser, OpClass ops)
{
    Lexer *lexer = &parser->lexer;
    const Capture *first = NULL, **link = &first;
    do {
        Str name = parse_name(parser, "an attribute");
        if (ops.names && !ops.names->next && !ops.flags && !ops.any)
            require_attribute(parser, ops.names, name);
        lexer_expect(lexer, '=', "'=' after the attribute");
        Capture *capture = parse_capture(parser);
        capture->name = name;
        *link = capture;
        link = &capture->next;
    } while (lexer_accept(lexer, ','));
    lexer_expect(lexer, '>', "',' or '>'");
    return first;
}

const TypePattern *parse_type_pattern(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    TypePattern *type = parser_new(parser, sizeof *type);
    type->rank = UNKNOWN_RANK;
    if (lexer->kind == TOKEN_NAME) {
        const Definition *dtype = find_definition(parser, KIND(DEFINED_DTYPE));
        if (!dtype)
            refuse_name(parser, "unknown dtype", KIND(DEFINED_DTYPE));
        type->dtype = dtype->dtype;
        lexer_next(lexer);
    } else if (lexer->kind != '[') {
        lexer_expected(lexer, "a dtype or a shape");
    }
    if (!lexer_accept(lexer, '['))
        return type;
    const Capture **link = &type->dims;
    for (type->rank = 0; !lexer_accept(lexer, ']'); type->rank++) {
        if (type->rank > 0)
            lexer_expect(lexer, ',', "',' or ']'");
        Capture *dim = parse_capture(parser);
        *link = dim;
        link = &dim->next;
    }
    return type;
}

static bool at_rest(const Lexer *lexer)
{
    if (lexer->kind != TOKEN_NAME || lexer_peek(lexer) != '.')
        return lexer->kind == TOKEN_ELLIPSIS;
    Lexer ahead = *lexer;
    lexer_next(&ahead);
    return ahead.kind == TOKEN_ELLIPSIS;
}

Pattern *parse_operand(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    if (at_rest(lexer)) {
        Pattern *rest = new_pattern(parser, PATTERN_REST, NULL);
        if (lexer->kind == TOKEN_NAME)
            rest->slot = parse_variable(parser, ROLE_DATUM);
        lexer_next(lexer);
        return spanning(parser, rest, start);
    }
    Pattern *operand = parse_pattern(parser);
    if (!lexer_accept(lexer, '?'))
        return operand;
    return spanning(parser, new_pattern(parser, PATTERN_OPTIONAL, operand), start);
}

static Pattern *parse_operands(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Pattern *first = NULL, *last = NULL;
    while (!lexer_accept(lexer, ')')) {
        if (last)
            lexer_expect(lexer, ',', "',' or ')'");
        Pattern *operand = parse_operand(parser);
        if (last)
            last->next = operand;
        else
            first = operand;
        last = operand;
    }
    return first;
}

static Pattern *parse_regrouped(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Pattern *first = parse_pattern(parser), *last = first;
    lexer_expect(lexer, ',', "',' and a second operand");
    uint32_t count = 1;
    do {
        if (++count > MAX_REGROUPED)
            lexer_fail(lexer, lexer->text.at, "at most %d operands may be regrouped",
                       MAX_REGROUPED);
        Pattern *operand = parse_pattern(parser);
        last->next = operand;
        last = operand;
    } while (lexer_accept(lexer, ','));
    lexer_expect(lexer, '}', "',' or '}'");
    return first;
}

static void parse_output(Parser *parser, CallPattern *call)
{
    Lexer *lexer = &parser->lexer;
    call->output = lexer_accept(lexer, '*') ? OUTPUT_ALL : OUTPUT_SELECTED;
    if (call->output == OUTPUT_SELECTED)
        call->position = parse_capture(parser);
    lexer_expect(lexer, ']', "']'");
}

/* `Op?(P, Q)` is `Op(P, Q) | P`, and `Op*(P, Q)` is `R = Op(R, Q) | P`. */
static Pattern *skippable(Parser *parser, Pattern *call, Pattern *inner, bool repeats)
{
    if (!inner || inner->kind == PATTERN_REST || inner->kind == PATTERN_OPTIONAL)
        lexer_fail(&parser->lexer, call->text.at,
                   "an op that may be left out needs a first operand to stand in its place");
    Pattern *either = new_pattern(parser, PATTERN_EITHER, call);
    Pattern *first = new_pattern(parser, PATTERN_SAME, NULL);
    first->same = repeats ? either : inner;
    first->next = inner->next;
    first->text = inner->text;
    inner->next = NULL;
    call->parts = first;
    call->next = inner;
    either->text = call->text;
    return either;
}

/* Whether a question mark here makes the op optional, and not the operand that it is. */
static bool at_optional_mark(const Lexer *lexer)
{
    return lexer->kind == '?' && (lexer_peek(lexer) == '(' || lexer_peek(lexer) == '<');
}

/* What follows the op or the class of ops. */
static Pattern *parse_call(Parser *parser, OpClass ops, const char *start)
{
    Lexer *lexer = &parser->lexer;
    CallPattern *call = parser_new(parser, sizeof *call);
    call->ops = ops;
    call->single_use = lexer_accept(lexer, '!');
    bool repeats = lexer_accept(lexer, '*');
    bool optional = repeats || (at_optional_mark(lexer) && lexer_accept(lexer, '?'));
    if (lexer_accept(lexer, '<'))
        call->attributes = parse_attributes(parser, ops);
    call->regroups = !optional && lexer_accept(lexer, '{');
    Pattern *operands = call->regroups             ? parse_regrouped(parser)
                        : lexer_accept(lexer, '(') ? parse_operands(parser)
                                                   : new_pattern(parser, PATTERN_REST, NULL);
    if (lexer_accept(lexer, '['))
        parse_output(parser, call);
    Pattern *pattern = spanning(parser, new_pattern(parser, PATTERN_CALL, operands), start);
    pattern->call = call;
    return optional ? skippable(parser, pattern, operands, repeats) : pattern;
}

/* Whether the token after the current one makes a call of it. */
static bool call_follows(const Lexer *lexer)
{
    char next = lexer_peek(lexer);
    if (next != '?')
        return next == '(' || next == '!' || next == '<' || next == '{' || next == '*';
    Lexer ahead = *lexer;
    lexer_next(&ahead);
    return at_optional_mark(&ahead);
}

/* Whether the parenthesis here holds a list of ops, and not a pattern. */
static bool at_op_list(const Lexer *lexer)
{
    Lexer ahead = *lexer;
    do
        lexer_next(&ahead);
    while (ahead.kind == TOKEN_NAME || ahead.kind == TOKEN_STRING || ahead.kind == '|' ||
           ahead.kind == '@' || ahead.kind == '.');
    return ahead.kind == ')' && call_follows(&ahead);
}

static Pattern *parse_parenthesized(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    bool of_ops = at_op_list(lexer);
    lexer_next(lexer);
    if (of_ops) {
        OpClass ops = parse_op_class(parser, true);
        lexer_expect(lexer, ')', "'|' or ')'");
        return parse_call(parser, ops, start);
    }
    Pattern *pattern = parse_clauses(parser, parse_pattern(parser));
    lexer_expect(lexer, ')', "')'");
    return pattern;
}

static Datum parse_number_list(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    LIST(Datum) numbers = {0};
    while (!lexer_accept(lexer, ']')) {
        if (numbers.count > 0)
            lexer_expect(lexer, ',', "',' or ']'");
        Datum number;
        if (!parse_number(parser, &number))
            lexer_expected(lexer, "a number");
        LIST_PUSH(lexer->worker, numbers, number);
    }
    return datum_list(numbers.at, numbers.count);
}

static Pattern *constant_pattern(Parser *parser, Datum literal)
{
    Lexer *lexer = &parser->lexer;
    Pattern *pattern = new_pattern(parser, PATTERN_CONSTANT, NULL);
    pattern->literal = lasting_copy(lexer->worker, &literal, 1, sizeof literal);
    if (lexer_accept(lexer, '~')) {
        if (lexer->kind != TOKEN_NUMBER)
            lexer_expected(lexer, "a tolerance");
        Datum tolerance = lexer_literal(lexer);
        pattern->tolerance =
            tolerance.kind == DATUM_REAL ? tolerance.real : (double)tolerance.number;
        lexer_next(lexer);
    }
    return pattern;
}

static Pattern *parse_input(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    Pattern *pattern = new_pattern(parser, PATTERN_INPUT, NULL);
    lexer_next(lexer);
    if (lexer->kind == TOKEN_STRING) {
        pattern->name = text_in(lexer_literal(lexer));
        lexer_next(lexer);
    }
    lexer_expect(lexer, ')', "the input's name in quotes, then ')'");
    return pattern;
}

static Pattern *parse_dominator(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    lexer_next(lexer);
    Pattern *parent = parse_pattern(parser);
    lexer_expect(lexer, ',', "',' and the pattern of the path");
    Variable *outside = parser->variables; /* the path matches many times, so it binds nothing */
    Pattern *path = parse_pattern(parser);
    parser->variables = outside;
    lexer_expect(lexer, ',', "',' and the pattern of the child");
    parent->next = path;
    path->next = parse_pattern(parser);
    lexer_expect(lexer, ')', "')'");
    return new_pattern(parser, PATTERN_DOMINATOR, parent);
}

static Pattern *parse_word(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    if (lexer_accept_word(lexer, STR("const")))
        return new_pattern(parser, PATTERN_CONSTANT, NULL);
    if (lexer_accept_word(lexer, STR("none")))
        return new_pattern(parser, PATTERN_ABSENT, NULL);
    bool called = call_follows(lexer);
    if (lexer_peek(lexer) == '(') {
        if (lexer_accept_word(lexer, STR("input")))
            return parse_input(parser);
        if (lexer_accept_word(lexer, STR("dominates")))
            return parse_dominator(parser);
    }
    const Definition *named = find_definition(parser, KIND(DEFINED_PATTERN));
    if (named && (called || named->parameter_count == 0))
        return parse_named(parser, named);
    if (str_is(lexer->text, "Constant"))
        lexer_fail(lexer, start, "a Constant node is a constant like any other; write 'const'");
    if (called || at_op_name(parser))
        return parse_call(parser, parse_op_class(parser, false), start);
    Pattern *pattern = new_pattern(parser, PATTERN_NAME, NULL);
    pattern->slot = parse_variable(parser, ROLE_VALUE);
    if (pattern->slot == NO_SLOT)
        pattern->kind = PATTERN_ANY;
    return pattern;
}

static Pattern *parse_primary(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    Datum number;
    if (parse_number(parser, &number))
        return constant_pattern(parser, number);
    if (lexer->kind == TOKEN_NAME)
        return parse_word(parser);
    if (lexer->kind == '(')
        return parse_parenthesized(parser);
    if (lexer_accept(lexer, '['))
        return constant_pattern(parser, parse_number_list(parser));
    if (lexer->kind != '@' && !at_op_name(parser))
        lexer_expected(lexer, "a pattern");
    return parse_call(parser, parse_op_class(parser, false), start);
}

static Pattern *parse_unary(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    if (at_negation(parser)) {
        lexer_next(lexer);
        parser_enter(parser);
        Parser outside = *parser; /* what does not match binds nothing */
        Pattern *negated = parse_unary(parser);
        parser->variables = outside.variables;
        parser->anchor = outside.anchor;
        parser_leave(parser);
        return spanning(parser, new_pattern(parser, PATTERN_NOT, negated), start);
    }
    Pattern *pattern = spanning(parser, parse_primary(parser), start);
    if (!lexer_accept(lexer, ':'))
        return pattern;
    pattern = new_pattern(parser, PATTERN_TYPED, pattern);
    pattern->type = parse_type_pattern(parser);
    return spanning(parser, pattern, start);
}

static Pattern *parse_joined(Parser *parser, PatternKind kind)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    Pattern *first = NULL, *last = NULL;
    do {
        Pattern *part =
            kind == PATTERN_EITHER ? parse_joined(parser, PATTERN_BOTH) : parse_unary(parser);
        if (last)
            last->next = part;
        else
            first = part;
        last = part;
    } while (lexer_accept(lexer, kind == PATTERN_EITHER ? '|' : '&'));
    return first == last ? first : spanning(parser, new_pattern(parser, kind, first), start);
}

static bool at_naming(const Lexer *lexer)
{
    if (lexer->kind != TOKEN_NAME || lexer_peek(lexer) != '=')
        return false;
    Lexer ahead = *lexer;
    lexer_next(&ahead);
    return ahead.kind == '=';
}

Pattern *parse_pattern(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *start = lexer->text.at;
    Pattern *pattern;
    parser_enter(parser);
    if (at_naming(lexer)) {
        uint16_t slot = parse_variable(parser, ROLE_NODE);
        lexer_next(lexer);
        pattern = spanning(parser, new_pattern(parser, PATTERN_NAME, parse_pattern(parser)), start);
        pattern->slot = slot;
    } else {
        pattern = parse_joined(parser, PATTERN_EITHER);
    }
    parser_leave(parser);
    return pattern;
}
