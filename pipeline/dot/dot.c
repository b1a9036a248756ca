/* Writes a picture in Graphviz's language. Bodies and expanded groups are clusters. */
#include "io/text/printer.h"
#include "optimizer/model/declared.h"
#include "optimizer/model/handle.h"
#include "optimizer/partition/claims.h"
#include "optimizer/partition/domains.h"
#include "pipeline/dot/picture.h"

enum { LONGEST_LABEL = 40, LONGEST_TOOLTIP = 400 };

typedef struct Drawing {
    Printer printer;
    Picture picture;
    const regraft_dot_options *options;
} Drawing;

/* Text inside quotes, where Graphviz gives a meaning to backslashes and to HTML's entities. A long
 * one keeps its end, which is where names differ. */
static void put_label(Printer *printer, Str text, size_t longest)
{
    if (text.size > longest) {
        put(printer, "...");
        text = (Str){text.at + text.size - longest, longest};
        while (text.size > 0 && (unsigned char)*text.at >> 6 == 2)
            text = (Str){text.at + 1, text.size - 1};
    }
    for (const char *at = str_shown(printer->worker, text); *at; at++) {
        put(printer, *at == '"' || *at == '\\' ? "\\" : "");
        put_str(printer, *at == '&' ? STR("&amp;") : (Str){at, 1});
    }
}

/* Targets take the colours in the order of the model's imports. NULL for any other domain. */
static const char *colour_of(const Model *model, Str domain)
{
    static const char *const colours[] = {"#9ecae1", "#fdd0a2", "#a1d99b", "#dadaeb",
                                          "#fcbba1", "#ffed6f", "#8dd3c7", "#fccde5"};
    if (target_of_domain(domain).size == 0)
        return NULL;
    size_t earlier = 0;
    for (uint32_t at = 0; at < model->opsets.count; at++) {
        if (str_equal(model->opsets.at[at].domain, domain))
            break;
        earlier += target_of_domain(model->opsets.at[at].domain).size > 0;
    }
    return colours[earlier % COUNT_OF(colours)];
}

static void put_fill(Printer *printer, const char *colour)
{
    put(printer, "fillcolor=\"");
    put(printer, colour ? colour : "white");
    put(printer, "\"");
}

/* Opens the clusters around a scope, and returns how many. A cluster may be opened many times. */
static unsigned open_clusters(Drawing *drawing, uint32_t index)
{
    if (index == 0)
        return 0;
    Printer *printer = &drawing->printer;
    const Graph *graph = drawing->picture.graph;
    const Scope *scope = &graph->scopes[index];
    Value caller = drawing->picture.callers[index];
    unsigned count =
        open_clusters(drawing, caller == NO_VALUE ? scope->parent : graph->nodes[caller].scope);
    put(printer, "subgraph cluster_");
    put_unsigned(printer, index);
    put(printer, " { label=\"");
    put_label(printer, scope->record->name, LONGEST_LABEL);
    put(printer, "\"; style=\"rounded,filled\"; ");
    put_fill(printer, caller == NO_VALUE ? NULL : colour_of(graph->model, scope->function->domain));
    put(printer, "\n");
    return count + 1;
}

static void put_call_label(Drawing *drawing, Value value)
{
    Printer *printer = &drawing->printer;
    const Graph *graph = drawing->picture.graph;
    const Call *call = graph->nodes[value].call;
    const NodeRecord *record = record_of(graph, value);
    put_label(printer, call->record.type, LONGEST_LABEL);
    if (call->function && target_of_domain(call->record.domain).size > 0) {
        uint32_t size = function_size(graph, call);
        put(printer, "\\n");
        put_unsigned(printer, size);
        put(printer, size == 1 ? " node" : " nodes");
    }
    put(printer, "\", tooltip=\"");
    bool by_output = record->name.size == 0 && record->output_count > 0;
    put_label(printer, by_output ? node_outputs(record)[0] : record->name, LONGEST_TOOLTIP);
    put(printer, "\", ");
    put_fill(printer, colour_of(graph->model, call->record.domain));
}

static void draw_box(Drawing *drawing, uint32_t index)
{
    Printer *printer = &drawing->printer;
    const Graph *graph = drawing->picture.graph;
    const Box *box = &drawing->picture.boxes.at[index];
    put(printer, "n");
    put_unsigned(printer, index);
    put(printer, " [label=\"");
    if (box->output || graph->nodes[box->value].kind == NODE_PARAMETER) {
        put_label(printer, box->output ? *box->output : name_of(graph, box->value), LONGEST_LABEL);
        put(printer, "\", shape=ellipse");
    } else {
        put_call_label(drawing, box->value);
    }
    put(printer, box->cut ? ", style=\"rounded,filled,dashed\"" : "");
    put(printer, index == drawing->picture.centre ? ", penwidth=3]\n" : "]\n");
}

static void draw_boxes(Drawing *drawing)
{
    const Picture *picture = &drawing->picture;
    uint32_t scope = 0;
    unsigned open = 0;
    for (uint32_t index = 0; index <= picture->boxes.count; index++) {
        const Box *box = index < picture->boxes.count ? &picture->boxes.at[index] : NULL;
        if (box && !box->shown)
            continue;
        uint32_t next = box && !box->output ? picture->graph->nodes[box->value].scope : 0;
        if (next != scope) {
            for (; open > 0; open--)
                put(&drawing->printer, "}\n");
            open = open_clusters(drawing, scope = next);
        }
        if (box)
            draw_box(drawing, index);
    }
}

static void draw_arrow(Drawing *drawing, Arrow arrow)
{
    Printer *printer = &drawing->printer;
    put(printer, "n");
    put_unsigned(printer, arrow.from);
    put(printer, " -> n");
    put_unsigned(printer, arrow.to);
    if (arrow.type->dtype != DTYPE_UNKNOWN && arrow.type->rank != UNKNOWN_RANK) {
        put(printer, " [label=\" ");
        put_label(printer, str_of(type_shown(printer->worker, arrow.type)), LONGEST_LABEL);
        put(printer, "\"]");
    }
    put(printer, "\n");
}

static void draw(Worker *worker, const Model *model, void *context)
{
    Drawing *drawing = context;
    Printer *printer = &drawing->printer;
    if (drawing->options->version != REGRAFT_DOT_OPTIONS_VERSION)
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "the options must start from REGRAFT_DOT_OPTIONS_INIT");
    printer->worker = worker;
    drawing->picture = picture_new(worker, model, drawing->options);
    const Picture *picture = &drawing->picture;

    put(printer, "digraph model {\n"
                 "graph [fontname=Helvetica, fontsize=11, labeljust=l, ranksep=0.25]\n"
                 "node [fontname=Helvetica, fontsize=11, height=0.3, shape=box, "
                 "style=\"rounded,filled\", fillcolor=white]\n"
                 "edge [fontname=Helvetica, fontsize=9, arrowsize=0.7]\n");
    draw_boxes(drawing);
    for (uint32_t at = 0; at < picture->arrows.count; at++) {
        Arrow arrow = picture->arrows.at[at];
        if (picture->boxes.at[arrow.from].shown && picture->boxes.at[arrow.to].shown)
            draw_arrow(drawing, arrow);
    }
    if (picture->hidden > 0) {
        put(printer, "rest [shape=note, label=\"");
        put_unsigned(printer, picture->hidden);
        put(printer, " more nodes are not shown\"]\n");
    }
    put(printer, "}\n");
    printer_flush(printer);
}

regraft_status regraft_model_dot(const regraft_model *model, const regraft_dot_options *options,
                                 regraft_write write, void *user, const regraft_runtime *runtime,
                                 regraft_error *error)
{
    static const regraft_dot_options defaults = REGRAFT_DOT_OPTIONS_INIT;
    Drawing drawing = {{.sink = sink_to_callback, .context = &(Callback){write, user}},
                       .options = options ? options : &defaults};
    return handle_read(model, draw, &drawing, runtime, error);
}
