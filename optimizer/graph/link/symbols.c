#include "optimizer/graph/link/symbols.h"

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

void symbols_define(Worker *worker, Symbols *symbols, uint32_t scope, uint32_t origin,
                    uint64_t hash)
{
    const Graph *graph = symbols->graph;
    Key key = {graph->origins, &graph->scopes[scope], *graph->origins[origin].name};
    if (key.name.size == 0)
        return;
    uint32_t met = (uint32_t)table_add_least(worker, symbols->table, hash, matches, &key, origin);
    if (met == 0)
        return;
    uint32_t later = met > origin ? met : origin, first = symbols->redefined;
    while (later < first && !atomic_compare_exchange_weak(&symbols->redefined, &first, later))
        continue;
}

uint32_t symbols_find(const Symbols *symbols, uint32_t scope, Str name)
{
    Key key = {symbols->graph->origins, &symbols->graph->scopes[scope], name};
    Entry origin = table_find(symbols->table, symbol_hash(scope, name), matches, &key);
    return origin ? (uint32_t)origin : NO_VALUE;
}

uint32_t symbols_resolve(const Symbols *symbols, uint32_t scope, Str name)
{
    uint32_t origin = NO_VALUE;
    for (; origin == NO_VALUE && scope != NO_SCOPE; scope = symbols->graph->scopes[scope].parent)
        origin = symbols_find(symbols, scope, name);
    return origin;
}

void symbols_check(Worker *worker, const Symbols *symbols)
{
    if (symbols->redefined != NO_VALUE)
        fail(worker, REGRAFT_ERROR_MODEL, "value '%s' is defined twice",
             str_shown(worker, *symbols->graph->origins[symbols->redefined].name));
}

/* The list of undefined values, as long as a message can hold. */
typedef struct Complaint {
    Str text;
    size_t listed, more;
} Complaint;

enum { LONGEST_LIST = 1500 };

/* Adds `name` if it is undefined. `reader` is NULL for an output of the scope. */
static void complain(Worker *worker, const Symbols *symbols, Complaint *complaint, uint32_t index,
                     Str name, const NodeRecord *reader)
{
    if (symbols_resolve(symbols, index, name) != NO_VALUE)
        return;
    if (complaint->text.size > LONGEST_LIST) {
        complaint->more++;
        return;
    }
    const Scope *scope = &symbols->graph->scopes[index];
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

void symbols_fail_undefined(Worker *worker, const Symbols *symbols)
{
    Complaint complaint = {STR("")};
    for (uint32_t scope = 0; scope < symbols->graph->scope_count; scope++) {
        const GraphRecord *record = symbols->graph->scopes[scope].record;
        for (uint32_t index = 0; index < record->node_count; index++) {
            const NodeRecord *node = &record->nodes[index];
            for (const Str *name = node->values; name < node_outputs(node); name++)
                if (name->size > 0)
                    complain(worker, symbols, &complaint, scope, *name, node);
        }
        for (uint32_t index = 0; index < record->output_count; index++)
            complain(worker, symbols, &complaint, scope, record->outputs[index].name, NULL);
    }
    fail(worker, REGRAFT_ERROR_MODEL, "undefined value%s %s%s", complaint.listed > 1 ? "s" : "",
         complaint.text.at,
         complaint.more ? str_format(worker, " and %zu more", complaint.more).at : "");
}

void symbols_fail_unknown(Worker *worker, const Symbols *symbols, Str name)
{
    const Graph *graph = symbols->graph;
    Suggestion suggestion = {.typed = name};
    for (uint32_t origin = 1; origin <= graph->scopes[0].origin_count; origin++)
        if (graph->origins[origin].name)
            suggestion_offer(&suggestion, *graph->origins[origin].name);
    fail(worker, REGRAFT_ERROR_ARGUMENT, "the main graph has no value '%s'%s",
         str_shown(worker, name), suggestion_text(worker, &suggestion));
}
