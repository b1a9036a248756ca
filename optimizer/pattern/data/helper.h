/* C functions that rules call, for what the language should not express.
 *
 *     static Datum compose(Builder *builder, const Argument *arguments)
 *     {
 *         Ints first = arguments[0].ints, second = arguments[1].ints;
 *         ...
 *         return datum_ints(builder->worker, both);
 *     }
 *
 *     const Helper layout_helpers[] = {{"compose", compose, {AS_INTS, AS_INTS}}, {0}};
 *
 * A guard returns `datum_bool`, and a replacement `datum_value` of what it built. Any helper
 * declines by returning UNDEFINED, which `datum_value(REFUSED)` also is. Helpers run on many
 * threads at once. Their scratch memory and drafts are dropped for them. */
#ifndef REGRAFT_PATTERN_HELPER_H
#define REGRAFT_PATTERN_HELPER_H

#include "optimizer/pattern/data/datum.h"

/* What an argument is converted to. If it cannot be, the helper is not called and the result is
 * undefined. A small constant converts to numbers, as it does everywhere. */
typedef enum ParameterKind {
    AS_NOTHING,  /* ends the parameters */
    AS_VALUE,    /* `value`, `node` and `type` */
    AS_OPTIONAL, /* the same, or NO_VALUE and NULLs for none */
    AS_CALL,     /* the same and `call`; for one output of several, `node` is the call's node */
    AS_VALUES,   /* `values` and `count`, with NO_VALUE for none */
    AS_INT,      /* `integer`: a plain number or a boolean */
    AS_INTS,     /* `ints`: plain numbers */
    AS_LIST,     /* `datum`: a list of anything */
    AS_DIMS,     /* `dims` and `count`: integers that may be symbolic or unknown */
    AS_REAL,     /* `real` */
    AS_TEXT,     /* `text` */
    AS_DATUM     /* `datum`, which may be anything, even undefined */
} ParameterKind;

typedef union Argument {
    struct {
        Value value;
        const Node *node;
        const Type *type;
        const Call *call;
    };
    struct {
        const Value *values;
        const Dim *dims;
        uint32_t count;
    };
    int64_t integer;
    Ints ints;
    double real;
    Str text;
    Datum datum;
} Argument;

enum { MAX_HELPER_PARAMETERS = 8 };

typedef struct Helper {
    const char *name; /* NULL ends a table */
    Datum (*run)(Builder *builder, const Argument *arguments);
    ParameterKind parameters[MAX_HELPER_PARAMETERS];
} Helper;

#endif
