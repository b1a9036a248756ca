/* The native form of attributes, nodes, graphs, functions and the model. */
#include "io/msgpack/read.h"

#include "io/msgpack/native.h"

static void unpack_graph(Reader *reader, void *record);

static void unpack_float(Reader *reader, void *record)
{
    *(float *)record = take_float(reader);
}

static void take_attribute_value(Reader *reader, Attribute *attribute)
{
    static const Decode decoders[] = {
        [ATTRIBUTE_FLOAT] = unpack_float,   [ATTRIBUTE_INT] = unpack_int,
        [ATTRIBUTE_STRING] = unpack_string, [ATTRIBUTE_TENSOR] = unpack_tensor,
        [ATTRIBUTE_GRAPH] = unpack_graph,   [ATTRIBUTE_SPARSE] = unpack_sparse,
        [ATTRIBUTE_TYPE] = unpack_type};
    AttributeKind item = attribute_item_kind(attribute->kind);
    size_t size = attribute_item_size(attribute->kind);
    attribute->count = 0;
    if (take_nil(reader))
        return;
    if (item != attribute->kind) {
        attribute->items = take_list(reader, decoders[item], size, &attribute->count);
        return;
    }
    void *record = lasting_new(reader->worker, 1, size);
    decoders[item](reader, record);
    attribute->items = record;
    attribute->count = 1;
}

/* The kind of a bare value. A list of numbers is of floats if any one is. */
static AttributeKind bare_kind(Reader ahead)
{
    TokenKind kind = peek_kind(&ahead);
    if (kind != TOKEN_ARRAY)
        return kind == TOKEN_FLOAT   ? ATTRIBUTE_FLOAT
               : kind == TOKEN_BYTES ? ATTRIBUTE_STRING
                                     : ATTRIBUTE_INT;
    for (uint32_t left = take_array(&ahead); left > 0; left--) {
        kind = peek_kind(&ahead);
        if (kind == TOKEN_FLOAT || kind == TOKEN_BYTES)
            return kind == TOKEN_FLOAT ? ATTRIBUTE_FLOATS : ATTRIBUTE_STRINGS;
        take_int(&ahead);
    }
    return ATTRIBUTE_INTS;
}

static AttributeKind kind_named(Str name)
{
    for (AttributeKind kind = ATTRIBUTE_FLOAT; kind <= ATTRIBUTE_TYPES; kind++)
        if (str_is(name, native_attribute_kind(kind)))
            return kind;
    return ATTRIBUTE_UNDEFINED;
}

static void take_spelled_attribute(Reader *reader, Attribute *attribute)
{
    Map map = take_map(reader);
    while (map_next(&map)) {
        AttributeKind kind = kind_named(map.key);
        if (kind != ATTRIBUTE_UNDEFINED) {
            if (attribute->kind != ATTRIBUTE_UNDEFINED)
                fail_here(reader, "an attribute has two values");
            attribute->kind = kind;
            take_attribute_value(reader, attribute);
        } else if (key_is(&map, "reference")) {
            attribute->reference = take_string(reader);
        } else if (key_is(&map, "name")) {
            attribute->name = take_string(reader);
        } else {
            map_take_extra(&map);
        }
    }
    attribute->extras = map_extras(&map);
}

/* Reads a map whose bytes have been passed over once, so its count can be trusted. */
static const Attribute *take_attributes(Reader *reader, uint32_t *count)
{
    Map map = take_map(reader);
    *count = map.left;
    Attribute *attributes = records_new(reader, map.left, sizeof(Attribute)).at;
    for (Attribute *attribute = attributes; map_next(&map); attribute++) {
        attribute->name = map.key;
        if (peek_kind(reader) == TOKEN_MAP) {
            take_spelled_attribute(reader, attribute);
        } else {
            attribute->kind = bare_kind(*reader);
            take_attribute_value(reader, attribute);
        }
        reader_check_attribute(reader, attribute);
    }
    return attributes;
}

static void unpack_op(Reader *reader, void *record)
{
    OpRecord *op = record;
    if (reader->at < reader->end && !take_nil(reader))
        op->attributes = take_attributes(reader, &op->attribute_count);
}

static void take_node_values(Reader *reader, NodeRecord *node)
{
    node->input_count = take_array(reader);
    Reader ahead = *reader;
    take_values(&ahead, node->input_count);
    node->output_count = take_array(&ahead);
    if (node->output_count > SHORT_LIST)
        take_values(&ahead, node->output_count);
    Str *values = NEW(reader->worker, Str, (size_t)node->input_count + node->output_count);
    node->values = values;
    for (uint32_t index = 0; index < node->input_count; index++)
        *values++ = take_string(reader);
    take_array(reader);
    for (uint32_t index = 0; index < node->output_count; index++)
        *values++ = take_string(reader);
}

static void take_node_details(Reader *reader, NodeRecord *node, OpRecord *op)
{
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "name"))
            node->name = take_string(reader);
        else if (key_is(&map, "domain"))
            op->domain = take_string(reader);
        else if (key_is(&map, "overload"))
            op->overload = take_string(reader);
        else
            map_take_extra(&map);
    }
    node->extras = map_extras(&map);
}

static void unpack_node(Reader *reader, void *record)
{
    NodeRecord *node = record;
    uint32_t parts = take_array(reader);
    if (parts < 3 || parts > 5)
        fail_here(reader,
                  "a node is not [op, inputs, outputs], with attributes and details or not");
    OpRecord op = {take_string(reader)};
    take_node_values(reader, node);
    Str attributes = take_values(reader, parts > 3);
    if (parts > 4)
        take_node_details(reader, node, &op);
    node->op = reader_shared_op(reader, &op, attributes, unpack_op);
}

static const ValueRecord *take_value_list(Reader *reader, uint32_t *count)
{
    return take_list(reader, unpack_value, sizeof(ValueRecord), count);
}

/* The keys that a graph and a function have in common. */
static void take_body_key(Map *map, GraphRecord *graph)
{
    Reader *reader = map->reader;
    if (key_is(map, "name"))
        graph->name = take_string(reader);
    else if (key_is(map, "nodes"))
        graph->nodes = take_list(reader, unpack_node, sizeof(NodeRecord), &graph->node_count);
    else if (key_is(map, "value_infos"))
        graph->value_infos = take_value_list(reader, &graph->value_info_count);
    else
        map_take_extra(map);
}

static void unpack_graph(Reader *reader, void *record)
{
    reader_descend(reader, &reader->graph_depth);
    GraphRecord *graph = record;
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "inputs"))
            graph->inputs = take_value_list(reader, &graph->input_count);
        else if (key_is(&map, "outputs"))
            graph->outputs = take_value_list(reader, &graph->output_count);
        else if (key_is(&map, "tensors"))
            graph->tensors =
                take_list(reader, unpack_tensor, sizeof(TensorRecord), &graph->tensor_count);
        else if (key_is(&map, "sparse_tensors"))
            graph->sparses =
                take_list(reader, unpack_sparse, sizeof(SparseRecord), &graph->sparse_count);
        else
            take_body_key(&map, graph);
    }
    graph->extras = map_extras(&map);
    reader->graph_depth--;
}

static void unpack_opset(Reader *reader, void *record)
{
    Opset *opset = record;
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "domain"))
            opset->domain = take_string(reader);
        else if (key_is(&map, "version"))
            opset->version = take_int(reader);
        else
            map_take_extra(&map);
    }
    opset->extras = map_extras(&map);
}

/* The keys "opsets" and "implicit_domain", which may come in either order. */
typedef struct Imports {
    Opset *at;
    uint32_t count;
    bool implicit_domain;
} Imports;

/* False if the key is neither. */
static bool take_imports_key(Map *map, Imports *imports)
{
    Reader *reader = map->reader;
    if (key_is(map, "implicit_domain")) {
        imports->implicit_domain = take_bool(reader);
    } else if (!key_is(map, "opsets")) {
        return false;
    } else if (peek_kind(reader) == TOKEN_ARRAY) {
        imports->at = take_list(reader, unpack_opset, sizeof(Opset), &imports->count);
    } else {
        Reader within = reader_within(reader, take_values(reader, 1));
        Map versions = take_map(&within);
        imports->count = versions.left;
        imports->at = records_new(reader, versions.left, sizeof(Opset)).at;
        for (Opset *opset = imports->at; map_next(&versions); opset++)
            *opset = (Opset){versions.key, take_int(&within)};
    }
    return true;
}

static Opsets opsets_of(Imports imports)
{
    for (uint32_t index = 0; index < imports.count; index++)
        if (imports.implicit_domain && imports.at[index].domain.size == 0)
            imports.at[index].domain.at = NULL;
    return (Opsets){imports.at, imports.count};
}

static void unpack_parameter(Reader *reader, void *record)
{
    ((ValueRecord *)record)->name = take_string(reader);
}

static void take_function_key(Map *map, FunctionRecord *function)
{
    Reader *reader = map->reader;
    GraphRecord *body = &function->body;
    if (key_is(map, "domain")) {
        function->domain = take_string(reader);
    } else if (key_is(map, "overload")) {
        function->overload = take_string(reader);
    } else if (key_is(map, "inputs")) {
        body->inputs = take_list(reader, unpack_parameter, sizeof(ValueRecord), &body->input_count);
    } else if (key_is(map, "outputs")) {
        body->outputs =
            take_list(reader, unpack_parameter, sizeof(ValueRecord), &body->output_count);
    } else if (key_is(map, "attributes")) {
        function->attribute_names = take_strings(reader, &function->attribute_name_count);
    } else if (key_is(map, "defaults")) {
        Reader within = reader_within(reader, take_values(reader, 1));
        function->defaults = take_attributes(&within, &function->default_count);
    } else {
        take_body_key(map, body);
    }
}

static void unpack_function(Reader *reader, void *record)
{
    reader_descend(reader, &reader->graph_depth);
    FunctionRecord *function = record;
    Imports imports = {0};
    Map map = take_map(reader);
    while (map_next(&map))
        if (!take_imports_key(&map, &imports))
            take_function_key(&map, function);
    function->opsets = opsets_of(imports);
    function->body.extras = map_extras(&map);
    reader->graph_depth--;
}

/* A reader at the value of one of the document's keys. Its `at` is NULL if there is none. */
static Reader find_key(Reader ahead, const char *key)
{
    for (Map map = take_map(&ahead); map.left > 0; map.left--) {
        if (peek_kind(&ahead) != TOKEN_BYTES)
            take_values(&ahead, 1);
        else if (str_is(take_string(&ahead), key))
            return ahead;
        take_values(&ahead, 1);
    }
    return (Reader){0};
}

/* This comes first, since nothing else need make sense in another format or version. */
static void check_header(const Reader *reader)
{
    Worker *worker = reader->worker;
    Reader format = peek_kind(reader) == TOKEN_MAP ? find_key(*reader, "format") : (Reader){0};
    if (!format.at || peek_kind(&format) != TOKEN_BYTES || !str_is(take_string(&format), "regraft"))
        fail(worker, REGRAFT_ERROR_FORMAT,
             "is not a Regraft model: that is a MessagePack map whose 'format' is 'regraft'");
    Reader value = find_key(*reader, "version");
    long long version = value.at && peek_kind(&value) == TOKEN_INT ? take_int(&value) : 0;
    if (version > NATIVE_VERSION)
        fail(worker, REGRAFT_ERROR_FORMAT,
             "has format version %lld, which is newer than version %d that this Regraft reads; "
             "upgrade Regraft",
             version, NATIVE_VERSION);
    if (version < 1)
        fail(worker, REGRAFT_ERROR_FORMAT, "has no valid format 'version'");
}

static void take_model_key(Map *map, Model *model)
{
    Reader *reader = map->reader;
    if (key_is(map, "format") || key_is(map, "version")) {
        take_values(reader, 1);
    } else if (key_is(map, "functions")) {
        model->functions =
            take_list(reader, unpack_function, sizeof(FunctionRecord), &model->function_count);
    } else if (key_is(map, "producer_name")) {
        model->producer_name = take_string(reader);
    } else if (key_is(map, "producer_version")) {
        model->producer_version = take_string(reader);
    } else if (key_is(map, "domain")) {
        model->domain = take_string(reader);
    } else if (key_is(map, "model_version")) {
        model->model_version = take_int(reader);
        model->has_model_version = true;
    } else if (key_is(map, "external_data")) {
        model->external_data = take_bool(reader);
    } else {
        map_take_extra(map);
    }
}

Model *native_read(Reader *reader)
{
    check_header(reader);
    Model *model = NEW(reader->worker, Model, 1);
    Imports imports = {0};
    bool has_graph = false;
    bool has_ir_version = false;
    Map map = take_map(reader);
    while (map_next(&map)) {
        if (key_is(&map, "graph")) {
            unpack_graph(reader, &model->graph);
            has_graph = true;
        } else if (key_is(&map, "ir_version")) {
            model->ir_version = take_int(reader);
            has_ir_version = true;
        } else if (!take_imports_key(&map, &imports)) {
            take_model_key(&map, model);
        }
    }
    if (!has_graph || !has_ir_version)
        fail(reader->worker, REGRAFT_ERROR_FORMAT, "has no '%s'",
             has_graph ? "ir_version" : "graph");
    if (reader->at < reader->end)
        fail_here(reader, "more bytes follow the model");
    model->opsets = opsets_of(imports);
    model->extras = map_extras(&map);
    return model;
}
