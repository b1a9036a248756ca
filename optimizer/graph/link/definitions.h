/* The names that a model's scopes define, while it is being linked. Any number of threads may
 * define and look up at once. */
#ifndef REGRAFT_GRAPH_LINK_DEFINITIONS_H
#define REGRAFT_GRAPH_LINK_DEFINITIONS_H

#include "optimizer/graph/graph.h"

typedef struct Definitions {
    const Graph *graph;
    Table *table;
    _Atomic(uint32_t) redefined; /* the first origin that repeats a name, or NO_VALUE */
} Definitions;

static inline uint64_t definition_hash(uint32_t scope, Str name)
{
    return hash_bytes64(name.at, name.size, scope);
}

/* Defines the name of `origin`, which is set and has this hash. Of two definitions, the earlier
 * holds. */
void definitions_add(Worker *worker, Definitions *definitions, uint32_t scope, uint32_t origin,
                     uint64_t hash);

/* The origin that `scope` itself gives the name, or NO_VALUE. */
uint32_t definitions_find(const Definitions *definitions, uint32_t scope, Str name);

/* The same, looking outwards through the scopes around it. */
uint32_t definitions_resolve(const Definitions *definitions, uint32_t scope, Str name);

/* Fails if a name was defined twice. */
void definitions_check(Worker *worker, const Definitions *definitions);

/* Fails with every name that is read but not defined, and where. */
_Noreturn void definitions_fail_undefined(Worker *worker, const Definitions *definitions);

/* Fails because the user asked for a value of the main graph that is not there. */
_Noreturn void definitions_fail_unknown(Worker *worker, const Definitions *definitions, Str name);

#endif
