#include "optimizer/graph/emit/plan.h"

#include "optimizer/graph/state.h"
#include "parallel/regions.h"

static NameRequest request_for(Str name, Str stem, uint32_t space)
{
    return name.size > 0 ? (NameRequest){name, space, CLAIM_OWN}
                         : (NameRequest){stem, space, CLAIM_FRESH};
}

static uint32_t add_request(Plan *plan, NameRequest request)
{
    plan->requests[plan->request_count] = request;
    return plan->request_count++;
}

static void mark_read(const Plan *plan, Value value)
{
    if (value == NO_VALUE || plan->graph->nodes[value].kind != NODE_CONSTANT)
        return;
    _Atomic(bool) *is_read = &plan->requests[value].is_read;
    if (!atomic_load_explicit(is_read, memory_order_relaxed))
        atomic_store_explicit(is_read, true, memory_order_relaxed);
}

static void make_requests(Worker *worker, void *context, Region region)
{
    (void)worker;
    const Plan *plan = context;
    const Graph *graph = plan->graph;
    for (Value value = (Value)region.begin; value < region.end; value++) {
        const Node *node = &graph->nodes[value];
        if (node->uses == 0)
            continue;
        for (uint32_t index = 0; node->kind == NODE_CALL && index < written_input_count(node);
             index++)
            mark_read(plan, node->operands[index]);
        if (node->kind == NODE_TUPLE || (node->kind == NODE_CALL && node->call->output_count != 1))
            continue;
        const Node *maker = node->kind == NODE_OUTPUT ? &graph->nodes[node->operands[0]] : node;
        NameRequest request =
            request_for(graph_value_name(graph, node),
                        maker->kind == NODE_CALL ? maker->call->record.type : STR("constant"),
                        graph->scopes[node->scope].root);
        if (node->kind == NODE_STORED && !graph->origins[node->origin].name) /* a default */
            request = (NameRequest){graph_origin_sparse(graph, node)->values.name};
        NameRequest *target = &plan->requests[value]; /* another thread may be marking it read */
        target->name = request.name;
        target->space = request.space;
        target->claim = request.claim;
    }
}

static Claim interface_claim(const Scope *scope)
{
    return scope->parent == NO_SCOPE ? CLAIM_INTERFACE : CLAIM_OWN;
}

static void plan_inputs(Worker *worker, Plan *plan, uint32_t index)
{
    const Scope *scope = &plan->graph->scopes[index];
    ScopePlan *planned = &plan->scopes[index];
    planned->inputs = NEW(worker, uint32_t, scope->record->input_count);
    for (uint32_t position = 0; position < scope->record->input_count; position++) {
        Value value = scope->parameters[position];
        planned->inputs[position] = value;
        if (value == NO_VALUE && index == 0)
            continue; /* it has become a constant */
        Str name = scope->record->inputs[position].name;
        NameRequest request = {name, scope->root,
                               name.size > 0 ? interface_claim(scope) : CLAIM_NONE};
        if (value == NO_VALUE)
            planned->inputs[position] = add_request(plan, request);
        else
            plan->requests[value] = request;
        planned->tensor_count += scope->defaults[position] != NULL;
    }
}

/* Whether the value can be the scope's result `name` itself. */
static bool can_be_result(const Plan *plan, uint32_t scope, Value value, Str name)
{
    const Node *node = &plan->graph->nodes[value];
    const NameRequest *request = &plan->requests[value];
    if (node->scope != scope)
        return false;
    if (!request->is_result && (node->kind == NODE_CALL || node->kind == NODE_OUTPUT))
        return true;
    if (node->kind == NODE_CONSTANT && !graph_origin_tensor(plan->graph, node))
        return false; /* an output that had a producer keeps one */
    return str_equal(request->name, name);
}

/* Returns the request that carries the result's name. */
static uint32_t plan_result(Worker *worker, Plan *plan, uint32_t index, Value value, Str name)
{
    const Scope *scope = &plan->graph->scopes[index];
    NameRequest request = {name, scope->root, interface_claim(scope), .is_result = true,
                           .is_read = true};
    if (can_be_result(plan, index, value, name)) {
        plan->requests[value] = request;
        return value;
    }
    if (!is_copied_by_value(plan->graph, &plan->graph->nodes[value]))
        mark_read(plan, value);
    const Node *node = &plan->graph->nodes[value];
    const Node *call = node->kind == NODE_OUTPUT ? &plan->graph->nodes[node->operands[0]] : NULL;
    if (!call || form_of_copy(scope->dialect, node->type)) {
        LIST_PUSH(worker, plan->copies, (Copy){value, add_request(plan, request), index});
        return plan->request_count - 1;
    }
    Copy copy = {node->operands[0], plan->request_count, index};
    NameRequest unread = {call->call->record.type, scope->root, CLAIM_FRESH};
    for (uint32_t position = 0; position < call->call->output_count; position++)
        add_request(plan, position == node->position ? request : unread);
    LIST_PUSH(worker, plan->copies, copy);
    return copy.request + node->position;
}

static void plan_results(Worker *worker, Plan *plan, uint32_t index)
{
    const Graph *graph = plan->graph;
    const GraphRecord *record = graph->scopes[index].record;
    const Value *results = graph->nodes[graph->scopes[index].results].operands;
    uint32_t *outputs = plan->scopes[index].outputs = NEW(worker, uint32_t, record->output_count);
    for (uint32_t position = 0; position < record->output_count; position++)
        outputs[position] =
            plan_result(worker, plan, index, results[position], record->outputs[position].name);
    for (uint32_t kept = 0; index == 0 && kept < graph->state->kept_count; kept++)
        plan_result(worker, plan, 0, results[record->output_count + kept],
                    graph->state->kept[kept]);
}

/* Each output of a call that has several asks for the name that it had, until a live value turns
 * out to be that output. One that was omitted stays so. */
static void plan_outputs(Worker *worker, Plan *plan, Value value)
{
    const Node *node = &plan->graph->nodes[value];
    const NodeRecord *record = plan->graph->origins[node->origin].record;
    uint32_t count = node->call->output_count, space = plan->graph->scopes[node->scope].root;
    bool same_op = record && record->output_count >= count &&
                   str_equal(record->op->type, node->call->record.type);
    plan->slots[value].first_output = plan->outputs.count;
    for (uint32_t position = 0; position < count; position++) {
        Str name = same_op ? node_outputs(record)[position] : (Str){0};
        NameRequest request = same_op && name.size == 0
                                  ? (NameRequest){STR("")}
                                  : request_for(name, node->call->record.type, space);
        LIST_PUSH(worker, plan->outputs, add_request(plan, request));
    }
}

static void plan_call(Worker *worker, Plan *plan, Value value)
{
    const Node *node = &plan->graph->nodes[value];
    plan->slots[value].position = plan->scopes[node->scope].node_count++;
    if (node->call->output_count != 1)
        plan_outputs(worker, plan, value);
    if (node->call->record.domain.size == 0)
        return;
    Import import = {plan->graph->scopes[node->scope].root, node->call};
    const Import *last = plan->imports.count ? &plan->imports.at[plan->imports.count - 1] : NULL;
    if (!last || last->root != import.root || last->call != import.call)
        LIST_PUSH(worker, plan->imports, import);
}

static void plan_info(const Plan *plan, Value value)
{
    const NameRequest *request = &plan->requests[value];
    if (request->claim != CLAIM_NONE && !request->is_result)
        plan->slots[value].info = plan->scopes[plan->graph->nodes[value].scope].info_count++;
}

static void plan_node(Worker *worker, Plan *plan, Value value)
{
    const Node *node = &plan->graph->nodes[value];
    ScopePlan *scope = &plan->scopes[node->scope];
    Slot *slot = &plan->slots[value];
    NameRequest *request = &plan->requests[value];
    *slot = (Slot){NO_VALUE, {NO_VALUE}};
    assert(node->kind != NODE_ALIAS);
    if (node->uses == 0)
        return;
    if (node->kind == NODE_CALL) {
        plan_info(plan, value);
        plan_call(worker, plan, value);
    } else if (node->kind == NODE_OUTPUT) {
        uint32_t *output =
            &plan->outputs.at[plan->slots[node->operands[0]].first_output + node->position];
        plan->requests[*output].claim = CLAIM_NONE;
        *output = value;
    } else if (node->kind == NODE_CONSTANT && !request->is_read) {
        request->claim = CLAIM_NONE;
    } else if (node->kind == NODE_CONSTANT) { /* a function has no initializers */
        slot->position = node->scope == 0 ? scope->tensor_count++ : scope->node_count++;
    } else if (node->kind == NODE_STORED) {
        slot->position =
            graph_origin_sparse(plan->graph, node) ? scope->sparse_count++ : scope->tensor_count++;
    }
}

/* Runtimes want the nodes of one graph to differ in name, and nodes may have left their bodies. */
static void plan_node_names(Worker *worker, Plan *plan)
{
    const Graph *graph = plan->graph;
    bool opened = false;
    for (uint32_t index = 0; index < graph->scope_count; index++)
        opened |= graph->scopes[index].home != index;
    if (!opened)
        return;
    plan->node_names = BLOCK(worker, NameRequest, graph->count);
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        const NodeRecord *record = graph->origins[node->origin].record;
        if (node->uses == 0 || node->kind != NODE_CALL || !record)
            continue;
        bool moved = scope_of_origin(graph, node->origin) != node->scope;
        Claim claim = record->name.size == 0 ? CLAIM_NONE : moved ? CLAIM_OWN : CLAIM_INTERFACE;
        plan->node_names[value] = (NameRequest){record->name, node->scope, claim};
    }
    grant_names(worker, plan->node_names, graph->count);
}

static size_t most_requests(const Graph *graph)
{
    size_t count = (size_t)graph->count + graph->state->kept_count;
    for (const Scope *scope = graph->scopes; scope < graph->scopes + graph->scope_count; scope++) {
        count += (size_t)scope->record->input_count + scope->record->output_count;
        const Node *results = scope->results == NO_VALUE ? NULL : &graph->nodes[scope->results];
        for (uint32_t index = 0; results && index < results->operand_count; index++) {
            const Node *node = &graph->nodes[results->operands[index]];
            if (node->kind == NODE_OUTPUT && !form_of_copy(scope->dialect, node->type))
                count += graph->nodes[node->operands[0]].call->output_count;
        }
    }
    return count + graph->state->output_total;
}

Plan plan_new(Worker *worker, const Graph *graph)
{
    Plan plan = {.graph = graph,
                 .requests = BLOCK(worker, NameRequest, most_requests(graph)),
                 .request_count = graph->count,
                 .slots = BLOCK(worker, Slot, graph->count),
                 .scopes = NEW(worker, ScopePlan, graph->scope_count)};
    for_each_region(worker, graph->count, PASS_REGION, make_requests, &plan);
    for (uint32_t index = 0; index < graph->scope_count; index++) {
        const Scope *scope = &graph->scopes[index];
        plan.scopes[index].live = scope->home == index && scope->results != NO_VALUE &&
                                  graph->nodes[scope->results].uses > 0;
        if (plan.scopes[index].live) {
            plan_inputs(worker, &plan, index);
            plan_results(worker, &plan, index);
        }
    }
    for (Value value = 0; value < graph->count; value++)
        plan_node(worker, &plan, value);
    /* A call's outputs are listed by position, in whatever order rewrites have left them. */
    for (uint32_t index = 0; index < plan.outputs.count; index++)
        if (plan.outputs.at[index] < graph->count)
            plan_info(&plan, plan.outputs.at[index]);
    for (uint32_t index = 0; index < plan.copies.count; index++)
        plan.copies.at[index].position = plan.scopes[plan.copies.at[index].scope].node_count++;
    grant_names(worker, plan.requests, plan.request_count);
    plan_node_names(worker, &plan);
    return plan;
}

void plan_free(Plan *plan)
{
    block_free(plan->requests);
    block_free(plan->node_names);
    block_free(plan->slots);
}
