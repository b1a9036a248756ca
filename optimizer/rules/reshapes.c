/* Lets rules ask what only reshapes, and build a reshape by the fewest means. */
#include "optimizer/rules/building.h"

/* (node) */
static Datum is_only_reshape(Builder *builder, const Argument *arguments)
{
    return datum_bool(only_reshapes(builder, arguments[0].node));
}

/* (x, node): `x` in the shape of the node's result, by one node at most. */
static Datum reshaped_like(Builder *builder, const Argument *arguments)
{
    return datum_value(
        build_reshaped(builder, arguments[0].value, arguments[1].type, arguments[1].node));
}

/* (x, dims) */
static Datum reshaped(Builder *builder, const Argument *arguments)
{
    Shape shape = {0};
    shape_append(&shape, arguments[1].dims, (int32_t)arguments[1].count);
    return datum_value(build_with_dims(builder, arguments[0].value, &shape));
}

const Helper reshapes_helpers[] = {{"only_reshapes", is_only_reshape, {AS_VALUE}},
                                   {"reshaped_like", reshaped_like, {AS_VALUE, AS_VALUE}},
                                   {"reshaped", reshaped, {AS_VALUE, AS_DIMS}},
                                   {0}};
