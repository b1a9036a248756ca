#include "pipeline/dot/picture.h"

#include "optimizer/ops/form.h"
#include "optimizer/ops/infer/function.h"
#include "optimizer/partition/claims.h"
#include "optimizer/partition/domains.h"

enum { SMALL_MODEL = 300, DEFAULT_DEPTH = 3, DEFAULT_BOXES = 2000, WORTH_SUGGESTING = 50000 };

uint32_t function_size(const Graph *graph, const Call *call)
{
    const GraphRecord *body = graph->scopes[call->function->index + 1].record;
    uint32_t size = 0;
    for (uint32_t at = 0; at < body->node_count; at++)
        size += !form_is_constant(body->nodes[at].op);
    return size;
}

static bool calls_group(const Graph *graph, const Node *node)
{
    return node->kind == NODE_CALL && node->call->function && in_main_graph(graph, node) &&
           target_of_domain(node->call->record.domain).size > 0;
}

static bool wants_expansion(const Graph *graph, const regraft_dot_options *options)
{
    if (options->regions != REGRAFT_DOT_AUTO || options->around)
        return options->regions != REGRAFT_DOT_COLLAPSED;
    size_t size = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (size <= SMALL_MODEL && node->kind == NODE_CALL && in_main_graph(graph, node))
            size += calls_group(graph, node) ? function_size(graph, node->call) : 1;
    return size <= SMALL_MODEL;
}

/* A function is drawn in the place of its first call only. */
static void expand_groups(const Picture *picture)
{
    const Graph *graph = picture->graph;
    for (Value value = graph->count; value-- > 0;)
        if (calls_group(graph, &graph->nodes[value]))
            picture->callers[graph->nodes[value].call->function->index + 1] = value;
}

static bool is_expanded(const Picture *picture, Value value)
{
    const Node *node = &picture->graph->nodes[value];
    return calls_group(picture->graph, node) &&
           picture->callers[node->call->function->index + 1] == value;
}

/* What a value is, seen through the borders of expanded groups. */
static Value source_of(const Picture *picture, Value value)
{
    const Graph *graph = picture->graph;
    while (value != NO_VALUE) {
        const Node *node = &graph->nodes[value];
        Value producer = producer_of(graph, value);
        if (node->kind == NODE_PARAMETER && picture->callers[node->scope] != NO_VALUE) {
            value = node_input(&graph->nodes[picture->callers[node->scope]], node->position);
        } else if (is_expanded(picture, producer)) {
            uint32_t scope = graph->nodes[producer].call->function->index + 1;
            value = node_input(&graph->nodes[graph->scopes[scope].results],
                               node->kind == NODE_OUTPUT ? node->position : 0);
        } else {
            return value;
        }
    }
    return NO_VALUE;
}

static bool has_box(const Picture *picture, Value value)
{
    const Graph *graph = picture->graph;
    const Node *node = &graph->nodes[value];
    uint32_t root = graph->scopes[node->scope].root;
    if (root != 0 && picture->callers[root] == NO_VALUE)
        return false;
    if (node->kind == NODE_PARAMETER)
        return picture->callers[node->scope] == NO_VALUE;
    return node->kind == NODE_CALL && !is_expanded(picture, value);
}

/* `box_of` holds 1 + the box of each value that has one. */
static void add_arrows(Worker *worker, Picture *picture, const uint32_t *box_of, ValueSpan operands,
                       uint32_t to)
{
    const Graph *graph = picture->graph;
    for (const Value *operand = operands.at; operand < operands.at + operands.count; operand++) {
        Value source = source_of(picture, *operand);
        uint32_t from = source == NO_VALUE ? 0 : box_of[producer_of(graph, source)];
        if (!from)
            continue;
        /* A function's parameters have no types, so little is known of what flows inside it. */
        const Node *end =
            &graph->nodes[in_main_graph(graph, &graph->nodes[source]) ? source : *operand];
        LIST_PUSH(worker, picture->arrows,
                  (Arrow){from - 1, to, in_main_graph(graph, end) ? end->type : &type_unknown});
    }
}

static void lay_out(Worker *worker, Picture *picture)
{
    const Graph *graph = picture->graph;
    uint32_t *box_of = BLOCK(worker, uint32_t, graph->count);
    for (Value value = 0; value < graph->count; value++) {
        if (has_box(picture, value)) {
            LIST_PUSH(worker, picture->boxes, (Box){value});
            box_of[value] = picture->boxes.count;
        }
    }
    for (uint32_t box = 0; box < picture->boxes.count; box++) {
        const Node *node = &graph->nodes[picture->boxes.at[box].value];
        if (node->kind != NODE_CALL)
            continue;
        add_arrows(worker, picture, box_of, (ValueSpan){node->operands, node_input_count(node)},
                   box);
        for (uint32_t at = node_input_count(node); at < node->operand_count; at++)
            add_arrows(worker, picture, box_of,
                       results_of_scope(graph, graph->nodes[node->operands[at]].scope), box);
    }
    for (uint32_t at = 0; at < graph->model->graph.output_count; at++) {
        add_arrows(worker, picture, box_of, (ValueSpan){&results_of_scope(graph, 0).at[at], 1},
                   picture->boxes.count);
        LIST_PUSH(worker, picture->boxes, (Box){NO_VALUE, &graph->model->graph.outputs[at].name});
    }
    block_free(box_of);
}

/* Neighbourhoods */

static bool is_named(const Graph *graph, Value value, Suggestion *search)
{
    const NodeRecord *record = record_of(graph, value);
    Str first = record ? record->name : name_of(graph, value);
    for (uint32_t at = 0; at <= (record ? record->output_count : 0); at++) {
        Str name = at == 0 ? first : node_outputs(record)[at - 1];
        if (name.size > 0 && str_equal(name, search->typed))
            return true;
        if (graph->count < WORTH_SUGGESTING)
            suggestion_offer(search, name);
    }
    return false;
}

static uint32_t find_centre(Worker *worker, const Picture *picture, const char *name)
{
    Suggestion search = {str_of(name)};
    for (uint32_t box = 0; box < picture->boxes.count; box++) {
        const Box *candidate = &picture->boxes.at[box];
        if (!candidate->output && is_named(picture->graph, candidate->value, &search))
            return box;
    }
    fail(worker, REGRAFT_ERROR_ARGUMENT, "the picture has no node or value called '%s'%s",
         str_shown(worker, search.typed), suggestion_text(worker, &search));
}

/* Breadth first, along arrows and against them, so that the nearest boxes get the room. */
static void show_neighbourhood(Worker *worker, Picture *picture, uint32_t depth, uint32_t room)
{
    typedef LIST(uint32_t) Boxes;
    Boxes *neighbours = BLOCK(worker, Boxes, picture->boxes.count);
    for (uint32_t at = 0; at < picture->arrows.count; at++) {
        Arrow arrow = picture->arrows.at[at];
        LIST_PUSH(worker, neighbours[arrow.from], arrow.to);
        LIST_PUSH(worker, neighbours[arrow.to], arrow.from);
    }
    Boxes queue = {0};
    LIST_PUSH(worker, queue, picture->centre);
    picture->boxes.at[picture->centre].shown = true;
    for (uint32_t done = 0; depth > 0 && done < queue.count; depth--) {
        for (uint32_t end = queue.count; done < end; done++) {
            const Boxes *next = &neighbours[queue.at[done]];
            for (uint32_t at = 0; at < next->count && queue.count < room; at++) {
                if (!picture->boxes.at[next->at[at]].shown)
                    LIST_PUSH(worker, queue, next->at[at]);
                picture->boxes.at[next->at[at]].shown = true;
            }
        }
    }
    block_free(neighbours);
}

Picture picture_new(Worker *worker, const Model *model, const regraft_dot_options *options)
{
    const Graph *graph = graph_link(worker, model, &(GraphOptions){.literal = true});
    Picture picture = {graph, .callers = NEW(worker, Value, graph->scope_count),
                       .centre = NO_VALUE};
    for (uint32_t scope = 0; scope < graph->scope_count; scope++)
        picture.callers[scope] = NO_VALUE;
    if (wants_expansion(graph, options))
        expand_groups(&picture);
    lay_out(worker, &picture);

    uint32_t room = options->max_nodes ? options->max_nodes : DEFAULT_BOXES;
    if (options->around) {
        picture.centre = find_centre(worker, &picture, options->around);
        show_neighbourhood(worker, &picture, options->depth ? options->depth : DEFAULT_DEPTH, room);
    }
    for (uint32_t box = 0; box < picture.boxes.count; box++) {
        picture.boxes.at[box].shown |= !options->around && box < room;
        picture.hidden += !picture.boxes.at[box].shown;
    }
    for (uint32_t at = 0; at < picture.arrows.count; at++) {
        Box *from = &picture.boxes.at[picture.arrows.at[at].from];
        Box *to = &picture.boxes.at[picture.arrows.at[at].to];
        from->cut |= !to->shown;
        to->cut |= !from->shown;
    }
    return picture;
}
