#include "optimizer/model/functions/expansion.h"

#include <math.h>

/* An upper bound on what a piece of a function becomes. */
typedef struct Expansion {
    double size;       /* in nodes and names */
    double references; /* copies that it makes of graphs which the caller passes as attributes */
    uint32_t depth;    /* of the bodies and calls within it */
} Expansion;

typedef enum Progress { UNSEEN, OPEN, MEASURED } Progress;

typedef struct Measured {
    Progress progress;
    Expansion body, defaults;
} Measured;

typedef struct Measurer {
    Worker *worker;
    const Model *model;
    const Table *index;
    Measured *functions;
    double written; /* the size of what has been measured, as it stands in the file */
    uint32_t depth;
} Measurer;

enum { NAME_BYTES_PER_UNIT = 64 };
static const double far_too_large = 1e30; /* keeps products finite */

static Expansion measure_graph(Measurer *measurer, const GraphRecord *graph);

static Expansion beside(Expansion a, Expansion b)
{
    return (Expansion){fmin(a.size + b.size, far_too_large),
                       fmin(a.references + b.references, far_too_large),
                       a.depth > b.depth ? a.depth : b.depth};
}

static void check_depth(const Measurer *measurer, uint32_t depth)
{
    if (depth > MAX_NESTING)
        fail(measurer->worker, REGRAFT_ERROR_LIMIT,
             "function calls and bodies nest deeper than the limit of %d", MAX_NESTING);
}

static Expansion measure_nested(Measurer *measurer, const GraphRecord *graph)
{
    check_depth(measurer, ++measurer->depth);
    Expansion expansion = measure_graph(measurer, graph);
    check_depth(measurer, ++expansion.depth);
    measurer->depth--;
    return expansion;
}

static Expansion measure_attributes(Measurer *measurer, const Attribute *attributes, uint32_t count)
{
    Expansion all = {0};
    for (uint32_t at = 0; at < count; at++) {
        const Attribute *attribute = &attributes[at];
        all.references += attribute->reference.size > 0;
        for (uint32_t body = 0; attribute_holds_graphs(attribute) && body < attribute->count;
             body++)
            all = beside(all, measure_nested(measurer, &attribute->graphs[body]));
    }
    return all;
}

static const Measured *measure_function(Measurer *measurer, const FunctionRecord *function)
{
    Measured *measured = &measurer->functions[function - measurer->model->functions];
    if (measured->progress == OPEN)
        fail(measurer->worker, REGRAFT_ERROR_MODEL,
             "function '%s' calls itself, so it cannot be inlined",
             str_shown(measurer->worker, function->body.name));
    if (measured->progress == UNSEEN) {
        measured->progress = OPEN;
        measured->body = measure_nested(measurer, &function->body);
        measured->defaults =
            measure_attributes(measurer, function->defaults, function->default_count);
        measured->progress = MEASURED;
    }
    return measured;
}

static Expansion measure_node(Measurer *measurer, const NodeRecord *node)
{
    const OpRecord *op = node->op;
    Expansion attributes = measure_attributes(measurer, op->attributes, op->attribute_count);
    const FunctionRecord *function = function_called(measurer->index, op);
    if (!function)
        return attributes;
    const Measured *called = measure_function(measurer, function);
    Expansion passed = beside(attributes, called->defaults);
    double copies = called->body.references + 1;
    return (Expansion){called->body.size + copies * passed.size, copies * passed.references,
                       called->body.depth + passed.depth};
}

static double own_size(const GraphRecord *graph)
{
    size_t size = (size_t)graph->node_count + graph->input_count + graph->output_count +
                  graph->tensor_count + graph->sparse_count + graph->value_info_count + 1;
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const NodeRecord *node = &graph->nodes[index];
        size += node->op->attribute_count + node->name.size / NAME_BYTES_PER_UNIT;
        for (uint32_t at = 0; at < node->input_count + node->output_count; at++)
            size += 1 + node->values[at].size / NAME_BYTES_PER_UNIT;
    }
    return (double)size;
}

static Expansion measure_graph(Measurer *measurer, const GraphRecord *graph)
{
    Expansion all = {own_size(graph)};
    measurer->written += all.size;
    for (uint32_t index = 0; index < graph->node_count; index++)
        all = beside(all, measure_node(measurer, &graph->nodes[index]));
    return all;
}

void check_expansion(Worker *worker, const Model *model, const Table *index)
{
    Measurer measurer = {worker, model, index, NEW(worker, Measured, model->function_count)};
    Expansion expansion = measure_graph(&measurer, &model->graph);
    check_depth(&measurer, expansion.depth);
    double limit = MAX_INLINED + MAX_INLINED_FACTOR * measurer.written;
    if (expansion.size > limit)
        fail(worker, REGRAFT_ERROR_LIMIT,
             "inlining the functions would give %.3g nodes and operands; the limit is %.0f",
             expansion.size, limit);
}
