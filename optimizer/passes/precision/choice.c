/* A pin is an operand or an output of dtype `Conversion.from`, and belongs to a unit. A unit stays
 * if there is a reason; else it is converted if it is heavy; else the least cut decides. */
#include "optimizer/passes/precision/choice.h"

#include "optimizer/ops/infer/infer.h"
#include "optimizer/passes/precision/cut.h"

/* Unit FIRST_NODE + v is node v's. The scopes' units follow. */
enum { NO_UNIT, FIXED, FIRST_NODE };

typedef struct Unit {
    uint32_t joined; /* a unit with a lower number that it agrees with, or 0 */
    uint8_t reason;
    bool is_wanted;
    bool counts; /* its node computes floats, and is counted in the summary */
} Unit;

struct Choice {
    Worker *worker;
    Conversion *conversion;
    const Graph *graph;
    uint32_t *first_pins;  /* by value: its operands' pins, then its outputs' */
    uint32_t *pins;        /* the unit of each */
    uint32_t *first_units; /* by scope: its inputs' units, then its results' */
    Unit *units;
    uint8_t *sides; /* by unit, in the end: SIDE_SINK if it is converted */
    uint32_t unit_count;
    Reason policy; /* see `choose_policy` */
};

const Type *type_converted(Worker *worker, const Type *type, Dtype dtype)
{
    if (!type->item)
        return type_with_dtype(worker, type, dtype);
    ScratchMark mark = scratch_mark(worker);
    const Type **items = SCRATCH(worker, const Type *, type->length > 0 ? (size_t)type->length : 0);
    for (int32_t index = 0; index < type->length; index++)
        items[index] = type_converted(worker, type->items[index], dtype);
    const Type *converted = type_container(
        worker, type->kind, type_converted(worker, type->item, dtype), type->length, items);
    scratch_reset(worker, mark);
    return converted;
}

bool can_cast_to(const Dialect *dialect, Dtype dtype)
{
    int64_t opset = opsets_version(dialect->opsets, STR(""));
    return opset <= NEWEST_OPSET &&
           op_schema(op_find(STR(""), STR("Cast")), opset).allowed[1] >> dtype & 1;
}

static uint32_t root_of(const Choice *choice, uint32_t unit)
{
    Unit *units = choice->units;
    while (units[unit].joined) {
        uint32_t above = units[units[unit].joined].joined;
        units[unit].joined = above ? above : units[unit].joined;
        unit = units[unit].joined;
    }
    return unit;
}

static void hold(const Choice *choice, uint32_t unit, Reason reason)
{
    Unit *root = &choice->units[root_of(choice, unit)];
    root->reason = root->reason ? root->reason : (uint8_t)reason;
}

static void join(const Choice *choice, uint32_t a, uint32_t b)
{
    a = root_of(choice, a);
    b = root_of(choice, b);
    if (a == b || a == NO_UNIT || b == NO_UNIT)
        return;
    Unit *later = &choice->units[a < b ? b : a];
    later->joined = a < b ? a : b;
    hold(choice, later->joined, later->reason);
    choice->units[later->joined].is_wanted |= later->is_wanted;
}

static bool is_live(const Node *node)
{
    return node->uses > 0 || (node->kind == NODE_PARAMETER && node->scope == 0);
}

static bool is_from(const Choice *choice, const Type *type)
{
    return type && element_dtype(type) == choice->conversion->from;
}

static const Type *operand_type(const Choice *choice, const Node *node, uint32_t position)
{
    Value operand = node->operands[position];
    return operand == NO_VALUE ? NULL : choice->graph->nodes[operand].type;
}

static uint32_t *operand_pins(const Choice *choice, Value value)
{
    return &choice->pins[choice->first_pins[value]];
}

static uint32_t *output_pins(const Choice *choice, Value value)
{
    return operand_pins(choice, value) + choice->graph->nodes[value].operand_count;
}

static uint32_t producer_of(const Choice *choice, Value value)
{
    const Node *node = &choice->graph->nodes[value];
    if (node->kind == NODE_OUTPUT)
        return output_pins(choice, node->operands[0])[node->position];
    return node->type->kind == TYPE_TUPLE ? NO_UNIT : *output_pins(choice, value);
}

static uint32_t input_unit(const Choice *choice, uint32_t scope, uint32_t position)
{
    bool exists = position < choice->graph->scopes[scope].record->input_count;
    return exists ? choice->first_units[scope] + position : FIXED;
}

static uint32_t result_unit(const Choice *choice, uint32_t scope, uint32_t position)
{
    const GraphRecord *record = choice->graph->scopes[scope].record;
    return position < record->output_count
               ? choice->first_units[scope] + record->input_count + position
               : FIXED;
}

/* Ops */

static void pin_all(const Choice *choice, Value value, uint32_t unit)
{
    const Node *node = &choice->graph->nodes[value];
    for (uint32_t position = 0; position < node->operand_count; position++)
        if (is_from(choice, operand_type(choice, node, position)))
            operand_pins(choice, value)[position] = unit;
    for (uint32_t position = 0; position < node->call->output_count; position++)
        if (is_from(choice, output_type_at(node->type, position)))
            output_pins(choice, value)[position] = unit;
}

/* Leaves out of the node's unit the operands whose dtype the op fixes, and gives the types that all
 * would have. False if an operand of unknown dtype might have to change too. */
static bool convert_operands(const Choice *choice, Value value, const Type **types)
{
    const Node *node = &choice->graph->nodes[value];
    const Call *call = node->call;
    unsigned converted = 0, unknown = 0; /* type variables */
    for (uint32_t position = 0; position < node->operand_count; position++) {
        const Type *type = types[position] = operand_type(choice, node, position);
        const Formal *formal = formal_at(&call->schema.operands, position);
        unsigned variable = formal && formal->variable >= 0 ? 1U << formal->variable : 0;
        bool is_implied = call->first_implied && position >= call->first_implied;
        unknown |= type && element_dtype(type) == DTYPE_UNKNOWN ? variable : 0;
        if (!is_from(choice, type))
            continue;
        if (is_implied) { /* an attribute, which follows the first operand whatever it holds */
            types[position] = constant_of_double(choice->worker, choice->conversion->to, 0)->type;
        } else if (variable && !(position > 0 && call_has(call, OP_RESAMPLES))) {
            types[position] = type_converted(choice->worker, type, choice->conversion->to);
            converted |= variable;
        } else {
            operand_pins(choice, value)[position] = FIXED;
        }
    }
    return !(converted & unknown);
}

/* The same for the outputs, which inference tells. NULL if it does not. */
static const Type *convert_outputs(const Choice *choice, Value value, const Type *const *operands)
{
    Worker *worker = choice->worker;
    const Node *node = &choice->graph->nodes[value];
    const Call *call = node->call;
    const Type *inferred = infer_call(worker, call, operands, node->operand_count);
    const Type **types = SCRATCH(worker, const Type *, call->output_count);
    for (uint32_t position = 0; position < call->output_count; position++) {
        const Type *type = types[position] = output_type_at(node->type, position);
        Dtype dtype = element_dtype(output_type_at(inferred, position));
        if (dtype == DTYPE_UNKNOWN)
            return NULL;
        if (is_from(choice, type) && (dtype == choice->conversion->to || call->op->typed_by))
            types[position] = type_converted(worker, type, choice->conversion->to);
        else if (is_from(choice, type))
            output_pins(choice, value)[position] = FIXED;
    }
    return call->output_count == 1
               ? *types
               : type_container(worker, TYPE_TUPLE, NULL, (int32_t)call->output_count, types);
}

static Reason schema_reason(const Node *node, const Type *const *operands, const Type *result)
{
    const Call *call = node->call;
    int64_t opset = call_next_fit(call, call->opset, operands, node->operand_count, result);
    return opset == call->opset ? REASON_NONE : opset ? REASON_OPSET : REASON_OP;
}

static bool has_pin(const uint32_t *pins, uint32_t count, uint32_t unit)
{
    for (uint32_t position = 0; position < count; position++)
        if (pins[position] == unit)
            return true;
    return false;
}

static Reason op_reason(const Choice *choice, Value value)
{
    const Node *node = &choice->graph->nodes[value];
    const Call *call = node->call;
    if (!call->op)
        return REASON_UNKNOWN;
    if (call_has(call, OP_RANDOM) || call->op->magnitude == MAGNITUDE_BITS)
        return REASON_OP;
    const Type **operands = SCRATCH(choice->worker, const Type *, node->operand_count);
    const Type *result =
        convert_operands(choice, value, operands) ? convert_outputs(choice, value, operands) : NULL;
    if (!result)
        return REASON_UNKNOWN;
    if (!has_pin(operand_pins(choice, value), node->operand_count + call->output_count,
                 FIRST_NODE + value))
        return REASON_OP;
    return schema_reason(node, operands, result);
}

/* A node that makes no floats of one value, as Shape does, takes that value as it comes. */
static void follow_operand(const Choice *choice, Value value)
{
    const Node *node = &choice->graph->nodes[value];
    uint32_t unit = FIRST_NODE + value, count = 0;
    Value followed = NO_VALUE;
    for (uint32_t position = 0; position < node->operand_count; position++)
        if (operand_pins(choice, value)[position] == unit &&
            choice->graph->nodes[node->operands[position]].kind != NODE_CONSTANT) {
            followed = node->operands[position];
            count++;
        }
    if (count > 1 || has_pin(output_pins(choice, value), node->call->output_count, unit))
        return;
    choice->units[unit].counts = false;
    uint32_t producer = count == 1 ? producer_of(choice, followed) : NO_UNIT;
    if (!choice->units[unit].reason && !choice->units[unit].is_wanted)
        join(choice, unit, producer ? producer : FIXED);
}

static void pin_op(const Choice *choice, Value value)
{
    const Node *node = &choice->graph->nodes[value];
    const Finding *finding = &choice->conversion->findings[value];
    uint32_t unit = FIRST_NODE + value;
    pin_all(choice, value, unit);
    if (!has_pin(operand_pins(choice, value), node->operand_count + node->call->output_count, unit))
        return;
    ScratchMark mark = scratch_mark(choice->worker);
    Reason reason = node_casts(node) ? REASON_NONE : op_reason(choice, value);
    scratch_reset(choice->worker, mark);
    choice->units[unit] = (Unit){.reason = finding->node ? finding->node : (uint8_t)reason,
                                 .is_wanted = finding->is_heavy && !node_casts(node),
                                 .counts = true};
    if (node_casts(node))
        *output_pins(choice, value) = NO_UNIT;
    if (!reason)
        follow_operand(choice, value);
}

/* Scopes */

/* The unit of a pin on a scope's interface. `value` may be NO_VALUE. */
static uint32_t interface_pin(const Choice *choice, uint32_t unit, const Type *type, Value value)
{
    if (!is_from(choice, type)) {
        if (type && element_dtype(type) == DTYPE_UNKNOWN)
            hold(choice, unit, REASON_UNKNOWN);
        return NO_UNIT;
    }
    const Finding *finding = value == NO_VALUE ? NULL : &choice->conversion->findings[value];
    if (finding)
        hold(choice, unit, finding->node == REASON_SPARED ? REASON_SPARED : finding->value);
    return unit;
}

static void hold_scope(const Choice *choice, uint32_t scope, Reason reason)
{
    for (uint32_t unit = choice->first_units[scope]; unit < choice->first_units[scope + 1]; unit++)
        hold(choice, unit, reason);
}

static Reason runner_reason(const Choice *choice, const Node *node, const Scope *scope)
{
    const Call *call = node->call;
    if (node->spared)
        return REASON_SPARED;
    if (call->function)
        return call->body_count > 0 ? REASON_UNKNOWN : REASON_NONE;
    if (!call->op || scope->has_defaults)
        return REASON_UNKNOWN;
    TypeSet types = (TypeSet)1 << choice->conversion->to;
    return call->schema.allowed[0] & (types | SEQUENCES(types)) ? REASON_NONE : REASON_OPSET;
}

/* A call of a function, or one with bodies, has no unit: its pins are those of what it runs. */
static void pin_runner(const Choice *choice, Value value)
{
    const Graph *graph = choice->graph;
    const Node *node = &graph->nodes[value];
    const Call *call = node->call;
    uint32_t scope = scope_run_by(graph, node, 0), count = node_input_count(node);
    uint32_t skipped = first_output_of(&graph->scopes[scope], call);
    for (uint32_t position = 0; position < count; position++)
        operand_pins(choice, value)[position] =
            interface_pin(choice, input_unit(choice, scope, position),
                          operand_type(choice, node, position), node->operands[position]);
    for (uint32_t position = 0; position < call->output_count; position++)
        output_pins(choice, value)[position] =
            interface_pin(choice, result_unit(choice, scope, skipped + position),
                          output_type_at(node->type, position), NO_VALUE);

    Reason reason = runner_reason(choice, node, &graph->scopes[scope]);
    if (reason)
        hold_scope(choice, scope, reason);
    for (uint32_t body = 0; body < call->body_count; body++) {
        uint32_t other = graph->nodes[node->operands[count + body]].scope;
        if (reason)
            hold_scope(choice, other, reason);
        for (uint32_t position = 0; !reason && position < call->output_count; position++)
            join(choice, result_unit(choice, scope, position),
                 result_unit(choice, other, position));
    }
    Carried carried = call->op && call->op->carried ? call->op->carried(call, count) : (Carried){0};
    for (uint32_t state = 0; state < carried.count; state++)
        join(choice, input_unit(choice, scope, carried.first + state),
             result_unit(choice, scope, skipped + state));
}

/* An input or an output of the model is converted on request, unless it is known not to fit. */
static uint32_t model_pin(const Choice *choice, uint32_t unit, Value value)
{
    const Finding *finding = &choice->conversion->findings[value];
    const Node *node = &choice->graph->nodes[value];
    if (!is_from(choice, node->type)) {
        hold(choice, unit, REASON_UNKNOWN);
        return NO_UNIT;
    }
    if (!choice->conversion->converts_interface)
        hold(choice, unit, REASON_INTERFACE);
    if (node->spared || finding->value == REASON_TOO_LARGE || finding->value == REASON_SPARED)
        hold(choice, unit, node->spared ? REASON_SPARED : finding->value);
    choice->units[root_of(choice, unit)].is_wanted = true;
    return unit;
}

static void pin_parameter(const Choice *choice, Value value)
{
    const Node *node = &choice->graph->nodes[value];
    const TensorRecord *given = choice->graph->scopes[node->scope].defaults[node->position];
    uint32_t unit = input_unit(choice, node->scope, node->position);
    if (given && (given->opaque || given->tensor.dtype != choice->conversion->from))
        hold(choice, unit, REASON_UNKNOWN);
    if (given)
        hold(choice, unit, choice->conversion->findings[value].value);
    *output_pins(choice, value) = node->scope == 0 ? model_pin(choice, unit, value)
                                                   : interface_pin(choice, unit, node->type, value);
    if (node->operand_count > 0 && is_from(choice, operand_type(choice, node, 0)))
        *operand_pins(choice, value) = unit;
}

static void pin_results(const Choice *choice, Value value)
{
    const Node *node = &choice->graph->nodes[value];
    for (uint32_t position = 0; position < node->operand_count; position++) {
        Value result = node->operands[position];
        const Node *source = &choice->graph->nodes[result];
        uint32_t unit = result_unit(choice, node->scope, position);
        if (unit == FIXED)
            unit = is_from(choice, source->type) ? FIXED : NO_UNIT;
        else if (node->scope == 0)
            unit = model_pin(choice, unit, result);
        else
            unit = interface_pin(choice, unit, source->type, result);
        operand_pins(choice, value)[position] = unit;
        if (node->scope == 0 && source->kind == NODE_PARAMETER) /* they may share a name */
            join(choice, unit, producer_of(choice, result));
    }
}

static void pin_node(const Choice *choice, Value value)
{
    const Node *node = &choice->graph->nodes[value];
    if (node->kind == NODE_CALL && (node->call->function || node->call->body_count > 0))
        pin_runner(choice, value);
    else if (node->kind == NODE_CALL)
        pin_op(choice, value);
    else if (node->kind == NODE_PARAMETER)
        pin_parameter(choice, value);
    else if (node->kind == NODE_TUPLE)
        pin_results(choice, value);
    else if (node->kind == NODE_STORED && is_from(choice, node->type))
        *output_pins(choice, value) = FIXED;
}

/* What cannot be cast: a sequence or an optional, and anything where the opset has no such Cast. */
static void join_uncastable(const Choice *choice, Value value, bool can_cast)
{
    const Node *node = &choice->graph->nodes[value];
    uint32_t *pins = operand_pins(choice, value);
    for (uint32_t position = 0; position < node->operand_count; position++) {
        if (!pins[position] || operand_type(choice, node, position)->kind == TYPE_TENSOR)
            continue;
        uint32_t producer = producer_of(choice, node->operands[position]);
        join(choice, pins[position], producer ? producer : FIXED);
    }
    for (; !can_cast && pins < operand_pins(choice, value + 1); pins++)
        hold(choice, *pins, REASON_OPSET);
}

/* A value that is kept under its name keeps its dtype, also as an output. */
static void spare_kept(const Choice *choice)
{
    const Scope *main = choice->graph->scopes;
    const Node *results = &choice->graph->nodes[main->results];
    for (uint32_t position = main->record->output_count; position < results->operand_count;
         position++)
        choice->conversion->findings[results->operands[position]].value = REASON_SPARED;
}

/* Sides */

static bool uses_target(const Choice *choice)
{
    const Graph *graph = choice->graph;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->uses > 0 && node->kind != NODE_CONSTANT &&
            element_dtype(node->type) == choice->conversion->to)
            return true;
    return false;
}

/* Wants all but the moves of values that are computed, which are the same in any dtype. */
static void want_arithmetic(const Choice *choice)
{
    for (Value value = 0; value < choice->graph->count; value++) {
        const Node *node = &choice->graph->nodes[value];
        if (choice->units[FIRST_NODE + value].counts &&
            (!call_has(node->call, OP_MOVES | OP_RESHAPES) || node_input(node, 0) == NO_VALUE ||
             choice->graph->nodes[node->operands[0]].kind == NODE_CONSTANT))
            choice->units[root_of(choice, FIRST_NODE + value)].is_wanted = true;
    }
}

/* What decides about the units that have no reason and are not wanted: REASON_CASTS for the least
 * cut, or REASON_AS_FOUND if they all stay. */
static Reason choose_policy(const Choice *choice)
{
    if (choice->conversion->to == DTYPE_FLOAT) {
        want_arithmetic(choice);
        return REASON_CASTS;
    }
    bool has_heavy = false;
    for (Value value = 0; value < choice->graph->count; value++) {
        if (!choice->units[FIRST_NODE + value].counts ||
            !choice->conversion->findings[value].is_heavy)
            continue;
        if (!choice->units[root_of(choice, FIRST_NODE + value)].reason)
            return REASON_CASTS;
        has_heavy = true;
    }
    /* An author or an earlier run has chosen what stays, and there is little to gain. */
    if (uses_target(choice))
        return REASON_AS_FOUND;
    if (!has_heavy) /* the fewest casts would be none */
        want_arithmetic(choice);
    return REASON_CASTS;
}

static void cut(const Choice *choice)
{
    const Graph *graph = choice->graph;
    Touch *touches = BLOCK(choice->worker, Touch, choice->first_pins[graph->count]);
    size_t count = 0;
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        if (!is_live(node))
            continue;
        if (producer_of(choice, value))
            touches[count++] = (Touch){value, root_of(choice, producer_of(choice, value))};
        for (uint32_t position = 0; position < node->operand_count; position++) {
            uint32_t unit = operand_pins(choice, value)[position];
            if (unit && graph->nodes[node->operands[position]].kind != NODE_CONSTANT)
                touches[count++] = (Touch){node->operands[position], root_of(choice, unit)};
        }
    }
    cut_least(choice->worker, choice->sides, choice->unit_count, graph->count, touches, count);
    block_free(touches);
}

static void choose_sides(const Choice *choice, Reason policy)
{
    Side rest = policy == REASON_CASTS ? SIDE_OPEN : SIDE_SOURCE;
    for (uint32_t index = 0; index < choice->unit_count; index++) {
        const Unit *unit = &choice->units[index];
        choice->sides[index] = unit->reason ? SIDE_SOURCE : unit->is_wanted ? SIDE_SINK : rest;
    }
    if (rest == SIDE_OPEN)
        cut(choice);
    for (uint32_t unit = 0; unit < choice->unit_count; unit++)
        choice->sides[unit] = choice->sides[root_of(choice, unit)];
}

Choice *choice_new(Worker *worker, Conversion *conversion)
{
    const Graph *graph = conversion->graph;
    Choice *choice = NEW(worker, Choice, 1);
    *choice = (Choice){worker, conversion, graph, BLOCK(worker, uint32_t, graph->count + 1),
                       .first_units = NEW(worker, uint32_t, graph->scope_count + 1)};
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        choice->first_pins[value + 1] = choice->first_pins[value] + node->operand_count + 1 +
                                        (node->kind == NODE_CALL ? node->call->output_count : 0);
    }
    choice->unit_count = choice->first_units[0] = FIRST_NODE + graph->count;
    bool *can_cast = NEW(worker, bool, graph->scope_count);
    for (uint32_t index = 0; index < graph->scope_count; index++) {
        const Scope *scope = &graph->scopes[index];
        choice->unit_count += scope->record->input_count + scope->record->output_count;
        choice->first_units[index + 1] = choice->unit_count;
        can_cast[index] = scope->root != index ? can_cast[scope->root]
                                               : can_cast_to(scope->dialect, conversion->to);
    }
    choice->pins = BLOCK(worker, uint32_t, choice->first_pins[graph->count]);
    choice->units = BLOCK(worker, Unit, choice->unit_count);
    choice->sides = BLOCK(worker, uint8_t, choice->unit_count);
    choice->units[NO_UNIT].reason = choice->units[FIXED].reason = REASON_OP;

    spare_kept(choice);
    for (Value value = 0; value < graph->count; value++)
        if (is_live(&graph->nodes[value])) {
            pin_node(choice, value);
            join_uncastable(choice, value, can_cast[graph->nodes[value].scope]);
        }
    choice->policy = choose_policy(choice);
    choose_sides(choice, choice->policy);
    return choice;
}

void choice_free(Choice *choice)
{
    block_free(choice->first_pins);
    block_free(choice->pins);
    block_free(choice->units);
    block_free(choice->sides);
}

bool converts_operand(const Choice *choice, Value reader, uint32_t position)
{
    return choice->sides[operand_pins(choice, reader)[position]] == SIDE_SINK;
}

bool converts_output(const Choice *choice, Value call, uint32_t position)
{
    return choice->sides[output_pins(choice, call)[position]] == SIDE_SINK;
}

bool converts_value(const Choice *choice, Value value)
{
    return choice->sides[producer_of(choice, value)] == SIDE_SINK;
}

bool converts_input(const Choice *choice, uint32_t scope, uint32_t position)
{
    return choice->sides[input_unit(choice, scope, position)] == SIDE_SINK;
}

bool converts_result(const Choice *choice, uint32_t scope, uint32_t position)
{
    return choice->sides[result_unit(choice, scope, position)] == SIDE_SINK;
}

bool computes_floats(const Choice *choice, Value call)
{
    return choice->units[FIRST_NODE + call].counts;
}

Reason reason_to_stay(const Choice *choice, Value call)
{
    Reason reason = choice->units[root_of(choice, FIRST_NODE + call)].reason;
    return choice->sides[FIRST_NODE + call] == SIDE_SINK ? REASON_NONE
           : reason                                      ? reason
                                                         : choice->policy;
}
