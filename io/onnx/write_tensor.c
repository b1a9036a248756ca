/* TensorRecord to TensorProto: the data goes where the input had it, or into the weights file. */
#include <stdio.h>

#include "io/onnx/varints.h"
#include "io/onnx/write.h"
#include "optimizer/ops/arrays/convert.h"

/* A runtime can map a tensor that starts on a page. For a small one the padding would not pay. */
enum { PAGE = 4096, WORTH_A_PAGE = 64 << 10 };

/* No operand that holds a float or two for each axis has more. */
enum { FEW_ELEMENTS = 64 };

/* Below this, a tensor costs less inline than the caller takes to find it a place. */
enum { WORTH_A_SPAN = 16 << 10 };

static bool goes_external(const ExternalData *external, const TensorRecord *record)
{
    const Tensor *tensor = &record->tensor;
    if (!external || tensor->size == 0 || tensor->dtype == DTYPE_STRING ||
        (record->opaque && record->typed))
        return false;
    if (external->spans && external->keeps_embedded)
        return tensor->size >= WORTH_A_SPAN && !record->typed;
    if (external->spans)
        return true;

    /* Shape inference cannot read shapes, axes, scales or limits from another file. */
    bool is_index = tensor->dtype == DTYPE_INT64 || tensor->dtype == DTYPE_INT32;
    if (tensor->size < LARGE_TENSOR)
        return record->external && !is_index &&
               (record->opaque || tensor_count(tensor) > FEW_ELEMENTS);
    if (is_index && is_inferred_tensor(external->inferred, record))
        return false;
    return !(record->embedded && external->keeps_embedded);
}

static void put_key(Stream *stream, const char *key, Str value)
{
    put_message(stream, TENSOR_EXTERNAL, encode_property, &(Property){str_of(key), value});
}

static void put_number_key(Stream *stream, const char *key, size_t number)
{
    char digits[24];
    put_key(stream, key, (Str){digits, (size_t)snprintf(digits, sizeof digits, "%zu", number)});
}

static bool is_same_span(const void *key, Entry entry)
{
    const Str *wanted = key, *span = entry_pointer(entry);
    return wanted->at == span->at && wanted->size == span->size;
}

Table *spans_by_address(Worker *worker, const Model *model)
{
    Table *table = table_new(worker, model->span_count);
    for (const Str *span = model->spans; span < model->spans + model->span_count; span++)
        table_add(worker, table, hash_stir(0, (uintptr_t)span->at), is_same_span, span,
                  (Entry)span);
    return table;
}

/* False unless the tensor's bytes are one of the caller's spans. */
static bool put_span(Stream *stream, const Tensor *tensor)
{
    const ExternalData *external = stream->format;
    Entry span = external->spans
                     ? table_find(external->spans, hash_stir(0, (uintptr_t)tensor->data),
                                  is_same_span, &(Str){tensor->data, tensor->size})
                     : 0;
    if (!span)
        return false;
    char location[32];
    int size = snprintf(location, sizeof location, SPAN_PREFIX "%td",
                        (const Str *)entry_pointer(span) - external->first_span);
    put_key(stream, "location", (Str){location, (size_t)size});
    return true;
}

static void put_external(Stream *stream, const Tensor *tensor)
{
    if (put_span(stream, tensor) || !stream_claim_place(stream))
        return;
    const ExternalData *external = stream->format;
    Stream *weights = external->weights;
    size_t alignment = tensor->size >= WORTH_A_PAGE ? PAGE : CACHE_LINE;
    stream_put_zeros(weights, -stream_size(weights) % alignment);
    put_key(stream, "location", external->location);
    put_number_key(stream, "offset", stream_size(weights));
    put_number_key(stream, "length", tensor->size);
    stream_put_tensor(weights, tensor, 0, tensor->size);
}

static void put_data(Stream *stream, uint32_t field, const Tensor *tensor)
{
    put_head(stream, TAG(field, WIRE_BYTES), tensor->size);
    stream_put_tensor(stream, tensor, 0, tensor->size);
}

static void encode_varints(Stream *stream, const void *record)
{
    enum { AT_ONCE = 256 };
    const Tensor *tensor = record;
    NumberField field = typed_field(tensor->dtype);
    Dtype integer = field.width == 1   ? (field.is_signed ? DTYPE_INT8 : DTYPE_UINT8)
                    : field.width == 2 ? (field.is_signed ? DTYPE_INT16 : DTYPE_UINT16)
                                       : tensor->dtype;
    for (size_t done = 0, total = tensor->size / field.width; done < total; done += AT_ONCE) {
        size_t count = total - done < AT_ONCE ? total - done : AT_ONCE;
        int64_t numbers[AT_ONCE];
        ints_load(integer, (const char *)tensor->data + done * field.width, count, numbers);
        char bytes[AT_ONCE * LONGEST_VARINT], *next = bytes;
        for (size_t index = 0; index < count; index++)
            next = varint_store(next, (uint64_t)numbers[index]);
        stream_put(stream, (Str){bytes, (size_t)(next - bytes)});
    }
}

static bool is_as_decoded(const TensorRecord *record)
{
    const Tensor *now = &record->tensor, *then = record->packed ? &record->packed->decoded : NULL;
    return then && then->data == now->data && then->size == now->size && then->dtype == now->dtype;
}

static void put_typed(Stream *stream, const TensorRecord *record)
{
    const Tensor *tensor = &record->tensor;
    NumberField field = typed_field(tensor->dtype);
    if (tensor->size == 0)
        return;
    if (tensor->dtype == DTYPE_STRING)
        put_strings(stream, TENSOR_STRINGS, tensor->data, tensor->size / sizeof(Str));
    else if (record->opaque)
        stream_put_tensor(stream, tensor, 0, tensor->size);
    else if (field.wire_type != WIRE_VARINT)
        put_data(stream, field.number, tensor);
    else if (is_as_decoded(record))
        put_data(stream, field.number, &record->packed->bytes);
    else if (!tensor->deferred)
        put_message(stream, field.number, encode_varints, tensor);
    else
        put_data(stream, TENSOR_RAW, tensor);
}

void encode_tensor(Stream *stream, const void *record)
{
    const TensorRecord *stored = record;
    const Tensor *tensor = &stored->tensor;
    bool external = goes_external(stream->format, stored);
    bool typed = stored->typed || tensor->dtype == DTYPE_STRING;
    put_ints(stream, TENSOR_DIMS, tensor_dims(tensor));
    put_expected(stream, TENSOR_DTYPE, tensor->dtype, stored->extras);
    if (!external && typed)
        put_typed(stream, stored);
    put_string(stream, TENSOR_NAME, stored->name);
    if (!external && !typed)
        put_data(stream, TENSOR_RAW, tensor);
    put_doc(stream, TENSOR_DOC, stored->extras);
    if (external)
        put_external(stream, tensor);
    if (external && !((const ExternalData *)stream->format)->spans)
        put_int(stream, TENSOR_LOCATION, LOCATION_EXTERNAL);
    else if (stored->located || stored->external) /* as onnx.load leaves an external tensor */
        put_int(stream, TENSOR_LOCATION, LOCATION_DEFAULT);
    put_rest(stream, TENSOR_METADATA, stored->extras);
}

void encode_sparse(Stream *stream, const void *record)
{
    const SparseRecord *sparse = record;
    if (!is_omitted(sparse->extras, SPARSE_VALUES))
        put_message(stream, SPARSE_VALUES, encode_tensor, &sparse->values);
    if (!is_omitted(sparse->extras, SPARSE_INDICES))
        put_message(stream, SPARSE_INDICES, encode_tensor, &sparse->indices);
    put_ints(stream, SPARSE_DIMS, sparse->dims);
    put_rest(stream, NO_FIELD, sparse->extras);
}
