/* Prints attributes, nodes, graphs, functions and the model, with a node or a declaration to a
 * line. The text streams out, so memory does not grow with the model. */
#include "io/text/print_values.h"
#include "optimizer/model/handle.h"

enum { LINES_PER_RUN = 2048 };

static void print_graph(Printer *printer, const GraphRecord *graph, bool nested);

static void print_item(Printer *printer, const Attribute *attribute, uint32_t index)
{
    uint32_t bits = 0;
    switch (attribute_syntax(attribute->kind)->item) {
    case ATTRIBUTE_FLOAT:
        memcpy(&bits, &attribute->floats[index], sizeof bits);
        put_real(printer, bits, false);
        break;
    case ATTRIBUTE_INT:
        put_signed(printer, attribute->ints[index]);
        break;
    case ATTRIBUTE_STRING:
        put_quoted(printer, attribute->strings[index]);
        break;
    case ATTRIBUTE_TENSOR:
        print_tensor(printer, &attribute->tensors[index], false);
        break;
    case ATTRIBUTE_GRAPH:
        print_graph(printer, &attribute->graphs[index], true);
        break;
    case ATTRIBUTE_SPARSE:
        print_sparse(printer, &attribute->sparses[index], false);
        break;
    default:
        print_type(printer, &attribute->types[index]);
    }
}

static void print_attribute(Printer *printer, const Attribute *attribute)
{
    const AttributeSyntax *syntax = attribute_syntax(attribute->kind);
    print_note(printer, "attribute", (NoteFields){attribute->extras});
    put_name(printer, attribute->name);
    if (syntax->item != ATTRIBUTE_UNDEFINED) {
        put(printer, ": ");
        put(printer, syntax->word);
    }
    put(printer, " = ");
    if (attribute->reference.size > 0) {
        put(printer, "@");
        put_name(printer, attribute->reference);
        return;
    }
    bool is_list = attribute->kind != syntax->item;
    if (syntax->item == ATTRIBUTE_UNDEFINED || (!is_list && attribute->count != 1))
        fail(printer->worker, REGRAFT_ERROR_FORMAT,
             "ONNX text cannot hold attribute '%s', which has no value of a known type",
             str_shown(printer->worker, attribute->name));
    put(printer, is_list ? "[" : "");
    for (uint32_t index = 0; index < attribute->count; index++) {
        put(printer, index ? ", " : "");
        print_item(printer, attribute, index);
    }
    put(printer, is_list ? "]" : "");
}

static void print_attributes(Printer *printer, const OpRecord *op)
{
    for (uint32_t index = 0; index < op->attribute_count; index++) {
        put(printer, index ? ", " : " <");
        print_attribute(printer, &op->attributes[index]);
    }
    put(printer, op->attribute_count ? ">" : "");
}

static void print_names(Printer *printer, const Str *names, uint32_t count)
{
    for (uint32_t index = 0; index < count; index++) {
        if (index > 0)
            put(printer, ", ");
        put_name(printer, names[index]);
    }
}

static bool is_dotted_words(Str text)
{
    for (Str word = leading_word(text); word.size < text.size; word = leading_word(text)) {
        if (word.size == 0 || text.at[word.size] != '.')
            return false;
        text = (Str){text.at + word.size + 1, text.size - word.size - 1};
    }
    return text.size > 0;
}

static void print_op_name(Printer *printer, const OpRecord *op)
{
    if (op->domain.size > 0) {
        if (is_dotted_words(op->domain))
            put_str(printer, op->domain);
        else
            put_quoted(printer, op->domain);
        put(printer, ".");
    }
    put_name(printer, op->type);
    if (op->overload.size > 0) {
        put(printer, ":");
        put_name(printer, op->overload);
    }
}

static void print_node(Printer *printer, const void *nodes, size_t index)
{
    const NodeRecord *node = (const NodeRecord *)nodes + index;
    put_line(printer);
    if (node->extras)
        print_note(printer, "node", (NoteFields){node->extras});
    if (node->name.size > 0) {
        put(printer, "[");
        put_name(printer, node->name);
        put(printer, "] ");
    }
    print_names(printer, node_outputs(node), node->output_count);
    put(printer, " = ");
    print_op_name(printer, node->op);

    bool has_graphs = false; /* which are long, so the inputs go first */
    for (uint32_t at = 0; at < node->op->attribute_count; at++)
        has_graphs |= attribute_holds_graphs(&node->op->attributes[at]);
    if (!has_graphs)
        print_attributes(printer, node->op);
    put(printer, " (");
    print_names(printer, node->values, node->input_count);
    put(printer, ")");
    if (has_graphs)
        print_attributes(printer, node->op);
}

static void print_interface(Printer *printer, const ValueRecord *values, uint32_t count)
{
    put(printer, "(");
    for (uint32_t index = 0; index < count; index++) {
        put(printer, index ? ", " : "");
        print_value(printer, &values[index]);
    }
    put(printer, ")");
}

static void start_declaration(Printer *printer, size_t earlier)
{
    put(printer, earlier ? "," : "");
    put_line(printer);
}

static void print_value_info(Printer *printer, const void *items, size_t index)
{
    const GraphRecord *graph = items;
    start_declaration(printer, index + graph->tensor_count + graph->sparse_count);
    print_value(printer, &graph->value_infos[index]);
}

static void print_declarations(Printer *printer, const GraphRecord *graph)
{
    put_line(printer);
    put(printer, "<");
    printer->depth++;
    for (uint32_t index = 0; index < graph->tensor_count; index++) {
        start_declaration(printer, index);
        print_tensor(printer, &graph->tensors[index], true);
    }
    for (uint32_t index = 0; index < graph->sparse_count; index++) {
        start_declaration(printer, (size_t)index + graph->tensor_count);
        print_sparse(printer, &graph->sparses[index], true);
    }
    put_many(printer, graph, graph->value_info_count, LINES_PER_RUN, print_value_info);
    printer->depth--;
    put_line(printer);
    put(printer, ">");
}

/* All that follows the name of a graph or a function. */
static void print_body(Printer *printer, const GraphRecord *graph)
{
    put(printer, " ");
    print_interface(printer, graph->inputs, graph->input_count);
    put(printer, " => ");
    print_interface(printer, graph->outputs, graph->output_count);
    if (graph->tensor_count > 0 || graph->sparse_count > 0 || graph->value_info_count > 0)
        print_declarations(printer, graph);
    put(printer, " {");
    printer->depth++;
    put_many(printer, graph->nodes, graph->node_count, LINES_PER_RUN, print_node);
    printer->depth--;
    put_line(printer);
    put(printer, "}");
}

static void print_graph(Printer *printer, const GraphRecord *graph, bool nested)
{
    /* In an attribute, onnx.parser takes any other name for a string, a type or a number. */
    Str name = graph->name;
    bool nameable = !nested || (is_word(name) && !is_type_word(name) && !is_float_word(name));
    print_note(printer, "graph", (NoteFields){graph->extras, nameable ? (Str){0} : name});
    put_name(printer, nameable ? name : STR("graph"));
    print_body(printer, graph);
}

static void start_header_field(Printer *printer, const char *key)
{
    put(printer, ",\n   ");
    put(printer, key);
    put(printer, ": ");
}

static void print_header_field(Printer *printer, const char *key, Str text)
{
    if (text.at) {
        start_header_field(printer, key);
        put_quoted(printer, text);
    }
}

static void print_opsets(Printer *printer, Opsets opsets)
{
    start_header_field(printer, "opset_import");
    put(printer, "[");
    for (uint32_t index = 0; index < opsets.count; index++) {
        put(printer, index ? ", " : "");
        put_quoted(printer, opsets.at[index].domain);
        put(printer, " : ");
        put_signed(printer, opsets.at[index].version);
    }
    put(printer, "]");
}

static void print_function_attributes(Printer *printer, const FunctionRecord *function)
{
    put(printer, " <");
    print_names(printer, function->attribute_names, function->attribute_name_count);
    for (uint32_t index = 0; index < function->default_count; index++) {
        put(printer, index + function->attribute_name_count ? ", " : "");
        print_attribute(printer, &function->defaults[index]);
    }
    put(printer, ">");
}

static void print_function(Printer *printer, const FunctionRecord *function)
{
    Extras extras = function->body.extras ? *function->body.extras : (Extras){0};
    Str doc = extras.doc;
    extras.doc = (Str){0};
    put(printer, "\n");
    print_note(printer, "function", (NoteFields){&extras});
    put(printer, "<\n   domain: ");
    put_quoted(printer, function->domain);
    if (function->overload.size > 0)
        print_header_field(printer, "overload", function->overload);
    print_opsets(printer, function->opsets);
    print_header_field(printer, "doc_string", doc);
    put(printer, "\n>\n");
    put_name(printer, function->body.name);
    if (function->attribute_name_count > 0 || function->default_count > 0)
        print_function_attributes(printer, function);
    print_body(printer, &function->body);
    put(printer, "\n");
}

static void print_header(Printer *printer, const Model *model)
{
    Extras extras = model->extras ? *model->extras : (Extras){0};
    print_note(printer, "model", (NoteFields){&(Extras){.unknown = extras.unknown}});
    put(printer, "<\n   ir_version: ");
    put_signed(printer, model->ir_version);
    print_opsets(printer, model->opsets);
    print_header_field(printer, "producer_name", model->producer_name);
    print_header_field(printer, "producer_version", model->producer_version);
    print_header_field(printer, "domain", model->domain);
    if (model->has_model_version) {
        start_header_field(printer, "model_version");
        put_signed(printer, model->model_version);
    }
    print_header_field(printer, "doc_string", extras.doc);
    if (extras.metadata_count > 0) {
        start_header_field(printer, "metadata_props");
        print_properties(printer, &extras);
    }
    put(printer, "\n>\n");
}

static void print_model(Printer *printer, const Model *model)
{
    print_header(printer, model);
    print_graph(printer, &model->graph, false);
    put(printer, "\n");
    for (uint32_t index = 0; index < model->function_count; index++)
        print_function(printer, &model->functions[index]);
    printer_flush(printer);
}

void text_print(Worker *worker, const Model *model, TextSink sink, void *context)
{
    print_model(&(Printer){worker, .sink = sink, .context = context}, model);
}

static void print_for_reading(Worker *worker, const Model *model, void *callback)
{
    Printer printer = {worker, .sink = sink_to_callback, .context = callback, .for_reading = true};
    print_model(&printer, model);
}

regraft_status regraft_model_print(const regraft_model *model, regraft_write write, void *user,
                                   const regraft_runtime *runtime, regraft_error *error)
{
    return handle_read(model, print_for_reading, &(Callback){write, user}, runtime, error);
}
