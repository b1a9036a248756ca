#include "optimizer/partition/steps.h"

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

Steps steps_new(Worker *worker, const Graph *graph, const Claims *claims)
{
    Captures captures = find_captures(worker, graph);
    Steps steps = {graph, BLOCK(worker, Step, graph->count + 1),
                   .reads = BLOCK(worker, Value, most_reads(graph, claims, &captures)),
                   .step_of = BLOCK(worker, uint32_t, graph->count)};
    Value *reads = steps.reads;
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        steps.step_of[value] = node->kind == NODE_OUTPUT ? steps.step_of[*node->operands] : NO_STEP;
        Step step = {record_of(graph, value),
                     value,
                     node->scope,
                     claims ? claims->targets[value] : HOST,
                     node->kind == NODE_CALL,
                     (uint32_t)(reads - steps.reads),
                     NO_GROUP};
        if (!step.record || !in_main_graph(graph, node))
            continue;
        ValueSpan operands = {node->operands, node_input_count(node)};
        if (claims && claims->taken_by[value]) {
            const Composite *composite = &claims->composites.at[claims->taken_by[value] - 1];
            if (value != producer_of(graph, composite->root))
                continue;
            step.record = &composite->call;
            step.size = composite->calls.count;
            operands = composite->inputs;
        }
        reads = append_reads(graph, operands, reads);
        for (uint32_t link = captures.first[value]; link; link = captures.links.at[link].next)
            *reads++ = captures.links.at[link].value;
        steps.step_of[value] = steps.count;
        steps.at[steps.count++] = step;
    }
    steps.at[steps.count].first_read = (uint32_t)(reads - steps.reads);
    block_free(captures.first);
    return steps;
}

void steps_free(Steps *steps)
{
    block_free(steps->at);
    block_free(steps->reads);
    block_free(steps->step_of);
    block_free(steps->shared);
}

/* Wiring */

static uint32_t group_giving(const Steps *steps, Value value)
{
    return steps->step_of[value] == NO_STEP ? NO_GROUP : steps->at[steps->step_of[value]].group;
}

static void list_members(Worker *worker, Steps *steps)
{
    for (const Step *step = steps->at; step < steps->at + steps->count; step++)
        if (step->group != NO_GROUP)
            steps->groups[step->group].step_count++;
    for (Group *group = steps->groups; group < steps->groups + steps->group_count; group++)
        group->steps = NEW(worker, uint32_t, group->step_count) + group->step_count;
    for (uint32_t step = steps->count; step-- > 0;)
        if (steps->at[step].group != NO_GROUP)
            *(uint32_t *)--steps->groups[steps->at[step].group].steps = step;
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

void mark_loose_reads(const Steps *steps, bool *marks)
{
    for (const Step *step = steps->at; step < steps->at + steps->count; step++)
        if (step->group == NO_GROUP)
            mark_values(step_reads(steps, step), marks);
    mark_results(steps->graph, marks);
}

/* `reader` holds, for each value, 1 + the latest group that takes it as an input. */
static void list_inputs(Worker *worker, const Steps *steps, uint32_t *reader)
{
    Value *inputs = BLOCK(worker, Value, steps->at[steps->count].first_read);
    for (uint32_t index = 0; index < steps->group_count; index++) {
        Group *group = &steps->groups[index];
        group->inputs.at = inputs;
        for (uint32_t member = 0; member < group->step_count; member++) {
            ValueSpan reads = step_reads(steps, &steps->at[group->steps[member]]);
            for (const Value *read = reads.at; read < reads.at + reads.count; read++) {
                if (reader[*read] == index + 1 || group_giving(steps, *read) == index)
                    continue;
                steps->shared[*read] |= reader[*read] != 0;
                reader[*read] = index + 1;
                *inputs++ = *read;
            }
        }
        group->inputs.count = (uint32_t)(inputs - group->inputs.at);
    }
}

static void list_outputs(Worker *worker, const Steps *steps, const uint32_t *reader)
{
    const Graph *graph = steps->graph;
    typedef LIST(Value) Outputs;
    Outputs *outputs = BLOCK(worker, Outputs, steps->group_count);
    for (Value value = 0; value < graph->count; value++) {
        uint32_t group = group_giving(steps, value);
        if (group != NO_GROUP && (reader[value] || steps->shared[value]) &&
            name_of(graph, value).size > 0)
            LIST_PUSH(worker, outputs[group], value);
    }
    for (Value value = graph->count; value-- > 0;) {
        uint32_t group = group_giving(steps, value);
        if (group != NO_GROUP && outputs[group].count == 0 && name_of(graph, value).size > 0)
            LIST_PUSH(worker, outputs[group], value);
    }
    for (uint32_t group = 0; group < steps->group_count; group++)
        steps->groups[group].outputs = (ValueSpan){outputs[group].at, outputs[group].count};
    block_free(outputs);
}

void steps_wire(Worker *worker, Steps *steps, uint32_t group_count)
{
    const Graph *graph = steps->graph;
    steps->groups = NEW(worker, Group, group_count);
    steps->group_count = group_count;
    steps->shared = BLOCK(worker, bool, graph->count);
    list_members(worker, steps);
    mark_loose_reads(steps, steps->shared);
    uint32_t *reader = BLOCK(worker, uint32_t, graph->count);
    list_inputs(worker, steps, reader);
    list_outputs(worker, steps, reader);
    block_free(reader);
}

/* Order */

static uint32_t leader_of(const Steps *steps, uint32_t step)
{
    uint32_t group = steps->at[step].group;
    return group == NO_GROUP ? step : steps->groups[group].steps[0];
}

void steps_in_order(Worker *worker, const Steps *steps, StepVisitor visit, void *context)
{
    uint32_t *stack = BLOCK(worker, uint32_t, steps->count);
    uint32_t *visits = BLOCK(worker, uint32_t, steps->count); /* reads followed, from 1 */
    for (uint32_t first = 0, depth = 0; first < steps->count; first++) {
        if (!visits[first] && leader_of(steps, first) == first) {
            visits[first] = 1;
            stack[depth++] = first;
        }
        while (depth > 0) {
            const Step *step = &steps->at[stack[depth - 1]];
            ValueSpan reads = step->group == NO_GROUP ? step_reads(steps, step)
                                                      : steps->groups[step->group].inputs;
            uint32_t position = visits[stack[depth - 1]]++ - 1;
            if (position == reads.count) {
                visit(context, step);
                depth--;
                continue;
            }
            uint32_t giver = step_giving(steps, reads.at[position], step->scope);
            if (giver != NO_STEP && !visits[leader_of(steps, giver)]) {
                stack[depth] = leader_of(steps, giver);
                visits[stack[depth++]] = 1;
            }
        }
    }
    block_free(stack);
    block_free(visits);
}
