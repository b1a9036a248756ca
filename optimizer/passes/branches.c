/* The bodies to be form a tree. One pass from the last node to the first puts each node into the
 * innermost body that holds all its readers. */
#include "optimizer/passes/branches.h"

#include "optimizer/model/walk.h"
#include "optimizer/ops/control/branch.h"
#include "optimizer/passes/building.h"

static bool is_branch(const OpRecord *op)
{
    return str_is(op->domain, BRANCH_DOMAIN) && str_is(op->type, BRANCH_OP);
}

bool graph_has_branches(const Graph *graph)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->kind == NODE_CALL && node->uses > 0 && is_branch(&node->call->record))
            return true;
    return false;
}

bool may_be_side_of_branch(const Builder *builder, Value value)
{
    enum { MOST_RESHAPES = 8 };
    const Graph *graph = builder->graph;
    const Node *reader = value_is_draft(value) ? NULL : graph_last_reader(graph, value);
    for (int step = 0; reader && only_reshapes(builder, reader) && step < MOST_RESHAPES; step++)
        reader = graph_last_reader(graph, (Value)(reader - graph->nodes));
    return !reader || (reader->kind == NODE_CALL && is_branch(&reader->call->record));
}

typedef struct Body Body;
struct Body {
    Body *parent;
    uint32_t depth;
    LIST(NodeRecord) nodes;
};

/* The innermost body that holds all readers of a name so far; NULL if it has none. */
typedef struct Need {
    Str name;
    Body *body;
    Body *home;  /* of the node that gives it */
    Dtype dtype; /* as the graph declares it */
} Need;

typedef struct Placing {
    Worker *worker;
    const Model *model;
    const Str *kept;
    uint32_t kept_count;
    Table *needs;
    Body *reader; /* of the names that are being noted */
} Placing;

static Body *around_both(Body *a, Body *b)
{
    while (a && b && a != b)
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    return a ? a : b;
}

static bool is_need_of(const void *name, Entry entry)
{
    return str_equal(*(const Str *)name, ((const Need *)entry_pointer(entry))->name);
}

static const void *new_need(Worker *worker, const void *name)
{
    return lasting_copy(worker, &(Need){*(const Str *)name}, 1, sizeof(Need));
}

static Need *need_of(Placing *placing, Str name)
{
    return (Need *)table_intern(placing->worker, placing->needs,
                                hash_bytes64(name.at, name.size, 0), is_need_of, &name, new_need);
}

static void note_reads(Placing *placing, const Str *names, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++) {
        Need *need = need_of(placing, names[at]);
        need->body = names[at].size ? around_both(need->body, placing->reader) : NULL;
    }
}

static void note_dtypes(Placing *placing, const ValueRecord *values, uint32_t count)
{
    for (const ValueRecord *value = values; value < values + count; value++)
        if (value->type && value->type->kind == DECLARED_TENSOR)
            need_of(placing, value->name)->dtype = value->type->dtype;
}

static void note_outputs(Placing *placing, const GraphRecord *graph)
{
    for (uint32_t at = 0; at < graph->output_count; at++)
        note_reads(placing, &graph->outputs[at].name, 1);
}

static void note_graph(void *placing, const GraphRecord *graph)
{
    for (uint32_t at = 0; at < graph->node_count; at++)
        note_reads(placing, graph->nodes[at].values, graph->nodes[at].input_count);
    note_outputs(placing, graph);
}

/* Returns the home of each node. A Branch gets two bodies, in `sides`. */
static Body **place_nodes(Placing *placing, const GraphRecord *graph, Body *top, Body **sides)
{
    Worker *worker = placing->worker;
    Body **homes = NEW(worker, Body *, graph->node_count);
    note_dtypes(placing, graph->value_infos, graph->value_info_count);
    note_dtypes(placing, graph->outputs, graph->output_count);
    placing->reader = top;
    note_outputs(placing, graph);
    note_reads(placing, placing->kept, placing->kept_count);
    note_reads(placing, placing->model->pinned, placing->model->pinned_count);
    for (uint32_t index = graph->node_count; index-- > 0;) {
        const NodeRecord *node = &graph->nodes[index];
        Body *home = NULL;
        for (uint32_t at = 0; at < node->output_count; at++)
            home = around_both(home, need_of(placing, node_outputs(node)[at])->body);
        placing->reader = homes[index] = home = home ? home : top;
        for (uint32_t at = 0; at < node->output_count; at++)
            need_of(placing, node_outputs(node)[at])->home = home;
        bool branches = is_branch(node->op) && node->input_count == 1 + 2 * node->output_count;
        note_reads(placing, node->values, branches ? 1 : node->input_count);
        walk_bodies(node->op, note_graph, placing);
        sides[index] = branches ? NEW(worker, Body, 2) : NULL;
        for (uint32_t side = 0; branches && side < 2; side++) {
            sides[index][side] = (Body){home, home->depth + 1};
            placing->reader = &sides[index][side];
            note_reads(placing, node->values + 1 + side * node->output_count, node->output_count);
        }
    }
    return homes;
}

/* A result that is not the body's own, or that it gives twice, passes through an Identity. */
static GraphRecord body_record(Placing *placing, const NodeRecord *branch, uint32_t side,
                               Body *body)
{
    static const OpRecord identity = {{"Identity", 8}};
    Worker *worker = placing->worker;
    const char *word = side ? "else" : "then";
    uint32_t count = branch->output_count;
    ValueRecord *outputs = NEW(worker, ValueRecord, count);
    for (uint32_t at = 0; at < count; at++) {
        Str name = node_outputs(branch)[at];
        TypeRecord type = {DECLARED_TENSOR, need_of(placing, name)->dtype};
        if (type.dtype != DTYPE_UNKNOWN)
            outputs[at].type = lasting_copy(worker, &type, 1, sizeof type);
        Need *result = need_of(placing, branch->values[1 + side * count + at]);
        if (result->home == body) {
            outputs[at].name = result->name;
            result->home = NULL;
            continue;
        }
        do
            name = str_format(worker, "%.*s_%s", (int)name.size, name.at, word);
        while (need_of(placing, name)->body);
        Str names[] = {result->name, outputs[at].name = name};
        LIST_PUSH(worker, body->nodes,
                  (NodeRecord){{0}, &identity, lasting_copy(worker, names, 2, sizeof name), 1, 1});
    }
    return (GraphRecord){str_of(word), body->nodes.at, .outputs = outputs,
                         .node_count = body->nodes.count, .output_count = count};
}

static NodeRecord as_if(Placing *placing, const NodeRecord *branch, Body *sides)
{
    Worker *worker = placing->worker;
    Attribute *attributes = NEW(worker, Attribute, 2);
    for (uint32_t side = 0; side < 2; side++) {
        GraphRecord body = body_record(placing, branch, side, &sides[side]);
        attributes[side] =
            (Attribute){side ? STR("else_branch") : STR("then_branch"), ATTRIBUTE_GRAPH, 1,
                        .graphs = lasting_copy(worker, &body, 1, sizeof body)};
    }
    OpRecord op = {STR("If"), .attributes = attributes, .attribute_count = 2};
    Str *values =
        lasting_copy(worker, node_outputs(branch) - 1, 1 + branch->output_count, sizeof(Str));
    values[0] = branch->values[0];
    return (NodeRecord){branch->name, lasting_copy(worker, &op, 1, sizeof op), values, 1,
                        branch->output_count};
}

static GraphRecord with_ifs(Placing placing, const GraphRecord *graph);

static NodeRecord with_ifs_inside(const Placing *placing, NodeRecord node)
{
    Worker *worker = placing->worker;
    Attribute *attributes = NULL;
    for (uint32_t at = 0; at < node.op->attribute_count; at++) {
        const Attribute *attribute = &node.op->attributes[at];
        if (!attribute_holds_graphs(attribute))
            continue;
        if (!attributes)
            attributes = lasting_copy(worker, node.op->attributes, node.op->attribute_count,
                                      sizeof *attributes);
        GraphRecord *graphs = NEW(worker, GraphRecord, attribute->count);
        for (uint32_t item = 0; item < attribute->count; item++)
            graphs[item] = with_ifs(*placing, &attribute->graphs[item]);
        attributes[at].graphs = graphs;
    }
    if (attributes) {
        OpRecord *op = lasting_copy(worker, node.op, 1, sizeof *op);
        op->attributes = attributes;
        node.op = op;
    }
    return node;
}

static GraphRecord with_ifs(Placing placing, const GraphRecord *graph)
{
    Worker *worker = placing.worker;
    Body top = {0}, **sides = NEW(worker, Body *, graph->node_count);
    placing.needs = table_new(worker, 2 * (size_t)graph->node_count + 1);
    Body **homes = place_nodes(&placing, graph, &top, sides);
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const NodeRecord *node = &graph->nodes[index];
        NodeRecord placed =
            sides[index] ? as_if(&placing, node, sides[index]) : with_ifs_inside(&placing, *node);
        LIST_PUSH(worker, homes[index]->nodes, placed);
    }
    table_free(placing.needs);
    GraphRecord changed = *graph;
    changed.nodes = top.nodes.at;
    changed.node_count = top.nodes.count;
    return changed;
}

static Opsets without_branch_domain(Worker *worker, Opsets opsets)
{
    Opset *kept = NEW(worker, Opset, opsets.count);
    uint32_t count = 0;
    for (uint32_t at = 0; at < opsets.count; at++)
        if (!str_is(opsets.at[at].domain, BRANCH_DOMAIN))
            kept[count++] = opsets.at[at];
    return (Opsets){kept, count};
}

const Model *model_with_ifs(Worker *worker, const Model *model, const Str *kept,
                            uint32_t kept_count)
{
    Placing placing = {worker, model, kept, kept_count};
    Model *changed = lasting_copy(worker, model, 1, sizeof *model);
    FunctionRecord *functions =
        lasting_copy(worker, model->functions, model->function_count, sizeof *functions);
    for (uint32_t at = 0; at < model->function_count; at++) {
        functions[at].body = with_ifs(placing, &functions[at].body);
        functions[at].opsets = without_branch_domain(worker, functions[at].opsets);
    }
    changed->functions = functions;
    changed->graph = with_ifs(placing, &model->graph);
    changed->opsets = without_branch_domain(worker, model->opsets);
    return changed;
}
