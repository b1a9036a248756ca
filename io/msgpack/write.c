/* Attributes, nodes, graphs, functions and the model in their native form. */
#include "io/msgpack/native.h"
#include "io/msgpack/pack.h"

/* Beyond this, opsets are written as a list rather than checked for equal domains. */
enum { MOST_MAPPED_OPSETS = 256 };

static void pack_graph(Stream *stream, const void *record);

static void pack_float(Stream *stream, const void *record)
{
    msgpack_pack_float(PACKER(stream), *(const float *)record);
}

static void pack_int(Stream *stream, const void *record)
{
    msgpack_pack_int64(PACKER(stream), *(const int64_t *)record);
}

static void pack_text(Stream *stream, const void *record)
{
    pack_name(stream, *(const Str *)record);
}

static void pack_attribute_value(Stream *stream, const Attribute *attribute)
{
    static const Encode encoders[] = {
        [ATTRIBUTE_FLOAT] = pack_float, [ATTRIBUTE_INT] = pack_int,
        [ATTRIBUTE_STRING] = pack_text, [ATTRIBUTE_TENSOR] = pack_tensor,
        [ATTRIBUTE_GRAPH] = pack_graph, [ATTRIBUTE_SPARSE] = pack_sparse,
        [ATTRIBUTE_TYPE] = pack_type};
    AttributeKind item = attribute_item_kind(attribute->kind);
    if (item != attribute->kind)
        pack_list(stream, encoders[item], attribute->items, attribute->count,
                  attribute_item_size(attribute->kind));
    else if (attribute->count > 0)
        encoders[item](stream, attribute->items);
    else
        msgpack_pack_nil(PACKER(stream));
}

/* Whether the value alone tells all. */
static bool is_bare(const Attribute *attribute)
{
    return attribute_item_kind(attribute->kind) <= ATTRIBUTE_STRING && attribute->count > 0 &&
           attribute->name.at && !attribute->reference.at && !attribute->extras;
}

static void pack_attribute(Stream *stream, const Attribute *attribute)
{
    pack_name(stream, attribute->name);
    if (is_bare(attribute)) {
        pack_attribute_value(stream, attribute);
        return;
    }
    OpenMap map = map_open(stream);
    if (attribute->kind != ATTRIBUTE_UNDEFINED)
        pack_attribute_value(map_key(&map, native_attribute_kind(attribute->kind)), attribute);
    map_add_string(&map, "reference", attribute->reference);
    if (!attribute->name.at)
        msgpack_pack_nil(PACKER(map_key(&map, "name")));
    map_close(&map, attribute->extras);
}

static void pack_attributes(Stream *stream, const Attribute *attributes, uint32_t count)
{
    msgpack_pack_map(PACKER(stream), count);
    for (uint32_t index = 0; index < count; index++)
        pack_attribute(stream, &attributes[index]);
}

static void pack_op_attributes(Stream *stream, const void *record)
{
    const OpRecord *op = record;
    pack_attributes(stream, op->attributes, op->attribute_count);
}

static void pack_node(Stream *stream, const void *record)
{
    const NodeRecord *node = record;
    const OpRecord *op = node->op;
    bool has_details = node->name.at || op->domain.at || op->overload.at || node->extras;
    bool has_attributes = has_details || op->attribute_count > 0;
    msgpack_pack_array(PACKER(stream), 3U + has_attributes + has_details);
    pack_string(stream, op->type);
    pack_strings(stream, node->values, node->input_count);
    pack_strings(stream, node_outputs(node), node->output_count);
    if (has_attributes)
        stream_put_shared(stream, pack_op_attributes, op);
    if (!has_details)
        return;
    OpenMap map = map_open(stream);
    map_add_string(&map, "name", node->name);
    map_add_string(&map, "domain", op->domain);
    map_add_string(&map, "overload", op->overload);
    map_close(&map, node->extras);
}

/* Ends a graph's or a function's map with the keys that they have in common. */
static void close_body(OpenMap *map, const GraphRecord *graph)
{
    pack_items(map_key(map, "nodes"),
               (Items){graph->nodes, graph->node_count, sizeof(NodeRecord), pack_node});
    if (graph->value_info_count > 0)
        pack_items(map_key(map, "value_infos"), (Items){graph->value_infos, graph->value_info_count,
                                                        sizeof(ValueRecord), pack_value});
    map_close(map, graph->extras);
}

static void add_interface(OpenMap *map, const GraphRecord *graph, Encode encode)
{
    map_add_string(map, "name", graph->name);
    pack_list(map_key(map, "inputs"), encode, graph->inputs, graph->input_count,
              sizeof(ValueRecord));
    pack_list(map_key(map, "outputs"), encode, graph->outputs, graph->output_count,
              sizeof(ValueRecord));
}

static void pack_graph(Stream *stream, const void *record)
{
    const GraphRecord *graph = record;
    OpenMap map = map_open(stream);
    add_interface(&map, graph, pack_value);
    pack_list(map_key(&map, "tensors"), pack_tensor, graph->tensors, graph->tensor_count,
              sizeof(TensorRecord));
    map_add_list(&map, "sparse_tensors", pack_sparse, graph->sparses, graph->sparse_count,
                 sizeof(SparseRecord));
    close_body(&map, graph);
}

static void pack_opset(Stream *stream, const void *record)
{
    const Opset *opset = record;
    OpenMap map = map_open(stream);
    map_add_string(&map, "domain", opset->domain);
    msgpack_pack_int64(PACKER(map_key(&map, "version")), opset->version);
    map_close(&map, opset->extras);
}

static bool fits_a_map(Opsets opsets)
{
    if (opsets.count > MOST_MAPPED_OPSETS)
        return false;
    for (uint32_t index = 0; index < opsets.count; index++) {
        if (opsets.at[index].extras)
            return false;
        for (uint32_t earlier = 0; earlier < index; earlier++)
            if (str_equal(opsets.at[earlier].domain, opsets.at[index].domain))
                return false;
    }
    return true;
}

static void add_opsets(OpenMap *map, Opsets opsets)
{
    Stream *stream = map_key(map, "opsets");
    if (!fits_a_map(opsets)) {
        pack_list(stream, pack_opset, opsets.at, opsets.count, sizeof(Opset));
        return;
    }
    bool implicit_domain = false;
    msgpack_pack_map(PACKER(stream), opsets.count);
    for (uint32_t index = 0; index < opsets.count; index++) {
        pack_name(stream, opsets.at[index].domain);
        msgpack_pack_int64(PACKER(stream), opsets.at[index].version);
        implicit_domain |= !opsets.at[index].domain.at;
    }
    map_add_flag(map, "implicit_domain", implicit_domain);
}

static void pack_parameter(Stream *stream, const void *record)
{
    pack_name(stream, ((const ValueRecord *)record)->name);
}

static void pack_function(Stream *stream, const void *record)
{
    const FunctionRecord *function = record;
    OpenMap map = map_open(stream);
    map_add_string(&map, "domain", function->domain);
    map_add_string(&map, "overload", function->overload);
    add_interface(&map, &function->body, pack_parameter);
    add_opsets(&map, function->opsets);
    map_add_list(&map, "attributes", pack_text, function->attribute_names,
                 function->attribute_name_count, sizeof(Str));
    if (function->default_count > 0)
        pack_attributes(map_key(&map, "defaults"), function->defaults, function->default_count);
    close_body(&map, &function->body);
}

Stream *native_encode(Worker *worker, const Model *model)
{
    Stream *stream = stream_new(worker, NULL);
    OpenMap map = map_open_wide(stream);
    pack_key(map_key(&map, "format"), "regraft");
    msgpack_pack_int(PACKER(map_key(&map, "version")), NATIVE_VERSION);
    msgpack_pack_int64(PACKER(map_key(&map, "ir_version")), model->ir_version);
    add_opsets(&map, model->opsets);
    map_add_string(&map, "producer_name", model->producer_name);
    map_add_string(&map, "producer_version", model->producer_version);
    map_add_string(&map, "domain", model->domain);
    if (model->has_model_version)
        msgpack_pack_int64(PACKER(map_key(&map, "model_version")), model->model_version);
    map_add_flag(&map, "external_data", model->external_data);
    pack_graph(map_key(&map, "graph"), &model->graph);
    map_add_list(&map, "functions", pack_function, model->functions, model->function_count,
                 sizeof(FunctionRecord));
    map_close(&map, model->extras);
    return stream;
}
