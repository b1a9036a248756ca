/* Reads notes, types and tensors. */
#include "io/text/parser.h"

enum { LARGEST_TYPED = 1024 }; /* bytes; ONNX output holds larger tensors as raw data */

Properties parse_properties(Scanner *scanner)
{
    Properties properties = {0};
    expect(scanner, '[');
    while (more_items(scanner, properties.count, ']')) {
        Str key = scan_string(scanner);
        expect(scanner, ':');
        LIST_PUSH(scanner->worker, properties, (Property){key, scan_string(scanner)});
    }
    return properties;
}

static void parse_note_field(Scanner *line, Note *note, Extras *extras)
{
    if (accept_key(line, "name")) {
        note->name = scan_string(line);
    } else if (accept_key(line, "denotation")) {
        note->denotation = scan_string(line);
    } else if (accept_key(line, "doc_string")) {
        extras->doc = scan_string(line);
    } else if (accept_key(line, "metadata_props")) {
        Properties metadata = parse_properties(line);
        extras->metadata = metadata.at;
        extras->metadata_count = metadata.count;
    } else if (accept_key(line, "unknown")) {
        extras->unknown = scan_string(line);
    } else {
        fail_expected(line, "a field of a note, such as doc_string or metadata_props");
    }
}

Note parse_note(const Scanner *scanner, const char *target)
{
    Scanner line;
    if (!scanner->notes || !find_note(scanner, target, &line))
        return (Note){0};
    Note note = {.present = true};
    Extras extras = {0};
    while (line.at < line.end) {
        parse_note_field(&line, &note, &extras);
        accept(&line, ',');
    }
    if (extras.doc.at || extras.metadata_count > 0 || extras.unknown.at)
        note.extras = lasting_copy(scanner->worker, &extras, 1, sizeof extras);
    return note;
}

bool at_type(const Scanner *scanner)
{
    return is_type_word(peek_word(scanner));
}

static Dtype parse_dtype(Scanner *scanner)
{
    Str word = peek_word(scanner);
    Dtype dtype = dtype_named(word);
    if (dtype == DTYPE_UNKNOWN && !str_is(word, "undefined")) {
        Suggestion suggestion = {word};
        for (Dtype known = 1; known < DTYPE_COUNT; known++)
            suggestion_offer(&suggestion, str_of(dtype_facts(known)->name));
        fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT, "expected an element type%s",
                suggestion_text(scanner->worker, &suggestion));
    }
    scanner_move(scanner, word.at + word.size);
    return dtype;
}

static DimRecord parse_dim(Scanner *scanner)
{
    Note note = parse_note(scanner, "dim");
    DimRecord dim = {.denotation = note.denotation, .extras = note.extras};
    if (at_name(scanner)) {
        dim.name = scan_name(scanner, "a dim");
    } else if (!accept(scanner, '?')) {
        dim.has_value = true;
        dim.value = scan_int64(scanner);
    }
    return dim;
}

/* `float` is a scalar, `float[]` has no known rank, and `float[N,3]` has two dims. */
static void parse_tensor_type(Scanner *scanner, TypeRecord *type)
{
    type->dtype = parse_dtype(scanner);
    type->has_shape = true;
    if (!accept(scanner, '['))
        return;
    DimRecord dims[MAX_RANK];
    while (more_items(scanner, type->rank, ']')) {
        if (type->rank == MAX_RANK)
            fail_at(scanner, scanner->at, REGRAFT_ERROR_LIMIT, "the limit on rank is %d", MAX_RANK);
        dims[type->rank++] = parse_dim(scanner);
    }
    type->has_shape = type->rank > 0;
    type->dims = lasting_copy(scanner->worker, dims, type->rank, sizeof *dims);
}

static TypeRecordKind accept_type_kind(Scanner *scanner)
{
    for (TypeRecordKind kind = DECLARED_SPARSE; kind <= DECLARED_MAP; kind++)
        if (accept_word(scanner, type_kind_word(kind)))
            return kind;
    return DECLARED_TENSOR;
}

static Str parse_opaque_part(Scanner *scanner)
{
    Str last = {0};
    Str before = at_name(scanner) ? scan_dotted(scanner, "a name", &last) : last;
    if (before.size == 0)
        return last;
    return str_format(scanner->worker, "%.*s.%.*s", (int)before.size, before.at, (int)last.size,
                      last.at);
}

/* `()`, `(name)` or `(domain, name)` */
static const Extras *parse_opaque_type(Scanner *scanner)
{
    expect(scanner, '(');
    OpaqueType type = {.name = parse_opaque_part(scanner)};
    if (accept(scanner, ','))
        type = (OpaqueType){type.name, parse_opaque_part(scanner)};
    expect(scanner, ')');
    Extras *extras = NEW(scanner->worker, Extras, 1);
    extras->unknown = opaque_type_encode(scanner->worker, type);
    return extras;
}

static TypeRecord parse_nested_type(Scanner *scanner, unsigned depth)
{
    if (depth == MAX_NESTING)
        fail_at(scanner, scanner->at, REGRAFT_ERROR_LIMIT, "types nest deeper than the limit of %d",
                MAX_NESTING);
    Note note = parse_note(scanner, "type");
    TypeRecord type = {.denotation = note.denotation, .extras = note.extras};
    if (note.present && !at_type(scanner))
        return type;
    if (accept_word(scanner, "opaque")) {
        type.extras = parse_opaque_type(scanner);
        return type;
    }
    type.kind = accept_type_kind(scanner);
    if (type.kind == DECLARED_TENSOR) {
        parse_tensor_type(scanner, &type);
        return type;
    }
    expect(scanner, '(');
    if (type.kind == DECLARED_MAP) {
        type.dtype = parse_dtype(scanner);
        expect(scanner, ',');
    }
    if (type.kind == DECLARED_SPARSE) {
        parse_tensor_type(scanner, &type);
    } else if (peek(scanner) != ')' || parse_note(scanner, "type").present) {
        TypeRecord element = parse_nested_type(scanner, depth + 1);
        type.element = lasting_copy(scanner->worker, &element, 1, sizeof element);
    }
    expect(scanner, ')');
    return type;
}

TypeRecord parse_type(Parser *parser)
{
    return parse_nested_type(&parser->scanner, 0);
}

/* A word that stands alone is a name, even if it could start a type. A word before a name or a
 * shape is a type, even if it is misspelled. */
static bool value_has_type(const Scanner *scanner)
{
    Str word = peek_word(scanner);
    Scanner ahead = *scanner;
    scanner_move(&ahead, word.at + word.size);
    bool alone = !at_name(&ahead) && peek(&ahead) != '[' && peek(&ahead) != '(';
    return (word.size > 0 && !alone) || parse_note(scanner, "type").present;
}

ValueRecord parse_value(Parser *parser)
{
    ValueRecord value = {.extras = parse_note(&parser->scanner, "value").extras};
    if (value_has_type(&parser->scanner)) {
        TypeRecord type = parse_type(parser);
        value.type = lasting_copy(parser->worker, &type, 1, sizeof type);
    }
    value.name = scan_name(&parser->scanner, "a value's name");
    return value;
}

static Ints fixed_dims(Parser *parser, const TypeRecord *type, TypeRecordKind kind)
{
    bool fixed = type && type->kind == kind && type->has_shape;
    int64_t *dims = NEW(parser->worker, int64_t, fixed ? type->rank : 0);
    for (uint32_t axis = 0; fixed && axis < type->rank; axis++) {
        dims[axis] = type->dims[axis].value;
        fixed = type->dims[axis].has_value && dims[axis] >= 0;
    }
    if (!fixed)
        fail_at(&parser->scanner, parser->scanner.at, REGRAFT_ERROR_FORMAT,
                "these values need a tensor type whose dims are all numbers");
    return (Ints){dims, type->rank};
}

TensorRecord parse_tensor_data(Parser *parser, const TypeRecord *type, Str name)
{
    Scanner *scanner = &parser->scanner;
    Note note = parse_note(scanner, "tensor");
    Ints dims = fixed_dims(parser, type, DECLARED_TENSOR);
    TensorRecord record = {
        note.name.at ? note.name : name, {type->dtype, dims.count, dims.at}, .extras = note.extras};
    if (!tensor_size_for(type->dtype, dims, &record.tensor.size))
        fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT, "no tensor can have this type");
    if (peek(scanner) == '[' && type->dtype != DTYPE_STRING) {
        Properties entries = parse_properties(scanner);
        record.external = true;
        parser->locate(parser->worker, parser->context, &record, entries.at, entries.count);
    } else if (peek(scanner) == '.') {
        fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT,
                "the program that printed this left the tensor's values out");
    } else {
        parse_entries(scanner, &record.tensor);
        bool small = record.tensor.size <= LARGEST_TYPED && dtype_facts(type->dtype)->bits != 6;
        record.typed = small || type->dtype == DTYPE_STRING;
    }
    return record;
}

TensorRecord parse_tensor(Parser *parser)
{
    TypeRecord type = parse_type(parser);
    Str name = at_name(&parser->scanner) ? scan_name(&parser->scanner, "a name") : (Str){0};
    accept(&parser->scanner, '=');
    return parse_tensor_data(parser, &type, name);
}

SparseRecord parse_sparse_data(Parser *parser, const TypeRecord *type)
{
    Scanner *scanner = &parser->scanner;
    SparseRecord sparse = {.dims = fixed_dims(parser, type, DECLARED_SPARSE),
                           .extras = parse_note(scanner, "tensor").extras};
    expect(scanner, '{');
    sparse.values = parse_tensor(parser);
    expect(scanner, ',');
    sparse.indices = parse_tensor(parser);
    expect(scanner, '}');
    return sparse;
}
