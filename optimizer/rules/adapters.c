/* What lowerings ask that the rule language cannot. */
#include "optimizer/graph/retarget.h"
#include "optimizer/ops/shape/reshape.h"
#include "optimizer/pattern/data/helper.h"

/* keeps_meaning(node): whether it means the same in the new opset, if that can spell it. */
static Datum keeps_meaning(Builder *builder, const Argument *arguments)
{
    return datum_bool(!node_changes_meaning(builder->worker, builder->graph, arguments[0].node));
}

/* own_opset(node) */
static Datum own_opset(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_int(arguments[0].call->opset);
}

/* copies_zeros(x, target): whether `x` has a 0 wherever the target of a Reshape may have one, so
 * that it is all the same whether that copies. Only an empty tensor can have such a target. */
static Datum copies_zeros(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    const Type *data = arguments[0].type;
    if (data->rank < 0)
        return datum_bool(false);
    if (dim_least(type_count(worker, data)) > 0)
        return datum_bool(true);
    Shape target;
    if (!shape_of_elements(&target, arguments[1].type))
        return datum_bool(false);
    ZeroCauses causes = {0};
    Cases others = 0;
    for (int32_t axis = 0; axis < target.rank; axis++)
        others |= dim_zero_cases(worker, &causes, target.dims[axis]) &
                  ~(axis < data->rank ? dim_zero_cases(worker, &causes, data->dims[axis]) : 0);
    others &= empty_cases(worker, &causes, data);
    return datum_bool(!others && !causes.lost);
}

const Helper adapters_helpers[] = {
    {"keeps_meaning", keeps_meaning, {AS_CALL}},
    {"own_opset", own_opset, {AS_CALL}},
    {"copies_zeros", copies_zeros, {AS_VALUE, AS_VALUE}},
    {0},
};
