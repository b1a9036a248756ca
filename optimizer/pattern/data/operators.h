/* The operators of expressions. Logic has three values: true, false and undefined. */
#ifndef REGRAFT_PATTERN_OPERATORS_H
#define REGRAFT_PATTERN_OPERATORS_H

#include "optimizer/pattern/data/datum.h"

typedef enum Operator {
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_MODULO,
    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_LESS,
    OPERATOR_AT_MOST,
    OPERATOR_GREATER,
    OPERATOR_AT_LEAST,
    OPERATOR_IN,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_OTHERWISE,
    OPERATOR_INDEX
} Operator;

static inline bool datum_is(Datum datum, bool truth)
{
    return datum.kind == DATUM_BOOL && datum.truth == truth;
}

static inline Datum datum_not(Datum truth)
{
    return truth.kind == DATUM_BOOL ? datum_bool(!truth.truth) : UNDEFINED;
}

/* `or` if `decisive` is true, else `and`. */
static inline Datum datum_join(Datum a, Datum b, bool decisive)
{
    if (datum_is(a, decisive) || datum_is(b, decisive))
        return datum_bool(decisive);
    return a.kind == DATUM_BOOL && b.kind == DATUM_BOOL ? a : UNDEFINED;
}

/* Whether they are one value, or the same constant. */
bool values_same(const Builder *builder, Value a, Value b);

Datum datum_equal(const Builder *builder, Datum a, Datum b);

/* Any operator that needs both its operands. */
Datum datum_operate(Builder *builder, Operator operator_, Datum a, Datum b);

/* `list[from:to]`, where a bound may be none. */
Datum datum_slice(const Builder *builder, Datum list, Datum from, Datum to);

#endif
