#include "optimizer/graph/link/definitions.h"

#include "parallel/table.h"

typedef struct Key {
    const Origin *origins;
    const Scope *scope;
    Str name;
} Key;

static bool matches(const void *context, Entry origin)
{
    const Key *key = context;
    return origin - key->scope->first_origin < key->scope->origin_count &&
           str_equal(*key->origins[origin].name, key->name);
}

void definitions_add(Worker *worker, Definitions *definitions, uint32_t scope, uint32_t origin,
                     uint64_t hash)
{
    const Graph *graph = definitions->graph;
    Key key = {graph->origins, &graph->scopes[scope], *graph->origins[origin].name};
    if (key.name.size == 0)
        return;
    uint32_t met =
        (uint32_t)table_add_least(worker, definitions->table, hash, matches, &key, origin);
    if (met == 0)
        return;
    uint32_t later = met > origin ? met : origin, first = definitions->redefined;
    while (later < first && !atomic_compare_exchange_weak(&definitions->redefined, &first, later))
        continue;
}

uint32_t definitions_find(const Definitions *definitions, uint32_t scope, Str name)
{
    Key key = {definitions->graph->origins, &definitions->graph->scopes[scope], name};
    Entry origin = table_find(definitions->table, definition_hash(scope, name), matches, &key);
    return origin ? (uint32_t)origin : NO_VALUE;
}

uint32_t definitions_resolve(const Definitions *definitions, uint32_t scope, Str name)
{
    uint32_t origin = NO_VALUE;
    for (; origin == NO_VALUE && scope != NO_SCOPE;
         scope = definitions->graph->scopes[scope].parent)
        origin = definitions_find(definitions, scope, name);
    return origin;
}

void definitions_check(Worker *worker, const Definitions *definitions)
{
    if (definitions->redefined != NO_VALUE)
        fail(worker, REGRAFT_ERROR_MODEL, "value '%s' is defined twice",
             str_shown(worker, *definitions->graph->origins[definitions->redefined].name));
}

/* The list of undefined values, as long as a message can hold. */
typedef struct Complaint {
    Str text;
    size_t listed, more;
} Complaint;

enum { LONGEST_LIST = 1500 };

/* Adds `name` if it is undefined. `reader` is NULL for an output of the scope. */
static void complain(Worker *worker, const Definitions *definitions, Complaint *complaint,
                     uint32_t index, Str name, const NodeRecord *reader)
{
    if (definitions_resolve(definitions, index, name) != NO_VALUE)
        return;
    if (complaint->text.size > LONGEST_LIST) {
        complaint->more++;
        return;
    }
    const Scope *scope = &definitions->graph->scopes[index];
    const char *where = "an output";
    if (reader) {
        Str label =
            reader->name.size || !reader->output_count ? reader->name : *node_outputs(reader);
        where = str_format(worker, "read by %s '%s'", str_shown(worker, reader->op->type),
                           str_shown(worker, label))
                    .at;
    }
    if (index > 0)
        where = str_format(worker, "%s in %s '%s'", where,
                           scope->parent == NO_SCOPE ? "function" : "graph",
                           str_shown(worker, scope->record->name))
                    .at;
    complaint->text = str_format(worker, "%s%s'%s' (%s)", complaint->text.at,
                                 complaint->listed++ ? ", " : "", str_shown(worker, name), where);
}

void definitions_fail_undefined(Worker *worker, const Definitions *definitions)
{
    Complaint complaint = {STR("")};
    for (uint32_t scope = 0; scope < definitions->graph->scope_count; scope++) {
        const GraphRecord *record = definitions->graph->scopes[scope].record;
        for (uint32_t index = 0; index < record->node_count; index++) {
            const NodeRecord *node = &record->nodes[index];
            for (const Str *name = node->values; name < node_outputs(node); name++)
                if (name->size > 0)
                    complain(worker, definitions, &complaint, scope, *name, node);
        }
        for (uint32_t index = 0; index < record->output_count; index++)
            complain(worker, definitions, &complaint, scope, record->outputs[index].name, NULL);
    }
    fail(worker, REGRAFT_ERROR_MODEL, "undefined value%s %s%s", complaint.listed > 1 ? "s" : "",
         complaint.text.at,
         complaint.more ? str_format(worker, " and %zu more", complaint.more).at : "");
}

void definitions_fail_unknown(Worker *worker, const Definitions *definitions, Str name)
{
    const Graph *graph = definitions->graph;
    Suggestion suggestion = {.typed = name};
    for (uint32_t origin = 1; origin <= graph->scopes[0].origin_count; origin++)
        if (graph->origins[origin].name)
            suggestion_offer(&suggestion, *graph->origins[origin].name);
    fail(worker, REGRAFT_ERROR_ARGUMENT, "the main graph has no value '%s'%s",
         str_shown(worker, name), suggestion_text(worker, &suggestion));
}
