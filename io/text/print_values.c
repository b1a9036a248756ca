#include "io/text/print_values.h"

#include "parallel/regions.h"

enum { ENTRIES_PER_LINE = 16, LINES_PER_RUN = 1024 };

void print_properties(Printer *printer, const Extras *extras)
{
    put(printer, "[");
    for (uint32_t index = 0; index < extras->metadata_count; index++) {
        put(printer, index ? ", " : "");
        put_quoted(printer, extras->metadata[index].key);
        put(printer, ": ");
        put_quoted(printer, extras->metadata[index].value);
    }
    put(printer, "]");
}

/* The first field opens the note. */
static void start_field(Printer *printer, const char *target, const char *key)
{
    put(printer, printer->in_note ? "," : NOTE_MARK);
    put(printer, printer->in_note ? "" : target);
    put(printer, " ");
    put(printer, key);
    put(printer, ": ");
    printer->in_note = true;
}

static void print_field(Printer *printer, const char *target, const char *key, Str text)
{
    if (text.at) {
        start_field(printer, target, key);
        put_quoted(printer, text);
    }
}

void print_note(Printer *printer, const char *target, NoteFields fields)
{
    if (printer->for_reading)
        return;
    print_field(printer, target, "name", fields.name);
    print_field(printer, target, "denotation", fields.denotation);
    if (fields.extras) {
        print_field(printer, target, "doc_string", fields.extras->doc);
        if (fields.extras->metadata_count > 0) {
            start_field(printer, target, "metadata_props");
            print_properties(printer, fields.extras);
        }
        if (fields.extras->unknown.size > 0)
            print_field(printer, target, "unknown", fields.extras->unknown);
    }
    if (printer->in_note)
        put_line(printer);
    printer->in_note = false;
}

static void print_dtype(Printer *printer, Dtype dtype)
{
    if (dtype < 0 || dtype >= DTYPE_COUNT)
        fail(printer->worker, REGRAFT_ERROR_FORMAT, "ONNX text has no name for element type %d",
             dtype);
    put(printer, dtype_facts(dtype)->name);
}

static void print_tensor_type(Printer *printer, const TypeRecord *type)
{
    print_dtype(printer, type->dtype);
    if (type->has_shape && type->rank == 0)
        return;
    put(printer, "[");
    for (uint32_t axis = 0; axis < type->rank; axis++) {
        const DimRecord *dim = &type->dims[axis];
        put(printer, axis ? "," : "");
        print_note(printer, "dim", (NoteFields){dim->extras, .denotation = dim->denotation});
        if (dim->has_value)
            put_signed(printer, dim->value);
        else if (dim->name.at)
            put_name(printer, dim->name);
        else
            put(printer, "?");
    }
    put(printer, "]");
}

static bool is_opaque(const TypeRecord *type, OpaqueType *opaque)
{
    return type->kind == DECLARED_NOTHING && type->extras &&
           opaque_type_decode(type->extras->unknown, opaque);
}

void print_type(Printer *printer, const TypeRecord *type)
{
    OpaqueType opaque;
    if (is_opaque(type, &opaque)) {
        print_note(printer, "type", (NoteFields){.denotation = type->denotation});
        put(printer, "opaque(");
        put_name(printer, opaque.domain);
        put(printer, ", ");
        put_name(printer, opaque.name);
        put(printer, ")");
        return;
    }
    print_note(printer, "type", (NoteFields){type->extras, .denotation = type->denotation});
    if (type->kind == DECLARED_NOTHING)
        return;
    if (type->kind == DECLARED_TENSOR) {
        print_tensor_type(printer, type);
        return;
    }
    put(printer, type_kind_word(type->kind));
    put(printer, "(");
    if (type->kind == DECLARED_MAP) {
        print_dtype(printer, type->dtype);
        put(printer, ", ");
    }
    if (type->kind == DECLARED_SPARSE)
        print_tensor_type(printer, type);
    else if (type->element)
        print_type(printer, type->element);
    put(printer, ")");
}

void print_value(Printer *printer, const ValueRecord *value)
{
    print_note(printer, "value", (NoteFields){value->extras});
    if (value->type)
        print_type(printer, value->type);
    bool typed = value->type && (value->type->kind != DECLARED_NOTHING ||
                                 is_opaque(value->type, &(OpaqueType){.name = {0}}));
    put(printer, typed ? " " : "");
    if (!typed && is_type_word(value->name))
        put_quoted(printer, value->name);
    else
        put_name(printer, value->name);
}

static void print_fixed_type(Printer *printer, Dtype dtype, Ints dims)
{
    print_dtype(printer, dtype);
    for (uint32_t axis = 0; axis < dims.count; axis++) {
        put(printer, axis ? "," : "[");
        put_signed(printer, dims.at[axis]);
    }
    put(printer, dims.count ? "]" : "");
}

typedef struct Spelling {
    Entries entries;
    const void *data;
} Spelling;

static uint64_t load_entry(const unsigned char *data, size_t index, unsigned width)
{
    size_t first = index * width;
    uint64_t bits = 0;
    for (size_t end = (first + width + 7) / 8; end > first / 8; end--)
        bits = bits << 8 | data[end - 1];
    return bits >> first % 8 & UINT64_MAX >> (64 - width);
}

static void print_entry(Printer *printer, const Spelling *spelling, size_t index)
{
    Entries entries = spelling->entries;
    if (entries.dtype == DTYPE_STRING) {
        put_quoted(printer, ((const Str *)spelling->data)[index]);
        return;
    }
    uint64_t bits = load_entry(spelling->data, index, entries.bits);
    uint64_t sign = (uint64_t)1 << (entries.bits - 1);
    if (entries.dtype == DTYPE_FLOAT || entries.dtype == DTYPE_DOUBLE)
        put_real(printer, bits, entries.bits == 64);
    else if (entries.dtype == DTYPE_INT64)
        put_signed(printer, (int64_t)((bits ^ sign) - sign));
    else
        put_unsigned(printer, bits);
}

static void print_line(Printer *printer, const void *items, size_t line)
{
    const Spelling *spelling = items;
    size_t first = line * ENTRIES_PER_LINE, count = spelling->entries.count - first;
    count = count < ENTRIES_PER_LINE ? count : ENTRIES_PER_LINE;
    if (line > 0)
        put(printer, ",");
    if (spelling->entries.count > ENTRIES_PER_LINE)
        put_line(printer);
    for (size_t at = 0; at < count; at++) {
        if (at > 0)
            put(printer, ",");
        print_entry(printer, spelling, first + at);
    }
}

static void print_entries(Printer *printer, const Tensor *tensor)
{
    ScratchMark mark = scratch_mark(printer->worker);
    Spelling spelling = {tensor_entries(tensor), tensor->data};
    if (tensor->deferred)
        spelling.data = tensor_loaded(printer->worker, tensor).data;
    put(printer, "{");
    printer->depth++;
    put_many(printer, &spelling, region_count(spelling.entries.count, ENTRIES_PER_LINE),
             LINES_PER_RUN, print_line);
    printer->depth--;
    put(printer, "}");
    tensor_release(tensor);
    scratch_reset(printer->worker, mark);
}

static void print_initializer_name(Printer *printer, Str name)
{
    put(printer, " ");
    put_name(printer, name);
    put(printer, " =");
}

void print_tensor(Printer *printer, const TensorRecord *record, bool initializer)
{
    if (record->opaque || record->tensor.dtype == DTYPE_UNKNOWN)
        fail(printer->worker, REGRAFT_ERROR_FORMAT,
             "ONNX text cannot hold tensor '%s', whose data Regraft passes on unread",
             str_shown(printer->worker, record->name));
    print_fixed_type(printer, record->tensor.dtype, tensor_dims(&record->tensor));
    NoteFields note = {record->extras};
    if (initializer) {
        print_initializer_name(printer, record->name);
    } else if (is_word(record->name)) {
        put(printer, " ");
        put_str(printer, record->name);
    } else if (record->name.size > 0) { /* onnx.parser takes no quoted name here */
        note.name = record->name;
    }
    put(printer, " ");
    print_note(printer, "tensor", note);
    print_entries(printer, &record->tensor);
}

void print_sparse(Printer *printer, const SparseRecord *sparse, bool initializer)
{
    TensorRecord values = sparse->values;
    put(printer, "sparse_tensor(");
    print_fixed_type(printer, values.tensor.dtype, sparse->dims);
    put(printer, ")");
    if (initializer) {
        print_initializer_name(printer, values.name);
        values.name = (Str){0};
    }
    put(printer, " ");
    print_note(printer, "tensor", (NoteFields){sparse->extras});
    put(printer, "{");
    print_tensor(printer, &values, false);
    put(printer, ", ");
    print_tensor(printer, &sparse->indices, false);
    put(printer, "}");
}
