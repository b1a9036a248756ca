/* The names that a model's scopes define, while it is being linked. Any number of threads may
 * define and look up at once. */
#ifndef REGRAFT_GRAPH_LINK_SYMBOLS_H
#define REGRAFT_GRAPH_LINK_SYMBOLS_H

#include "optimizer/graph/graph.h"

typedef struct Symbols {
    const Graph *graph;
    Table *table;
    _Atomic(uint32_t) redefined; /* the first origin that repeats a name, or NO_VALUE */
} Symbols;

static inline uint64_t symbol_hash(uint32_t scope, Str name)
{
    return hash_bytes64(name.at, name.size, scope);
}

/* Defines the name of `origin`, which is set and has this hash. Of two definitions, the earlier
 * holds. */
void symbols_define(Worker *worker, Symbols *symbols, uint32_t scope, uint32_t origin,
                    uint64_t hash);

/* The origin that `scope` itself gives the name, or NO_VALUE. */
uint32_t symbols_find(const Symbols *symbols, uint32_t scope, Str name);

/* The same, looking outwards through the scopes around it. */
uint32_t symbols_resolve(const Symbols *symbols, uint32_t scope, Str name);

/* Fails if a name was defined twice. */
void symbols_check(Worker *worker, const Symbols *symbols);

/* Fails with every name that is read but not defined, and where. */
_Noreturn void symbols_fail_undefined(Worker *worker, const Symbols *symbols);

/* Fails because the user asked for a value of the main graph that is not there. */
_Noreturn void symbols_fail_unknown(Worker *worker, const Symbols *symbols, Str name);

#endif
