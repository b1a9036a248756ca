#include "optimizer/ops/infer/function.h"

#include "optimizer/model/attribute.h"
#include "optimizer/model/functions/functions.h"
#include "optimizer/ops/form.h"
#include "optimizer/ops/infer/infer.h"

const LocalFunction *function_find(const Dialect *dialect, const OpRecord *record)
{
    const FunctionSet *set = dialect->functions;
    const FunctionRecord *function = set ? function_called(set->index, record) : NULL;
    return function ? &set->functions[function - set->records] : NULL;
}

static void survey(Worker *worker, LocalFunction *function, uint32_t depth);

/* Adds what `graph` holds to the function's purity and weight. Returns how deep things nest. */
static uint32_t survey_graph(Worker *worker, LocalFunction *function, const GraphRecord *graph,
                             uint32_t depth)
{
    if (depth > MAX_NESTING)
        fail(worker, REGRAFT_ERROR_LIMIT,
             "function '%s' calls itself, or lies more than %d calls and graphs deep",
             str_shown(worker, function->record->body.name), MAX_NESTING);
    uint32_t height = 0;
    for (const NodeRecord *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        LocalFunction *callee = (LocalFunction *)function_find(&function->dialect, node->op);
        if (callee) {
            survey(worker, callee, depth + 1);
            height = callee->height > height ? callee->height : height;
        }
        function->pure &= callee ? callee->pure : op_is_pure(&function->dialect, node->op);
        if (function->weight <= HEAVIEST_CALL)
            function->weight += 1 + (callee ? callee->weight : 0);
        for (uint32_t index = 0; index < node->op->attribute_count; index++) {
            const Attribute *attribute = &node->op->attributes[index];
            if (!attribute_holds_graphs(attribute))
                continue;
            function->pure &= attribute->reference.size == 0;
            for (uint32_t item = 0; item < attribute->count; item++) {
                uint32_t inner =
                    survey_graph(worker, function, &attribute->graphs[item], depth + 1);
                height = inner > height ? inner : height;
            }
        }
    }
    return height + 1;
}

static void survey(Worker *worker, LocalFunction *function, uint32_t depth)
{
    if (function->height == 0)
        function->height = survey_graph(worker, function, &function->record->body, depth);
    if (function->height > MAX_NESTING)
        fail(worker, REGRAFT_ERROR_LIMIT, "function '%s' nests more than %d calls and graphs deep",
             str_shown(worker, function->record->body.name), MAX_NESTING);
}

const LocalFunction *functions_survey(Worker *worker, const Model *model, Dialect *dialect)
{
    if (model->function_count == 0)
        return NULL;
    LocalFunction *functions = NEW(worker, LocalFunction, model->function_count);
    FunctionSet set = {functions_index(worker, model), model->functions, functions};
    dialect->functions = lasting_copy(worker, &set, 1, sizeof set);
    for (uint32_t index = 0; index < model->function_count; index++) {
        const FunctionRecord *record = &model->functions[index];
        functions[index] = (LocalFunction){record, index, *dialect, .pure = true};
        functions[index].dialect.opsets = record->opsets;
        OpRecord call = {record->body.name, record->domain, record->overload};
        if (function_called(set.index, &call) != record)
            fail(worker, REGRAFT_ERROR_MODEL, "function '%s' is defined twice",
                 str_shown(worker, record->body.name));
    }
    for (uint32_t index = 0; index < model->function_count; index++)
        survey(worker, &functions[index], 1);
    return functions;
}

/* The types of a function's values during one call: open addressing, by name. */
typedef struct Binding {
    Str name;
    const Type *type; /* NULL for an omitted input */
} Binding;

/* One graph of a function, during one call. */
typedef struct Bindings {
    Worker *worker;
    const Call *call;
    const struct Bindings *outer; /* of a body: those of the graph around it */
    Failure *failure;             /* if not NULL: the worst of any node so far */
    Binding *slots;
    size_t size; /* more than there are values */
} Bindings;

static Binding *binding_of(const Bindings *bindings, Str name)
{
    size_t slot = hash_bytes64(name.at, name.size, 0) % bindings->size;
    while (bindings->slots[slot].name.size > 0 && !str_equal(bindings->slots[slot].name, name))
        slot = (slot + 1) % bindings->size;
    return &bindings->slots[slot];
}

static void bind(const Bindings *bindings, Str name, const Type *type)
{
    if (name.size > 0)
        *binding_of(bindings, name) = (Binding){name, type};
}

static const Type *type_named(const Bindings *bindings, Str name)
{
    if (name.size == 0)
        return NULL;
    const Binding *binding = binding_of(bindings, name);
    if (binding->name.size > 0)
        return binding->type;
    return bindings->outer ? type_named(bindings->outer, name) : &type_unknown;
}

/* The node's op with the caller's attributes put in for references. */
static OpRecord instance_of(const Bindings *bindings, const OpRecord *op)
{
    const FunctionRecord *function = bindings->call->function->record;
    const OpRecord *caller = &bindings->call->record;
    Attribute *attributes = SCRATCH(bindings->worker, Attribute, op->attribute_count);
    OpRecord instance = {op->type, op->domain, op->overload, attributes, 0};
    for (uint32_t index = 0; index < op->attribute_count; index++) {
        const Attribute *value = &op->attributes[index];
        Str name = value->name, reference = value->reference;
        if (reference.size > 0)
            value = attribute_find(caller->attributes, caller->attribute_count, reference);
        if (!value)
            value = attribute_find(function->defaults, function->default_count, reference);
        if (value) {
            attributes[instance.attribute_count] = *value;
            attributes[instance.attribute_count++].name = name;
        }
    }
    return instance;
}

static void follow_graph(Bindings *bindings, const GraphRecord *graph, const Type *const *inputs,
                         uint32_t count);

static void search_bodies(const Bindings *bindings, const OpRecord *op)
{
    for (uint32_t at = 0; at < op->attribute_count; at++) {
        const Attribute *attribute = &op->attributes[at];
        for (uint32_t item = 0; attribute_holds_graphs(attribute) && item < attribute->count;
             item++)
            follow_graph(&(Bindings){bindings->worker, bindings->call, bindings, bindings->failure},
                         &attribute->graphs[item], NULL, 0);
    }
}

static const Type *infer_node(const Bindings *bindings, const NodeRecord *node,
                              uint32_t output_count)
{
    Worker *worker = bindings->worker;
    OpRecord op = instance_of(bindings, node->op);
    Form form = form_read(worker, &bindings->call->function->dialect, &op, output_count, true);
    if (form.constant)
        return form.constant->type;
    if (form.call->body_count > 0) {
        if (bindings->failure)
            search_bodies(bindings, node->op);
        return &type_unknown;
    }
    uint32_t count = node->input_count > form.implied_end ? node->input_count : form.implied_end;
    const Type **inputs = SCRATCH(worker, const Type *, count);
    for (uint32_t index = 0; index < count; index++)
        if (index < form.implied_end && form.implied[index])
            inputs[index] = form_operand(worker, form.call, index, form.implied[index],
                                         inputs[0] ? inputs[0]->dtype : DTYPE_UNKNOWN)
                                ->type;
        else if (index < node->input_count)
            inputs[index] = type_named(bindings, node->values[index]);
    while (count > 0 && !inputs[count - 1])
        count--;
    Failure failure =
        bindings->failure ? call_failure(worker, form.call, inputs, count) : NO_FAILURE;
    if (failure > NO_FAILURE && *bindings->failure < FAILS)
        *bindings->failure = bindings->outer ? FAILS_IN_BODY : failure;
    return infer_call(worker, form.call, inputs, count);
}

static void follow_graph(Bindings *bindings, const GraphRecord *graph, const Type *const *inputs,
                         uint32_t count)
{
    Worker *worker = bindings->worker;
    size_t values = (size_t)graph->input_count + graph->tensor_count;
    for (uint32_t index = 0; index < graph->node_count; index++)
        values += graph->nodes[index].output_count;
    bindings->size = values * 2 + 1;
    bindings->slots = SCRATCH(worker, Binding, bindings->size);

    const Type *absent = bindings->outer ? &type_unknown : NULL;
    for (uint32_t index = 0; index < graph->tensor_count; index++) {
        const TensorRecord *tensor = &graph->tensors[index];
        bind(bindings, tensor->name,
             tensor->opaque ? &type_unknown : constant_borrow(worker, &tensor->tensor)->type);
    }
    for (uint32_t index = 0; index < graph->input_count; index++)
        bind(bindings, graph->inputs[index].name, index < count ? inputs[index] : absent);
    for (const NodeRecord *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        uint32_t output_count = form_output_count(&bindings->call->function->dialect, node);
        const Type *type = infer_node(bindings, node, output_count);
        for (uint32_t index = 0; index < output_count; index++)
            bind(bindings, node_outputs(node)[index],
                 type->kind == TYPE_TUPLE ? type->items[index] : type);
    }
}

void function_infer(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count,
                    const Type **outputs)
{
    if (call->function->weight > HEAVIEST_CALL)
        return;
    const GraphRecord *body = &call->function->record->body;
    Bindings bindings = {worker, call};
    follow_graph(&bindings, body, inputs, count);
    for (uint32_t index = 0; index < call->output_count && index < body->output_count; index++) {
        const Type *type = type_named(&bindings, body->outputs[index].name);
        outputs[index] = type ? type : &type_unknown;
    }
}

Failure function_failure(Worker *worker, const Call *call, const Type *const *inputs,
                         uint32_t count)
{
    Failure failure = NO_FAILURE;
    ScratchMark mark = scratch_mark(worker);
    if (call->function->weight <= HEAVIEST_CALL)
        follow_graph(&(Bindings){worker, call, .failure = &failure}, &call->function->record->body,
                     inputs, count);
    scratch_reset(worker, mark);
    return failure;
}
