#include "optimizer/pattern/match/expression.h"

#include "optimizer/pattern/data/operators.h"

void frame_restore(Frame *frame, const Checkpoint *checkpoint)
{
    *frame->builder = checkpoint->builder;
    scratch_reset(frame->builder->worker, checkpoint->mark);
    for (uint32_t root = 0; root < frame->root_count; root++)
        if (frame->copies[root] >= FIRST_DRAFT + frame->builder->count)
            frame->copies[root] = 0;
}

Datum frame_slot(Frame *frame, uint16_t slot)
{
    Datum datum = frame->slots[slot];
    if (datum.kind != DATUM_OPERANDS)
        return datum;
    return frame_spend(frame, datum.count / 4)
               ? datum_values(frame->builder->worker, datum.operands, datum.count)
               : UNDEFINED;
}

static Value copy_if_root(Frame *frame, Value value)
{
    for (uint32_t root = 0; root < frame->root_count; root++) {
        if (frame->roots[root] != value)
            continue;
        if (!frame->copies[root])
            frame->copies[root] = build_copy(frame->builder, value);
        return frame->copies[root];
    }
    return value;
}

/* A list that grows in scratch memory. */
typedef struct Items {
    Datum *at;
    uint32_t count, capacity;
} Items;

static bool append(Frame *frame, Items *items, const Datum *more, uint32_t count)
{
    if (!frame_spend(frame, count / 4))
        return false;
    if (items->count + count > items->capacity) {
        items->capacity = (items->count + count) * 2 + 2;
        Datum *grown = SCRATCH(frame->builder->worker, Datum, items->capacity);
        if (items->count > 0)
            memcpy(grown, items->at, items->count * sizeof *grown);
        items->at = grown;
    }
    for (uint32_t index = 0; index < count; index++)
        items->at[items->count++] = more[index];
    return true;
}

static bool append_item(Frame *frame, Items *items, const Expression *item)
{
    bool spreads = item->kind == EXPRESSION_SPREAD;
    Datum datum = expression_evaluate(frame, spreads ? item->parts : item);
    if (!spreads)
        return append(frame, items, &datum, 1);
    datum = datum_as_list(frame->builder, datum);
    return datum.kind == DATUM_LIST && append(frame, items, datum.items, datum.count);
}

/* How much work it is to go through a datum, whose lists may hold one list many times over. */
static int64_t weight(Frame *frame, Datum datum, uint32_t depth)
{
    if (datum.kind != DATUM_LIST)
        return 0;
    int64_t total = depth > MAX_RULE_NESTING ? INT32_MAX : datum.count;
    for (uint32_t index = 0; index < datum.count && total / 4 <= frame->steps_left; index++)
        total += weight(frame, datum.items[index], depth + 1);
    return total;
}

static bool pay_for(Frame *frame, Datum datum)
{
    return datum.kind != DATUM_LIST || frame_spend(frame, weight(frame, datum, 0) / 4);
}

static Datum evaluate_list(Frame *frame, const Expression *first)
{
    Items items = {0};
    for (const Expression *item = first; item; item = item->next)
        if (!append_item(frame, &items, item))
            return UNDEFINED;
    return datum_list(items.at, items.count);
}

static Datum evaluate_truth(Frame *frame, const Expression *expression)
{
    return datum_as_truth(frame->builder, expression_evaluate(frame, expression));
}

static Datum evaluate_comprehension(Frame *frame, const Expression *expression)
{
    const Expression *item = expression->parts->next, *condition = item->next;
    Datum list = datum_as_list(frame->builder, expression_evaluate(frame, expression->parts));
    Items items = {0};
    bool defined = list.kind == DATUM_LIST;
    for (uint32_t index = 0; defined && index < list.count; index++) {
        frame->slots[expression->slot] = list.items[index];
        Datum wanted = condition ? evaluate_truth(frame, condition) : datum_bool(true);
        defined = wanted.kind == DATUM_BOOL && (!wanted.truth || append_item(frame, &items, item));
    }
    return defined ? datum_list(items.at, items.count) : UNDEFINED;
}

static Datum evaluate_binary(Frame *frame, const Expression *expression)
{
    const Expression *left = expression->parts, *right = left->next;
    Operator operator_ = expression->operator_;
    if (operator_ == OPERATOR_AND || operator_ == OPERATOR_OR) {
        bool decisive = operator_ == OPERATOR_OR;
        Datum first = evaluate_truth(frame, left);
        return datum_is(first, decisive)
                   ? first
                   : datum_join(first, evaluate_truth(frame, right), decisive);
    }
    Datum a = expression_evaluate(frame, left);
    if (operator_ == OPERATOR_OTHERWISE)
        return a.kind == DATUM_UNDEFINED || a.kind == DATUM_NONE ? expression_evaluate(frame, right)
                                                                 : a;
    if (a.kind == DATUM_UNDEFINED)
        return a;
    Datum b = expression_evaluate(frame, right);
    bool paid = (operator_ == OPERATOR_INDEX || pay_for(frame, a)) && pay_for(frame, b);
    return paid ? datum_operate(frame->builder, operator_, a, b) : UNDEFINED;
}

static Datum evaluate_slice(Frame *frame, const Expression *expression)
{
    Datum list = expression_evaluate(frame, expression->parts);
    Datum from = expression_evaluate(frame, expression->parts->next);
    Datum to = expression_evaluate(frame, expression->parts->next->next);
    return datum_slice(frame->builder, list, from, to);
}

static const Node *maker_of(const Builder *builder, Datum datum)
{
    return datum.kind == DATUM_VALUE ? node_producer(builder, builder_node(builder, datum.value))
                                     : NULL;
}

static bool convert_value(const Builder *builder, Datum datum, Argument *argument)
{
    argument->value = datum.kind == DATUM_VALUE ? datum.value : NO_VALUE;
    argument->node = datum.kind == DATUM_VALUE ? builder_node(builder, datum.value) : NULL;
    argument->type = argument->node ? argument->node->type : NULL;
    argument->call = NULL;
    return datum.kind == DATUM_VALUE;
}

static bool convert_values(const Builder *builder, Datum list, Argument *argument)
{
    if (list.kind != DATUM_LIST)
        return false;
    Value *values = SCRATCH(builder->worker, Value, list.count);
    *argument = (Argument){.values = values, .count = list.count};
    for (uint32_t index = 0; index < list.count; index++) {
        if (list.items[index].kind != DATUM_VALUE && list.items[index].kind != DATUM_NONE)
            return false;
        values[index] = list.items[index].kind == DATUM_VALUE ? list.items[index].value : NO_VALUE;
    }
    return true;
}

static bool convert_dims(const Builder *builder, Datum list, Argument *argument)
{
    if (list.kind != DATUM_LIST)
        return false;
    Dim *dims = SCRATCH(builder->worker, Dim, list.count);
    *argument = (Argument){.dims = dims, .count = list.count};
    for (uint32_t index = 0; index < list.count; index++) {
        Datum number = datum_as_number(builder, list.items[index]);
        if (number.kind != DATUM_INT && list.items[index].kind != DATUM_UNDEFINED)
            return false;
        dims[index] = number.kind == DATUM_INT ? dim_in(number) : DIM_UNKNOWN;
    }
    return true;
}

static bool convert(const Builder *builder, Datum datum, ParameterKind conversion,
                    Argument *argument)
{
    switch (conversion) {
    case AS_VALUE:
        return convert_value(builder, datum, argument);
    case AS_OPTIONAL:
        return convert_value(builder, datum, argument) || datum.kind == DATUM_NONE;
    case AS_CALL:
        convert_value(builder, datum, argument);
        argument->node = maker_of(builder, datum);
        argument->call = argument->node ? argument->node->call : NULL;
        return argument->node;
    case AS_VALUES:
        return convert_values(builder, datum, argument);
    case AS_INT:
        return datum_as_int(builder, datum, &argument->integer);
    case AS_INTS:
        return datum_as_ints(builder, datum, &argument->ints);
    case AS_LIST:
        argument->datum = datum_as_list(builder, datum);
        return argument->datum.kind == DATUM_LIST;
    case AS_DIMS:
        return convert_dims(builder, datum_as_list(builder, datum), argument);
    case AS_REAL:
        return datum_as_real(builder, datum, &argument->real);
    case AS_TEXT:
        argument->text = text_in(datum);
        return datum.kind == DATUM_TEXT;
    default:
        argument->datum = datum;
        return true;
    }
}

static Datum call_helper(Frame *frame, const Helper *helper, const Expression *first)
{
    Argument arguments[MAX_HELPER_PARAMETERS];
    uint32_t count = 0;
    for (const Expression *part = first; part; part = part->next, count++) {
        Datum datum = expression_evaluate(frame, part);
        if (!pay_for(frame, datum) ||
            !convert(frame->builder, datum, helper->parameters[count], &arguments[count]))
            return UNDEFINED;
    }
    Datum result = helper->run(frame->builder, arguments);
    return pay_for(frame, result) ? result : UNDEFINED;
}

static Datum call_function(Frame *frame, const Expression *expression)
{
    const Definition *function = expression->definition;
    if (function->kind == DEFINED_HELPER)
        return call_helper(frame, function->helper, expression->parts);
    bool is_callback = function->kind == DEFINED_CALLBACK;
    uint32_t count = is_callback ? function->parameter_count + 1 : function->slot_count;
    if (!frame_spend(frame, count / 4))
        return UNDEFINED;
    Datum *slots = SCRATCH(frame->builder->worker, Datum, count), *outer = frame->slots;
    Datum *argument = slots + 1;
    for (const Expression *part = expression->parts; part; part = part->next, argument++) {
        *argument = expression_evaluate(frame, part);
        if (is_callback && !pay_for(frame, *argument))
            return UNDEFINED;
    }
    if (is_callback)
        return callback_run(frame, function, slots + 1);
    frame->slots = slots;
    Datum result = expression_evaluate(frame, function->body);
    frame->slots = outer;
    return result;
}

static bool evaluate_settings(Frame *frame, const Expression *first, Blueprint *blueprint)
{
    Worker *worker = frame->builder->worker;
    for (const Expression *setting = first; setting; setting = setting->next) {
        Datum datum = expression_evaluate(frame, setting->parts);
        const Node *copied = setting->name.at ? NULL : maker_of(frame->builder, datum);
        if (copied)
            blueprint_inherit(worker, blueprint, copied);
        else if (setting->name.at && datum.kind != DATUM_UNDEFINED && pay_for(frame, datum))
            blueprint_set(worker, blueprint, setting->name, datum);
        else
            return false;
    }
    return true;
}

Datum frame_build(Frame *frame, Blueprint *blueprint)
{
    Datum given = blueprint->operands;
    if (given.kind != DATUM_LIST || !pay_for(frame, given))
        return UNDEFINED;
    Datum *operands = SCRATCH(frame->builder->worker, Datum, given.count);
    for (uint32_t index = 0; index < given.count; index++) {
        Datum operand = given.items[index];
        operands[index] =
            operand.kind == DATUM_VALUE ? datum_value(copy_if_root(frame, operand.value)) : operand;
    }
    blueprint->operands.items = operands;
    return datum_value(blueprint_build(frame->builder, blueprint));
}

static Datum evaluate_node(Frame *frame, const Expression *expression)
{
    Builder *builder = frame->builder;
    Blueprint blueprint = {.output_count = 1};
    const Node *model = NULL; /* the value whose op is built again */
    if (expression->op) {
        blueprint.domain = expression->op->domain;
        blueprint.name = expression->op->name;
        blueprint.row = expression->row;
    } else {
        const Node *call = maker_of(builder, frame->slots[expression->slot]);
        if (!call)
            return UNDEFINED;
        model = builder_node(builder, frame->slots[expression->slot].value);
        const OpRecord *record = &call->call->record;
        blueprint = (Blueprint){record->domain, record->type, record->overload,
                                call->call->output_count, .row = call->call->op};
        blueprint_inherit(builder->worker, &blueprint, call);
    }
    if (!evaluate_settings(frame, expression->settings, &blueprint))
        return UNDEFINED;
    blueprint.operands = evaluate_list(frame, expression->parts);
    Datum built = frame_build(frame, &blueprint);
    if (built.kind == DATUM_VALUE && model && model->kind == NODE_OUTPUT)
        return datum_value(build_output(builder, built.value, model->position));
    return built;
}

/* Kept out of line, so that literals and slots need none of its stack. */
__attribute__((noinline)) static Datum evaluate_composed(Frame *frame, const Expression *expression)
{
    switch (expression->kind) {
    case EXPRESSION_LIST:
        return evaluate_list(frame, expression->parts);
    case EXPRESSION_COMPREHENSION:
        return evaluate_comprehension(frame, expression);
    case EXPRESSION_NOT:
        return datum_not(evaluate_truth(frame, expression->parts));
    case EXPRESSION_BINARY:
        return evaluate_binary(frame, expression);
    case EXPRESSION_CHOICE: {
        Datum condition = evaluate_truth(frame, expression->parts);
        const Expression *then = expression->parts->next;
        return condition.kind == DATUM_BOOL
                   ? expression_evaluate(frame, condition.truth ? then : then->next)
                   : UNDEFINED;
    }
    case EXPRESSION_SLICE:
        return evaluate_slice(frame, expression);
    case EXPRESSION_ATTRIBUTE: {
        const Node *call = maker_of(frame->builder, expression_evaluate(frame, expression->parts));
        return call ? datum_attribute(frame->builder, call, expression->name) : UNDEFINED;
    }
    case EXPRESSION_FUNCTION:
        return call_function(frame, expression);
    case EXPRESSION_NODE:
        return evaluate_node(frame, expression);
    default:
        return UNDEFINED;
    }
}

Datum expression_evaluate(Frame *frame, const Expression *expression)
{
    if (!frame_spend(frame, 1))
        return UNDEFINED;
    if (expression->kind == EXPRESSION_LITERAL)
        return expression->literal;
    if (expression->kind == EXPRESSION_MATCHED &&
        frame->slots[expression->slot].kind == DATUM_UNDEFINED)
        return NONE;
    if (expression->kind == EXPRESSION_MATCHED || expression->kind == EXPRESSION_LOCAL)
        return frame_slot(frame, expression->slot);
    frame->depth++;
    Datum datum = evaluate_composed(frame, expression);
    frame->depth--;
    return datum;
}
