/* Carries out a choice, in one pass in order. Nodes change their types where they are. A value that
 * is read in both dtypes gets one twin in the other, in its own scope, so that no loop casts it
 * again and again. The twin of a weight is a deferred fold. */
#include <assert.h>

#include "optimizer/graph/edit.h"
#include "optimizer/graph/merge.h"
#include "optimizer/ops/fold/fold.h"
#include "optimizer/passes/precision/choice.h"

typedef struct Casting {
    Worker *worker;
    Conversion *conversion;
    Graph *graph;
    const Choice *choice;
    bool has_changed;

    /* By value, for those that were there before. */
    Value *twins;  /* plus one; 0 until there is one */
    bool *is_pin;  /* it had the dtype `Conversion.from` */
    bool *is_read; /* in its own dtype */
} Casting;

static const Call *cast_call(Worker *worker, const Dialect *dialect, int64_t dtype)
{
    Attribute to = {STR("to"), ATTRIBUTE_INT, 1, .ints = &dtype};
    return call_intern(worker, dialect, &(OpRecord){STR("Cast"), .attributes = &to, 1}, 1);
}

static const Constant *constant_converted(const Casting *casting, uint32_t scope,
                                          const Constant *constant)
{
    Worker *worker = casting->worker;
    const Call *cast =
        cast_call(worker, casting->graph->scopes[scope].dialect, casting->conversion->to);
    const Constant *converted;
    if (!fold_call(worker, cast, &constant, 1, SIZE_MAX, &converted))
        fail(worker, REGRAFT_ERROR_INTERNAL, "cannot convert a constant");
    return converted;
}

static Value add_twin(const Casting *casting, Value value, Dtype dtype)
{
    Worker *worker = casting->worker;
    Graph *graph = casting->graph;
    const Node *node = &graph->nodes[value];
    Node twin = {.scope = node->scope};
    assert(node->type->kind == TYPE_TENSOR);
    if (node->kind == NODE_CONSTANT) {
        twin.kind = NODE_CONSTANT;
        twin.constant = constant_converted(casting, node->scope, node->constant);
        twin.type = twin.constant->type;
        return graph_add(worker, graph, twin);
    }
    Value source = node_casts(node) ? node->operands[0] : value;
    if (graph->nodes[source].type->dtype == dtype)
        return source;
    twin.call = cast_call(worker, graph->scopes[node->scope].dialect, dtype);
    twin.type = type_with_dtype(worker, node->type, dtype);
    twin.operands = &source;
    twin.operand_count = 1;
    casting->conversion->casts += source == value;
    return graph_add(worker, graph, twin);
}

/* The value or its twin. */
static Value in_dtype(const Casting *casting, Value value, bool is_converted)
{
    if (!casting->is_pin[value] || converts_value(casting->choice, value) == is_converted) {
        casting->is_read[value] = true;
        return value;
    }
    const Conversion *conversion = casting->conversion;
    if (!casting->twins[value])
        casting->twins[value] =
            add_twin(casting, value, is_converted ? conversion->to : conversion->from) + 1;
    return casting->twins[value] - 1;
}

/* The call with the attribute that names its dtype changed. An omitted one stood for a float 0. */
static const Call *call_converted(const Casting *casting, const Node *node)
{
    Worker *worker = casting->worker;
    const Call *call = node->call;
    Str name = str_of(call->op->typed_by);
    Attribute *attributes = SCRATCH(worker, Attribute, call->record.attribute_count + 1);
    OpRecord record = {call->record.type, .attributes = attributes};
    for (uint32_t index = 0; index < call->record.attribute_count; index++)
        if (!str_equal(call->record.attributes[index].name, name))
            attributes[record.attribute_count++] = call->record.attributes[index];

    int64_t dtype = casting->conversion->to;
    Attribute *changed = &attributes[record.attribute_count++];
    *changed = (Attribute){name, ATTRIBUTE_INT, 1, .ints = &dtype};
    TensorRecord fill = {0};
    if (op_attribute(call->op, name, call->opset)->kind == ATTRIBUTE_TENSOR) {
        static const int64_t one = 1;
        static const float zero = 0;
        const Attribute *given = call_attribute(call, call->op->typed_by);
        Tensor tensor =
            given ? given->tensors->tensor : (Tensor){DTYPE_FLOAT, 1, &one, &zero, sizeof zero};
        fill.tensor =
            constant_converted(casting, node->scope, constant_copy(worker, &tensor))->tensor;
        *changed = (Attribute){name, ATTRIBUTE_TENSOR, 1, .tensors = &fill};
    }
    return call_intern(worker, casting->graph->scopes[node->scope].dialect, &record, 1);
}

static const Type *new_type(const Casting *casting, Value value)
{
    Worker *worker = casting->worker;
    const Node *node = &casting->graph->nodes[value];
    const Type *type = node->type;
    Dtype to = casting->conversion->to;
    if (type->kind != TYPE_TUPLE)
        return converts_value(casting->choice, value) ? type_converted(worker, type, to) : type;
    const Type **items = SCRATCH(worker, const Type *, (size_t)type->length);
    for (uint32_t index = 0; (int32_t)index < type->length; index++) {
        bool converts = node->kind == NODE_TUPLE ? converts_operand(casting->choice, value, index)
                                                 : converts_output(casting->choice, value, index);
        items[index] =
            converts ? type_converted(worker, type->items[index], to) : type->items[index];
    }
    return type_container(worker, TYPE_TUPLE, NULL, type->length, items);
}

static void convert_node(Casting *casting, Value value)
{
    Graph *graph = casting->graph;
    casting->is_pin[value] = element_dtype(graph->nodes[value].type) == casting->conversion->from;
    bool has_changed = false;
    for (uint32_t position = 0; position < graph->nodes[value].operand_count; position++) {
        Value *operand = &graph->nodes[value].operands[position], was = *operand;
        if (was == NO_VALUE)
            continue;
        bool converts = converts_operand(casting->choice, value, position);
        *operand = in_dtype(casting, was, converts);
        has_changed |= converts || *operand != was;
    }
    Node *node = &graph->nodes[value];
    ScratchMark mark = scratch_mark(casting->worker);
    const Type *type = new_type(casting, value);
    if (type != node->type && node->kind == NODE_CALL && node->call->op && node->call->op->typed_by)
        node->call = call_converted(casting, node);
    scratch_reset(casting->worker, mark);
    if (!has_changed && type == node->type)
        return;
    node->type = type;
    /* Inference may know more, but would read a function as it was. */
    node->stale = graph->model->function_count == 0 && node->kind == NODE_CALL;
    graph_note_change(graph, value);
    casting->has_changed = true;
}

/* A constant or a Cast that is read only as its twin hands its name on. */
static void pass_name(const Casting *casting, Value value, uint32_t old_count)
{
    Node *node = &casting->graph->nodes[value];
    if (casting->twins[value] > old_count && !casting->is_read[value] &&
        (node->kind == NODE_CONSTANT || node_casts(node))) {
        casting->graph->nodes[casting->twins[value] - 1].origin = node->origin;
        node->origin = 0;
    }
}

static const TypeRecord *record_converted(const Casting *casting, const TypeRecord *record)
{
    if (!record)
        return NULL;
    TypeRecord *copy = lasting_copy(casting->worker, record, 1, sizeof *copy);
    if (copy->kind == DECLARED_TENSOR && copy->dtype == casting->conversion->from)
        copy->dtype = casting->conversion->to;
    else if (copy->kind == DECLARED_SEQUENCE || copy->kind == DECLARED_OPTIONAL)
        copy->element = record_converted(casting, copy->element);
    return copy;
}

static void convert_declarations(const Casting *casting, uint32_t index)
{
    Worker *worker = casting->worker;
    Scope *scope = &casting->graph->scopes[index];
    GraphRecord *record = lasting_copy(worker, scope->record, 1, sizeof *record);
    ValueRecord *inputs = lasting_copy(worker, record->inputs, record->input_count, sizeof *inputs);
    for (uint32_t position = 0; position < record->input_count; position++) {
        if (!converts_input(casting->choice, index, position) ||
            (index == 0 && scope->parameters[position] == NO_VALUE))
            continue;
        inputs[position].type = record_converted(casting, inputs[position].type);
        if (!scope->defaults[position])
            continue;
        TensorRecord *given = lasting_copy(worker, scope->defaults[position], 1, sizeof *given);
        given->tensor =
            constant_converted(casting, index, constant_borrow(worker, &given->tensor))->tensor;
        scope->defaults[position] = given;
    }
    ValueRecord *outputs =
        lasting_copy(worker, record->outputs, record->output_count, sizeof *outputs);
    for (uint32_t position = 0; position < record->output_count; position++)
        if (converts_result(casting->choice, index, position))
            outputs[position].type = record_converted(casting, outputs[position].type);
    record->inputs = inputs;
    record->outputs = outputs;
    scope->record = record;
}

/* The dtype that the schema gives an operand, going by the others. */
static Dtype demanded_dtype(const Graph *graph, const Node *node, uint32_t position)
{
    const Formals *formals = &node->call->schema.operands;
    const Formal *formal = formal_at(formals, position);
    for (uint32_t at = 0; formal && at < node_input_count(node) && at < MOST_FORMALS; at++) {
        const Formal *other = formal_at(formals, at);
        if (other && other->variable >= 0 && other->variable == formal->variable &&
            !other->unshared && node->operands[at] != NO_VALUE &&
            dtype_is_float(graph->nodes[node->operands[at]].type->dtype))
            return graph->nodes[node->operands[at]].type->dtype;
    }
    return DTYPE_UNKNOWN;
}

void lend_dtypes(Worker *worker, Graph *graph)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->uses == 0 || node->kind != NODE_CALL || !node->call->op)
            continue;
        for (uint32_t position = 0; position < node_input_count(node); position++) {
            Node *operand = node->operands[position] == NO_VALUE
                                ? NULL
                                : &graph->nodes[node->operands[position]];
            if (!operand || operand->type->dtype != DTYPE_UNKNOWN || operand->type->item ||
                (operand->kind != NODE_CALL && operand->kind != NODE_OUTPUT))
                continue;
            Dtype dtype = demanded_dtype(graph, node, position);
            if (dtype != DTYPE_UNKNOWN)
                operand->type =
                    type_tensor(worker, dtype, operand->type->rank, operand->type->dims);
        }
    }
}

bool convert_floats(Worker *worker, Conversion *conversion)
{
    Graph *graph = conversion->graph;
    uint32_t count = graph->count;
    Choice *choice = choice_new(worker, conversion);
    tally_choice(worker, choice, conversion);
    Casting casting = {worker,
                       conversion,
                       graph,
                       choice,
                       .twins = BLOCK(worker, Value, count),
                       .is_pin = BLOCK(worker, bool, count),
                       .is_read = BLOCK(worker, bool, count)};
    for (Value value = 0; value < count; value++) {
        const Node *node = &graph->nodes[value];
        if (node->uses > 0 || (node->kind == NODE_PARAMETER && node->scope == 0))
            convert_node(&casting, value);
    }
    for (Value value = 0; value < count; value++)
        pass_name(&casting, value, count);
    for (uint32_t index = 0; casting.has_changed && index < graph->scope_count; index++)
        if (graph->scopes[index].home == index && graph->scopes[index].results != NO_VALUE &&
            graph->nodes[graph->scopes[index].results].uses > 0)
            convert_declarations(&casting, index);
    choice_free(choice);
    block_free(casting.twins);
    block_free(casting.is_pin);
    block_free(casting.is_read);
    if (casting.has_changed)
        graph_merge(worker, graph);
    return casting.has_changed;
}
