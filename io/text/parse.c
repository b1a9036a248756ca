/* Reads attributes, nodes, graphs, functions and the model, by recursive descent in one pass.
 * Names point into the text, and nodes that spell their op alike share its record. */
#include "io/text/parser.h"
#include "parallel/hash.h"

enum { NODES_PER_PROGRESS = 1 << 14, EXPECTED_OPS = 1 << 10 };

typedef LIST(Attribute) Attributes;
typedef LIST(ValueRecord) Values;

static GraphRecord parse_graph(Parser *parser);

/* Attributes */

typedef union Item {
    uint32_t float_bits;
    int64_t integer;
    Str string;
    TensorRecord tensor;
    GraphRecord graph;
    SparseRecord sparse;
    TypeRecord type;
} Item;

/* The kind of the value that comes next, for an attribute that does not state it. */
static AttributeKind guess_kind(const Parser *parser)
{
    Parser ahead = *parser;
    Scanner *scanner = &ahead.scanner;
    if (at_type(scanner)) {
        bool sparse = parse_type(&ahead).kind == DECLARED_SPARSE;
        if (!at_name(scanner) && peek(scanner) != '{' && peek(scanner) != '=')
            return ATTRIBUTE_TYPE;
        return sparse ? ATTRIBUTE_SPARSE : ATTRIBUTE_TENSOR;
    }
    if (peek(scanner) == '"') {
        scan_string(scanner);
        return peek(scanner) == '(' ? ATTRIBUTE_GRAPH : ATTRIBUTE_STRING;
    }
    if (at_name(scanner) && !is_float_word(peek_word(scanner)))
        return ATTRIBUTE_GRAPH;
    return at_real(scanner) ? ATTRIBUTE_FLOAT : ATTRIBUTE_INT;
}

static void parse_item(Parser *parser, AttributeKind kind, Item *item)
{
    switch (kind) {
    case ATTRIBUTE_FLOAT:
        item->float_bits = (uint32_t)scan_real(&parser->scanner, false);
        break;
    case ATTRIBUTE_INT:
        item->integer = scan_int64(&parser->scanner);
        break;
    case ATTRIBUTE_STRING:
        item->string = scan_string(&parser->scanner);
        break;
    case ATTRIBUTE_TENSOR:
        item->tensor = parse_tensor(parser);
        break;
    case ATTRIBUTE_GRAPH:
        item->graph = parse_graph(parser);
        break;
    case ATTRIBUTE_SPARSE: {
        TypeRecord type = parse_type(parser);
        item->sparse = parse_sparse_data(parser, &type);
        break;
    }
    default:
        item->type = parse_type(parser);
    }
}

static void parse_items(Parser *parser, Attribute *attribute)
{
    Scanner *scanner = &parser->scanner;
    const char *start = scanner->at;
    bool is_list = accept(scanner, '[');
    if (attribute->kind == ATTRIBUTE_UNDEFINED && is_list && peek(scanner) == ']')
        fail_at(scanner, start, REGRAFT_ERROR_FORMAT,
                "an empty list needs a type, as in 'axes: ints = []'");
    const AttributeSyntax *syntax =
        attribute_syntax(attribute->kind ? attribute->kind : guess_kind(parser));
    AttributeKind kind = is_list ? syntax->list : syntax->item;
    if (attribute->kind && attribute->kind != kind)
        fail_at(scanner, start, REGRAFT_ERROR_FORMAT, "an attribute of type %s takes %s",
                syntax->word, is_list ? "one value, not a list" : "a list in brackets");
    attribute->kind = kind;

    char *items = NULL;
    uint32_t capacity = 0;
    while (is_list ? more_items(scanner, attribute->count, ']') : attribute->count == 0) {
        Item item;
        parse_item(parser, syntax->item, &item);
        if (attribute->count == capacity)
            items = list_grow(parser->worker, items, &capacity, syntax->item_size);
        memcpy(items + attribute->count++ * syntax->item_size, &item, syntax->item_size);
    }
    attribute->ints = (const void *)items;
}

static AttributeKind parse_attribute_kind(Scanner *scanner)
{
    for (AttributeKind kind = ATTRIBUTE_FLOAT; kind <= ATTRIBUTE_TYPES; kind++)
        if (accept_word(scanner, attribute_syntax(kind)->word))
            return kind;
    fail_expected(scanner, "an attribute type, such as int, floats or tensor");
}

static Attribute parse_attribute(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    Attribute attribute = {.extras = parse_note(scanner, "attribute").extras};
    attribute.name = scan_name(scanner, "an attribute's name");
    if (accept(scanner, ':'))
        attribute.kind = parse_attribute_kind(scanner);
    expect(scanner, '=');
    if (accept(scanner, '@'))
        attribute.reference = scan_name(scanner, "the name of the function's attribute");
    else
        parse_items(parser, &attribute);
    return attribute;
}

/* Nodes */

static void parse_op_attributes(Parser *parser, OpRecord *op)
{
    Attributes attributes = {0};
    if (accept(&parser->scanner, '<'))
        while (more_items(&parser->scanner, attributes.count, '>'))
            LIST_PUSH(parser->worker, attributes, parse_attribute(parser));
    op->attributes = attributes.at;
    op->attribute_count = attributes.count;
}

typedef struct SpelledOp {
    Str spelling; /* up to the bracket that opens the inputs */
    OpRecord op;
} SpelledOp;

static bool spelled_alike(const void *spelling, Entry entry)
{
    return str_equal(*(const Str *)spelling, ((const SpelledOp *)entry_pointer(entry))->spelling);
}

/* The first '(' mostly opens the inputs. An op is remembered only if it did end there, so the same
 * text up to that point is the same op. */
static const OpRecord *parse_op(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    const char *bracket = memchr(scanner->at, '(', (size_t)(scanner->end - scanner->at));
    Str spelling = {scanner->at, bracket ? (size_t)(bracket - scanner->at) + 1 : 0};
    uint64_t hash = hash_bytes64(spelling.at, spelling.size, 0);
    const SpelledOp *known = entry_pointer(table_find(parser->ops, hash, spelled_alike, &spelling));
    if (known) {
        scanner_move(scanner, bracket);
        return &known->op;
    }
    SpelledOp *spelled = NEW(parser->worker, SpelledOp, 1);
    spelled->spelling = spelling;
    spelled->op.domain = scan_dotted(scanner, "an op", &spelled->op.type);
    if (accept(scanner, ':'))
        spelled->op.overload = scan_name(scanner, "the name of an overload");
    parse_op_attributes(parser, &spelled->op);
    if (scanner->at == bracket)
        table_add(parser->worker, parser->ops, hash, spelled_alike, &spelling, (Entry)spelled);
    return &spelled->op;
}

/* Pushes names up to `close`. Nothing before a comma is an omitted value, as "" is. */
static uint32_t parse_names(Parser *parser, char close)
{
    Scanner *scanner = &parser->scanner;
    uint32_t count = 0;
    for (; more_items(scanner, count, close); count++) {
        Str name = peek(scanner) == ',' ? STR("") : scan_name(scanner, "a value's name");
        LIST_PUSH(parser->worker, parser->names, name);
    }
    return count;
}

static NodeRecord parse_node(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    NodeRecord node = {.extras = parse_note(scanner, "node").extras};
    if (accept(scanner, '[')) {
        if (at_name(scanner))
            node.name = scan_name(scanner, "a node's name");
        expect(scanner, ']');
    } else if (!at_name(scanner) && peek(scanner) != ',' && peek(scanner) != '=') {
        fail_expected(scanner, "a node or '}'");
    }
    uint32_t base = parser->names.count;
    node.output_count = parse_names(parser, '=');
    node.op = parse_op(parser);
    expect(scanner, '(');
    node.input_count = parse_names(parser, ')');

    uint32_t count = node.input_count + node.output_count;
    Str *values = NEW(parser->worker, Str, count);
    for (uint32_t index = 0; index < count; index++)
        values[index] = parser->names.at[base + (index + node.output_count) % count];
    node.values = values;
    parser->names.count = base;

    if (peek(scanner) == '<' && node.op->attribute_count == 0) {
        OpRecord *op = lasting_copy(parser->worker, node.op, 1, sizeof *op);
        parse_op_attributes(parser, op);
        node.op = op;
    }
    return node;
}

static void parse_nodes(Parser *parser, GraphRecord *graph)
{
    Scanner *scanner = &parser->scanner;
    LIST(NodeRecord) nodes = {0};
    expect(scanner, '{');
    while (!accept(scanner, '}')) {
        LIST_PUSH(parser->worker, nodes, parse_node(parser));
        if (nodes.count % NODES_PER_PROGRESS == 0)
            job_progress(parser->worker, (size_t)(scanner->at - scanner->text.at),
                         scanner->text.size);
    }
    graph->nodes = nodes.at;
    graph->node_count = nodes.count;
}

/* Graphs */

/* What stands between a graph's name and its nodes. */
typedef struct Declarations {
    Values inputs, outputs, value_infos;
    LIST(TensorRecord) tensors;
    LIST(SparseRecord) sparses;
} Declarations;

static bool accept_initializer(Parser *parser, Declarations *declared, ValueRecord value)
{
    if (!accept(&parser->scanner, '='))
        return false;
    if (value.type && value.type->kind == DECLARED_SPARSE) {
        SparseRecord sparse = parse_sparse_data(parser, value.type);
        sparse.values.name = value.name;
        LIST_PUSH(parser->worker, declared->sparses, sparse);
    } else {
        LIST_PUSH(parser->worker, declared->tensors,
                  parse_tensor_data(parser, value.type, value.name));
    }
    return true;
}

static Declarations parse_declarations(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    Declarations declared = {0};
    if (accept(scanner, '(')) {
        while (more_items(scanner, declared.inputs.count, ')')) {
            ValueRecord input = parse_value(parser);
            LIST_PUSH(parser->worker, declared.inputs, input);
            accept_initializer(parser, &declared, input);
        }
    }
    if (!accept(scanner, '=') || !accept(scanner, '>'))
        fail_expected(scanner, "a signature, as in '(float x) => (float y)'");
    expect(scanner, '(');
    while (more_items(scanner, declared.outputs.count, ')'))
        LIST_PUSH(parser->worker, declared.outputs, parse_value(parser));
    if (accept(scanner, '<')) {
        for (size_t count = 0; more_items(scanner, count, '>'); count++) {
            ValueRecord value = parse_value(parser);
            if (!accept_initializer(parser, &declared, value))
                LIST_PUSH(parser->worker, declared.value_infos, value);
        }
    }
    return declared;
}

static void parse_body(Parser *parser, GraphRecord *graph, const Declarations *declared)
{
    graph->inputs = declared->inputs.at;
    graph->input_count = declared->inputs.count;
    graph->outputs = declared->outputs.at;
    graph->output_count = declared->outputs.count;
    graph->value_infos = declared->value_infos.at;
    graph->value_info_count = declared->value_infos.count;
    graph->tensors = declared->tensors.at;
    graph->tensor_count = declared->tensors.count;
    graph->sparses = declared->sparses.at;
    graph->sparse_count = declared->sparses.count;
    parse_nodes(parser, graph);
}

static GraphRecord parse_graph(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    if (parser->graph_depth++ > MAX_NESTING)
        fail_at(scanner, scanner->at, REGRAFT_ERROR_LIMIT,
                "graphs nest deeper than the limit of %d", MAX_NESTING);
    Note note = parse_note(scanner, "graph");
    Str name = scan_name(scanner, "a graph's name");
    GraphRecord graph = {note.name.at ? note.name : name, .extras = note.extras};
    Declarations declared = parse_declarations(parser);
    parse_body(parser, &graph, &declared);
    parser->graph_depth--;
    return graph;
}

/* Functions and the model */

static Opsets parse_opsets(Scanner *scanner)
{
    LIST(Opset) opsets = {0};
    expect(scanner, '[');
    while (more_items(scanner, opsets.count, ']')) {
        Str domain = scan_string(scanner);
        expect(scanner, ':');
        LIST_PUSH(scanner->worker, opsets, (Opset){domain, scan_int64(scanner)});
    }
    return (Opsets){opsets.at, opsets.count};
}

/* Extras that a header's field can be added to. */
static Extras *extended(Worker *worker, const Extras **extras)
{
    Extras *copy = NEW(worker, Extras, 1);
    if (*extras)
        *copy = **extras;
    *extras = copy;
    return copy;
}

static void parse_function_field(Scanner *scanner, FunctionRecord *function)
{
    if (accept_key(scanner, "domain"))
        function->domain = scan_string(scanner);
    else if (accept_key(scanner, "overload"))
        function->overload = scan_string(scanner);
    else if (accept_key(scanner, "opset_import"))
        function->opsets = parse_opsets(scanner);
    else if (accept_key(scanner, "doc_string"))
        extended(scanner->worker, &function->body.extras)->doc = scan_string(scanner);
    else
        fail_expected(scanner, "domain, overload, opset_import or doc_string");
}

/* `<required, optional: int = 1>` */
static void parse_function_attributes(Parser *parser, FunctionRecord *function)
{
    Scanner *scanner = &parser->scanner;
    LIST(Str) names = {0};
    Attributes defaults = {0};
    while (more_items(scanner, names.count + defaults.count, '>')) {
        Scanner before = *scanner;
        Str name = scan_name(scanner, "an attribute's name");
        if (peek(scanner) == ':' || peek(scanner) == '=') {
            *scanner = before;
            LIST_PUSH(parser->worker, defaults, parse_attribute(parser));
        } else {
            LIST_PUSH(parser->worker, names, name);
        }
    }
    function->attribute_names = names.at;
    function->attribute_name_count = names.count;
    function->defaults = defaults.at;
    function->default_count = defaults.count;
}

/* A function's inputs and outputs are bare names; their types count as value infos. */
static void move_types(Worker *worker, Values from, Values *to)
{
    for (uint32_t index = 0; index < from.count; index++) {
        if (from.at[index].type)
            LIST_PUSH(worker, *to, from.at[index]);
        from.at[index] = (ValueRecord){from.at[index].name};
    }
}

static FunctionRecord parse_function(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    FunctionRecord function = {.body.extras = parse_note(scanner, "function").extras};
    if (accept(scanner, '<'))
        for (size_t count = 0; more_items(scanner, count, '>'); count++)
            parse_function_field(scanner, &function);
    function.body.name = scan_name(scanner, "a function or the end of the text");
    if (accept(scanner, '<'))
        parse_function_attributes(parser, &function);

    const char *signature = scanner->at;
    Declarations declared = parse_declarations(parser);
    if (declared.tensors.count + declared.sparses.count > 0)
        fail_at(scanner, signature, REGRAFT_ERROR_FORMAT,
                "a function cannot have initializers; use Constant nodes");
    Values typed = {0};
    move_types(parser->worker, declared.inputs, &typed);
    move_types(parser->worker, declared.outputs, &typed);
    for (uint32_t index = 0; index < declared.value_infos.count; index++)
        LIST_PUSH(parser->worker, typed, declared.value_infos.at[index]);
    declared.value_infos = typed;
    parse_body(parser, &function.body, &declared);
    return function;
}

static void parse_model_field(Scanner *scanner, Model *model)
{
    if (accept_key(scanner, "ir_version")) {
        model->ir_version = scan_int64(scanner);
    } else if (accept_key(scanner, "opset_import")) {
        model->opsets = parse_opsets(scanner);
    } else if (accept_key(scanner, "producer_name")) {
        model->producer_name = scan_string(scanner);
    } else if (accept_key(scanner, "producer_version")) {
        model->producer_version = scan_string(scanner);
    } else if (accept_key(scanner, "domain")) {
        model->domain = scan_string(scanner);
    } else if (accept_key(scanner, "model_version")) {
        model->has_model_version = true;
        model->model_version = scan_int64(scanner);
    } else if (accept_key(scanner, "doc_string")) {
        extended(scanner->worker, &model->extras)->doc = scan_string(scanner);
    } else if (accept_key(scanner, "metadata_props")) {
        Properties metadata = parse_properties(scanner);
        Extras *extras = extended(scanner->worker, &model->extras);
        extras->metadata = metadata.at;
        extras->metadata_count = metadata.count;
    } else {
        fail_expected(scanner, "ir_version, opset_import, producer_name, producer_version, domain, "
                               "model_version, doc_string or metadata_props");
    }
}

Model *text_parse(Worker *worker, Str text, LocateData locate, void *context)
{
    Parser parser = {scanner_new(worker, text), worker, locate, context,
                     .ops = table_new(worker, EXPECTED_OPS)};
    Scanner *scanner = &parser.scanner;
    Model *model = NEW(worker, Model, 1);
    model->extras = parse_note(scanner, "model").extras;
    if (accept(scanner, '<'))
        for (size_t count = 0; more_items(scanner, count, '>'); count++)
            parse_model_field(scanner, model);
    model->graph = parse_graph(&parser);

    LIST(FunctionRecord) functions = {0};
    while (scanner->at < scanner->end)
        LIST_PUSH(worker, functions, parse_function(&parser));
    model->functions = functions.at;
    model->function_count = functions.count;
    return model;
}
