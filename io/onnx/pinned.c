/* Finds the values that quantization annotations, sharding specs and training info name. Those
 * messages pass through as unknown fields, so the names in them must stay true. */
#include "io/onnx/message.h"
#include "io/onnx/onnx.h"

typedef enum Place {
    AT_NAME,
    AT_EXTERNAL_DATA,
    IN_MODEL,
    IN_GRAPH,
    IN_NODE,
    IN_ANNOTATION,
    IN_PARAMETER,
    IN_DEVICES,
    IN_SHARDING,
    IN_TRAINING,
    IN_BINDING,
    IN_TRAINING_GRAPH,
    IN_TRAINING_NODE,
    IN_TRAINING_ATTRIBUTE,
    IN_TRAINING_TENSOR,
    IN_TRAINING_OUTPUT
} Place;

/* The ways from a record's unknown fields to a name. */
static const struct {
    Place from;
    uint32_t field;
    Place to;
} routes[] = {
    {IN_GRAPH, GRAPH_ANNOTATION, IN_ANNOTATION},
    {IN_ANNOTATION, ANNOTATION_TENSOR, AT_NAME},
    {IN_ANNOTATION, ANNOTATION_PARAMETER, IN_PARAMETER},
    {IN_PARAMETER, PROPERTY_VALUE, AT_NAME},
    {IN_NODE, NODE_DEVICES, IN_DEVICES},
    {IN_DEVICES, DEVICES_SHARDING, IN_SHARDING},
    {IN_SHARDING, SHARDING_TENSOR, AT_NAME},
    {IN_MODEL, MODEL_TRAINING, IN_TRAINING},
    {IN_TRAINING, TRAINING_START, IN_TRAINING_GRAPH},
    {IN_TRAINING, TRAINING_STEP, IN_TRAINING_GRAPH},
    {IN_TRAINING, TRAINING_START_BINDING, IN_BINDING},
    {IN_TRAINING, TRAINING_STEP_BINDING, IN_BINDING},
    {IN_BINDING, PROPERTY_KEY, AT_NAME},
    {IN_BINDING, PROPERTY_VALUE, AT_NAME},
    {IN_TRAINING_GRAPH, GRAPH_NODE, IN_TRAINING_NODE},
    {IN_TRAINING_GRAPH, GRAPH_OUTPUT, IN_TRAINING_OUTPUT},
    {IN_TRAINING_GRAPH, GRAPH_TENSOR, IN_TRAINING_TENSOR},
    {IN_TRAINING_TENSOR, TENSOR_EXTERNAL, AT_EXTERNAL_DATA},
    {IN_TRAINING_OUTPUT, VALUE_NAME, AT_NAME},
    {IN_TRAINING_NODE, NODE_INPUT, AT_NAME},
    {IN_TRAINING_NODE, NODE_ATTRIBUTE, IN_TRAINING_ATTRIBUTE},
    {IN_TRAINING_ATTRIBUTE, ATTRIBUTE_GRAPH_VALUE, IN_TRAINING_GRAPH},
    {IN_TRAINING_ATTRIBUTE, ATTRIBUTE_GRAPHS_VALUE, IN_TRAINING_GRAPH},
    {IN_TRAINING_ATTRIBUTE, ATTRIBUTE_STRING_VALUE, AT_NAME},  /* Gradient's y */
    {IN_TRAINING_ATTRIBUTE, ATTRIBUTE_STRINGS_VALUE, AT_NAME}, /* its xs and zs */
};

typedef struct Names {
    LIST(Str) list;
    bool in_training_nodes;
} Names;

static void search_bytes(const Reader *reader, Names *names, Str bytes, Place place)
{
    if (place == AT_EXTERNAL_DATA)
        fail(
            reader->worker, REGRAFT_ERROR_MODEL,
            "its training info has external tensors, which would be left behind; save them inline");
    if (place == AT_NAME) {
        if (bytes.size > 0)
            LIST_PUSH(reader->worker, names->list, bytes);
        return;
    }
    names->in_training_nodes |= place == IN_TRAINING_NODE;
    Reader cursor = reader_within(reader, bytes);
    if (place == IN_TRAINING_GRAPH)
        reader_descend(&cursor, &cursor.graph_depth);
    while (cursor.at < cursor.end) {
        Field field = field_next(&cursor);
        for (size_t index = 0; index < COUNT_OF(routes); index++)
            if (routes[index].from == place && TAG(routes[index].field, WIRE_BYTES) == field.tag)
                search_bytes(&cursor, names, field.bytes, routes[index].to);
    }
}

static void search_extras(const Reader *reader, Names *names, const Extras *extras, Place place)
{
    if (extras)
        search_bytes(reader, names, extras->unknown, place);
}

static void search_graph(const Reader *reader, Names *names, const GraphRecord *graph)
{
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const OpRecord *op = graph->nodes[index].op;
        search_extras(reader, names, graph->nodes[index].extras, IN_NODE);
        for (uint32_t slot = 0; slot < op->attribute_count; slot++) {
            const Attribute *attribute = &op->attributes[slot];
            for (uint32_t item = 0; attribute_holds_graphs(attribute) && item < attribute->count;
                 item++) {
                search_extras(reader, names, attribute->graphs[item].extras, IN_GRAPH);
                search_graph(reader, names, &attribute->graphs[item]);
            }
        }
    }
}

void onnx_find_pinned(Reader *reader, Model *model)
{
    if (!reader->input->has_unknown)
        return;
    Names names = {0};
    search_extras(reader, &names, model->extras, IN_MODEL);
    search_extras(reader, &names, model->graph.extras, IN_GRAPH);
    search_graph(reader, &names, &model->graph);
    for (uint32_t index = 0; index < model->function_count; index++)
        search_graph(reader, &names, &model->functions[index].body);
    model->pinned = names.list.at;
    model->pinned_count = names.list.count;
    model->has_training = names.in_training_nodes;
}
