/* The parser's names: variables, definitions, ops, classes of ops and attributes. */
#include "optimizer/pattern/syntax/parser.h"

static void count_part(Parser *parser)
{
    if (++parser->size > MAX_RULE_SIZE)
        lexer_fail(&parser->lexer, parser->lexer.text.at,
                   "this statement has more than %d parts, with its named patterns spelled out",
                   MAX_RULE_SIZE);
}

void *parser_new(Parser *parser, size_t size)
{
    count_part(parser);
    return lasting_new(parser->lexer.worker, 1, size);
}

Str parse_name(Parser *parser, const char *what)
{
    Str name = parser->lexer.text;
    lexer_expect(&parser->lexer, TOKEN_NAME, what);
    return name;
}

uint16_t new_slot(Parser *parser)
{
    _Static_assert((int)MAX_RULE_SIZE < (int)NO_SLOT, "slots count as parts");
    count_part(parser);
    return (uint16_t)parser->slot_count++;
}

Variable *find_variable(const Parser *parser, Str name)
{
    Variable *variable = parser->variables;
    while (variable && !(variable->name.at[0] == name.at[0] && str_equal(variable->name, name)))
        variable = variable->earlier;
    return variable;
}

Variable *add_variable(Parser *parser, Str name, uint16_t slot, Role role)
{
    Variable *variable = SCRATCH(parser->lexer.worker, Variable, 1);
    *variable = (Variable){name, slot, role, parser->variables};
    return parser->variables = variable;
}

const Definition *find_definition(const Parser *parser, unsigned kinds)
{
    Str name = parser->lexer.text;
    const Definition *found = library_find(parser->library, name, kinds, parser->visible);
    if (found || !(kinds & KIND(DEFINED_DTYPE)) || !is_capital(name.at[0]))
        return found;
    for (Dtype dtype = DTYPE_UNKNOWN + 1; dtype < DTYPE_COUNT; dtype++) /* ONNX writes FLOAT too */
        if (lexer_is_word(&parser->lexer, str_of(dtype_facts(dtype)->name)))
            name = str_of(dtype_facts(dtype)->name);
    return library_find(parser->library, name, kinds, parser->visible);
}

static _Noreturn void refuse(const Parser *parser, const char *what, const Suggestion *suggestion)
{
    Worker *worker = parser->lexer.worker;
    lexer_fail(&parser->lexer, suggestion->typed.at, "%s '%.100s'%s", what,
               str_shown(worker, suggestion->typed), suggestion_text(worker, suggestion));
}

void refuse_name(const Parser *parser, const char *what, unsigned kinds)
{
    Suggestion suggestion = {.typed = parser->lexer.text};
    if (kinds & KIND(DEFINED_FUNCTION))
        for (const Variable *each = parser->variables; each; each = each->earlier)
            suggestion_offer(&suggestion, each->name);
    library_suggest(parser->library, kinds, &suggestion);
    refuse(parser, what, &suggestion);
}

static bool is_known_op(const Parser *parser, Str domain, Str name)
{
    if (op_find(domain, name))
        return true;
    for (uint32_t index = 0; index < parser->library->declarations.count; index++) {
        const OpDeclaration *declared = &parser->library->declarations.at[index];
        if (str_equal(declared->name, name) && domain_equal(declared->domain, domain))
            return true;
    }
    return false;
}

static bool at_dotted_name(const Lexer *lexer)
{
    const char *after = lexer->text.at + lexer->text.size;
    return after[0] == '.' && after[1] != '.';
}

bool at_op_name(const Parser *parser)
{
    const Lexer *lexer = &parser->lexer;
    if (lexer->kind != TOKEN_NAME && lexer->kind != TOKEN_STRING)
        return false;

    return at_dotted_name(lexer) ||
           (is_capital(lexer->text.at[0]) && is_known_op(parser, (Str){0}, lexer->text));
}

OpName *parse_op_name(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    OpName *op = parser_new(parser, sizeof *op);
    if (lexer->kind == TOKEN_STRING) {
        op->domain = text_in(lexer_literal(lexer));
        lexer_next(lexer);
        lexer_expect(lexer, '.', "'.' and an op after the domain");
        op->name = parse_name(parser, "an op");
    } else {
        if (lexer->kind == TOKEN_NAME && at_dotted_name(lexer))
            lexer_widen_name(lexer);
        Str whole = parse_name(parser, "an op");
        const char *dot = memrchr(whole.at, '.', whole.size);
        op->domain = (Str){whole.at, dot ? (size_t)(dot - whole.at) : 0};
        op->name = dot ? lexer_since(lexer, dot + 1) : whole;
        if (op->name.size == 0)
            lexer_expected(lexer, "an op after the domain");
    }
    op->hash = op_name_hash(op->domain, op->name);
    return op;
}

void require_known_op(const Parser *parser, const OpName *op, unsigned suggested_kinds)
{
    if (!is_thorough(parser) || !domain_is_standard(op->domain) ||
        is_known_op(parser, op->domain, op->name))
        return;
    Suggestion suggestion = {.typed = op->name};
    library_suggest(parser->library, suggested_kinds, &suggestion);
    for (const OpFamily *const *family = op_families; *family; family++)
        for (size_t row = 0; row < (*family)->count; row++)
            if (!(*family)->ops[row].domain)
                suggestion_offer(&suggestion, str_of((*family)->ops[row].name));
    if (suggestion.nearest.at)
        refuse(parser, "unknown op", &suggestion);
    const char *name = str_shown(parser->lexer.worker, op->name);
    lexer_fail(&parser->lexer, op->name.at,
               "unknown op '%.100s'; give its domain, as in com.acme.%.100s, or introduce it with "
               "'op %.100s;'",
               name, name, name);
}

void require_attribute(const Parser *parser, const OpName *op, Str name)
{
    if (!is_thorough(parser) || str_is(name, "outputs"))
        return;
    const Op *row = op_find(op->domain, op->name);
    if (!row)
        return;
    Suggestion suggestion = {.typed = name};
    for (const AttributeSpec *spec = row->attributes; spec && spec->name; spec++) {
        if (str_is(name, spec->name))
            return;
        suggestion_offer(&suggestion, str_of(spec->name));
    }
    refuse(parser, str_format(parser->lexer.worker, "%s has no attribute", row->name).at,
           &suggestion);
}

static const struct {
    const char *name;
    unsigned flags;
} flag_classes[] = {
    {"any", 0},
    {"unary", OP_UNARY},
    {"broadcasts", OP_BROADCASTS},
    {"reshapes", OP_RESHAPES},
    {"moves", OP_MOVES},
    {"reduces", OP_REDUCES},
    {"contracts", OP_CONTRACTS},
    {"commutative", OP_COMMUTATIVE},
    {"quantizes", OP_QUANTIZES},
    {"random", OP_RANDOM},
};

static OpClass named_class(const Parser *parser)
{
    const Lexer *lexer = &parser->lexer;
    if (lexer->kind != TOKEN_NAME)
        lexer_expected(lexer, "a class of ops");
    const Definition *defined = find_definition(parser, KIND(DEFINED_CLASS));
    if (defined)
        return defined->ops;
    for (size_t row = 0; row < COUNT_OF(flag_classes); row++)
        if (lexer_is_word(lexer, str_of(flag_classes[row].name)))
            return (OpClass){.flags = flag_classes[row].flags, .any = !flag_classes[row].flags};
    Suggestion suggestion = {.typed = lexer->text};
    for (size_t row = 0; row < COUNT_OF(flag_classes); row++)
        suggestion_offer(&suggestion, str_of(flag_classes[row].name));
    library_suggest(parser->library, KIND(DEFINED_CLASS), &suggestion);
    refuse(parser, "unknown class of ops", &suggestion);
}

static void join_classes(Parser *parser, OpClass *ops, OpClass more)
{
    ops->flags |= more.flags;
    ops->any |= more.any;
    if (!ops->names) {
        ops->names = more.names;
        return;
    }
    for (const OpName *name = more.names; name; name = name->next) {
        OpName *copy = parser_new(parser, sizeof *copy);
        *copy = (OpName){name->domain, name->name, name->hash, ops->names};
        ops->names = copy;
    }
}

OpClass parse_op_class(Parser *parser, bool several)
{
    OpClass ops = {0};
    do {
        if (lexer_accept(&parser->lexer, '@')) {
            join_classes(parser, &ops, named_class(parser));
            lexer_next(&parser->lexer);
        } else {
            OpName *op = parse_op_name(parser);
            require_known_op(parser, op, KIND(DEFINED_PATTERN) | KIND(DEFINED_COMPOSITE));
            op->next = ops.names;
            ops.names = op;
        }
    } while (several && lexer_accept(&parser->lexer, '|'));
    return ops;
}

bool at_negation(const Parser *parser)
{
    if (!lexer_is_word(&parser->lexer, STR("not")))
        return false;
    if (!at_op_name(parser))
        return true;
    char next = lexer_peek(&parser->lexer);
    return next == '_' || next == '@' || ((next | ' ') >= 'a' && (next | ' ') <= 'z');
}
