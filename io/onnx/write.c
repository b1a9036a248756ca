/* Model to ONNX: an encoder for each message but those of tensors. */
#include "io/onnx/write.h"

static void encode_graph(Stream *stream, const void *record);
static void encode_type(Stream *stream, const void *record);

static void encode_dim(Stream *stream, const void *record)
{
    const DimRecord *dim = record;
    if (dim->has_value)
        put_int(stream, DIM_FIELD_VALUE, dim->value);
    else
        put_string(stream, DIM_FIELD_NAME, dim->name);
    put_string(stream, DIM_FIELD_DENOTATION, dim->denotation);
    put_rest(stream, NO_FIELD, dim->extras);
}

static void encode_shape(Stream *stream, const void *record)
{
    const TypeRecord *type = record;
    put_messages(stream, SHAPE_DIM, encode_dim, type->dims, type->rank, sizeof(DimRecord));
    put_rest(stream, NO_FIELD, type->shape_extras);
}

static void encode_type_kind(Stream *stream, const void *record)
{
    const TypeRecord *type = record;
    TypeFields fields = type_fields(type->kind);
    if (fields.dtype)
        put_expected(stream, fields.dtype, type->dtype, type->kind_extras);
    if (fields.shape && type->has_shape)
        put_message(stream, fields.shape, encode_shape, type);
    if (fields.element && type->element)
        put_message(stream, fields.element, encode_type, type->element);
    put_rest(stream, NO_FIELD, type->kind_extras);
}

static void encode_type(Stream *stream, const void *record)
{
    const TypeRecord *type = record;
    if (type->kind != DECLARED_NOTHING)
        put_message(stream, type_fields(type->kind).kind, encode_type_kind, type);
    put_string(stream, TYPE_DENOTATION, type->denotation);
    put_rest(stream, NO_FIELD, type->extras);
}

static void encode_type_field(Stream *stream, const void *record)
{
    put_message(stream, VALUE_TYPE, encode_type, record);
}

static void encode_value(Stream *stream, const void *record)
{
    const ValueRecord *value = record;
    put_string(stream, VALUE_NAME, value->name);
    if (value->type)
        stream_put_shared(stream, encode_type_field, value->type);
    put_doc(stream, VALUE_DOC, value->extras);
    put_rest(stream, VALUE_METADATA, value->extras);
}

static void put_floats(Stream *stream, uint32_t field, const Attribute *attribute)
{
    for (uint32_t index = 0; index < attribute->count; index++) {
        char bytes[1 + sizeof(float)] = {(char)TAG(field, WIRE_FIXED32)};
        memcpy(bytes + 1, &attribute->floats[index], sizeof(float));
        if (!is_omitted(attribute->extras, field) || memcmp(bytes + 1, "\0\0\0", 4) != 0)
            stream_put(stream, (Str){bytes, sizeof bytes});
    }
}

static void put_attribute_value(Stream *stream, const Attribute *attribute)
{
    static const Encode encoders[] = {[ATTRIBUTE_TENSOR] = encode_tensor,
                                      [ATTRIBUTE_GRAPH] = encode_graph,
                                      [ATTRIBUTE_SPARSE] = encode_sparse,
                                      [ATTRIBUTE_TYPE] = encode_type};
    uint32_t field = attribute_value_field(attribute->kind);
    uint32_t count = attribute->count;
    switch (attribute->kind) {
    case ATTRIBUTE_UNDEFINED:
        break;
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_FLOATS:
        put_floats(stream, field, attribute);
        break;
    case ATTRIBUTE_INT:
        put_expected(stream, field, attribute->ints[0], attribute->extras);
        break;
    case ATTRIBUTE_INTS:
        put_ints(stream, field, (Ints){attribute->ints, count});
        break;
    case ATTRIBUTE_STRING:
    case ATTRIBUTE_STRINGS:
        if (!is_omitted(attribute->extras, field) || attribute->strings[0].size > 0)
            put_strings(stream, field, attribute->strings, count);
        break;
    default:
        put_messages(stream, field, encoders[attribute_item_kind(attribute->kind)],
                     attribute->items, count, attribute_item_size(attribute->kind));
    }
}

static void encode_attribute(Stream *stream, const void *record)
{
    const Attribute *attribute = record;
    put_string(stream, ATTRIBUTE_NAME, attribute->name);
    if (attribute->count > 0)
        put_attribute_value(stream, attribute);
    put_doc(stream, ATTRIBUTE_DOC, attribute->extras);
    if (!is_omitted(attribute->extras, ATTRIBUTE_KIND))
        put_int(stream, ATTRIBUTE_KIND, attribute->kind);
    put_string(stream, ATTRIBUTE_REFERENCE, attribute->reference);
    put_rest(stream, NO_FIELD, attribute->extras);
}

static void encode_op(Stream *stream, const void *record)
{
    const OpRecord *op = record;
    put_string(stream, NODE_OP_TYPE, op->type);
    put_messages(stream, NODE_ATTRIBUTE, encode_attribute, op->attributes, op->attribute_count,
                 sizeof(Attribute));
    put_string(stream, NODE_DOMAIN, op->domain);
    put_string(stream, NODE_OVERLOAD, op->overload);
}

static void encode_node(Stream *stream, const void *record)
{
    const NodeRecord *node = record;
    for (size_t index = 0; index < (size_t)node->input_count + node->output_count; index++)
        put_bytes(stream, index < node->input_count ? NODE_INPUT : NODE_OUTPUT,
                  node->values[index]);
    put_string(stream, NODE_NAME, node->name);
    stream_put_shared(stream, encode_op, node->op);
    if (node->extras) {
        put_doc(stream, NODE_DOC, node->extras);
        put_rest(stream, NODE_METADATA, node->extras);
    }
}

static void put_values(Stream *stream, uint32_t field, const ValueRecord *values, size_t count)
{
    put_messages(stream, field, encode_value, values, count, sizeof *values);
}

static void encode_graph(Stream *stream, const void *record)
{
    const GraphRecord *graph = record;
    put_messages(stream, GRAPH_NODE, encode_node, graph->nodes, graph->node_count,
                 sizeof(NodeRecord));
    put_string(stream, GRAPH_NAME, graph->name);
    put_messages(stream, GRAPH_TENSOR, encode_tensor, graph->tensors, graph->tensor_count,
                 sizeof(TensorRecord));
    put_doc(stream, GRAPH_DOC, graph->extras);
    put_values(stream, GRAPH_INPUT, graph->inputs, graph->input_count);
    put_values(stream, GRAPH_OUTPUT, graph->outputs, graph->output_count);
    put_values(stream, GRAPH_VALUE_INFO, graph->value_infos, graph->value_info_count);
    put_messages(stream, GRAPH_SPARSE, encode_sparse, graph->sparses, graph->sparse_count,
                 sizeof(SparseRecord));
    put_rest(stream, GRAPH_METADATA, graph->extras);
}

static void encode_opset(Stream *stream, const void *record)
{
    const Opset *opset = record;
    put_string(stream, OPSET_DOMAIN, opset->domain);
    put_expected(stream, OPSET_VERSION, opset->version, opset->extras);
    put_rest(stream, NO_FIELD, opset->extras);
}

static void put_opsets(Stream *stream, uint32_t field, Opsets opsets)
{
    put_messages(stream, field, encode_opset, opsets.at, opsets.count, sizeof(Opset));
}

static void encode_function(Stream *stream, const void *record)
{
    const FunctionRecord *function = record;
    const GraphRecord *body = &function->body;
    put_string(stream, FUNCTION_NAME, body->name);
    for (uint32_t index = 0; index < body->input_count; index++)
        put_bytes(stream, FUNCTION_INPUT, body->inputs[index].name);
    for (uint32_t index = 0; index < body->output_count; index++)
        put_bytes(stream, FUNCTION_OUTPUT, body->outputs[index].name);
    put_strings(stream, FUNCTION_ATTRIBUTE_NAME, function->attribute_names,
                function->attribute_name_count);
    put_messages(stream, FUNCTION_NODE, encode_node, body->nodes, body->node_count,
                 sizeof(NodeRecord));
    put_doc(stream, FUNCTION_DOC, body->extras);
    put_opsets(stream, FUNCTION_OPSET, function->opsets);
    put_string(stream, FUNCTION_DOMAIN, function->domain);
    put_messages(stream, FUNCTION_DEFAULT, encode_attribute, function->defaults,
                 function->default_count, sizeof(Attribute));
    put_values(stream, FUNCTION_VALUE_INFO, body->value_infos, body->value_info_count);
    put_string(stream, FUNCTION_OVERLOAD, function->overload);
    put_rest(stream, FUNCTION_METADATA, body->extras);
}

void encode_model(Stream *stream, const void *record)
{
    const Model *model = record;
    put_expected(stream, MODEL_IR_VERSION, model->ir_version, model->extras);
    put_string(stream, MODEL_PRODUCER_NAME, model->producer_name);
    put_string(stream, MODEL_PRODUCER_VERSION, model->producer_version);
    put_string(stream, MODEL_DOMAIN, model->domain);
    if (model->has_model_version)
        put_int(stream, MODEL_VERSION, model->model_version);
    put_doc(stream, MODEL_DOC, model->extras);
    put_message(stream, MODEL_GRAPH, encode_graph, &model->graph);
    put_opsets(stream, MODEL_OPSET, model->opsets);
    put_rest(stream, MODEL_METADATA, model->extras);
    put_messages(stream, MODEL_FUNCTION, encode_function, model->functions, model->function_count,
                 sizeof(FunctionRecord));
}
