/* ONNX to Model: a decoder for each message but those of tensors. */
#include "io/onnx/read.h"

#include "io/onnx/onnx.h"

static void decode_graph(Reader *reader, void *record);

static void decode_dim(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    DimRecord *dim = record;
    dim->has_value = message_prefers(&message, TAG(DIM_FIELD_VALUE, WIRE_VARINT),
                                     TAG(DIM_FIELD_NAME, WIRE_BYTES));
    if (dim->has_value)
        dim->value = (int64_t)message_expected(&message, DIM_FIELD_VALUE, WIRE_VARINT).number;
    else
        dim->name = message_string(&message, DIM_FIELD_NAME);
    message_drop(&message, DIM_FIELD_VALUE, WIRE_VARINT);
    message_drop(&message, DIM_FIELD_NAME, WIRE_BYTES);
    dim->denotation = message_string(&message, DIM_FIELD_DENOTATION);
    dim->extras = message_extras(&message, NO_FIELD, NO_FIELD);
}

static void decode_shape(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    TypeRecord *type = record;
    type->dims = message_list(&message, SHAPE_DIM, decode_dim, sizeof(DimRecord), &type->rank);
    reader_check_rank(reader, type->rank);
    type->shape_extras = message_extras(&message, NO_FIELD, NO_FIELD);
}

static void decode_type(Reader *reader, void *record);

static void decode_type_kind(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    TypeRecord *type = record;
    TypeFields fields = type_fields(type->kind);
    type->dtype = (Dtype)message_expected(&message, fields.dtype, WIRE_VARINT).number;
    type->has_shape = message_record(&message, fields.shape, decode_shape, type);
    if (message_has(&message, fields.element, WIRE_BYTES)) {
        TypeRecord *element = NEW(reader->worker, TypeRecord, 1);
        message_record(&message, fields.element, decode_type, element);
        type->element = element;
    }
    type->kind_extras = message_extras(&message, NO_FIELD, NO_FIELD);
}

/* An opaque type declares nothing that Regraft can use, so it stays among the unknown fields. */
static void decode_type(Reader *reader, void *record)
{
    reader_descend(reader, &reader->type_depth);
    Message message;
    message_open(&message, reader);
    TypeRecord *type = record;
    uint32_t latest = TYPE_OPAQUE;
    for (TypeRecordKind kind = DECLARED_TENSOR; kind <= DECLARED_MAP; kind++) {
        uint32_t number = type_fields(kind).kind;
        if (message_prefers(&message, TAG(number, WIRE_BYTES), TAG(latest, WIRE_BYTES))) {
            message_drop(&message, latest, WIRE_BYTES);
            latest = number;
            type->kind = kind;
        }
        message_drop(&message, number, WIRE_BYTES);
    }
    message_record(&message, type_fields(type->kind).kind, decode_type_kind, type);
    type->denotation = message_string(&message, TYPE_DENOTATION);
    type->extras = message_extras(&message, NO_FIELD, NO_FIELD);
}

static void decode_value(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    ValueRecord *value = record;
    value->name = message_string(&message, VALUE_NAME);
    Str type = message_part(&message, VALUE_TYPE);
    value->type = type.at ? reader_shared_type(reader, type, decode_type) : NULL;
    value->extras = message_extras(&message, VALUE_DOC, VALUE_METADATA);
}

/* Before IR version 2, only the field that holds the value tells the kind. */
static AttributeKind take_attribute_kind(Message *message)
{
    uint64_t code = message_expected(message, ATTRIBUTE_KIND, WIRE_VARINT).number;
    if (code > ATTRIBUTE_UNDEFINED && code <= ATTRIBUTE_TYPES)
        return (AttributeKind)code;
    message_put_back(message, ATTRIBUTE_KIND, WIRE_VARINT);
    message->omitted |= 1U << ATTRIBUTE_KIND;
    for (AttributeKind kind = ATTRIBUTE_FLOAT; kind <= ATTRIBUTE_TYPES; kind++) {
        uint32_t number = attribute_value_field(kind);
        bool is_float = kind == ATTRIBUTE_FLOAT || kind == ATTRIBUTE_FLOATS;
        bool is_int = kind == ATTRIBUTE_INT || kind == ATTRIBUTE_INTS;
        if ((is_float && message_has(message, number, WIRE_FIXED32)) ||
            (is_int && message_has(message, number, WIRE_VARINT)) ||
            (kind > ATTRIBUTE_INT && message_has(message, number, WIRE_BYTES)))
            return kind;
    }
    return ATTRIBUTE_UNDEFINED;
}

static void take_records(Message *message, Attribute *attribute)
{
    static const Decode decoders[] = {[ATTRIBUTE_TENSOR] = decode_tensor,
                                      [ATTRIBUTE_GRAPH] = decode_graph,
                                      [ATTRIBUTE_SPARSE] = decode_sparse,
                                      [ATTRIBUTE_TYPE] = decode_type};
    uint32_t number = attribute_value_field(attribute->kind);
    AttributeKind item = attribute_item_kind(attribute->kind);
    size_t size = attribute_item_size(item);
    if (item != attribute->kind) {
        attribute->items = message_list(message, number, decoders[item], size, &attribute->count);
        return;
    }
    void *record = lasting_new(message->reader.worker, 1, size);
    attribute->count = message_record(message, number, decoders[item], record);
    attribute->items = record;
}

static void take_attribute_value(Message *message, Attribute *attribute)
{
    Worker *worker = message->reader.worker;
    uint32_t number = attribute_value_field(attribute->kind);
    attribute->count = 1;
    switch (attribute->kind) {
    case ATTRIBUTE_UNDEFINED:
        attribute->count = 0;
        break;
    case ATTRIBUTE_FLOAT: {
        Str bytes = message_expected(message, number, WIRE_FIXED32).bytes;
        attribute->floats = lasting_copy(worker, bytes.at ? bytes.at : "\0\0\0", 1, sizeof(float));
        break;
    }
    case ATTRIBUTE_INT: {
        uint64_t value = message_expected(message, number, WIRE_VARINT).number;
        attribute->ints = lasting_copy(worker, &value, 1, sizeof value);
        break;
    }
    case ATTRIBUTE_STRING: {
        Str value = message_expected(message, number, WIRE_BYTES).bytes;
        attribute->strings = lasting_copy(worker, &value, 1, sizeof value);
        break;
    }
    case ATTRIBUTE_FLOATS: {
        Str bytes = message_numbers(message, (NumberField){number, WIRE_FIXED32, 4}, NULL);
        attribute->count = (uint32_t)(bytes.size / sizeof(float));
        attribute->floats = lasting_copy(worker, bytes.at, attribute->count, sizeof(float));
        break;
    }
    case ATTRIBUTE_INTS: {
        Ints ints = message_ints(message, number);
        attribute->ints = ints.at;
        attribute->count = ints.count;
        break;
    }
    case ATTRIBUTE_STRINGS:
        attribute->strings = message_strings(message, number, &attribute->count);
        break;
    default:
        take_records(message, attribute);
    }
}

static void decode_attribute(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    Attribute *attribute = record;
    attribute->name = message_string(&message, ATTRIBUTE_NAME);
    attribute->reference = message_string(&message, ATTRIBUTE_REFERENCE);
    attribute->kind = take_attribute_kind(&message);
    if (attribute->reference.size == 0)
        take_attribute_value(&message, attribute);
    reader_check_attribute(reader, attribute);
    attribute->extras = message_extras(&message, ATTRIBUTE_DOC, NO_FIELD);
}

/* Reads the op's fields of a node, and ignores any others between them. */
static void decode_op(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    OpRecord *op = record;
    op->type = message_string(&message, NODE_OP_TYPE);
    op->domain = message_string(&message, NODE_DOMAIN);
    op->overload = message_string(&message, NODE_OVERLOAD);
    op->attributes = message_list(&message, NODE_ATTRIBUTE, decode_attribute, sizeof(Attribute),
                                  &op->attribute_count);
}

static const Extras *node_extras(const Reader *reader)
{
    static const uint8_t decoded[] = {NODE_INPUT,     NODE_OUTPUT, NODE_NAME,    NODE_OP_TYPE,
                                      NODE_ATTRIBUTE, NODE_DOMAIN, NODE_OVERLOAD};
    Message message;
    message_open(&message, reader);
    for (size_t index = 0; index < COUNT_OF(decoded); index++)
        message_drop(&message, decoded[index], WIRE_BYTES);
    return message_extras(&message, NODE_DOC, NODE_METADATA);
}

static const Str *node_values(Reader cursor, const NodeRecord *node)
{
    size_t count = (size_t)node->input_count + node->output_count;
    Str *values = NEW(cursor.worker, Str, count);
    Str *input = values;
    Str *output = values + node->input_count;
    while (input < values + node->input_count || output < values + count) {
        Field field = field_next(&cursor);
        if (field.tag == TAG(NODE_INPUT, WIRE_BYTES))
            *input++ = field.bytes;
        else if (field.tag == TAG(NODE_OUTPUT, WIRE_BYTES))
            *output++ = field.bytes;
    }
    return values;
}

/* Most of a large file is nodes, so this walks the fields itself. */
static void decode_node(Reader *reader, void *record)
{
    NodeRecord node = {0};
    const char *op_begin = NULL;
    const char *op_end = NULL;
    bool has_extras = false;
    for (Reader cursor = *reader; cursor.at < cursor.end;) {
        const char *begin = cursor.at;
        Field field = field_next(&cursor);
        switch (field.tag) {
        case TAG(NODE_INPUT, WIRE_BYTES):
            node.input_count++;
            break;
        case TAG(NODE_OUTPUT, WIRE_BYTES):
            node.output_count++;
            break;
        case TAG(NODE_NAME, WIRE_BYTES):
            node.name = field.bytes;
            break;
        case TAG(NODE_OP_TYPE, WIRE_BYTES):
        case TAG(NODE_ATTRIBUTE, WIRE_BYTES):
        case TAG(NODE_DOMAIN, WIRE_BYTES):
        case TAG(NODE_OVERLOAD, WIRE_BYTES):
            op_begin = op_begin ? op_begin : begin;
            op_end = cursor.at;
            break;
        default:
            has_extras = true;
        }
    }
    Str op = op_begin ? (Str){op_begin, (size_t)(op_end - op_begin)} : STR("");
    node.values = node_values(*reader, &node);
    node.op = reader_shared_op(reader, NULL, op, decode_op);
    node.extras = has_extras ? node_extras(reader) : NULL;
    *(NodeRecord *)record = node;
}

static const ValueRecord *take_values(Message *message, uint32_t number, uint32_t *count)
{
    return message_list(message, number, decode_value, sizeof(ValueRecord), count);
}

static void decode_graph(Reader *reader, void *record)
{
    reader_descend(reader, &reader->graph_depth);
    Message message;
    message_open(&message, reader);
    GraphRecord *graph = record;
    graph->name = message_string(&message, GRAPH_NAME);
    graph->nodes =
        message_list(&message, GRAPH_NODE, decode_node, sizeof(NodeRecord), &graph->node_count);
    graph->tensors = message_list(&message, GRAPH_TENSOR, decode_tensor, sizeof(TensorRecord),
                                  &graph->tensor_count);
    graph->sparses = message_list(&message, GRAPH_SPARSE, decode_sparse, sizeof(SparseRecord),
                                  &graph->sparse_count);
    graph->inputs = take_values(&message, GRAPH_INPUT, &graph->input_count);
    graph->outputs = take_values(&message, GRAPH_OUTPUT, &graph->output_count);
    graph->value_infos = take_values(&message, GRAPH_VALUE_INFO, &graph->value_info_count);
    graph->extras = message_extras(&message, GRAPH_DOC, GRAPH_METADATA);
}

static void decode_opset(Reader *reader, void *record)
{
    Message message;
    message_open(&message, reader);
    Opset *opset = record;
    opset->domain = message_string(&message, OPSET_DOMAIN);
    opset->version = (int64_t)message_expected(&message, OPSET_VERSION, WIRE_VARINT).number;
    opset->extras = message_extras(&message, NO_FIELD, NO_FIELD);
}

static Opsets take_opsets(Message *message, uint32_t number)
{
    Opsets opsets;
    opsets.at = message_list(message, number, decode_opset, sizeof(Opset), &opsets.count);
    return opsets;
}

static void decode_parameter(Reader *reader, void *record)
{
    ((ValueRecord *)record)->name = (Str){reader->at, (size_t)(reader->end - reader->at)};
}

static void decode_function(Reader *reader, void *record)
{
    reader_descend(reader, &reader->graph_depth);
    Message message;
    message_open(&message, reader);
    FunctionRecord *function = record;
    function->domain = message_string(&message, FUNCTION_DOMAIN);
    function->overload = message_string(&message, FUNCTION_OVERLOAD);
    function->opsets = take_opsets(&message, FUNCTION_OPSET);
    function->attribute_names =
        message_strings(&message, FUNCTION_ATTRIBUTE_NAME, &function->attribute_name_count);
    function->defaults = message_list(&message, FUNCTION_DEFAULT, decode_attribute,
                                      sizeof(Attribute), &function->default_count);
    GraphRecord *body = &function->body;
    body->name = message_string(&message, FUNCTION_NAME);
    body->inputs = message_list(&message, FUNCTION_INPUT, decode_parameter, sizeof(ValueRecord),
                                &body->input_count);
    body->outputs = message_list(&message, FUNCTION_OUTPUT, decode_parameter, sizeof(ValueRecord),
                                 &body->output_count);
    body->nodes =
        message_list(&message, FUNCTION_NODE, decode_node, sizeof(NodeRecord), &body->node_count);
    body->value_infos = take_values(&message, FUNCTION_VALUE_INFO, &body->value_info_count);
    body->extras = message_extras(&message, FUNCTION_DOC, FUNCTION_METADATA);
}

Model *onnx_read(Reader *reader)
{
    Worker *worker = reader->worker;
    if (reader->input->source.bytes.size > UINT32_MAX)
        fail(worker, REGRAFT_ERROR_FORMAT, "is not an ONNX model: no protobuf is that large");
    Message message;
    message_open(&message, reader);
    Model *model = NEW(worker, Model, 1);
    if (!message_record(&message, MODEL_GRAPH, decode_graph, &model->graph))
        fail(worker, REGRAFT_ERROR_FORMAT,
             "has no graph: it is cut off (truncated), or is not an ONNX model");
    model->ir_version = (int64_t)message_expected(&message, MODEL_IR_VERSION, WIRE_VARINT).number;
    model->opsets = take_opsets(&message, MODEL_OPSET);

    /* The opsets follow the graph, so a file that is cut between them is still good protobuf. */
    if (model->ir_version >= 3 && model->opsets.count == 0 && model->graph.node_count > 0)
        fail(worker, REGRAFT_ERROR_FORMAT, "imports no opset: it may be cut off (truncated)");
    model->functions = message_list(&message, MODEL_FUNCTION, decode_function,
                                    sizeof(FunctionRecord), &model->function_count);
    model->producer_name = message_string(&message, MODEL_PRODUCER_NAME);
    model->producer_version = message_string(&message, MODEL_PRODUCER_VERSION);
    model->domain = message_string(&message, MODEL_DOMAIN);
    model->has_model_version = message_has(&message, MODEL_VERSION, WIRE_VARINT);
    if (model->has_model_version)
        model->model_version =
            (int64_t)message_expected(&message, MODEL_VERSION, WIRE_VARINT).number;
    model->extras = message_extras(&message, MODEL_DOC, MODEL_METADATA);
    return model;
}
