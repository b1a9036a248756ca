/* Units fall into stages: the host runs all that it can in the even ones, and groups run in the
 * odd ones. Each even stage is one part. Constant nodes belong to none, and go where they are read.
 */
#include "optimizer/partition/split.h"

#include "optimizer/model/declared.h"
#include "optimizer/model/functions/functions.h"
#include "optimizer/model/functions/inline.h"
#include "optimizer/partition/domains.h"
#include "optimizer/partition/units.h"

typedef struct Splitter {
    Worker *worker;
    const Graph *graph;
    Units units;
    Table *functions;
} Splitter;

/* The records of one part. */
typedef struct Contents {
    LIST(NodeRecord) nodes;
    LIST(TensorRecord) tensors;
    LIST(SparseRecord) sparses;
    LIST(ValueRecord) inputs, optional_inputs, outputs;
} Contents;

static Str target_of(const Unit *unit)
{
    return target_of_domain(unit->record->op->domain);
}

static bool is_top_level_call(const Unit *unit)
{
    return unit->scope == 0 && unit->size > 0;
}

static uint32_t *find_stages(Worker *worker, const Units *units)
{
    uint32_t *stages = BLOCK(worker, uint32_t, units->count);
    for (uint32_t index = 0; index < units->count; index++) {
        const Unit *unit = &units->at[index];
        ValueSpan reads = unit_reads(units, unit);
        uint32_t stage = 0;
        for (uint32_t at = 0; at < reads.count; at++) {
            uint32_t giver = unit_giving(units, reads.at[at], unit->scope);
            if (giver != NO_UNIT && stages[giver] > stage)
                stage = stages[giver];
        }
        stages[index] = stage + (stage % 2 != (target_of(unit).size > 0));
    }
    return stages;
}

/* Numbers the parts in the order of their stages, and returns how many there are. */
static uint32_t assign_parts(Worker *worker, Units *units)
{
    uint32_t *stages = find_stages(worker, units);
    uint32_t *first = BLOCK(worker, uint32_t, units->count + 2); /* part, of each stage */
    for (uint32_t index = 0; index < units->count; index++)
        if (is_top_level_call(&units->at[index]))
            first[stages[index] + 1] = stages[index] % 2 ? first[stages[index] + 1] + 1 : 1;
    for (uint32_t stage = 0; stage <= units->count; stage++)
        first[stage + 1] += first[stage];
    uint32_t count = first[units->count + 1];
    for (uint32_t index = 0; index < units->count; index++) {
        if (is_top_level_call(&units->at[index])) {
            units->at[index].group = first[stages[index]];
            first[stages[index]] += stages[index] % 2;
        }
    }
    block_free(stages);
    block_free(first);
    return count;
}

/* Inference comes first: a runtime checks inputs against their dims, and a file's value infos often
 * hold the sizes of the one run that was traced. */
static ValueRecord interface_value(const Splitter *splitter, Value value)
{
    Worker *worker = splitter->worker;
    const Graph *graph = splitter->graph;
    const GraphRecord *main_graph = &graph->model->graph;
    const Node *node = &graph->nodes[value];
    if (node->kind == NODE_PARAMETER)
        return main_graph->inputs[node->position];
    const ValueRecord *declared = graph_declared(graph, node);
    const TypeRecord *type = type_to_record(worker, graph->dim_names, node->type);
    if (declared && declared->type && (!type || !type->has_shape))
        type = declared->type;
    if (!type)
        fail(worker, REGRAFT_ERROR_MODEL,
             "cannot split at %s, whose type is unknown; declare it in the model's value_info",
             graph_describe(worker, graph, node));
    return (ValueRecord){name_of(graph, value), type};
}

static void add_input(const Splitter *splitter, Contents *contents, Value value)
{
    Worker *worker = splitter->worker;
    const Graph *graph = splitter->graph;
    const Node *node = &graph->nodes[value];
    const TensorRecord *tensor = graph_origin_tensor(graph, node);
    const SparseRecord *sparse = graph_origin_sparse(graph, node);
    if (tensor)
        LIST_PUSH(worker, contents->tensors, *tensor);
    else if (sparse)
        LIST_PUSH(worker, contents->sparses, *sparse);
    else if (node->kind == NODE_CONSTANT)
        LIST_PUSH(worker, contents->nodes, *record_of(graph, value));
    else
        LIST_PUSH(worker, contents->inputs, interface_value(splitter, value));
    if (tensor && (node->kind == NODE_PARAMETER || graph->model->ir_version < 4))
        LIST_PUSH(worker, contents->optional_inputs, interface_value(splitter, value));
}

/* The tensor that a Constant node holds, or NULL. */
static const TensorRecord *tensor_of_constant(const NodeRecord *node)
{
    const OpRecord *op = node->op;
    bool holds_one = str_is(op->type, "Constant") && domain_is_standard(op->domain) &&
                     node->output_count == 1 && op->attribute_count == 1 &&
                     op->attributes->kind == ATTRIBUTE_TENSOR && op->attributes->count == 1;
    return holds_one ? op->attributes->tensors : NULL;
}

/* A function holds its weights in Constant nodes, but quantizers look only at initializers. Below
 * IR 4 those would be inputs too. */
static const Model *with_initializers(Worker *worker, const Model *part)
{
    if (part->ir_version < 4)
        return part;
    Model *model = lasting_copy(worker, part, 1, sizeof *model);
    GraphRecord *graph = &model->graph;
    Contents contents = {0};
    for (uint32_t at = 0; at < graph->tensor_count; at++)
        LIST_PUSH(worker, contents.tensors, graph->tensors[at]);
    for (uint32_t at = 0; at < graph->node_count; at++) {
        const NodeRecord *node = &graph->nodes[at];
        const TensorRecord *tensor = tensor_of_constant(node);
        if (!tensor) {
            LIST_PUSH(worker, contents.nodes, *node);
            continue;
        }
        LIST_PUSH(worker, contents.tensors, *tensor);
        contents.tensors.at[contents.tensors.count - 1].name = node_outputs(node)[0];
    }
    graph->nodes = contents.nodes.at;
    graph->node_count = contents.nodes.count;
    graph->tensors = contents.tensors.at;
    graph->tensor_count = contents.tensors.count;
    return model;
}

/* The model around the contents. A group's own function is inlined. */
static const Model *part_model(const Splitter *splitter, const Contents *contents, Str name,
                               Str group_domain)
{
    Worker *worker = splitter->worker;
    const Model *whole = splitter->graph->model;
    Model *model = lasting_copy(worker, whole, 1, sizeof *model);
    model->extras = NULL;
    model->pinned_count = 0;
    model->graph = (GraphRecord){.name = name,
                                 .nodes = contents->nodes.at,
                                 .node_count = contents->nodes.count,
                                 .tensors = contents->tensors.at,
                                 .tensor_count = contents->tensors.count,
                                 .sparses = contents->sparses.at,
                                 .sparse_count = contents->sparses.count,
                                 .inputs = contents->inputs.at,
                                 .input_count = contents->inputs.count,
                                 .outputs = contents->outputs.at,
                                 .output_count = contents->outputs.count};
    model_keep_called(worker, model, splitter->functions);
    return with_initializers(
        worker, group_domain.size > 0 ? model_inline_domain(worker, model, group_domain) : model);
}

static Part make_part(const Splitter *splitter, const Group *group)
{
    Worker *worker = splitter->worker;
    const Unit *units = splitter->units.at;
    Contents contents = {0};
    for (uint32_t at = 0; at < group->inputs.count; at++)
        add_input(splitter, &contents, group->inputs.at[at]);
    Part part = {.input_count = contents.inputs.count};
    for (uint32_t at = 0; at < contents.optional_inputs.count; at++)
        LIST_PUSH(worker, contents.inputs, contents.optional_inputs.at[at]);
    for (uint32_t at = 0; at < group->unit_count; at++)
        LIST_PUSH(worker, contents.nodes, *units[group->units[at]].record);
    for (uint32_t at = 0; at < group->outputs.count; at++)
        LIST_PUSH(worker, contents.outputs, interface_value(splitter, group->outputs.at[at]));

    if (group->unit_count > 0)
        part.target = target_of(&units[group->units[0]]);
    const OpRecord *call = part.target.size > 0 ? units[group->units[0]].record->op : NULL;
    part.model = part_model(splitter, &contents, call ? call->type : STR("host"),
                            call ? call->domain : (Str){0});
    return part;
}

/* The model's outputs that no unit computes and no caller has to feed, as a group of no units. */
static Group stored_outputs(Worker *worker, const Graph *graph)
{
    LIST(Value) values = {0};
    bool *listed = BLOCK(worker, bool, graph->count);
    for (uint32_t at = 0; at < graph->model->graph.output_count; at++) {
        Value value = results_of_scope(graph, 0).at[at];
        const Node *node = &graph->nodes[value];
        bool stored = node->kind == NODE_CONSTANT || node->kind == NODE_STORED ||
                      graph_origin_tensor(graph, node);
        if (stored && !listed[value])
            LIST_PUSH(worker, values, value);
        listed[value] = true;
    }
    block_free(listed);
    return (Group){.inputs = {values.at, values.count}, .outputs = {values.at, values.count}};
}

Parts model_split(Worker *worker, const Model *model)
{
    Graph *graph = graph_link(worker, model, &(GraphOptions){.literal = true});
    Splitter splitter = {worker, graph, units_new(worker, graph, NULL),
                         functions_index(worker, model)};
    Units *units = &splitter.units;
    units_wire(worker, units, assign_parts(worker, units));

    LIST(Part) parts = {0};
    for (uint32_t group = 0; group < units->group_count; group++)
        LIST_PUSH(worker, parts, make_part(&splitter, &units->groups[group]));
    Group stored = stored_outputs(worker, graph);
    if (stored.outputs.count > 0)
        LIST_PUSH(worker, parts, make_part(&splitter, &stored));
    units_free(units);
    graph_free(graph);
    return (Parts){parts.at, parts.count};
}
