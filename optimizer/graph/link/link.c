/* Linking: from a model's records to nodes.
 *
 * Threads fill one node for each origin and turn names into values. Then sort.c places the nodes,
 * which gives them their order, types and uses. */
#include "optimizer/graph/link/definitions.h"
#include "optimizer/graph/link/layout.h"
#include "optimizer/graph/state.h"
#include "optimizer/model/declared.h"
#include "optimizer/model/interned.h"
#include "optimizer/ops/form.h"
#include "parallel/regions.h"
#include "parallel/table.h"

enum { CACHED_FORMS = 256, TENSOR_REGION = 512 };

/* An operand whose name is looked up once all are defined. */
typedef struct Pending {
    Value *operand;
    const Str *name;
} Pending;

typedef struct PendingList {
    Pending *at;
    size_t count;
} PendingList;

typedef struct Link {
    Graph *graph;
    Origin *origins;
    Layout layout;
    Definitions definitions;
    Table *pinned;            /* the model's pinned names */
    PendingList *pending;     /* for each run */
    uint32_t scope;           /* the one that a loop over one scope's items is in */
    atomic_uint next_implied; /* implied constants follow the origins, in any order */
    atomic_bool undefined;
} Link;

/* What a thread remembers of the ops that it has seen. */
typedef struct CachedForm {
    const OpRecord *record;
    const Dialect *dialect;
    uint32_t output_count;
    Form form;
    Value implied[IMPLIED_POSITIONS];
} CachedForm;

/* One thread's place in a run. */
typedef struct Filling {
    Worker *worker;
    Link *link;
    CachedForm *cache;
    PendingList pending;
    uint32_t scope, next_body;
    Value *operands;
} Filling;

static void define_hashed(Worker *worker, Link *link, uint32_t origin, const Str *name, Node node,
                          uint64_t hash)
{
    node.origin = origin;
    link->graph->nodes[origin] = node;
    link->origins[origin].name = name;
    definitions_add(worker, &link->definitions, node.scope, origin, hash);
}

static void define(Worker *worker, Link *link, uint32_t origin, const Str *name, Node node)
{
    define_hashed(worker, link, origin, name, node, definition_hash(node.scope, *name));
}

static bool is_named(const void *name, Entry entry)
{
    return str_equal(*(const Str *)name, *(const Str *)entry_pointer(entry));
}

static void index_pinned(Worker *worker, Link *link)
{
    const Model *model = link->graph->model;
    link->pinned = table_new(worker, model->pinned_count);
    for (uint32_t index = 0; index < model->pinned_count; index++) {
        const Str *name = &model->pinned[index];
        table_add(worker, link->pinned, hash_bytes64(name->at, name->size, 0), is_named, name,
                  (Entry)name);
    }
}

static bool is_pinned(const Link *link, Str name)
{
    return link->graph->model->pinned_count > 0 &&
           table_find(link->pinned, hash_bytes64(name.at, name.size, 0), is_named, &name);
}

static void fill_tensors(Worker *worker, void *context, Region region)
{
    Link *link = context;
    Graph *graph = link->graph;
    Scope *scope = &graph->scopes[link->scope];
    /* Below IR 4 every initializer is listed as an input, and is a constant all the same. */
    bool frozen =
        link->scope == 0 && (graph->options.freeze_inputs || graph->model->ir_version < 4);
    for (size_t index = region.begin; index < region.end; index++) {
        const TensorRecord *record = &scope->record->tensors[index];
        uint32_t origin = scope->first_origin + scope->record->input_count + (uint32_t)index;
        uint32_t input = definitions_find(&link->definitions, link->scope, record->name);
        uint32_t position = input - scope->first_origin;
        bool is_input = position < scope->record->input_count;
        Node node = {.scope = link->scope, .kind = NODE_STORED};
        if (!record->opaque && !is_pinned(link, record->name) && (frozen || !is_input)) {
            node.kind = NODE_CONSTANT;
            node.constant = constant_borrow(worker, &record->tensor);
        } else {
            node.type = type_of_tensor(worker, &record->tensor);
        }
        /* Should two initializers have an input's name, the second is reported as a repeat. */
        if (!is_input ||
            __atomic_exchange_n(&scope->defaults[position], record, __ATOMIC_RELAXED)) {
            define(worker, link, origin, &record->name, node);
            continue;
        }
        __atomic_store_n(&scope->has_defaults, true, __ATOMIC_RELAXED);
        graph->nodes[origin] = (Node){.position = input, .kind = NODE_ALIAS};
        if (node.kind == NODE_CONSTANT) {
            node.origin = input;
            graph->nodes[input] = node;
            scope->parameters[position] = NO_VALUE;
        }
    }
}

static void fill_leaves(Worker *worker, Link *link, uint32_t index)
{
    Scope *scope = &link->graph->scopes[index];
    const GraphRecord *record = scope->record;
    uint32_t origin = scope->first_origin;
    for (uint32_t position = 0; position < record->input_count; position++) {
        scope->parameters[position] = origin;
        define(worker, link, origin++, &record->inputs[position].name,
               (Node){.position = position, .scope = index, .kind = NODE_PARAMETER, .stale = true});
    }
    link->scope = index;
    for_each_region(worker, record->tensor_count, TENSOR_REGION, fill_tensors, link);
    origin += record->tensor_count;
    for (uint32_t position = 0; position < record->sparse_count; position++, origin++) {
        const Str *name = &record->sparses[position].values.name;
        Node node = {.type = &type_unknown, .origin = origin, .scope = index, .kind = NODE_STORED};
        uint32_t input = definitions_find(&link->definitions, index, *name) - scope->first_origin;
        if (index == 0 && input < record->input_count && !scope->defaults[input])
            link->graph->nodes[origin] = node; /* an input's default: nothing reads it by name */
        else
            define(worker, link, origin, name, node);
    }
}

static const CachedForm *form_of(Filling *filling, const NodeRecord *node)
{
    Graph *graph = filling->link->graph;
    const Scope *scope = &graph->scopes[filling->scope];
    uint32_t output_count =
        node->output_count > 1 ? form_output_count(scope->dialect, node) : node->output_count;
    CachedForm *cached = &filling->cache[hash_stir(0, (uintptr_t)node->op) % CACHED_FORMS];
    if (cached->record == node->op && cached->dialect == scope->dialect &&
        cached->output_count == output_count)
        return cached;

    *cached =
        (CachedForm){node->op, scope->dialect, output_count,
                     form_read(filling->worker, scope->dialect, node->op, output_count, false)};
    for (uint32_t position = 0; position < cached->form.implied_end; position++) {
        const Constant *constant = cached->form.implied[position];
        cached->implied[position] = constant ? filling->link->next_implied++ : NO_VALUE;
        if (constant)
            graph->nodes[cached->implied[position]] =
                (Node){.constant = constant, .scope = scope->root, .kind = NODE_CONSTANT};
    }
    return cached;
}

/* Appends the node's operands. A name that its scope does not define yet waits for a second pass.
 */
static void fill_operands(Filling *filling, const NodeRecord *record, const CachedForm *cached)
{
    const Call *call = cached->form.call;
    uint32_t count = form_input_count(call, record);
    if (call->first_implied && count > call->first_implied)
        fail(filling->worker, REGRAFT_ERROR_MODEL,
             "%s '%s' has %u inputs, but takes %u at opset %d", call->op->name,
             str_shown(filling->worker, record->name), count, call->first_implied,
             (int)call->opset);
    for (const Str *name = record->values; name < record->values + count; name++) {
        Value *operand = filling->operands++;
        *operand = name->size ? definitions_find(&filling->link->definitions, filling->scope, *name)
                              : NO_VALUE;
        if (*operand == NO_VALUE && name->size > 0)
            filling->pending.at[filling->pending.count++] = (Pending){operand, name};
    }
    for (uint32_t position = count; position < cached->form.implied_end; position++)
        *filling->operands++ = cached->implied[position];
}

/* Appends the results of the node's bodies, whose parameters read its operands. */
static void fill_bodies(Filling *filling, const Node *owner)
{
    Graph *graph = filling->link->graph;
    uint32_t input_count = (uint32_t)(filling->operands - owner->operands);
    for (uint32_t index = 0; index < owner->call->body_count; index++) {
        Scope *body = &graph->scopes[filling->next_body++];
        body->owner = owner->call;
        *filling->operands++ = body->results;
        for (uint32_t at = 0; at < body->record->input_count && at < input_count; at++) {
            graph->nodes[body->first_origin + at].operands = &owner->operands[at];
            graph->nodes[body->first_origin + at].operand_count = 1;
        }
    }
}

/* `hash` is that of its first output's name. */
static void fill_node(Filling *filling, const NodeRecord *record, uint32_t origin, uint64_t hash)
{
    Worker *worker = filling->worker;
    Link *link = filling->link;
    const CachedForm *cached = form_of(filling, record);
    Node node = {.operands = filling->operands, .origin = origin, .scope = filling->scope};
    if (cached->form.constant) {
        node.kind = NODE_CONSTANT;
        node.constant = cached->form.constant;
    } else {
        node.call = cached->form.call;
        node.stale = true;
        fill_operands(filling, record, cached);
        fill_bodies(filling, &node);
        node.operand_count = (uint32_t)(filling->operands - node.operands);
    }
    link->origins[origin].record = record;
    if (cached->output_count == 1)
        define_hashed(worker, link, origin, node_outputs(record), node, hash);
    else
        link->graph->nodes[origin] = node;

    for (uint32_t position = 0; position + 1 < origins_of_node(record); position++) {
        uint32_t output = origin + 1 + position;
        if (cached->output_count == 1 || node_outputs(record)[position].size == 0) {
            link->graph->nodes[output] = (Node){.position = origin, .kind = NODE_ALIAS};
            continue;
        }
        *filling->operands = origin;
        define(worker, link, output, &node_outputs(record)[position],
               (Node){.position = position,
                      .operands = filling->operands++,
                      .operand_count = 1,
                      .scope = filling->scope,
                      .kind = NODE_OUTPUT,
                      .stale = true});
    }
}

/* Names lie all over the file and their slots all over the table, so both are fetched ahead. */
static void fill_run(Filling *filling, const Run *run)
{
    const NodeRecord *nodes = filling->link->graph->scopes[run->scope].record->nodes + run->begin;
    uint32_t count = run->end - run->begin, origin = run->first_origin;
    uint64_t hashes[FETCH_AHEAD] = {0};
    for (uint32_t index = 0; index < count + FETCH_AHEAD; index++) {
        uint64_t *hash = &hashes[index % FETCH_AHEAD];
        if (index >= FETCH_AHEAD) {
            fill_node(filling, &nodes[index - FETCH_AHEAD], origin, *hash);
            origin += origins_of_node(&nodes[index - FETCH_AHEAD]);
        }
        if (index + FETCH_AHEAD < count && nodes[index + FETCH_AHEAD].output_count > 0) {
            const Str *name = node_outputs(&nodes[index + FETCH_AHEAD]);
            __builtin_prefetch(name->at);
            __builtin_prefetch(name->at + name->size);
        }
        if (index < count && nodes[index].output_count > 0) {
            *hash = definition_hash(run->scope, *node_outputs(&nodes[index]));
            table_prefetch(filling->link->definitions.table, *hash);
        }
    }
}

static void fill_runs(Worker *worker, void *context, Region region)
{
    Link *link = context;
    CachedForm *cache = SCRATCH(worker, CachedForm, CACHED_FORMS);
    for (size_t index = region.begin; index < region.end; index++) {
        const Run *run = &link->layout.runs[index];
        ScratchMark mark = scratch_mark(worker);
        Filling filling = {worker,
                           link,
                           cache,
                           {scratch_unzeroed(worker, run->operand_count * sizeof(Pending))},
                           run->scope,
                           run->first_body,
                           link->graph->state->operands + run->first_operand};
        fill_run(&filling, run);
        link->pending[index] =
            (PendingList){arena_copy(worker, &worker->passing, filling.pending.at,
                                     filling.pending.count, sizeof(Pending)),
                          filling.pending.count};
        scratch_reset(worker, mark);
    }
}

static void resolve_pending(Worker *worker, void *context, Region region)
{
    (void)worker;
    Link *link = context;
    for (size_t run = region.begin; run < region.end; run++)
        for (size_t index = 0; index < link->pending[run].count; index++) {
            Pending pending = link->pending[run].at[index];
            *pending.operand = definitions_resolve(&link->definitions, link->layout.runs[run].scope,
                                                   *pending.name);
            if (*pending.operand == NO_VALUE)
                link->undefined = true;
        }
}

/* Notes a declaration. Its dtype is a hint where the op table has no row to infer by. */
static void declare(Worker *worker, Link *link, uint32_t origin, const ValueRecord *record)
{
    Node *nodes = link->graph->nodes, *node = &nodes[origin];
    const Node *maker = node->kind == NODE_OUTPUT ? &nodes[node->operands[0]] : node;
    link->graph->state->declared[origin] = record;
    if (maker->kind == NODE_CALL && !(maker->call->op && maker->call->op->infer))
        node->type = type_from_record(worker, record->type, TRUST_DTYPE);
}

typedef struct Declaring {
    Link *link;
    uint32_t *origins; /* of each value_info */
} Declaring;

static void find_declared(Worker *worker, void *context, Region region)
{
    (void)worker;
    const Declaring *declaring = context;
    const Link *link = declaring->link;
    const ValueRecord *records = link->graph->scopes[link->scope].record->value_infos;
    for (size_t index = region.begin; index < region.end; index++)
        declaring->origins[index] =
            definitions_find(&link->definitions, link->scope, records[index].name);
}

static void fill_declarations(Worker *worker, Link *link, uint32_t scope)
{
    const GraphRecord *record = link->graph->scopes[scope].record;
    ScratchMark mark = scratch_mark(worker);
    Declaring declaring = {link, SCRATCH(worker, uint32_t, record->value_info_count)};
    link->scope = scope;
    for_each_region(worker, record->value_info_count, PASS_REGION, find_declared, &declaring);
    for (uint32_t index = 0; index < record->value_info_count; index++)
        if (declaring.origins[index] != NO_VALUE)
            declare(worker, link, declaring.origins[index], &record->value_infos[index]);
    scratch_reset(worker, mark);
}

typedef LIST(Value) ValueList;

/* Adds the values that the user or the model's unread parts ask for by name. */
static void add_kept(Worker *worker, Link *link, ValueList *results)
{
    const Graph *graph = link->graph;
    GraphState *state = graph->state;
    uint32_t asked = graph->options.keep_count, total = asked + graph->model->pinned_count;
    state->kept = NEW(worker, Str, total);
    for (uint32_t index = 0; index < total; index++) {
        Str name = index < asked ? graph->options.keep[index] : graph->model->pinned[index - asked];
        Value value = definitions_find(&link->definitions, 0, name);
        if (value == NO_VALUE && index < asked)
            definitions_fail_unknown(worker, &link->definitions, name);
        if (value != NO_VALUE) {
            state->kept[state->kept_count++] = name;
            LIST_PUSH(worker, *results, value);
        }
    }
}

/* A node without outputs can only be there for its effect, so it stays. */
static void add_sinks(Worker *worker, const Link *link, const Run *run, ValueList *results)
{
    for (uint32_t origin = run->first_origin; origin < run->first_origin + run->origin_count;
         origin++)
        if (link->origins[origin].record && link->origins[origin].record->output_count == 0)
            LIST_PUSH(worker, *results, origin);
}

/* So does a sparse initializer that is an input's default. */
static void add_sparse_defaults(Worker *worker, const Link *link, ValueList *results)
{
    const Scope *main = &link->graph->scopes[0];
    uint32_t first = main->first_origin + main->record->input_count + main->record->tensor_count;
    for (uint32_t origin = first; origin < first + main->record->sparse_count; origin++)
        if (!link->origins[origin].name)
            LIST_PUSH(worker, *results, origin);
}

static void fill_results(Worker *worker, Link *link)
{
    Graph *graph = link->graph;
    uint32_t run = 0;
    for (uint32_t index = 0; index < graph->scope_count; index++) {
        const Scope *scope = &graph->scopes[index];
        ValueList results = {0};
        for (uint32_t position = 0; position < scope->record->output_count; position++) {
            const ValueRecord *output = &scope->record->outputs[position];
            Value value = definitions_resolve(&link->definitions, index, output->name);
            if (value == NO_VALUE && index == 0 && graph->options.cut)
                definitions_fail_unknown(worker, &link->definitions, output->name);
            if (value == NO_VALUE)
                definitions_fail_undefined(worker, &link->definitions);
            if (output->type && graph->nodes[value].scope == index)
                declare(worker, link, value, output);
            LIST_PUSH(worker, results, value);
        }
        fill_declarations(worker, link, index);
        if (index == 0 && (!graph->options.literal || graph->options.keep_pinned))
            add_kept(worker, link, &results);
        if (index == 0)
            add_sparse_defaults(worker, link, &results);
        for (; run < link->layout.run_count && link->layout.runs[run].scope == index; run++)
            if (link->layout.runs[run].sink_count > 0)
                add_sinks(worker, link, &link->layout.runs[run], &results);
        graph->nodes[scope->results] = (Node){.operands = results.at,
                                              .operand_count = results.count,
                                              .scope = index,
                                              .kind = NODE_TUPLE,
                                              .stale = true};
        graph->state->operand_total += results.count + scope->record->input_count;
    }
}

/* Reads past each Transpose that changes nothing in a constant, such as those of joining.c. */
static void skip_idle_transposes(const Graph *graph, const Node *node)
{
    for (uint32_t position = 0; position < node->operand_count; position++) {
        Value value = node->operands[position];
        const Node *copy = value == NO_VALUE ? node : &graph->nodes[value];
        if (!node_is(copy, "Transpose") || node_input(copy, 0) == NO_VALUE)
            continue;
        const Node *stored = &graph->nodes[copy->operands[0]];
        Ints perm = call_ints(copy->call, "perm");
        if (stored->kind == NODE_CONSTANT &&
            (perm.count == 0 ? stored->constant->tensor.rank < 2
                             : perm.count == 2 && perm.at[0] == 0 && perm.at[1] == 1))
            node->operands[position] = copy->operands[0];
    }
}

/* Gives the constants of a quantized weight identities of their own, so that they stay apart from
 * equal ones. Runtimes fuse a DequantizeLinear into its layer only if it shares none of them. */
static void set_quantized_weights_apart(Worker *worker, Graph *graph)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (node->kind != NODE_CALL || node->operand_count == 0 ||
            !call_has(node->call, OP_QUANTIZES) || node->operands[0] == NO_VALUE)
            continue;
        if (graph->options.fold)
            skip_idle_transposes(graph, node);
        const Node *weight = &graph->nodes[node->operands[0]];
        if (weight->kind != NODE_CONSTANT || weight->constant->type->constant)
            continue;
        for (uint32_t position = 0; position < node->operand_count; position++) {
            Value value = node->operands[position];
            if (value == NO_VALUE || graph->nodes[value].kind != NODE_CONSTANT)
                continue;
            Constant *own = lasting_copy(worker, graph->nodes[value].constant, 1, sizeof *own);
            own->hash = hash_join(own->hash, (Hash){value, 0});
            graph->nodes[value].constant = own;
        }
    }
}

Graph *graph_link(Worker *worker, const Model *model, const GraphOptions *options)
{
    Graph *graph = NEW(worker, Graph, 1);
    GraphState *state = NEW(worker, GraphState, 1);
    *graph = (Graph){.model = model, .options = *options, .state = state};
    graph->dim_names = dim_names_new(worker, &model->graph);
    Link link = {.graph = graph, .layout = layout_scopes(worker, graph)};
    const Layout *layout = &link.layout;

    graph_reserve(worker, graph, layout->origin_count + layout->implied_count);
    graph->origins = link.origins = BLOCK(worker, Origin, layout->origin_count);
    state->declared = BLOCK(worker, const ValueRecord *, layout->origin_count);
    state->operands = BLOCK(worker, Value, layout->operand_count);
    state->added_operands = arena_new(worker);
    state->operand_total = layout->operand_count;
    link.definitions = (Definitions){graph, table_new(worker, layout->origin_count), NO_VALUE};
    link.pending = NEW(worker, PendingList, layout->run_count);
    link.next_implied = (unsigned)layout->origin_count;

    job_table_expect(worker, INTERNED_CONSTANTS,
                     (size_t)model->graph.tensor_count * 2); /* folds too */
    index_pinned(worker, &link);
    for (uint32_t scope = 0; scope < graph->scope_count; scope++)
        fill_leaves(worker, &link, scope);
    for_each_region(worker, layout->run_count, layout->runs_per_region, fill_runs, &link);
    definitions_check(worker, &link.definitions);
    for_each_region(worker, layout->run_count, layout->runs_per_region, resolve_pending, &link);
    passing_free(worker);
    if (link.undefined)
        definitions_fail_undefined(worker, &link.definitions);
    fill_results(worker, &link);
    table_free(link.definitions.table);

    graph->count = link.next_implied;
    if (!options->literal)
        set_quantized_weights_apart(worker, graph);
    graph_sort(worker, graph);
    return graph;
}
