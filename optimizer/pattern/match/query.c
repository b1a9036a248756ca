/* Looking for a pattern in a model as it is written, and saying why it is not at some node. */
#include "optimizer/model/declared.h"
#include "optimizer/model/handle.h"
#include "optimizer/pattern/data/spell.h"
#include "optimizer/pattern/match/search.h"
#include "optimizer/pattern/syntax/handle.h"
#include "optimizer/pattern/syntax/lexer.h"
#include "optimizer/pattern/syntax/library.h"
#include "parallel/regions.h"

enum { QUERY_REGION = 8192 };

typedef struct Query {
    const char *pattern;
    const regraft_rules *rules;
    const Rule *rule;
    const Graph *graph;
    Readers readers;

    bool *matches; /* for each value */
    uint64_t count;
    regraft_match_visitor visit;
    void *user;

    const char *name; /* of the value to explain */
    char *explanation;
} Query;

static void prepare(Worker *worker, const Model *model, Query *query)
{
    const char *subject = worker->job->subject;
    worker->job->subject = NULL; /* a mistake in the pattern is none of the model's */
    const Library *library = query->rules ? query->rules->library : library_new(worker);
    query->rule = library_parse_pattern(worker, library,
                                        source_new(worker, "pattern", str_of(query->pattern)));
    worker->job->subject = subject;
    query->graph = graph_link(worker, model,
                              &(GraphOptions){.literal = true,
                                              .declarations = library->declarations.at,
                                              .declaration_count = library->declarations.count});
    if (query->rule->facts.several_roots)
        query->readers = readers_new(worker, query->graph);
}

/* Constants that only stand for attributes, and tuples, are not in the file. */
static bool is_in_file(const Graph *graph, Value value)
{
    const Node *node = &graph->nodes[value];
    return node->kind == NODE_CALL || graph_value_name(graph, node).size > 0;
}

static bool search_at(Worker *worker, const Query *query, Value value, const Goal *last, Miss *miss)
{
    ScratchMark mark = scratch_mark(worker);
    Builder builder = {worker, query->graph, query->graph->nodes[value].scope};
    Search search = {{&builder}, query->rule, &query->readers, .miss = miss};
    bool found = search_run(&search, value, last);
    scratch_reset(worker, mark);
    return found;
}

static bool succeed(Search *search, const Goal *goal)
{
    (void)search, (void)goal;
    return true;
}

static void match_region(Worker *worker, void *context, Region region)
{
    const Query *query = context;
    for (Value value = (Value)region.begin; value < region.end; value++)
        query->matches[value] = is_in_file(query->graph, value) &&
                                search_at(worker, query, value, &(Goal){succeed}, NULL);
}

typedef struct Report {
    Goal goal;
    const Query *query;
} Report;

static bool report(Search *search, const Goal *goal)
{
    const Query *query = ((const Report *)goal)->query;
    const Builder *builder = search->frame.builder;
    const Rule *rule = query->rule;
    regraft_binding *bindings = SCRATCH(builder->worker, regraft_binding, rule->slot_count);
    const Node *call = node_producer(builder, search_node(search, search->frame.roots[0]));
    regraft_match match = {spell_datum(builder, search->frame.slots[ROOT_SLOT]),
                           call ? spell_op(builder->worker, call->call) : "", bindings};
    for (uint32_t slot = ROOT_SLOT + 1; slot < rule->slot_count; slot++) {
        Datum datum = search->frame.slots[slot];
        if (rule->names[slot].at)
            bindings[match.binding_count++] =
                (regraft_binding){str_shown(builder->worker, rule->names[slot]),
                                  spell_datum(builder, datum.kind ? datum : NONE)};
    }
    query->visit(query->user, &match);
    return true;
}

static void find_matches(Worker *worker, const Model *model, void *context)
{
    Query *query = context;
    prepare(worker, model, query);
    uint32_t count = query->graph->count;
    query->matches = BLOCK(worker, bool, count);
    worker->job->phase = "match";
    for_each_region(worker, count, QUERY_REGION, match_region, query);
    for (Value value = 0; value < count; value++) {
        query->count += query->matches[value];
        if (query->matches[value] && query->visit)
            search_at(worker, query, value, &(Report){{report}, query}.goal, NULL);
    }
}

regraft_status regraft_model_match(uint64_t *count, const regraft_model *model, const char *pattern,
                                   const regraft_rules *rules, regraft_match_visitor visit,
                                   void *user, const regraft_runtime *runtime, regraft_error *error)
{
    Query query = {pattern, rules, .visit = visit, .user = user};
    regraft_status status = handle_read(model, find_matches, &query, runtime, error);
    *count = query.count;
    return status;
}

/* A value's name wins over a node's. */
static Value value_named(Worker *worker, const Graph *graph, Str name)
{
    for (Value value = 0; value < graph->count; value++)
        if (name.size > 0 && str_equal(graph_value_name(graph, &graph->nodes[value]), name))
            return value;
    Suggestion suggestion = {.typed = name};
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value];
        const Node *maker = node->kind == NODE_OUTPUT ? &graph->nodes[node->operands[0]] : node;
        const NodeRecord *record = graph->origins[maker->origin].record;
        Str own = graph_value_name(graph, node);
        if (own.size > 0 && name.size > 0 && record && str_equal(record->name, name))
            return value;
        suggestion_offer(&suggestion, own);
    }
    fail(worker, REGRAFT_ERROR_ARGUMENT, "there is no value or node '%s'%s",
         str_shown(worker, name), suggestion_text(worker, &suggestion));
}

static const char *what_value_is(const Builder *builder, const Node *node)
{
    const Node *call = node_producer(builder, node);
    if (call)
        return str_format(builder->worker, "comes from %s", spell_op(builder->worker, call->call))
            .at;
    if (node->kind != NODE_CONSTANT)
        return node->kind == NODE_PARAMETER ? "is an input" : "is no constant that may be read";
    return str_format(builder->worker, "is the constant %s",
                      node->type->constant ? spell_tensor(builder, &node->constant->tensor)
                                           : type_shown(builder->worker, node->type))
        .at;
}

/* What follows the name of the value at which the match failed. */
static const char *reason_for(Builder *builder, const Miss *miss)
{
    Worker *worker = builder->worker;
    const Node *node = builder_node(builder, miss->value), *call = node_producer(builder, node);
    const char *detail = spell_source(worker, miss->detail);
    switch (miss->kind) {
    case MISS_BOUND:
        return "is not the value that the name already stands for";
    case MISS_SCOPE:
        return "comes from outside the body";
    case MISS_USES:
        return str_format(worker, "has %u uses, and not all are inside the match", node->uses).at;
    case MISS_OUTPUT:
        return str_format(worker, "is output %u of %u",
                          node->kind == NODE_OUTPUT ? node->position : 0, call->call->output_count)
            .at;
    case MISS_ATTRIBUTE:
        return str_format(worker, "has %s = %s", detail,
                          spell_datum(builder, datum_attribute(builder, call, miss->detail)))
            .at;
    case MISS_OPERANDS:
        return str_format(worker, "comes from %s with %u operands", spell_op(worker, call->call),
                          node_input_count(call))
            .at;
    case MISS_TYPE:
        return str_format(worker, "has the type %s", type_shown(worker, node->type)).at;
    case MISS_GUARD:
        return str_format(worker, "makes the guard `%s` false", detail).at;
    case MISS_UNDEFINED_GUARD:
        return str_format(worker, "leaves the guard `%s` undefined", detail).at;
    case MISS_PATH:
        return "ends a route from the child, but is not the one parent";
    case MISS_ROOT:
        return "has no such root beside it";
    default:
        return what_value_is(builder, node);
    }
}

static const char *explanation_of(Builder *builder, const Miss *miss)
{
    Worker *worker = builder->worker;
    if (!miss->pattern)
        return "the node has several outputs, and the pattern takes one value";
    const char *pattern = spell_source(worker, miss->pattern->text);
    if (miss->value == NO_VALUE)
        return str_format(worker, "there is no operand for `%s`", pattern).at;
    return str_format(worker, "`%s` fails: '%s' %s", pattern,
                      spell_datum(builder, datum_value(miss->value)), reason_for(builder, miss))
        .at;
}

static void explain(Worker *worker, const Model *model, void *context)
{
    Query *query = context;
    prepare(worker, model, query);
    Value value = value_named(worker, query->graph, str_of(query->name));
    Builder builder = {worker, query->graph, query->graph->nodes[value].scope};
    const char *name = spell_datum(&builder, datum_value(value));
    Miss miss = {0};
    query->count = search_at(worker, query, value, &(Goal){succeed}, &miss);
    Str text = query->count ? str_format(worker, "the pattern matches at '%s'", name)
                            : str_format(worker, "no match at '%s': %s", name,
                                         explanation_of(&builder, &miss));
    query->explanation = strdup(text.at);
    if (!query->explanation)
        fail(worker, REGRAFT_ERROR_MEMORY, "out of memory");
}

regraft_status regraft_model_explain(char **text, const regraft_model *model, const char *pattern,
                                     const regraft_rules *rules, const char *name,
                                     const regraft_runtime *runtime, regraft_error *error)
{
    Query query = {pattern, rules, .name = name};
    regraft_status status = handle_read(model, explain, &query, runtime, error);
    *text = query.explanation;
    return status == REGRAFT_OK && query.count == 0 ? REGRAFT_DIFFERENT : status;
}
