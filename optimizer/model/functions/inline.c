/* Copies the main graph, and in place of each call the function's nodes under new names.
 *
 * A function's value or node keeps its name if the model has no other of that name, and else gets a
 * number. Its value infos are dropped, since their dim names mean something else at each call. The
 * cost is linear in the result. */
#include "optimizer/model/functions/inline.h"

#include "optimizer/model/attribute.h"
#include "optimizer/model/functions/expansion.h"
#include "optimizer/model/walk.h"
#include "parallel/hash.h"

/* Names live in spaces: those that the result has taken, and then a space for each call. */
enum { TAKEN_VALUES, TAKEN_NODES, FIRST_CALL };

typedef struct Name {
    uint32_t space;
    Str text;
    Str becomes; /* in a call's space */
} Name;

typedef enum Verdict { UNDECIDED, INLINES, STAYS } Verdict;

typedef struct Inliner {
    Worker *worker;
    const Model *model;
    Table *functions, *names;
    Verdict *verdicts;
    LIST(Opset) opsets; /* the model's, and those that inlined functions bring */
    uint32_t calls, serial;
} Inliner;

/* One call that is being inlined. The main graph has none. */
typedef struct CallSite {
    const FunctionRecord *function;
    const OpRecord *caller; /* with its attributes resolved */
    uint32_t space;
} CallSite;

typedef LIST(NodeRecord) Nodes;

static void copy_nodes(Inliner *inliner, const CallSite *site, const GraphRecord *graph,
                       Nodes *into);

/* Names */

static bool name_matches(const void *key, Entry entry)
{
    const Name *wanted = key;
    const Name *name = entry_pointer(entry);
    return name->space == wanted->space && str_equal(name->text, wanted->text);
}

/* The entry for a name. `*added` says whether it is new. */
static Name *name_entry(Inliner *inliner, uint32_t space, Str text, bool *added)
{
    Name key = {space, text};
    uint64_t hash = hash_bytes64(text.at, text.size, space);
    Entry entry = table_find(inliner->names, hash, name_matches, &key);
    *added = !entry;
    if (!entry)
        entry = table_add(inliner->worker, inliner->names, hash, name_matches, &key,
                          (Entry)lasting_copy(inliner->worker, &key, 1, sizeof key));
    return (Name *)entry_pointer(entry);
}

/* False if the name was taken already. */
static bool take(Inliner *inliner, uint32_t space, Str text)
{
    bool added = false;
    name_entry(inliner, space, text, &added);
    return added;
}

static void take_names(void *inliner, const GraphRecord *graph)
{
    for (uint32_t at = 0; at < graph->input_count; at++)
        take(inliner, TAKEN_VALUES, graph->inputs[at].name);
    for (uint32_t at = 0; at < graph->output_count; at++)
        take(inliner, TAKEN_VALUES, graph->outputs[at].name);
    for (uint32_t at = 0; at < graph->value_info_count; at++)
        take(inliner, TAKEN_VALUES, graph->value_infos[at].name);
    for (uint32_t at = 0; at < graph->tensor_count; at++)
        take(inliner, TAKEN_VALUES, graph->tensors[at].name);
    for (uint32_t at = 0; at < graph->sparse_count; at++)
        take(inliner, TAKEN_VALUES, graph->sparses[at].values.name);
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const NodeRecord *node = &graph->nodes[index];
        take(inliner, TAKEN_NODES, node->name);
        for (uint32_t at = 0; at < node->input_count + node->output_count; at++)
            take(inliner, TAKEN_VALUES, node->values[at]);
    }
}

static Str take_fresh(Inliner *inliner, uint32_t space, Str stem)
{
    Str name = stem;
    while (!take(inliner, space, name))
        name = str_format(inliner->worker, "%.*s__%u", (int)stem.size, stem.at, ++inliner->serial);
    return name;
}

static Str renamed(Inliner *inliner, const CallSite *site, Str text)
{
    if (!site || text.size == 0)
        return text;
    bool added = false;
    Name *name = name_entry(inliner, site->space, text, &added);
    if (added)
        name->becomes = take_fresh(inliner, TAKEN_VALUES, text);
    return name->becomes;
}

/* False if the function's value stands for another of the caller's already. */
static bool bind_value(Inliner *inliner, const CallSite *site, Str formal, Str actual)
{
    bool added = false;
    Name *name = name_entry(inliner, site->space, formal, &added);
    if (added)
        name->becomes = actual;
    return added;
}

/* Opsets */

static int64_t imported_version(const Inliner *inliner, Str domain)
{
    return opsets_version((Opsets){inliner->opsets.at, inliner->opsets.count}, domain);
}

typedef struct Review {
    Inliner *inliner;
    const FunctionRecord *function;
    bool conflicts;
} Review;

/* The version of a domain says nothing about a call of a local function. */
static void find_conflicts(void *context, const GraphRecord *graph)
{
    Review *review = context;
    for (uint32_t index = 0; index < graph->node_count; index++) {
        const OpRecord *op = graph->nodes[index].op;
        int64_t own = opsets_version(review->function->opsets, op->domain);
        int64_t outer = imported_version(review->inliner, op->domain);
        if (own && outer && own != outer && !function_called(review->inliner->functions, op))
            review->conflicts = true;
    }
}

static void import_opsets(void *context, const GraphRecord *graph)
{
    const Review *review = context;
    for (uint32_t index = 0; index < graph->node_count; index++) {
        Str domain = graph->nodes[index].op->domain;
        int64_t own = opsets_version(review->function->opsets, domain);
        if (own && !imported_version(review->inliner, domain))
            LIST_PUSH(review->inliner->worker, review->inliner->opsets, (Opset){domain, own});
    }
}

static bool inlines(Inliner *inliner, const FunctionRecord *function)
{
    Verdict *verdict = &inliner->verdicts[function - inliner->model->functions];
    if (*verdict == UNDECIDED) {
        Review review = {inliner, function};
        walk_graphs(&function->body, find_conflicts, &review);
        if (!review.conflicts)
            walk_graphs(&function->body, import_opsets, &review);
        *verdict = review.conflicts ? STAYS : INLINES;
    }
    return *verdict == INLINES;
}

/* Copying */

static const ValueRecord *copy_values(Inliner *inliner, const CallSite *site,
                                      const ValueRecord *values, uint32_t count)
{
    ValueRecord *copies = lasting_copy(inliner->worker, values, count, sizeof *values);
    for (uint32_t at = 0; at < count; at++)
        copies[at].name = renamed(inliner, site, values[at].name);
    return copies;
}

static GraphRecord copy_graph(Inliner *inliner, const CallSite *site, const GraphRecord *graph)
{
    Worker *worker = inliner->worker;
    GraphRecord copy = *graph;
    Nodes nodes = {0};
    copy_nodes(inliner, site, graph, &nodes);
    copy.nodes = nodes.at;
    copy.node_count = nodes.count;
    if (!site)
        return copy;

    copy.inputs = copy_values(inliner, site, graph->inputs, graph->input_count);
    copy.outputs = copy_values(inliner, site, graph->outputs, graph->output_count);
    copy.value_infos = copy_values(inliner, site, graph->value_infos, graph->value_info_count);
    TensorRecord *tensors = lasting_copy(worker, copy.tensors, copy.tensor_count, sizeof *tensors);
    for (uint32_t at = 0; at < copy.tensor_count; at++)
        tensors[at].name = renamed(inliner, site, tensors[at].name);
    SparseRecord *sparses = lasting_copy(worker, copy.sparses, copy.sparse_count, sizeof *sparses);
    for (uint32_t at = 0; at < copy.sparse_count; at++)
        sparses[at].values.name = renamed(inliner, site, sparses[at].values.name);
    copy.tensors = tensors;
    copy.sparses = sparses;
    return copy;
}

static Attribute copy_attribute(Inliner *inliner, const CallSite *site, const Attribute *attribute)
{
    Attribute copy = *attribute;
    if (attribute_holds_graphs(attribute)) {
        GraphRecord *graphs = NEW(inliner->worker, GraphRecord, attribute->count);
        for (uint32_t at = 0; at < attribute->count; at++)
            graphs[at] = copy_graph(inliner, site, &attribute->graphs[at]);
        copy.graphs = graphs;
    }
    return copy;
}

/* False if it refers to an attribute that the caller leaves out and that has no default. */
static bool resolve_attribute(Inliner *inliner, const CallSite *site, const Attribute *attribute,
                              Attribute *resolved)
{
    if (!site || attribute->reference.size == 0) {
        *resolved = copy_attribute(inliner, site, attribute);
        return true;
    }
    const FunctionRecord *function = site->function;
    const Attribute *given = attribute_find(site->caller->attributes, site->caller->attribute_count,
                                            attribute->reference);
    const Attribute *fallback =
        attribute_find(function->defaults, function->default_count, attribute->reference);
    if (!given && !fallback)
        return false;
    /* A default is no part of the body: references inside it could lead back to itself. */
    CallSite closed = {&(FunctionRecord){.default_count = 0}, &(OpRecord){.attribute_count = 0},
                       site->space};
    *resolved = given ? *given : copy_attribute(inliner, &closed, fallback);
    resolved->name = attribute->name;
    return true;
}

static const OpRecord *resolve_op(Inliner *inliner, const CallSite *site, const OpRecord *op)
{
    bool changes = false;
    for (uint32_t at = 0; at < op->attribute_count; at++)
        changes |= op->attributes[at].reference.size || attribute_holds_graphs(&op->attributes[at]);
    if (!changes)
        return op;
    Attribute *attributes = NEW(inliner->worker, Attribute, op->attribute_count);
    OpRecord copy = {op->type, op->domain, op->overload, attributes};
    for (uint32_t at = 0; at < op->attribute_count; at++)
        if (resolve_attribute(inliner, site, &op->attributes[at],
                              &attributes[copy.attribute_count]))
            copy.attribute_count++;
    return lasting_copy(inliner->worker, &copy, 1, sizeof copy);
}

static NodeRecord copy_node(Inliner *inliner, const CallSite *site, const NodeRecord *node)
{
    NodeRecord copy = *node;
    if (site) {
        Str *values = NEW(inliner->worker, Str, node->input_count + node->output_count);
        for (uint32_t at = 0; at < node->input_count + node->output_count; at++)
            values[at] = renamed(inliner, site, node->values[at]);
        copy.values = values;
        if (node->name.size > 0)
            copy.name = take_fresh(inliner, TAKEN_NODES, node->name);
    }
    copy.op = resolve_op(inliner, site, node->op);
    return copy;
}

/* For a result that is also a parameter or an earlier result. */
static NodeRecord identity_node(Inliner *inliner, const CallSite *site, Str formal, Str actual)
{
    static const OpRecord identity = {{"Identity", sizeof "Identity" - 1}};
    Str values[] = {renamed(inliner, site, formal), actual};
    if (values[0].size == 0)
        fail(inliner->worker, REGRAFT_ERROR_MODEL,
             "function '%s' returns its input '%s', which a call omits",
             str_shown(inliner->worker, site->function->body.name),
             str_shown(inliner->worker, formal));
    return (NodeRecord){.op = &identity,
                        .values = lasting_copy(inliner->worker, values, 2, sizeof *values),
                        .input_count = 1,
                        .output_count = 1};
}

static void inline_call(Inliner *inliner, const FunctionRecord *function, const NodeRecord *call,
                        Nodes *into)
{
    Worker *worker = inliner->worker;
    const GraphRecord *body = &function->body;
    if (call->input_count > body->input_count || call->output_count > body->output_count)
        fail(worker, REGRAFT_ERROR_MODEL,
             "function '%s' has %u inputs and %u outputs, but is called with %u and %u",
             str_shown(worker, body->name), body->input_count, body->output_count,
             call->input_count, call->output_count);
    CallSite site = {function, call->op, FIRST_CALL + inliner->calls++};
    for (uint32_t at = 0; at < body->input_count; at++)
        bind_value(inliner, &site, body->inputs[at].name,
                   at < call->input_count ? call->values[at] : STR(""));
    Nodes identities = {0};
    for (uint32_t at = 0; at < call->output_count; at++) {
        Str formal = body->outputs[at].name;
        Str actual = node_outputs(call)[at];
        if (actual.size > 0 && !bind_value(inliner, &site, formal, actual))
            LIST_PUSH(worker, identities, identity_node(inliner, &site, formal, actual));
    }
    copy_nodes(inliner, &site, body, into);
    for (uint32_t at = 0; at < identities.count; at++)
        LIST_PUSH(worker, *into, identities.at[at]);
}

static void copy_nodes(Inliner *inliner, const CallSite *site, const GraphRecord *graph,
                       Nodes *into)
{
    for (uint32_t index = 0; index < graph->node_count; index++) {
        NodeRecord node = copy_node(inliner, site, &graph->nodes[index]);
        const FunctionRecord *function = function_called(inliner->functions, node.op);
        if (function && inlines(inliner, function))
            inline_call(inliner, function, &node, into);
        else
            LIST_PUSH(inliner->worker, *into, node);
    }
}

const Model *model_inline_chosen(Worker *worker, const Model *model, const bool *chosen)
{
    if (model->function_count == 0)
        return model;
    Inliner inliner = {worker, model, functions_index(worker, model),
                       table_new(worker, 2 * (size_t)model->graph.node_count + (1 << 16)),
                       NEW(worker, Verdict, model->function_count)};
    check_expansion(worker, model, inliner.functions);
    for (uint32_t at = 0; at < model->opsets.count; at++)
        LIST_PUSH(worker, inliner.opsets, model->opsets.at[at]);
    for (uint32_t at = 0; chosen && at < model->function_count; at++)
        if (!chosen[at])
            inliner.verdicts[at] = STAYS;
    walk_graphs(&model->graph, take_names, &inliner);

    Model *inlined = lasting_copy(worker, model, 1, sizeof *model);
    inlined->graph = copy_graph(&inliner, NULL, &model->graph);
    inlined->opsets = (Opsets){inliner.opsets.at, inliner.opsets.count};
    model_keep_called(worker, inlined, inliner.functions);
    table_free(inliner.names);
    return inlined;
}

const Model *model_inline_functions(Worker *worker, const Model *model)
{
    return model_inline_chosen(worker, model, NULL);
}

const Model *model_inline_domain(Worker *worker, const Model *model, Str domain)
{
    bool *chosen = NEW(worker, bool, model->function_count);
    for (uint32_t at = 0; at < model->function_count; at++)
        chosen[at] = domain_equal(model->functions[at].domain, domain);
    return model_inline_chosen(worker, model, chosen);
}
