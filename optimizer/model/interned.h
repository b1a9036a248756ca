/* What each of a job's intern tables holds. Within a job, equal interned objects are one object. */
#ifndef REGRAFT_MODEL_INTERNED_H
#define REGRAFT_MODEL_INTERNED_H

#include "parallel/hash.h"
#include "parallel/table.h"

enum {
    INTERNED_ATOMS,
    INTERNED_TERMS,
    INTERNED_TYPES,
    INTERNED_CONSTANTS,
    INTERNED_CALLS,
    INTERNED_INFERENCES,
    INTERNED_FOLDS,
    INTERNED_EXTENTS,
    INTERNED_KINDS
};

_Static_assert((int)INTERNED_KINDS <= (int)JOB_TABLES, "a job has a table for each kind");

#endif
