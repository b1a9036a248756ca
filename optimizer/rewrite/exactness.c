/* Being whole spreads forwards, in the graph's order. Being decisive, which is to lead to a jump,
 * spreads backwards from each jump through a work list, since it crosses into and out of bodies and
 * functions, and around loops. It does not tell a scope's inputs or results apart. */
#include "optimizer/rewrite/exactness.h"

#include "optimizer/ops/infer/function.h"

enum { WHOLE = 1, DECISIVE = 2 };
enum { ELEMENTWISE = OP_UNARY | OP_BROADCASTS | OP_PER_CHANNEL, MOVING = OP_MOVES | OP_RESHAPES };

/* A node that runs a scope, in a list of those of one scope. */
typedef struct Caller {
    Value value;
    uint32_t next; /* index plus one; 0 ends the list */
} Caller;

struct Exactness {
    Graph *graph;
    uint8_t *marks; /* by value */
    size_t capacity;
    uint32_t *first_callers; /* by scope, like `Caller.next`; emptied once they are marked */
    LIST(Caller) callers;
    LIST(Value) pending; /* decisive, with operands that may not be marked yet */
};

static bool is_whole_dtype(const Node *node)
{
    return dtype_is_whole(node->type->dtype);
}

static bool is_elementwise(const Call *call)
{
    return call->op && !call_has(call, OP_QUANTIZES) &&
           (call_has(call, ELEMENTWISE) || call->op->compute_batch);
}

static bool is_container(const Type *type)
{
    return type->kind == TYPE_SEQUENCE || type->kind == TYPE_OPTIONAL;
}

static const Node *operand_node(const Exactness *exactness, Value operand)
{
    return &exactness->graph->nodes[graph_resolve(exactness->graph, operand)];
}

/* Whether each element of its result follows from one element of each operand. Dropout does so
 * outside training, and a sequence or an optional only holds its items. */
static bool continues_chain(const Exactness *exactness, const Node *node)
{
    if (node->kind != NODE_CALL)
        return node->kind != NODE_CONSTANT;
    const Call *call = node->call;
    if (is_elementwise(call) || call_has(call, MOVING | OP_RANDOM) || call->body_count > 0 ||
        call->function)
        return true;
    return is_container(node->type) ||
           (node_input(node, 0) != NO_VALUE &&
            is_container(operand_node(exactness, node->operands[0])->type));
}

static void mark_decisive(Worker *worker, Exactness *exactness, Value value)
{
    if (value == NO_VALUE)
        return;
    value = graph_resolve(exactness->graph, value);
    const Node *node = &exactness->graph->nodes[value];
    if (exactness->marks[value] & DECISIVE || is_whole_dtype(node) ||
        !continues_chain(exactness, node))
        return;
    exactness->marks[value] |= DECISIVE;
    LIST_PUSH(worker, exactness->pending, value);
}

static void mark_operands(Worker *worker, Exactness *exactness, const Node *node, uint32_t first)
{
    for (uint32_t position = first; position < node->operand_count; position++)
        mark_decisive(worker, exactness, node->operands[position]);
}

static uint32_t scope_of_function(const Call *call)
{
    return call->function->index + 1;
}

/* The operands of a body's owner include the body's results, which a loop feeds back. */
static void spread_decisive(Worker *worker, Exactness *exactness)
{
    const Graph *graph = exactness->graph;
    while (exactness->pending.count > 0) {
        const Node *node = &graph->nodes[exactness->pending.at[--exactness->pending.count]];
        mark_operands(worker, exactness, node, 0);
        if (node->kind == NODE_CALL && node->call->function)
            mark_decisive(worker, exactness, graph->scopes[scope_of_function(node->call)].results);
        uint32_t *next = &exactness->first_callers[node->scope];
        while (node->kind == NODE_PARAMETER && *next) {
            Caller caller = exactness->callers.at[*next - 1];
            *next = caller.next;
            mark_operands(worker, exactness, &graph->nodes[caller.value], 0);
        }
    }
}

static void note_caller(Worker *worker, Exactness *exactness, Value value, uint32_t scope)
{
    LIST_PUSH(worker, exactness->callers, ((Caller){value, exactness->first_callers[scope]}));
    exactness->first_callers[scope] = (uint32_t)exactness->callers.count;
}

/* An op that only moves or reduces floats is not made whole by its indices: a row of an embedding
 * is not. */
static bool is_from_whole_numbers(const Exactness *exactness, const Node *node)
{
    bool computes = is_elementwise(node->call), found = false;
    if (!computes && !call_has(node->call, MOVING | OP_REDUCES | OP_JUMPS))
        return false;
    for (uint32_t position = 0; position < node->operand_count; position++) {
        if (node->operands[position] == NO_VALUE)
            continue;
        const Node *operand = operand_node(exactness, node->operands[position]);
        if (exactness->marks[operand - exactness->graph->nodes] & WHOLE)
            found = true;
        else if (operand->kind != NODE_CONSTANT && is_whole_dtype(operand))
            found |= computes;
        else if (operand->kind != NODE_CONSTANT)
            return false;
    }
    return found;
}

/* A negative base has a power only where the exponent is whole, and a NaN right beside it. */
static bool may_raise_negative(const Exactness *exactness, const Node *node)
{
    if (node->operand_count != 2 || node->operands[0] == NO_VALUE || !call_is(node->call, "Pow"))
        return false;
    const Constant *base = operand_node(exactness, node->operands[0])->type->constant;
    return !(base && tensor_count(&base->tensor) == 1 && tensor_double_at(&base->tensor, 0) >= 0);
}

/* Visits a node whose operands have been visited. */
static void visit(Worker *worker, Exactness *exactness, Value value)
{
    const Graph *graph = exactness->graph;
    const Node *node = &graph->nodes[value];
    if (node->kind == NODE_OUTPUT && !is_whole_dtype(node))
        exactness->marks[value] |= exactness->marks[node->operands[0]] & WHOLE;
    if (node->kind != NODE_CALL || node->uses == 0)
        return;
    const Call *call = node->call;
    if (call->function)
        note_caller(worker, exactness, value, scope_of_function(call));
    for (uint32_t position = node_input_count(node); position < node->operand_count; position++)
        note_caller(worker, exactness, value,
                    operand_node(exactness, node->operands[position])->scope);
    bool is_whole = is_whole_dtype(node);
    if (call_has(call, OP_JUMPS | OP_RESAMPLES) || (is_whole && is_elementwise(call)))
        mark_operands(worker, exactness, node, call_has(call, OP_RESAMPLES));
    if (may_raise_negative(exactness, node))
        mark_decisive(worker, exactness, node->operands[1]);
    if (!is_whole && is_from_whole_numbers(exactness, node))
        exactness->marks[value] |= WHOLE;
}

Exactness *exactness_find(Worker *worker, Graph *graph, Exactness *earlier)
{
    Exactness *exactness = earlier ? earlier : NEW(worker, Exactness, 1);
    block_free(exactness->marks);
    block_free(exactness->first_callers);
    exactness->graph = graph;
    exactness->capacity = 2 * (size_t)graph->count;
    exactness->marks = BLOCK(worker, uint8_t, exactness->capacity);
    exactness->first_callers = BLOCK(worker, uint32_t, graph->scope_count);
    exactness->callers.count = 0;
    for (Value value = 0; value < graph->count; value++)
        visit(worker, exactness, value);
    spread_decisive(worker, exactness);
    return exactness;
}

void exactness_follow(Worker *worker, Exactness *exactness, const Patch *patch)
{
    Value count = exactness->graph->count;
    if (count > exactness->capacity) {
        uint8_t *marks = BLOCK(worker, uint8_t, 2 * (size_t)count);
        memcpy(marks, exactness->marks, exactness->capacity);
        block_free(exactness->marks);
        exactness->marks = marks;
        exactness->capacity = 2 * (size_t)count;
    }
    for (Value value = count - patch->draft_count; value < count; value++)
        visit(worker, exactness, value);
    for (uint32_t index = 0; index < patch->rewrite.count; index++)
        if (exactness->marks[patch->rewrite.roots[index]] & DECISIVE)
            mark_decisive(worker, exactness, patch->rewrite.roots[index]);
    spread_decisive(worker, exactness);
}

bool must_be_exact(const Exactness *exactness, Value value)
{
    return exactness->marks[value] != 0;
}

bool is_decisive(const Exactness *exactness, Value value)
{
    return exactness->marks[value] & DECISIVE;
}
