/* Makes a function of each group, and the new model around the calls. What moved into a function
 * leaves its graph: nodes, the constants that nothing else reads, and declarations. Each group's
 * outputs are declared, since a back end needs to know what it hands over. */
#include "optimizer/model/declared.h"
#include "optimizer/partition/domains.h"
#include "optimizer/partition/outline.h"

enum { IR_WITH_FUNCTIONS = 8, CACHED_TYPES = 256 };

/* One scope of the new model. */
typedef struct Draft {
    NodeRecord *nodes;
    bool *tensor_gone, *value_info_gone;
    ValueRecord *value_infos; /* room for the old ones and those of groups' outputs */
    uint32_t group_outputs;
} Draft;

typedef struct Naming {
    Str name, domain;
    uint32_t serial;
} Naming;

typedef struct Rebuilder {
    Outliner *outliner;
    const Units *units;
    bool lift_constants;
    GraphRecord *graphs; /* for each scope, so the bodies of one node lie side by side */
    Draft *drafts;
    Naming *namings; /* for each target */
    bool *visible;   /* for each value: a node or a result of its scope still names it */
} Rebuilder;

static bool embeds(const Rebuilder *rebuilder, const Group *group, Value input)
{
    const Units *units = rebuilder->units;
    return !rebuilder->lift_constants &&
           can_embed(units->graph, input, units->at[group->units[0]].scope, units->shared[input]);
}

static void find_visible(const Rebuilder *rebuilder)
{
    const Units *units = rebuilder->units;
    mark_loose_reads(units, rebuilder->visible);
    for (const Group *group = units->groups; group < units->groups + units->group_count; group++) {
        mark_values(group->outputs, rebuilder->visible);
        for (uint32_t at = 0; at < group->inputs.count; at++) {
            Value input = group->inputs.at[at];
            if (embeds(rebuilder, group, input))
                rebuilder->outliner->embedded[input] = true;
            else
                rebuilder->visible[input] = true;
        }
    }
}

static bool has_left(const Rebuilder *rebuilder, Value value)
{
    const Units *units = rebuilder->units;
    if (rebuilder->visible[value])
        return false;
    Value producer = producer_of(units->graph, value);
    if (units->graph->nodes[producer].kind != NODE_CALL)
        return rebuilder->outliner->embedded[value];
    uint32_t unit = units->unit_of[value];
    return unit == NO_UNIT || units->at[unit].group != NO_GROUP ||
           units->at[unit].record != record_of(units->graph, producer);
}

/* Nodes */

static const OpRecord *with_new_bodies(const Rebuilder *rebuilder, const Unit *unit)
{
    Worker *worker = rebuilder->outliner->worker;
    const Node *nodes = rebuilder->units->graph->nodes;
    const Node *owner = &nodes[unit->value];
    const GraphRecord *body =
        &rebuilder->graphs[nodes[owner->operands[node_input_count(owner)]].scope];
    OpRecord *op = lasting_copy(worker, unit->record->op, 1, sizeof *op);
    Attribute *attributes =
        lasting_copy(worker, op->attributes, op->attribute_count, sizeof *attributes);
    for (uint32_t at = 0; at < op->attribute_count; at++) {
        if (attribute_holds_graphs(&attributes[at])) {
            attributes[at].graphs = body;
            body += attributes[at].count;
        }
    }
    op->attributes = attributes;
    return op;
}

static const OpRecord *name_group(const Outliner *outliner, Naming *naming)
{
    OpRecord *op = NEW(outliner->worker, OpRecord, 1);
    op->domain = naming->domain;
    do
        op->type = str_format(outliner->worker, "%s_%u", naming->name.at, naming->serial++);
    while (function_called(outliner->existing, op));
    return op;
}

/* Adds the group's function and returns its call. */
static NodeRecord outline_group(const Rebuilder *rebuilder, const Unit *first)
{
    Outliner *outliner = rebuilder->outliner;
    Worker *worker = outliner->worker;
    const Units *units = rebuilder->units;
    const Group *group = &units->groups[first->group];
    ScratchMark mark = scratch_mark(worker);
    Value *parameters = SCRATCH(worker, Value, group->inputs.count);
    NodeRecord *nodes = SCRATCH(worker, NodeRecord, group->inputs.count + group->unit_count);
    uint32_t parameter_count = 0;
    GraphRecord body = {.node_count = 0};
    for (uint32_t at = 0; at < group->inputs.count; at++) {
        if (embeds(rebuilder, group, group->inputs.at[at]))
            nodes[body.node_count++] = constant_node(worker, units->graph, group->inputs.at[at]);
        else
            parameters[parameter_count++] = group->inputs.at[at];
    }
    for (uint32_t at = 0; at < group->unit_count; at++)
        nodes[body.node_count++] = *units->at[group->units[at]].record;
    body.nodes = lasting_copy(worker, nodes, body.node_count, sizeof *nodes);
    NodeRecord call = node_between(worker, units->graph, (ValueSpan){parameters, parameter_count},
                                   group->outputs);
    call.op = name_group(outliner, &rebuilder->namings[first->target]);
    outliner_add(outliner, &call, body);
    scratch_reset(worker, mark);
    return call;
}

static void place_unit(void *context, const Unit *unit)
{
    const Rebuilder *rebuilder = context;
    if (unit->size == 0 && has_left(rebuilder, unit->value))
        return;
    NodeRecord node = unit->group == NO_GROUP ? *unit->record : outline_group(rebuilder, unit);
    if (unit->size > 0 && rebuilder->units->graph->nodes[unit->value].call->body_count > 0)
        node.op = with_new_bodies(rebuilder, unit);
    rebuilder->drafts[unit->scope].nodes[rebuilder->graphs[unit->scope].node_count++] = node;
}

/* Initializers and declarations */

static void note_departures(const Rebuilder *rebuilder)
{
    const Graph *graph = rebuilder->units->graph;
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        if (!in_main_graph(graph, node) || !has_left(rebuilder, value))
            continue;
        const GraphRecord *old = graph->scopes[node->scope].record;
        const Draft *draft = &rebuilder->drafts[node->scope];
        const ValueRecord *declared = graph_declared(graph, node);
        if (declared) /* a graph's output never leaves, so this is a value info */
            draft->value_info_gone[declared - old->value_infos] = true;
        if (node->kind == NODE_CONSTANT && !record_of(graph, value))
            draft->tensor_gone[graph_origin_tensor(graph, node) - old->tensors] = true;
    }
}

/* Keeps the initializers and value infos that have not left. */
static void keep_the_rest(Worker *worker, const Draft *draft, GraphRecord *graph)
{
    TensorRecord *tensors = NEW(worker, TensorRecord, graph->tensor_count);
    uint32_t count = 0;
    for (uint32_t at = 0; at < graph->tensor_count; at++)
        if (!draft->tensor_gone[at])
            tensors[count++] = graph->tensors[at];
    graph->tensors = tensors;
    graph->tensor_count = count;

    count = 0;
    for (uint32_t at = 0; at < graph->value_info_count; at++)
        if (!draft->value_info_gone[at])
            draft->value_infos[count++] = graph->value_infos[at];
    graph->value_infos = draft->value_infos;
    graph->value_info_count = count;
}

/* Not the results of a graph: ONNX would infer into the value info and leave the output untyped. */
static void declare_outputs(const Rebuilder *rebuilder)
{
    struct {
        const Type *type;
        const TypeRecord *record;
    } cache[CACHED_TYPES] = {0};
    const Units *units = rebuilder->units;
    bool *is_result = BLOCK(rebuilder->outliner->worker, bool, units->graph->count);
    mark_results(units->graph, is_result);
    for (const Group *group = units->groups; group < units->groups + units->group_count; group++) {
        for (uint32_t at = 0; at < group->outputs.count; at++) {
            const Node *node = &units->graph->nodes[group->outputs.at[at]];
            size_t slot = hash_stir(0, (uintptr_t)node->type) % CACHED_TYPES;
            if (cache[slot].type != node->type) {
                cache[slot].type = node->type;
                cache[slot].record = type_to_record(rebuilder->outliner->worker,
                                                    units->graph->dim_names, node->type);
            }
            if (!cache[slot].record || is_result[group->outputs.at[at]] ||
                graph_declared(units->graph, node))
                continue;
            uint32_t position = rebuilder->graphs[node->scope].value_info_count++;
            rebuilder->drafts[node->scope].value_infos[position] =
                (ValueRecord){graph_value_name(units->graph, node), cache[slot].record};
        }
    }
    block_free(is_result);
}

/* The model */

/* Old IR versions list every initializer as an input. In a newer one that would make it variable.
 */
static void raise_ir_version(Worker *worker, const Graph *graph, Model *model)
{
    ValueRecord *inputs = NEW(worker, ValueRecord, model->graph.input_count);
    uint32_t count = 0;
    for (uint32_t at = 0; at < model->graph.input_count; at++)
        if (model->ir_version >= 4 || !graph->scopes[0].defaults[at])
            inputs[count++] = model->graph.inputs[at];
    model->graph.inputs = inputs;
    model->graph.input_count = count;
    model->ir_version = IR_WITH_FUNCTIONS;
}

static Rebuilder rebuilder_new(Outliner *outliner, const Units *units, bool lift_constants)
{
    Worker *worker = outliner->worker;
    const Graph *graph = outliner->graph;
    Rebuilder rebuilder = {outliner,
                           units,
                           lift_constants,
                           NEW(worker, GraphRecord, graph->scope_count),
                           NEW(worker, Draft, graph->scope_count),

                           NEW(worker, Naming, outliner->rules->target_count),
                           BLOCK(worker, bool, graph->count)};
    for (const Group *group = units->groups; group < units->groups + units->group_count; group++)
        rebuilder.drafts[units->at[group->units[0]].scope].group_outputs += group->outputs.count;
    for (uint32_t scope = 0; scope < graph->scope_count; scope++) {
        const GraphRecord *old = graph->scopes[scope].record;
        Draft *draft = &rebuilder.drafts[scope];
        *draft =
            (Draft){NEW(worker, NodeRecord, old->node_count), NEW(worker, bool, old->tensor_count),
                    NEW(worker, bool, old->value_info_count),
                    NEW(worker, ValueRecord, old->value_info_count + draft->group_outputs)};
        rebuilder.graphs[scope] = *old;
        rebuilder.graphs[scope].nodes = draft->nodes;
        rebuilder.graphs[scope].node_count = 0;
    }
    for (uint32_t target = 0; target < outliner->rules->target_count; target++) {
        const char *name = str_shown(worker, outliner->rules->targets[target].name);
        rebuilder.namings[target] =
            (Naming){str_of(name), str_format(worker, TARGET_DOMAIN "%s", name)};
    }
    return rebuilder;
}

const Model *outline_groups(Outliner *outliner, const Units *units, bool lift_constants)
{
    Worker *worker = outliner->worker;
    const Graph *graph = outliner->graph;
    if (units->group_count == 0 && outliner->functions.count == graph->model->function_count)
        return graph->model;
    Rebuilder rebuilder = rebuilder_new(outliner, units, lift_constants);
    find_visible(&rebuilder);
    outliner_reserve(outliner, units->group_count);
    units_in_order(worker, units, place_unit, &rebuilder);
    note_departures(&rebuilder);
    for (uint32_t scope = 0; scope < graph->scope_count; scope++)
        keep_the_rest(worker, &rebuilder.drafts[scope], &rebuilder.graphs[scope]);
    declare_outputs(&rebuilder);
    block_free(rebuilder.visible);

    Model *model = lasting_copy(worker, graph->model, 1, sizeof *model);
    model->graph = rebuilder.graphs[0];
    model->opsets = (Opsets){outliner->opsets.at, outliner->opsets.count};
    model->functions = outliner->functions.at;
    model->function_count = outliner->functions.count;
    if (model->ir_version < IR_WITH_FUNCTIONS)
        raise_ir_version(worker, graph, model);
    return model;
}
