/* Unique names for what is emitted. Everything asks for a name, and the first to ask gets it. */
#ifndef REGRAFT_GRAPH_EMIT_NAMING_H
#define REGRAFT_GRAPH_EMIT_NAMING_H

#include "optimizer/model/str.h"

typedef enum Claim {
    CLAIM_NONE,      /* needs no name, or keeps this one whoever else has it */
    CLAIM_INTERFACE, /* goes before all others */
    CLAIM_OWN,       /* a name that it had, or must have to be a body's result */
    CLAIM_FRESH      /* has none; `name` is the stem of one */
} Claim;

typedef struct NameRequest {
    Str name;
    uint32_t space; /* names are unique within a space */
    uint8_t claim;
    bool is_result;        /* of its scope, under this name */
    _Atomic(bool) is_read; /* for constants: by name, from a node that is emitted */
} NameRequest;

/* Leaves a unique name in each request that has a claim. The result depends on their order alone.
 */
void grant_names(Worker *worker, NameRequest *requests, uint32_t count);

#endif
