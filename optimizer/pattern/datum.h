/* What an expression of the rule language gives. Lists live in scratch memory. */
#ifndef REGRAFT_PATTERN_DATUM_H
#define REGRAFT_PATTERN_DATUM_H

#include "optimizer/graph/builder.h"

typedef enum DatumKind {
    DATUM_UNDEFINED, /* cannot be known: the rule does not fire */
    DATUM_NONE,      /* an omitted operand or attribute */
    DATUM_BOOL,
    DATUM_INT, /* may be symbolic, but is never DIM_UNKNOWN */
    DATUM_REAL,
    DATUM_TEXT,
    DATUM_LIST,
    DATUM_VALUE,    /* of the graph, or a draft */
    DATUM_ATTRIBUTE /* of a kind that rules only compare and copy, such as a tensor */
} DatumKind;

typedef struct Datum Datum;
struct Datum {
    DatumKind kind;
    bool single; /* a real that was a float, and is compared as one */
    union {
        bool truth;
        Dim dim;
        double real;
        Str text;
        struct {
            const Datum *items;
            uint32_t count;
        };
        Value value;
        const Attribute *attribute;
    };
};

#define UNDEFINED ((Datum){.kind = DATUM_UNDEFINED})
#define NONE ((Datum){.kind = DATUM_NONE})

static inline Datum datum_bool(bool truth)
{
    return (Datum){.kind = DATUM_BOOL, .truth = truth};
}

static inline Datum datum_dim(Dim dim)
{
    return dim_is_known(dim) ? (Datum){.kind = DATUM_INT, .dim = dim} : UNDEFINED;
}

static inline Datum datum_int(int64_t number)
{
    return (Datum){.kind = DATUM_INT, .dim = dim_of(number)};
}

static inline Datum datum_real(double real)
{
    return (Datum){.kind = DATUM_REAL, .real = real};
}

static inline Datum datum_text(Str text)
{
    return (Datum){.kind = DATUM_TEXT, .text = text};
}

/* NO_VALUE is none, and REFUSED is undefined. */
static inline Datum datum_value(Value value)
{
    if (value >= REFUSED)
        return value == NO_VALUE ? NONE : UNDEFINED;
    return (Datum){.kind = DATUM_VALUE, .value = value};
}

/* Borrows the items. */
static inline Datum datum_list(const Datum *items, uint32_t count)
{
    return (Datum){.kind = DATUM_LIST, .items = items, .count = count};
}

/* These copy. */
Datum datum_ints(Worker *worker, Ints ints);
Datum datum_dims(Worker *worker, const Dim *dims, uint32_t count);
Datum datum_values(Worker *worker, const Value *values, uint32_t count);

#endif
