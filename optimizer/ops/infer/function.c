#include "optimizer/ops/infer/function.h"

#include "optimizer/model/attribute.h"
#include "optimizer/model/functions/functions.h"
#include "optimizer/ops/form.h"
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/infer.h"

/* Functions that call each other twice over double their weight at each level. Inference gives up
 * on a call that is heavier than this. */
enum { HEAVIEST_CALL = 1 << 16 };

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

typedef struct Frame {
    Worker *worker;
    const Call *call;
    Binding *bindings;
    size_t size; /* more than there are values */
    bool *fails; /* if not NULL: set by a node that cannot run */
} Frame;

static Binding *binding_of(const Frame *frame, Str name)
{
    size_t slot = hash_bytes64(name.at, name.size, 0) % frame->size;
    while (frame->bindings[slot].name.size > 0 && !str_equal(frame->bindings[slot].name, name))
        slot = (slot + 1) % frame->size;
    return &frame->bindings[slot];
}

static void bind(const Frame *frame, Str name, const Type *type)
{
    if (name.size > 0)
        *binding_of(frame, name) = (Binding){name, type};
}

static const Type *type_named(const Frame *frame, Str name)
{
    if (name.size == 0)
        return NULL;
    const Binding *binding = binding_of(frame, name);
    return binding->name.size > 0 ? binding->type : &type_unknown;
}

/* The node's op with the caller's attributes put in for references. */
static OpRecord instance_of(const Frame *frame, const OpRecord *op)
{
    const FunctionRecord *function = frame->call->function->record;
    const OpRecord *caller = &frame->call->record;
    Attribute *attributes = SCRATCH(frame->worker, Attribute, op->attribute_count);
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

static const Type *infer_node(const Frame *frame, const NodeRecord *node, uint32_t output_count)
{
    Worker *worker = frame->worker;
    OpRecord op = instance_of(frame, node->op);
    Form form = form_read(worker, &frame->call->function->dialect, &op, output_count, true);
    if (form.constant)
        return form.constant->type;
    if (form.call->body_count > 0)
        return &type_unknown;
    uint32_t count = node->input_count > form.implied_end ? node->input_count : form.implied_end;
    const Type **inputs = SCRATCH(worker, const Type *, count);
    for (uint32_t index = 0; index < count; index++)
        if (index < form.implied_end && form.implied[index])
            inputs[index] = form_operand(worker, form.call, index, form.implied[index],
                                         inputs[0] ? inputs[0]->dtype : DTYPE_UNKNOWN)
                                ->type;
        else if (index < node->input_count)
            inputs[index] = type_named(frame, node->values[index]);
    while (count > 0 && !inputs[count - 1])
        count--;
    if (frame->fails && call_fails(worker, form.call, inputs, count))
        *frame->fails = true;
    return infer_call(worker, form.call, inputs, count);
}

static void follow(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count,
                   const Type **outputs, bool *fails)
{
    if (call->function->weight > HEAVIEST_CALL)
        return;
    const GraphRecord *body = &call->function->record->body;
    size_t values = body->input_count;
    for (uint32_t index = 0; index < body->node_count; index++)
        values += body->nodes[index].output_count;
    Frame frame = {worker, call, SCRATCH(worker, Binding, values * 2 + 1), values * 2 + 1, fails};

    for (uint32_t index = 0; index < body->input_count; index++)
        bind(&frame, body->inputs[index].name, index < count ? inputs[index] : NULL);
    for (const NodeRecord *node = body->nodes; node < body->nodes + body->node_count; node++) {
        uint32_t output_count = form_output_count(&call->function->dialect, node);
        const Type *type = infer_node(&frame, node, output_count);
        for (uint32_t index = 0; index < output_count; index++)
            bind(&frame, node_outputs(node)[index],
                 type->kind == TYPE_TUPLE ? type->items[index] : type);
    }
    for (uint32_t index = 0; index < call->output_count && index < body->output_count; index++) {
        const Type *type = type_named(&frame, body->outputs[index].name);
        outputs[index] = type ? type : &type_unknown;
    }
}

void function_infer(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count,
                    const Type **outputs)
{
    follow(worker, call, inputs, count, outputs, NULL);
}

bool function_fails(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count)
{
    bool fails = false;
    ScratchMark mark = scratch_mark(worker);
    follow(worker, call, inputs, count, SCRATCH(worker, const Type *, call->output_count), &fails);
    scratch_reset(worker, mark);
    return fails;
}
