/* TensorProto to TensorRecord. Whichever field holds the data, it ends up laid out as raw_data. */
#include "io/onnx/read.h"
#include "io/onnx/varints.h"

enum {
    LONG_PACKED = 4096, /* bytes */
    TYPED_FIELDS = 1 << TENSOR_FLOATS | 1 << TENSOR_INT32S | 1 << TENSOR_STRINGS |
                   1 << TENSOR_INT64S | 1 << TENSOR_DOUBLES | 1 << TENSOR_UINT64S
};

/* `message_numbers`, with a short cut for weights that are packed as protobuf writes them. */
static Str take_numbers(Message *message, TensorRecord *record, bool *exact)
{
    Worker *worker = message->reader.worker;
    NumberField field = typed_field(record->tensor.dtype);
    Str bytes = field.width <= 2 ? message_packed(message, field.number) : (Str){0};
    Tensor packed = {
        .data = bytes.at, .size = bytes.size, .file = reader_file_of(&message->reader, bytes.at)};
    Str numbers = bytes.size >= LONG_PACKED ? varints_unpack(worker, &packed, field) : (Str){0};
    if (!numbers.at)
        return message_numbers(message, field, exact);
    message_drop(message, field.number, WIRE_BYTES);
    Tensor decoded = {record->tensor.dtype, .data = numbers.at, .size = numbers.size};
    record->packed = lasting_copy(worker, &(Packed){packed, decoded}, 1, sizeof(Packed));
    return numbers;
}

static Str take_typed_data(Message *message, TensorRecord *record)
{
    Dtype dtype = record->tensor.dtype;
    if (dtype == DTYPE_STRING) {
        uint32_t count;
        const Str *strings = message_strings(message, TENSOR_STRINGS, &count);
        return (Str){(const char *)strings, count * sizeof(Str)};
    }
    record->opaque |= dtype_facts(dtype)->bits == 6; /* typed data is not packed as raw data is */
    if (!record->opaque) {
        bool exact = true;
        Str numbers = take_numbers(message, record, &exact);
        if (exact)
            return numbers;
        record->opaque = true; /* it holds numbers that its dtype cannot */
    }
    return message_verbatim(message, TYPED_FIELDS);
}

/* Whether the data is external. A location that ONNX does not define stays an unknown field. */
static bool take_location(Message *message, TensorRecord *record)
{
    if (!message_has(message, TENSOR_LOCATION, WIRE_VARINT))
        return false;
    uint64_t location = message_expected(message, TENSOR_LOCATION, WIRE_VARINT).number;
    if (location > LOCATION_EXTERNAL)
        message_put_back(message, TENSOR_LOCATION, WIRE_VARINT);
    record->located = location == LOCATION_DEFAULT;
    return location == LOCATION_EXTERNAL;
}

static bool take_span(Message *message, TensorRecord *record)
{
    if (message->reader.input->source.span_count == 0 ||
        !message_has(message, TENSOR_EXTERNAL, WIRE_BYTES))
        return false;
    uint32_t count;
    const Property *keys =
        message_list(message, TENSOR_EXTERNAL, decode_property, sizeof(Property), &count);
    if (external_span_load(&message->reader, record, keys, count))
        return true;
    message_put_back(message, TENSOR_EXTERNAL, WIRE_BYTES);
    return false;
}

static void take_data(Message *message, TensorRecord *record)
{
    Reader *reader = &message->reader;
    record->external = take_location(message, record);
    if (take_span(message, record)) {
        record->external = false;
        return;
    }
    if (record->external) {
        uint32_t count;
        const Property *keys =
            message_list(message, TENSOR_EXTERNAL, decode_property, sizeof(Property), &count);
        external_data_load(reader, record, keys, count);
        message_drop(message, TENSOR_RAW, WIRE_BYTES);
        return;
    }
    bool is_text = record->tensor.dtype == DTYPE_STRING;
    record->typed = is_text || !message_has(message, TENSOR_RAW, WIRE_BYTES);
    Str data =
        record->typed ? take_typed_data(message, record) : message_string(message, TENSOR_RAW);
    record->tensor.data = data.at;
    record->tensor.size = data.size;
}

void decode_tensor(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    TensorRecord *stored = record;
    stored->name = message_string(&message, TENSOR_NAME);
    Dtype dtype = (Dtype)message_expected(&message, TENSOR_DTYPE, WIRE_VARINT).number;
    Ints dims = message_ints(&message, TENSOR_DIMS);
    reader_check_rank(reader, dims.count);
    stored->tensor = (Tensor){dtype, dims.count, dims.at};
    stored->opaque = dtype <= DTYPE_UNKNOWN || dtype >= DTYPE_COUNT ||
                     message_has(&message, TENSOR_SEGMENT, WIRE_BYTES);
    take_data(&message, stored);
    reader_finish_tensor(reader, stored);
    stored->extras = message_extras(&message, TENSOR_DOC, TENSOR_METADATA);
}

static void take_sparse_part(Message *message, uint32_t number, TensorRecord *part)
{
    if (!message_record(message, number, decode_tensor, part)) {
        message->omitted |= 1U << number;
        part->opaque = true;
    }
}

void decode_sparse(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    SparseRecord *sparse = record;
    take_sparse_part(&message, SPARSE_VALUES, &sparse->values);
    take_sparse_part(&message, SPARSE_INDICES, &sparse->indices);
    sparse->dims = message_ints(&message, SPARSE_DIMS);
    reader_check_rank(reader, sparse->dims.count);
    sparse->extras = message_extras(&message, NO_FIELD, NO_FIELD);
}
