/* Lets a rule with several roots that are alike match them in one order only. */
#include "optimizer/pattern/data/helper.h"

/* (a, b): whether `a` comes before `b` in the graph. */
static Datum precedes(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_bool(arguments[0].value < arguments[1].value);
}

const Helper siblings_helpers[] = {{"precedes", precedes, {AS_VALUE, AS_VALUE}}, {0}};
