/* The second half of emitting: threads fill in the records that the plan has made room for. */
#include "optimizer/graph/emit/plan.h"
#include "optimizer/graph/state.h"
#include "optimizer/model/declared.h"
#include "optimizer/ops/form.h"
#include "parallel/regions.h"

enum { CACHED_TYPES = 256, FIRST_FUNCTION_INFO_IR = 10 };

typedef struct CachedType {
    const Type *type;
    const TypeRecord *record;
    bool complete;
} CachedType;

typedef struct Emission {
    const Graph *graph;
    Plan plan;
    GraphRecord *records; /* one for each scope */
    CachedType *types;    /* CACHED_TYPES for each thread */
} Emission;

static Str name_of(const Emission *emission, uint32_t request)
{
    return request == NO_VALUE ? STR("") : emission->plan.requests[request].name;
}

/* Whether the record gives a number or a name for every dim. */
static bool is_complete(const TypeRecord *record)
{
    for (uint32_t axis = 0; record && axis < record->rank; axis++)
        if (!record->dims[axis].has_value && !record->dims[axis].name.at)
            return false;
    return record && record->has_shape;
}

/* Whether the declared type has numbers where the inferred one does, and none for an input's dim.
 */
static bool has_same_numbers(const Type *type, const TypeRecord *declared)
{
    if (type->item)
        return declared->element && has_same_numbers(type->item, declared->element);
    bool same = declared->has_shape && (int32_t)declared->rank == type->rank;
    for (int32_t axis = 0; same && axis < type->rank; axis++)
        same = declared->dims[axis].has_value ? !dim_is_name(type->dims[axis])
                                              : !dim_is_number(type->dims[axis]);
    return same;
}

static CachedType record_for(Worker *worker, const Emission *emission, const Type *type)
{
    CachedType *cached = &emission->types[(size_t)worker->index * CACHED_TYPES +
                                          hash_stir(0, (uintptr_t)type) % CACHED_TYPES];
    if (cached->type == type)
        return *cached;
    const Type *declarable = type_declarable(worker, type);
    const TypeRecord *record = declarable == type
                                   ? type_to_record(worker, emission->graph->dim_names, type)
                                   : record_for(worker, emission, declarable).record;
    return *cached = (CachedType){type, record, is_complete(record)};
}

/* The inferred type; or the declared one, where inference falls short and does not contradict it.
 * A dim has many spellings, so a model that no rule changed keeps its own. */
static const TypeRecord *type_for(Worker *worker, const Emission *emission, const Node *node)
{
    CachedType inferred = record_for(worker, emission, node->type);
    const ValueRecord *declared = emission->graph->state->declared[node->origin];
    if (!declared || !declared->type)
        return inferred.record;
    const TypeRecord *record = declared->type;
    if (emission->graph->options.resized)
        record = record_with_sizes(worker, record, node->type, true);
    bool keeps_spelling = !emission->graph->state->edited && has_same_numbers(node->type, record);
    if ((inferred.complete && !keeps_spelling) ||
        type_conflicts(node->type, type_from_record(worker, record, TRUST_DIMS)))
        return inferred.record;
    return keeps_spelling || record->has_shape || !inferred.record ? record : inferred.record;
}

static const OpRecord *op_with_bodies(Worker *worker, const Emission *emission, const Node *node)
{
    OpRecord *op = lasting_copy(worker, &node->call->record, 1, sizeof *op);
    Attribute *attributes =
        lasting_copy(worker, op->attributes, op->attribute_count, sizeof(Attribute));
    const Value *body = node->operands + node_input_count(node);
    for (Attribute *attribute = attributes; attribute < attributes + op->attribute_count;
         attribute++)
        if (attribute_holds_graphs(attribute) && attribute->count > 0) {
            attribute->graphs = &emission->records[emission->graph->nodes[*body].scope];
            body += attribute->count; /* one attribute's bodies are consecutive scopes */
        }
    op->attributes = attributes;
    return op;
}

static const OpRecord *op_of(Worker *worker, const Emission *emission, const Node *node)
{
    if (node->call->body_count > 0)
        return op_with_bodies(worker, emission, node);
    if (written_input_count(node) == node->operand_count)
        return &node->call->record;
    const Constant *constants[IMPLIED_POSITIONS] = {0};
    uint32_t count =
        node->operand_count < IMPLIED_POSITIONS ? node->operand_count : IMPLIED_POSITIONS;
    for (uint32_t index = node->call->first_implied; index < count; index++) {
        Value operand = node->operands[index];
        if (operand != NO_VALUE && emission->graph->nodes[operand].kind == NODE_CONSTANT)
            constants[index] = emission->graph->nodes[operand].constant;
    }
    return form_write(worker, node->call, constants, count);
}

static NodeRecord record_of(Worker *worker, const Emission *emission, const OpRecord *op,
                            const Value *inputs, uint32_t input_count, const uint32_t *outputs,
                            uint32_t output_count)
{
    Str *values = NEW(worker, Str, input_count + output_count);
    for (uint32_t index = 0; index < input_count; index++)
        values[index] = name_of(emission, inputs[index]);
    for (uint32_t index = 0; index < output_count; index++)
        values[input_count + index] = name_of(emission, outputs[index]);
    return (NodeRecord){
        .op = op, .values = values, .input_count = input_count, .output_count = output_count};
}

static NodeRecord emit_call(Worker *worker, const Emission *emission, Value value)
{
    const Plan *plan = &emission->plan;
    const Node *node = &emission->graph->nodes[value];
    uint32_t output_count = node->call->output_count;
    const uint32_t *outputs =
        output_count > 1 ? &plan->outputs.at[plan->slots[value].first_output] : &value;
    NodeRecord record = record_of(worker, emission, op_of(worker, emission, node), node->operands,
                                  written_input_count(node), outputs, output_count);
    const NodeRecord *origin = emission->graph->origins[node->origin].record;
    if (origin) {
        record.name = plan->node_names ? plan->node_names[value].name : origin->name;
        record.extras = origin->extras;
    }
    return record;
}

static void emit_initializer(const Emission *emission, Value value, uint32_t position)
{
    const Node *node = &emission->graph->nodes[value];
    const GraphRecord *record = &emission->records[node->scope];
    const TensorRecord *origin = graph_origin_tensor(emission->graph, node);
    if (node->kind == NODE_STORED && !origin) {
        SparseRecord *sparse = (SparseRecord *)&record->sparses[position];
        *sparse = *graph_origin_sparse(emission->graph, node);
        sparse->values.name = name_of(emission, value);
        return;
    }
    TensorRecord *tensor = (TensorRecord *)&record->tensors[position];
    if (origin)
        *tensor = *origin;
    if (node->kind != NODE_STORED)
        tensor->tensor = node->constant->tensor;
    tensor->name = name_of(emission, value);
}

static void emit_nodes(Worker *worker, void *context, Region region)
{
    const Emission *emission = context;
    for (Value value = (Value)region.begin; value < region.end; value++) {
        const Node *node = &emission->graph->nodes[value];
        const GraphRecord *record = &emission->records[node->scope];
        Slot slot = emission->plan.slots[value];
        bool has_several = node->kind == NODE_CALL && node->call->output_count != 1;
        if (!has_several && slot.info != NO_VALUE) {
            const ValueRecord *declared = emission->graph->state->declared[node->origin];
            ((ValueRecord *)record->value_infos)[slot.info] =
                (ValueRecord){name_of(emission, value), type_for(worker, emission, node),
                              declared ? declared->extras : NULL};
        }
        NodeRecord *nodes = (NodeRecord *)record->nodes;
        if (slot.position == NO_VALUE)
            continue;
        if (node->kind == NODE_CALL)
            nodes[slot.position] = emit_call(worker, emission, value);
        else if (node->kind == NODE_CONSTANT && node->scope != 0)
            nodes[slot.position] = record_of(
                worker, emission, form_of_constant(worker, node->constant), NULL, 0, &value, 1);
        else
            emit_initializer(emission, value, slot.position);
    }
}

static NodeRecord emit_copy(Worker *worker, const Emission *emission, const Copy *copy)
{
    const Node *node = &emission->graph->nodes[copy->source];
    if (is_copied_by_value(emission->graph, node))
        return record_of(worker, emission, form_of_constant(worker, node->constant), NULL, 0,
                         &copy->request, 1);
    const OpRecord *identity =
        node->type->kind == TYPE_TUPLE
            ? NULL
            : form_of_copy(emission->graph->scopes[copy->scope].dialect, node->type);
    if (identity)
        return record_of(worker, emission, identity, &copy->source, 1, &copy->request, 1);
    if (node->kind != NODE_CALL || node_is_unique(node))
        fail(worker, REGRAFT_ERROR_RULE,
             "this opset has no way to copy %s to an output: Identity needs opset %d or higher",
             graph_describe(worker, emission->graph, node), (int)form_first_copy(node->type));
    uint32_t *outputs = SCRATCH(worker, uint32_t, node->call->output_count);
    for (uint32_t position = 0; position < node->call->output_count; position++)
        outputs[position] = copy->request + position;
    return record_of(worker, emission, op_of(worker, emission, node), node->operands,
                     written_input_count(node), outputs, node->call->output_count);
}

/* The type of a body's input or output stays as declared, unless that may have become false. */
static const TypeRecord *body_type(Worker *worker, const Graph *graph, const TypeRecord *declared,
                                   const Type *type)
{
    if (!graph->options.resized &&
        !type_conflicts(type, type_from_record(worker, declared, TRUST_DIMS)))
        return declared;
    if (declared && declared->has_shape && type->rank >= 0 && (int32_t)declared->rank != type->rank)
        return type_to_record(worker, graph->dim_names,
                              type_with_dtype(worker, type, declared->dtype));
    return record_with_sizes(worker, declared, type, true);
}

static void emit_outputs(Worker *worker, const Emission *emission, uint32_t index)
{
    const Graph *graph = emission->graph;
    GraphRecord *record = &emission->records[index];
    ValueRecord *outputs =
        lasting_copy(worker, record->outputs, record->output_count, sizeof *outputs);
    record->outputs = outputs;
    for (uint32_t position = 0; position < record->output_count; position++) {
        const Node *node =
            &graph->nodes[graph->nodes[graph->scopes[index].results].operands[position]];
        ValueRecord *output = &outputs[position];
        if (index > 0) {
            output->name = name_of(emission, emission->plan.scopes[index].outputs[position]);
            output->type = body_type(worker, graph, output->type, node->type);
        } else if (graph->options.cut && !output->type) {
            output->type = type_for(worker, emission, node);
        } else {
            output->type =
                record_with_sizes(worker, output->type, node->type, graph->options.resized);
        }
    }
}

/* Inputs come with their default values, which are the first initializers. Below IR 4, every
 * initializer of the main graph is an input too. */
static void emit_inputs(Worker *worker, const Emission *emission, uint32_t index)
{
    const Scope *scope = &emission->graph->scopes[index];
    GraphRecord *record = &emission->records[index];
    bool lists_all = index == 0 && emission->graph->model->ir_version < 4;
    ValueRecord *inputs =
        NEW(worker, ValueRecord, record->input_count + (lists_all ? record->tensor_count : 0));
    TensorRecord *tensor = (TensorRecord *)record->tensors;
    record->inputs = inputs;
    record->input_count = 0;
    for (uint32_t position = 0; position < scope->record->input_count; position++) {
        uint32_t request = emission->plan.scopes[index].inputs[position];
        if (request == NO_VALUE)
            continue;
        inputs[record->input_count] = scope->record->inputs[position];
        ValueRecord *input = &inputs[record->input_count++];
        input->name = name_of(emission, request);
        Value value = scope->parameters[position];
        if (index > 0)
            input->type =
                body_type(worker, emission->graph, input->type,
                          value == NO_VALUE ? &type_unknown : emission->graph->nodes[value].type);
        if (scope->defaults[position]) {
            *tensor = *scope->defaults[position];
            tensor++->name = name_of(emission, request);
        }
    }
    for (; lists_all && tensor < record->tensors + record->tensor_count; tensor++)
        inputs[record->input_count++] = (ValueRecord){
            tensor->name, type_to_record(worker, NULL, type_of_tensor(worker, &tensor->tensor))};
}

static void drop_untyped_infos(GraphRecord *record)
{
    ValueRecord *infos = (ValueRecord *)record->value_infos;
    uint32_t kept = 0;
    while (kept < record->value_info_count && infos[kept].type)
        kept++;
    for (uint32_t index = kept; index < record->value_info_count; index++)
        if (infos[index].type)
            infos[kept++] = infos[index];
    record->value_info_count = kept;
}

static void make_room(Worker *worker, const Emission *emission, uint32_t index)
{
    const ScopePlan *plan = &emission->plan.scopes[index];
    GraphRecord *record = &emission->records[index];
    *record = *emission->graph->scopes[index].record;
    record->nodes = NEW(worker, NodeRecord, record->node_count = plan->node_count);
    record->tensors = NEW(worker, TensorRecord, record->tensor_count = plan->tensor_count);
    record->sparses = NEW(worker, SparseRecord, record->sparse_count = plan->sparse_count);
    record->value_infos = NEW(worker, ValueRecord, record->value_info_count = plan->info_count);
}

static const FunctionRecord *emit_functions(Worker *worker, const Emission *emission)
{
    const Model *model = emission->graph->model;
    FunctionRecord *functions =
        lasting_copy(worker, model->functions, model->function_count, sizeof *functions);
    for (uint32_t index = 0; index < model->function_count; index++) {
        functions[index].opsets = emission->graph->scopes[index + 1].dialect->opsets;
        functions[index].body = emission->records[index + 1];
        if (model->ir_version < FIRST_FUNCTION_INFO_IR)
            functions[index].body.value_info_count = 0;
    }
    return functions;
}

/* An output keeps its dim names, so no expression of another meaning may read like one. */
static void reserve_output_dim_names(Worker *worker, const Graph *graph)
{
    const GraphRecord *main = graph->scopes[0].record;
    const Value *results = graph->nodes[graph->scopes[0].results].operands;
    for (uint32_t position = 0; position < main->output_count; position++) {
        const TypeRecord *declared = main->outputs[position].type;
        const Type *type = graph->nodes[results[position]].type;
        for (uint32_t axis = 0; declared && axis < declared->rank; axis++) {
            Str name = declared->dims[axis].name;
            Dim dim = (int32_t)axis < type->rank ? type->dims[axis] : DIM_UNKNOWN;
            if (name.size > 0 && !dim_is_number(dim) && !str_equal(name, dim_text(worker, dim)))
                dim_names_add(worker, graph->dim_names, name);
        }
    }
}

const Model *graph_emit(Worker *worker, const Graph *graph)
{
    assert(graph->count == graph->merged_count); /* it has no edits */
    graph_drop_spare(graph);
    reserve_output_dim_names(worker, graph);
    Emission emission = {graph, plan_new(worker, graph),
                         NEW(worker, GraphRecord, graph->scope_count),
                         NEW(worker, CachedType, (size_t)worker->job->threads * CACHED_TYPES)};
    const Plan *plan = &emission.plan;
    for (uint32_t index = 0; index < graph->scope_count; index++)
        make_room(worker, &emission, index);
    for_each_region(worker, graph->count, PASS_REGION, emit_nodes, &emission);
    for (uint32_t index = 0; index < plan->copies.count; index++) {
        const Copy *copy = &plan->copies.at[index];
        ((NodeRecord *)emission.records[copy->scope].nodes)[copy->position] =
            emit_copy(worker, &emission, copy);
    }
    for (uint32_t index = 0; index < graph->scope_count; index++) {
        if (!plan->scopes[index].live)
            continue;
        emit_inputs(worker, &emission, index);
        emit_outputs(worker, &emission, index);
        drop_untyped_infos(&emission.records[index]);
    }

    Model *model = lasting_copy(worker, graph->model, 1, sizeof *model);
    model->opsets = graph->scopes[0].dialect->opsets;
    model->graph = emission.records[0];
    model->functions = emit_functions(worker, &emission);
    settle_imports(worker, model, plan->imports.at, plan->imports.count);
    plan_free(&emission.plan);
    return model;
}
