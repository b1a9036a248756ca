/* Parses the statements of a rule file into a library. */
#include "optimizer/pattern/syntax/parser.h"

typedef struct RuleFile {
    Parser parser;
    Library *library;
    Str topic;
} RuleFile;

static void start_statement(Parser *parser)
{
    *parser = (Parser){parser->lexer, parser->library, parser->reading, .visible = UINT32_MAX,
                       .anchor = NO_SLOT};
    add_variable(parser, STR("root"), new_slot(parser), ROLE_NODE);
}

/* A name alone matches everything. With a capital, it is far more likely a mistyped op. */
static void refuse_mistyped_op(const Parser *parser, const Pattern *pattern)
{
    Str name = pattern->text;
    if (pattern->kind == PATTERN_NAME && !pattern->parts && name.size > 1 && is_capital(name.at[0]))
        require_known_op(parser, &(OpName){.name = name}, KIND(DEFINED_PATTERN));
}

/* The sums of a height of `a` and one of `b`. */
static uint32_t stacked(uint32_t a, uint32_t b)
{
    uint32_t sums = 0;
    for (; b; b &= b - 1)
        sums |= a << __builtin_ctz(b);
    return sums;
}

/* How many calls above the value in `slot` the pattern may match: a bit for each height. */
static uint32_t heights_above(const Pattern *pattern, uint16_t slot, uint32_t *steps_left)
{
    enum { OPEN = 0x1FF }; /* a repeat or a dominator's path is followed for up to 8 calls */
    if (*steps_left == 0)
        return OPEN;
    --*steps_left;
    uint32_t heights = pattern->kind == PATTERN_NAME && pattern->slot == slot;
    for (const Pattern *part = pattern->parts; part; part = part->next) {
        uint32_t inner = heights_above(part, slot, steps_left);
        if (inner && part->kind == PATTERN_ARGUMENT)
            inner = stacked(inner, heights_above(pattern->parts, part->slot, steps_left));
        bool skipped =
            pattern->kind == PATTERN_EITHER && part->parts && part->parts->kind == PATTERN_SAME;
        if (skipped) /* the call of `Op?` or `Op*`, whose first operand is the other arm */
            inner = stacked(inner | heights_above(part->next, slot, steps_left) << 1,
                            part->parts->same == pattern ? OPEN : 1);
        heights |= inner;
    }
    if (pattern->kind == PATTERN_CALL)
        return stacked(heights << 1, pattern->call->regroups ? OPEN : 1);
    return pattern->kind == PATTERN_DOMINATOR ? stacked(heights, OPEN) : heights;
}

static Pattern *parse_further_root(Parser *parser)
{
    parser->shared_slots = parser->slot_count;
    parser->anchor = NO_SLOT;

    Pattern *root = new_pattern(parser, PATTERN_ROOT, parse_pattern(parser));
    if (parser->anchor == NO_SLOT)
        lexer_fail(&parser->lexer, root->parts->text.at,
                   "this root must share the name of a value with an earlier one");
    root->slot = parser->anchor;
    root->heights = heights_above(root->parts, root->slot, &(uint32_t){MAX_RULE_SIZE});
    root->text = root->parts->text;
    return root;
}

/* Returns the number of roots. */
static uint32_t parse_left_side(Parser *parser, Rule *rule, bool several)
{
    Lexer *lexer = &parser->lexer;
    Pattern *first = parse_pattern(parser), *last = first;
    refuse_mistyped_op(parser, first);
    uint32_t count = 1;
    for (; several && lexer_accept(lexer, ','); count++) {
        if (count == MAX_ROOTS)
            lexer_fail(lexer, lexer->text.at, "a rule has at most %d roots", MAX_ROOTS);
        Pattern *root = parse_further_root(parser);
        last->next = root;
        last = root;
    }
    rule->facts.several_roots = count > 1;
    rule->pattern =
        parse_clauses(parser, count > 1 ? new_pattern(parser, PATTERN_BOTH, first) : first);
    return count;
}

static Rule *start_rule(Parser *parser, Str name, Str topic, const char *start)
{
    Rule *rule = NEW(parser->lexer.worker, Rule, 1);
    rule->facts = (RuleFacts){name, topic, .builtin = parser->reading != READ_USER};
    rule->source = parser->lexer.source;
    rule->text.at = start;
    return rule;
}

static const Rule *finish_rule(const Parser *parser, Rule *rule)
{
    rule->slot_count = parser->slot_count;
    rule->text = lexer_since(&parser->lexer, rule->text.at);
    if (!is_thorough(parser))
        return rule;
    Str *names = NEW(parser->lexer.worker, Str, rule->slot_count);
    for (const Variable *variable = parser->variables; variable; variable = variable->earlier)
        names[variable->slot] = variable->name;
    rule->names = names;
    return rule;
}

/* Defines the name of a rule, a composite or a target. Only rules of other files may share it. */
static Str parse_title(RuleFile *file, DefinitionKind kind, uint32_t index)
{
    Parser *parser = &file->parser;
    Lexer *lexer = &parser->lexer;
    if (lexer->kind != TOKEN_NAME)
        lexer_expected(lexer, "a name");
    lexer_widen_name(lexer);
    Str name = lexer->text;
    if (is_thorough(parser)) {
        const Definition *earlier = find_definition(parser, KIND(kind));
        if (earlier && (kind != DEFINED_RULE || earlier->source == lexer->source))
            lexer_fail(lexer, name.at, "the name '%.100s' is taken",
                       str_shown(lexer->worker, name));
        library_define(lexer->worker, file->library,
                       (Definition){name, kind, .source = lexer->source, .index = index});
    }
    lexer_next(lexer);
    return name;
}

static Hint *parse_hint(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    if (lexer->kind != TOKEN_NAME)
        lexer_expected(lexer, "a name of the pattern");
    const Variable *variable = find_variable(parser, lexer->text);
    if (!variable)
        variable = add_variable(parser, lexer->text, new_slot(parser), ROLE_LOCAL);
    lexer_next(lexer);
    Hint *hint = parser_new(parser, sizeof *hint);
    hint->is_value = variable->role != ROLE_DATUM;
    hint->slot = variable->slot;
    if (!lexer_accept(lexer, '='))
        lexer_expect(lexer, ':', "':' and a type or a value");
    if (variable->role != ROLE_DATUM && find_definition(parser, KIND(DEFINED_DTYPE)))
        hint->type = parse_type_pattern(parser);
    if (!hint->type || lexer_accept(lexer, '='))
        hint->value = parse_expression(parser);
    return hint;
}

static void parse_examples(Parser *parser, Rule *rule)
{
    Lexer *lexer = &parser->lexer;
    const Example **link = &rule->examples;
    while (lexer_accept_word(lexer, STR("example"))) {
        Example *example = parser_new(parser, sizeof *example);
        const Hint **hints = &example->hints;
        do {
            Hint *hint = parse_hint(parser);
            *hints = hint;
            hints = &hint->next;
        } while (lexer_accept(lexer, ','));
        *link = example;
        link = &example->next;
    }
}

static const char *const stage_marks[STAGE_COUNT] = {
    [STAGE_ONCE] = "once", [STAGE_FUSE] = "fuse", [STAGE_LOWER] = "lower"};

/* The stage that the current word names, or STAGE_SIMPLIFY. */
static RuleStage marked_stage(const Lexer *lexer)
{
    for (RuleStage stage = 0; stage < STAGE_COUNT; stage++)
        if (stage_marks[stage] && lexer_is_word(lexer, str_of(stage_marks[stage])))
            return stage;
    return STAGE_SIMPLIFY;
}

static void parse_marks(Lexer *lexer, RuleFacts *facts)
{
    for (; !lexer_accept(lexer, ':'); lexer_next(lexer)) {
        RuleStage stage = marked_stage(lexer);
        if (lexer_is_word(lexer, STR("exact")))
            facts->exact = true;
        else if (lexer_is_word(lexer, STR("unrounded")))
            facts->unrounded = true;
        else if (lexer_is_word(lexer, STR("optional")))
            facts->optional = true;
        else if (stage == STAGE_SIMPLIFY)
            lexer_expected(lexer, "'exact', 'optional', 'once', 'fuse', 'lower' or ':'");
        else if (facts->stage != STAGE_SIMPLIFY && facts->stage != stage)
            lexer_fail(lexer, lexer->text.at, "a rule belongs to one stage");
        else
            facts->stage = stage;
    }
}

/* A pass has no right side: the helper of its name rewrites the root. */
static const Expression *run_of_pass(Parser *parser, Str name)
{
    Expression *root = parser_new(parser, sizeof *root), *call = parser_new(parser, sizeof *call);
    *root = (Expression){EXPRESSION_MATCHED, .slot = ROOT_SLOT};
    *call = (Expression){EXPRESSION_FUNCTION, .parts = root};
    call->definition = library_find(parser->library, name, KIND(DEFINED_HELPER), parser->visible);
    if (!call->definition || call->definition->parameter_count != 1)
        lexer_fail(&parser->lexer, name.at, "no helper of this name takes the root");
    return call;
}

static void parse_sides(Parser *parser, Rule *rule)
{
    Lexer *lexer = &parser->lexer;
    uint32_t root_count = parse_left_side(parser, rule, rule->kind == RULE_EQUATION);
    if (root_count > 1 && rule->facts.builtin && rule->facts.stage == STAGE_SIMPLIFY)
        rule->facts.stage = STAGE_SIBLINGS;
    if (rule->kind == RULE_PASS)
        rule->replacements = run_of_pass(parser, rule->facts.name);
    if (rule->kind != RULE_EQUATION)
        return;
    lexer_expect(lexer, TOKEN_ARROW, "'=>' and the replacement");
    const Expression **link = &rule->replacements;
    for (uint32_t root = 0; root < root_count; root++) {
        if (root > 0)
            lexer_expect(lexer, ',', "',' and a replacement for the next root");
        Expression *replacement = parse_expression(parser);
        *link = replacement;
        link = &replacement->next;
    }
}

static void parse_rule(RuleFile *file, const char *start, RuleKind kind)
{
    Parser *parser = &file->parser;
    Lexer *lexer = &parser->lexer;
    Rule *rule = start_rule(parser, parse_title(file, DEFINED_RULE, 0), file->topic, start);
    rule->kind = kind;
    rule->facts.exact = kind == RULE_HOLD;
    parse_marks(lexer, &rule->facts);
    if (parser->reading == READ_HEADINGS) {
        rule->heading = (Heading){file->library, .index = file->library->rules.count,
                                  .visible = file->library->definition_count};
        lexer_skip_statement(lexer);
    } else {
        parse_sides(parser, rule);
        parse_examples(parser, rule);
    }
    LIST_PUSH(lexer->worker, file->library->rules, finish_rule(parser, rule));
}

const Rule *rule_completed(Worker *worker, const Rule *heading)
{
    ScratchMark mark = scratch_mark(worker);
    Str name = heading->facts.name;
    Parser parser = {lexer_at(worker, heading->source, name.at + name.size),
                     heading->heading.library, READ_COMPLETION};
    start_statement(&parser);
    parser.visible = heading->heading.visible;
    Rule *rule = start_rule(&parser, name, heading->facts.topic, heading->text.at);
    rule->kind = heading->kind;
    rule->facts.exact = heading->facts.exact;
    parse_marks(&parser.lexer, &rule->facts);
    parse_sides(&parser, rule);
    scratch_reset(worker, mark);
    return finish_rule(&parser, rule);
}

static void parse_composite(RuleFile *file, const char *start)
{
    Parser *parser = &file->parser;
    Str name = parse_title(file, DEFINED_COMPOSITE, file->library->composites.count);
    Rule *rule = start_rule(parser, name, file->topic, start);
    lexer_expect(&parser->lexer, ':', "':'");
    parse_left_side(parser, rule, false);
    LIST_PUSH(parser->lexer.worker, file->library->composites, finish_rule(parser, rule));
}

/* The composite that the current item of a target names, which is consumed; or NULL. */
static const Definition *accept_composite(Parser *parser)
{
    Parser ahead = *parser;
    if (ahead.lexer.kind != TOKEN_NAME)
        return NULL;
    lexer_widen_name(&ahead.lexer);
    const Definition *composite = find_definition(&ahead, KIND(DEFINED_COMPOSITE));
    lexer_next(&ahead.lexer);
    if (!composite || (ahead.lexer.kind != ',' && ahead.lexer.kind != ';'))
        return NULL;
    *parser = ahead;
    return composite;
}

/* A back end supports nodes, not values: an op that selects no output takes all of them. */
static Pattern *with_all_outputs(Parser *parser, const Pattern *pattern)
{
    Pattern *copy = new_pattern(parser, pattern->kind, NULL);
    *copy = *pattern;
    if (pattern->kind == PATTERN_CALL && pattern->call->output == OUTPUT_PLAIN) {
        CallPattern *call = lasting_copy(parser->lexer.worker, pattern->call, 1, sizeof *call);
        call->output = OUTPUT_ALL;
        copy->call = call;
    } else if (pattern->kind == PATTERN_EITHER) {
        const Pattern **link = &copy->parts;
        for (const Pattern *arm = pattern->parts; arm; arm = arm->next) {
            Pattern *widened = with_all_outputs(parser, arm);
            *link = widened;
            link = &widened->next;
        }
    } else if (pattern->parts &&
               (pattern->kind == PATTERN_GUARDED || pattern->kind == PATTERN_NAME)) {
        copy->parts = with_all_outputs(parser, pattern->parts);
    }
    return copy;
}

static const Rule *parse_supported(RuleFile *file, Str target)
{
    Parser *parser = &file->parser;
    start_statement(parser);
    Rule *rule = start_rule(parser, target, file->topic, parser->lexer.text.at);
    parse_left_side(parser, rule, false);
    if (rule->pattern->kind == PATTERN_NAME && !rule->pattern->parts)
        require_known_op(parser, &(OpName){.name = rule->pattern->text}, KIND(DEFINED_COMPOSITE));
    rule->pattern = with_all_outputs(parser, rule->pattern);
    return finish_rule(parser, rule);
}

static void parse_target(RuleFile *file)
{
    Lexer *lexer = &file->parser.lexer;
    LIST(const Rule *) patterns = {0};
    LIST(uint32_t) composites = {0};
    Str name = parse_title(file, DEFINED_TARGET, 0);
    lexer_expect(lexer, ':', "':'");
    do {
        if (str_is(lexer->text, "Constant")) { /* constants go wherever they are read */
            lexer_next(lexer);
            continue;
        }
        const Definition *composite = accept_composite(&file->parser);
        if (composite)
            LIST_PUSH(lexer->worker, composites, composite->index);
        else
            LIST_PUSH(lexer->worker, patterns, parse_supported(file, name));
    } while (lexer_accept(lexer, ','));
    LIST_PUSH(lexer->worker, file->library->targets,
              (Target){name, patterns.at, patterns.count, composites.at, composites.count});
}

static void parse_declaration(RuleFile *file)
{
    Lexer *lexer = &file->parser.lexer;
    const OpName *op = parse_op_name(&file->parser);
    OpDeclaration declaration = {op->domain, op->name};
    for (bool more = lexer_accept(lexer, ':'); more; more = lexer_accept(lexer, ',')) {
        if (lexer_accept_word(lexer, STR("commutative")))
            declaration.commutative = true;
        else if (lexer_accept_word(lexer, STR("pure")))
            declaration.pure = true;
        else
            lexer_expected(lexer, "'commutative' or 'pure'");
    }
    LIST_PUSH(lexer->worker, file->library->declarations, declaration);
}

/* The names are looked up when the rules run, since they may be those of other files. */
static void parse_switches(RuleFile *file, bool enables)
{
    Lexer *lexer = &file->parser.lexer;
    do {
        if (lexer->kind != TOKEN_NAME)
            lexer_expected(lexer, "the name of a rule or a topic");
        lexer_widen_name(lexer);
        LIST_PUSH(lexer->worker, file->library->switches,
                  (RuleSwitch){lexer->text, enables, lexer->source});
        lexer_next(lexer);
    } while (lexer_accept(lexer, ','));
}

/* Its uses read the rest. */
static void skim_definition(Parser *parser, Definition *definition)
{
    Lexer *lexer = &parser->lexer;
    for (; lexer->kind != '='; lexer_next(lexer))
        definition->parameter_count += lexer->kind == TOKEN_NAME;
    lexer_skip_statement(lexer);
}

static void parse_definition(RuleFile *file, DefinitionKind kind)
{
    Parser *parser = &file->parser;
    Lexer *lexer = &parser->lexer;
    Definition definition = {parse_name(parser, "a name"), kind, .source = lexer->source};
    definition.start = lexer->text.at;
    if (kind == DEFINED_CLASS) {
        lexer_expect(lexer, '=', "'='");
        definition.ops = parse_op_class(parser, true);
    } else if (parser->reading == READ_HEADINGS) {
        skim_definition(parser, &definition);
    } else if (kind == DEFINED_FUNCTION) {
        parse_function_definition(parser, &definition);
    } else {
        parse_pattern_definition(parser, NULL, &definition.parameter_count);
    }
    library_define(lexer->worker, file->library, definition);
}

static void parse_statement(RuleFile *file)
{
    Lexer *lexer = &file->parser.lexer;
    const char *start = lexer->text.at;
    start_statement(&file->parser);
    if (lexer_accept_word(lexer, STR("rule")))
        parse_rule(file, start, RULE_EQUATION);
    else if (file->parser.reading != READ_USER && lexer_accept_word(lexer, STR("pass")))
        parse_rule(file, start, RULE_PASS);
    else if (file->parser.reading != READ_USER && lexer_accept_word(lexer, STR("hold")))
        parse_rule(file, start, RULE_HOLD);
    else if (lexer_accept_word(lexer, STR("pattern")))
        parse_definition(file, DEFINED_PATTERN);
    else if (lexer_accept_word(lexer, STR("let")))
        parse_definition(file, DEFINED_FUNCTION);
    else if (lexer_accept_word(lexer, STR("ops")))
        parse_definition(file, DEFINED_CLASS);
    else if (lexer_accept_word(lexer, STR("op")))
        parse_declaration(file);
    else if (lexer_accept_word(lexer, STR("composite")))
        parse_composite(file, start);
    else if (lexer_accept_word(lexer, STR("target")))
        parse_target(file);
    else if (lexer_accept_word(lexer, STR("enable")))
        parse_switches(file, true);
    else if (lexer_accept_word(lexer, STR("skip")))
        parse_switches(file, false);
    else
        lexer_expected(
            lexer,
            "'rule', 'pattern', 'let', 'ops', 'op', 'composite', 'target', 'enable' or 'skip'");
    if (!lexer_accept(lexer, ';')) {
        if (lexer->text.at > lexer->consumed + strcspn(lexer->consumed, "\r\n"))
            lexer_fail(lexer, lexer->consumed, "expected ';'");
        lexer_expected(lexer, "';'");
    }
}

void library_parse(Worker *worker, Library *library, const RuleSource *source, Str topic,
                   Reading reading)
{
    RuleFile file = {{lexer_at(worker, source, source->text.at), library, reading}, library, topic};
    while (file.parser.lexer.kind != TOKEN_END) {
        ScratchMark mark = scratch_mark(worker);
        parse_statement(&file);
        scratch_reset(worker, mark);
    }
}

const Rule *library_parse_pattern(Worker *worker, const Library *library, const RuleSource *source)
{
    Parser parser = {lexer_at(worker, source, source->text.at), library, READ_USER};
    start_statement(&parser);
    Rule *rule = start_rule(&parser, STR("pattern"), (Str){0}, parser.lexer.text.at);
    parse_left_side(&parser, rule, true);
    lexer_accept(&parser.lexer, ';');
    lexer_expect(&parser.lexer, TOKEN_END, "the end of the pattern");
    return finish_rule(&parser, rule);
}
