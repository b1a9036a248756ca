/* Building a node from what a rule says of it: attributes and operands that are any data. */
#ifndef REGRAFT_PATTERN_CONSTRUCT_H
#define REGRAFT_PATTERN_CONSTRUCT_H

#include "optimizer/pattern/data/datum.h"

typedef struct Setting {
    Str name;
    Datum datum;
    bool inherited;  /* it yields to an operand that is given in its place */
    bool is_default; /* inherited, and so left out if the op or its opset lacks it */
    const struct Setting *earlier;
} Setting;

typedef struct Blueprint {
    Str domain, name, overload;
    uint32_t output_count;
    const Setting *settings; /* the latest first, which wins */
    Datum operands;          /* a list */
    const Op *row;           /* if it is at hand, which spares looking it up */
} Blueprint;

void blueprint_set(Worker *worker, Blueprint *blueprint, Str name, Datum datum);

/* Sets every attribute of the call, those that have become operands too. */
void blueprint_inherit(Worker *worker, Blueprint *blueprint, const Node *call);

/* The call's draft, or REFUSED. */
Value blueprint_build(Builder *builder, const Blueprint *blueprint);

#endif
