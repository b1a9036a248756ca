#include "optimizer/partition/units.h"

/* What bodies capture, as a list for each call that owns bodies. */
typedef struct Capture {
    Value value;
    uint32_t next;
} Capture;

typedef struct Captures {
    uint32_t *first; /* for each value; 0 ends a list */
    LIST(Capture) links;
} Captures;

static Value *find_owners(Worker *worker, const Graph *graph)
{
    Value *owners = NEW(worker, Value, graph->scope_count);
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        for (uint32_t at = node_input_count(node); at < node->operand_count; at++)
            owners[graph->nodes[node->operands[at]].scope] = value;
    }
    return owners;
}

static Captures find_captures(Worker *worker, const Graph *graph)
{
    Captures captures = {BLOCK(worker, uint32_t, graph->count)};
    LIST_PUSH(worker, captures.links, (Capture){0});
    if (graph->scope_count == 1)
        return captures;
    const Value *owners = find_owners(worker, graph);
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->kind == NODE_PARAMETER || !in_main_graph(graph, node))
            continue;
        for (uint32_t at = 0; at < node_input_count(node); at++) {
            Value value = node->operands[at];
            if (value == NO_VALUE || !graph->nodes[value].origin ||
                graph->nodes[value].scope == node->scope)
                continue;
            uint32_t body = node->scope;
            while (graph->scopes[body].parent != graph->nodes[value].scope)
                body = graph->scopes[body].parent;
            Value owner = owners[body];
            if (value >= owner && record_of(graph, producer_of(graph, value)))
                fail(worker, REGRAFT_ERROR_MODEL, "a body reads %s before it is computed",
                     graph_describe(worker, graph, &graph->nodes[value]));
            LIST_PUSH(worker, captures.links, (Capture){value, captures.first[owner]});
            captures.first[owner] = captures.links.count - 1;
        }
    }
    return captures;
}

static size_t most_reads(const Graph *graph, const Claims *claims, const Captures *captures)
{
    size_t count = captures->links.count;
    for (Value value = 0; value < graph->count; value++)
        count += graph->nodes[value].operand_count;
    for (uint32_t at = 0; claims && at < claims->composites.count; at++)
        count += claims->composites.at[at].inputs.count;
    return count;
}

/* Constants that stand for attributes have no origin, and are no business of the file's. */
static Value *append_reads(const Graph *graph, ValueSpan values, Value *reads)
{
    for (uint32_t at = 0; at < values.count; at++)
        if (values.at[at] != NO_VALUE && graph->nodes[values.at[at]].origin)
            *reads++ = values.at[at];
    return reads;
}

Units units_new(Worker *worker, const Graph *graph, const Claims *claims)
{
    Captures captures = find_captures(worker, graph);
    Units units = {graph, BLOCK(worker, Unit, graph->count + 1),
                   .reads = BLOCK(worker, Value, most_reads(graph, claims, &captures)),
                   .unit_of = BLOCK(worker, uint32_t, graph->count)};
    Value *reads = units.reads;
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        units.unit_of[value] = node->kind == NODE_OUTPUT ? units.unit_of[*node->operands] : NO_UNIT;
        Unit unit = {record_of(graph, value),
                     value,
                     node->scope,
                     claims ? claims->targets[value] : HOST,
                     node->kind == NODE_CALL,
                     (uint32_t)(reads - units.reads),
                     NO_GROUP};
        if (!unit.record || !in_main_graph(graph, node))
            continue;
        ValueSpan operands = {node->operands, node_input_count(node)};
        if (claims && claims->taken_by[value]) {
            const Composite *composite = &claims->composites.at[claims->taken_by[value] - 1];
            if (value != producer_of(graph, composite->root))
                continue;
            unit.record = &composite->call;
            unit.size = composite->calls.count;
            operands = composite->inputs;
        }
        reads = append_reads(graph, operands, reads);
        for (uint32_t link = captures.first[value]; link; link = captures.links.at[link].next)
            *reads++ = captures.links.at[link].value;
        units.unit_of[value] = units.count;
        units.at[units.count++] = unit;
    }
    units.at[units.count].first_read = (uint32_t)(reads - units.reads);
    block_free(captures.first);
    return units;
}

void units_free(Units *units)
{
    block_free(units->at);
    block_free(units->reads);
    block_free(units->unit_of);
    block_free(units->shared);
}

/* Wiring */

static uint32_t group_giving(const Units *units, Value value)
{
    return units->unit_of[value] == NO_UNIT ? NO_GROUP : units->at[units->unit_of[value]].group;
}

static void list_members(Worker *worker, Units *units)
{
    for (const Unit *unit = units->at; unit < units->at + units->count; unit++)
        if (unit->group != NO_GROUP)
            units->groups[unit->group].unit_count++;
    for (Group *group = units->groups; group < units->groups + units->group_count; group++)
        group->units = NEW(worker, uint32_t, group->unit_count) + group->unit_count;
    for (uint32_t unit = units->count; unit-- > 0;)
        if (units->at[unit].group != NO_GROUP)
            *(uint32_t *)--units->groups[units->at[unit].group].units = unit;
}

void mark_values(ValueSpan values, bool *marks)
{
    for (uint32_t at = 0; at < values.count; at++)
        marks[values.at[at]] = true;
}

void mark_results(const Graph *graph, bool *marks)
{
    for (uint32_t scope = 0; scope < graph->scope_count; scope++)
        mark_values(results_of_scope(graph, scope), marks);
}

void mark_loose_reads(const Units *units, bool *marks)
{
    for (const Unit *unit = units->at; unit < units->at + units->count; unit++)
        if (unit->group == NO_GROUP)
            mark_values(unit_reads(units, unit), marks);
    mark_results(units->graph, marks);
}

/* `reader` holds, for each value, 1 + the latest group that takes it as an input. */
static void list_inputs(Worker *worker, const Units *units, uint32_t *reader)
{
    Value *inputs = BLOCK(worker, Value, units->at[units->count].first_read);
    for (uint32_t index = 0; index < units->group_count; index++) {
        Group *group = &units->groups[index];
        group->inputs.at = inputs;
        for (uint32_t member = 0; member < group->unit_count; member++) {
            ValueSpan reads = unit_reads(units, &units->at[group->units[member]]);
            for (const Value *read = reads.at; read < reads.at + reads.count; read++) {
                if (reader[*read] == index + 1 || group_giving(units, *read) == index)
                    continue;
                units->shared[*read] |= reader[*read] != 0;
                reader[*read] = index + 1;
                *inputs++ = *read;
            }
        }
        group->inputs.count = (uint32_t)(inputs - group->inputs.at);
    }
}

static void list_outputs(Worker *worker, const Units *units, const uint32_t *reader)
{
    const Graph *graph = units->graph;
    typedef LIST(Value) Outputs;
    Outputs *outputs = BLOCK(worker, Outputs, units->group_count);
    for (Value value = 0; value < graph->count; value++) {
        uint32_t group = group_giving(units, value);
        if (group != NO_GROUP && (reader[value] || units->shared[value]) &&
            name_of(graph, value).size > 0)
            LIST_PUSH(worker, outputs[group], value);
    }
    for (Value value = graph->count; value-- > 0;) {
        uint32_t group = group_giving(units, value);
        if (group != NO_GROUP && outputs[group].count == 0 && name_of(graph, value).size > 0)
            LIST_PUSH(worker, outputs[group], value);
    }
    for (uint32_t group = 0; group < units->group_count; group++)
        units->groups[group].outputs = (ValueSpan){outputs[group].at, outputs[group].count};
    block_free(outputs);
}

void units_wire(Worker *worker, Units *units, uint32_t group_count)
{
    const Graph *graph = units->graph;
    units->groups = NEW(worker, Group, group_count);
    units->group_count = group_count;
    units->shared = BLOCK(worker, bool, graph->count);
    list_members(worker, units);
    mark_loose_reads(units, units->shared);
    uint32_t *reader = BLOCK(worker, uint32_t, graph->count);
    list_inputs(worker, units, reader);
    list_outputs(worker, units, reader);
    block_free(reader);
}

/* Order */

static uint32_t leader_of(const Units *units, uint32_t unit)
{
    uint32_t group = units->at[unit].group;
    return group == NO_GROUP ? unit : units->groups[group].units[0];
}

void units_in_order(Worker *worker, const Units *units, UnitVisitor visit, void *context)
{
    uint32_t *stack = BLOCK(worker, uint32_t, units->count);
    uint32_t *visits = BLOCK(worker, uint32_t, units->count); /* reads followed, from 1 */
    for (uint32_t first = 0, depth = 0; first < units->count; first++) {
        if (!visits[first] && leader_of(units, first) == first) {
            visits[first] = 1;
            stack[depth++] = first;
        }
        while (depth > 0) {
            const Unit *unit = &units->at[stack[depth - 1]];
            ValueSpan reads = unit->group == NO_GROUP ? unit_reads(units, unit)
                                                      : units->groups[unit->group].inputs;
            uint32_t position = visits[stack[depth - 1]]++ - 1;
            if (position == reads.count) {
                visit(context, unit);
                depth--;
                continue;
            }
            uint32_t giver = unit_giving(units, reads.at[position], unit->scope);
            if (giver != NO_UNIT && !visits[leader_of(units, giver)]) {
                stack[depth] = leader_of(units, giver);
                visits[stack[depth++]] = 1;
            }
        }
    }
    block_free(stack);
    block_free(visits);
}
