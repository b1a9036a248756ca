/* The native form of tensors, types and declared values. */
#include "io/msgpack/native.h"
#include "io/msgpack/read.h"
#include "io/onnx/schema.h"

/* A smaller tensor in parts is joined at once. */
enum { WORTH_DEFERRING = 1 << 20 };

static Dtype take_dtype(Reader *reader)
{
    if (peek_kind(reader) == TOKEN_INT) {
        int64_t code = take_int(reader);
        if (code != (Dtype)code)
            fail_here(reader, "a dtype's code is out of range");
        return (Dtype)code;
    }
    Suggestion suggestion = {take_string(reader)};
    Dtype dtype = dtype_named(suggestion.typed);
    if (dtype != DTYPE_UNKNOWN)
        return dtype;
    for (dtype = DTYPE_UNKNOWN + 1; dtype < DTYPE_COUNT; dtype++)
        suggestion_offer(&suggestion, str_of(dtype_facts(dtype)->name));
    Worker *worker = reader->worker;
    fail(worker, REGRAFT_ERROR_FORMAT, "unknown dtype '%.200s'%s",
         str_shown(worker, suggestion.typed), suggestion_text(worker, &suggestion));
}

/* A tensor that is split over several bins stays in them until it is needed. */
typedef struct Parts {
    Deferred deferred;
    const Str *bins;
    uint32_t count;
    const MappedFile *file;
} Parts;

static void join_parts(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                       void *into)
{
    (void)worker;
    const Parts *parts = (const Parts *)deferred;
    for (const Str *bin = parts->bins; size > 0; bin++) {
        if (offset >= bin->size) {
            offset -= bin->size;
            continue;
        }
        size_t taken = bin->size - offset < size ? bin->size - offset : size;
        tensor_read(&(Tensor){.data = bin->at, .size = bin->size, .file = parts->file}, offset,
                    taken, into);
        into = (char *)into + taken;
        size -= taken;
        offset = 0;
    }
}

/* Joining releases what it reads. */
static void release_nothing(const Deferred *deferred)
{
    (void)deferred;
}

static void take_data(Reader *reader, Tensor *tensor)
{
    tensor->deferred = NULL;
    if (peek_kind(reader) != TOKEN_ARRAY) {
        Str data = take_string(reader);
        tensor->data = data.at;
        tensor->size = data.size;
        return;
    }
    Parts *parts = NEW(reader->worker, Parts, 1);
    *parts = (Parts){{64, join_parts, release_nothing}, .file = reader->input->source.mapped};
    parts->bins = take_strings(reader, &parts->count);
    tensor->data = NULL;
    tensor->size = 0;
    for (uint32_t index = 0; index < parts->count; index++)
        tensor->size += parts->bins[index].size;

    /* Each band starts by passing the bins before it, so there must be few. */
    if (tensor->size / WORTH_DEFERRING >= parts->count && parts->count <= SHORT_LIST &&
        parts->count > 0) {
        tensor->deferred = &parts->deferred;
        return;
    }
    char *joined = NEW(reader->worker, char, tensor->size);
    join_parts(reader->worker, &parts->deferred, 0, tensor->size, joined);
    tensor->data = joined;
}

static Ints take_dims(Reader *reader)
{
    Ints dims = take_ints(reader);
    reader_check_rank(reader, dims.count);
    return dims;
}

/* False if the key is no flag. */
static bool take_tensor_flag(Map *map, TensorRecord *record)
{
    bool *flag = key_is(map, "typed")      ? &record->typed
                 : key_is(map, "external") ? &record->external
                 : key_is(map, "located")  ? &record->located
                 : key_is(map, "opaque")   ? &record->opaque
                                           : NULL;
    if (flag)
        *flag = take_bool(map->reader);
    return flag;
}

void unpack_tensor(Reader *reader, void *record)
{
    TensorRecord *stored = record;
    Tensor *tensor = &stored->tensor;
    bool has_dtype = false;
    Ints dims = {0};
    const Str *strings = NULL;
    uint32_t string_count = 0;
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "name")) {
            stored->name = take_string(reader);
        } else if (key_is(&map, "dtype")) {
            tensor->dtype = take_dtype(reader);
            has_dtype = true;
        } else if (key_is(&map, "shape")) {
            dims = take_dims(reader);
        } else if (key_is(&map, "data")) {
            take_data(reader, tensor);
        } else if (key_is(&map, "strings")) {
            strings = take_strings(reader, &string_count);
        } else if (key_is(&map, "pad")) {
            take_string(reader);
        } else if (!take_tensor_flag(&map, stored)) {
            map_take_extra(&map);
        }
    }
    if (!has_dtype)
        fail_here(reader, "a tensor has no 'dtype'");
    if (tensor->dtype == DTYPE_STRING ? tensor->size > 0 : string_count > 0)
        fail_here(reader, "a tensor of strings has 'strings', and any other has 'data'");
    if (tensor->dtype == DTYPE_STRING)
        *tensor = (Tensor){DTYPE_STRING, .data = strings, .size = string_count * sizeof(Str)};
    tensor->rank = dims.count;
    tensor->dims = dims.at;
    stored->opaque |= tensor->dtype <= DTYPE_UNKNOWN || tensor->dtype >= DTYPE_COUNT;
    stored->extras = map_extras(&map);
    reader_finish_tensor(reader, stored);
}

static void take_sparse_part(Map *map, TensorRecord *part, uint32_t field, uint32_t *omitted)
{
    *part = (TensorRecord){0};
    unpack_tensor(map->reader, part);
    *omitted &= ~(1U << field);
}

void unpack_sparse(Reader *reader, void *record)
{
    SparseRecord *sparse = record;
    sparse->values.opaque = sparse->indices.opaque = true;
    uint32_t omitted = 1U << SPARSE_VALUES | 1U << SPARSE_INDICES;
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "values"))
            take_sparse_part(&map, &sparse->values, SPARSE_VALUES, &omitted);
        else if (key_is(&map, "indices"))
            take_sparse_part(&map, &sparse->indices, SPARSE_INDICES, &omitted);
        else if (key_is(&map, "shape"))
            sparse->dims = take_dims(reader);
        else
            map_take_extra(&map);
    }
    map.extras.omitted = omitted;
    sparse->extras = map_extras(&map);
}

static void unpack_dim(Reader *reader, void *record)
{
    DimRecord *dim = record;
    dim->has_value = peek_kind(reader) == TOKEN_INT;
    if (dim->has_value) {
        dim->value = take_int(reader);
        return;
    }
    if (peek_kind(reader) != TOKEN_MAP) {
        dim->name = take_string(reader);
        return;
    }
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "size") && peek_kind(reader) != TOKEN_MAP)
            unpack_dim(reader, dim);
        else if (key_is(&map, "denotation"))
            dim->denotation = take_string(reader);
        else
            map_take_extra(&map);
    }
    dim->extras = map_extras(&map);
}

/* False if the key is neither "dtype" nor "shape". */
static bool take_tensor_type_key(Map *map, TypeRecord *type)
{
    Reader *reader = map->reader;
    if (key_is(map, "dtype")) {
        type->dtype = take_dtype(reader);
        return true;
    }
    if (!key_is(map, "shape"))
        return false;
    type->has_shape = !take_nil(reader);
    type->rank = 0;
    if (type->has_shape)
        type->dims = take_list(reader, unpack_dim, sizeof(DimRecord), &type->rank);
    reader_check_rank(reader, type->rank);
    return true;
}

static TypeRecordKind take_type_kind(Reader *reader)
{
    Str name = take_string(reader);
    for (TypeRecordKind kind = DECLARED_NOTHING; kind <= DECLARED_MAP; kind++)
        if (str_is(name, native_type_kind(kind)))
            return kind;
    fail_here(reader, "a type's 'kind' is unknown");
}

static const Extras *take_extras(Reader *reader)
{
    Map map = take_map(reader);
    while (map_next(&map))
        map_take_extra(&map);
    return map_extras(&map);
}

void unpack_type(Reader *reader, void *record)
{
    reader_descend(reader, &reader->type_depth);
    TypeRecord *type = record;
    type->kind = DECLARED_TENSOR;
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "kind")) {
            type->kind = take_type_kind(reader);
        } else if (key_is(&map, "element")) {
            TypeRecord *element = NEW(reader->worker, TypeRecord, 1);
            unpack_type(reader, element);
            type->element = element;
        } else if (key_is(&map, "denotation")) {
            type->denotation = take_string(reader);
        } else if (key_is(&map, "kind_extras")) {
            type->kind_extras = take_extras(reader);
        } else if (key_is(&map, "shape_extras")) {
            type->shape_extras = take_extras(reader);
        } else if (!take_tensor_type_key(&map, type)) {
            map_take_extra(&map);
        }
    }
    TypeFields fields = type_fields(type->kind);
    if ((type->dtype && !fields.dtype) || (type->has_shape && !fields.shape) ||
        (type->element && !fields.element))
        fail_here(reader, "a type has a key that its kind does not take");
    type->extras = map_extras(&map);
    reader->type_depth--;
}

/* Reads "dtype" and "shape" from a stretch of a value's keys, and ignores any between them. */
static void unpack_tensor_type(Reader *reader, void *record)
{
    TypeRecord *type = record;
    type->kind = DECLARED_TENSOR;
    for (Map map = {reader, UINT32_MAX}; reader->at < reader->end && map_next(&map);)
        if (!take_tensor_type_key(&map, type))
            take_values(reader, 1);
}

void unpack_value(Reader *reader, void *record)
{
    ValueRecord *value = record;
    Str short_type = {0};
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "name")) {
            value->name = take_string(reader);
        } else if (key_is(&map, "dtype") || key_is(&map, "shape")) {
            take_values(reader, 1);
            short_type.at = short_type.at ? short_type.at : map.key_at;
            short_type.size = (size_t)(reader->at - short_type.at);
        } else if (key_is(&map, "type")) {
            value->type = reader_shared_type(reader, take_values(reader, 1), unpack_type);
        } else {
            map_take_extra(&map);
        }
    }
    if (short_type.at && value->type)
        fail_here(reader, "a value has both 'type' and 'dtype' or 'shape'");
    if (short_type.at)
        value->type = reader_shared_type(reader, short_type, unpack_tensor_type);
    value->extras = map_extras(&map);
}
