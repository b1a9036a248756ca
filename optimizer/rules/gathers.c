#include "optimizer/rules/building.h"

/* (indices): whether they are 0, 1, 2 and so on. */
static Datum counts_up(Builder *builder, const Argument *arguments)
{
    const Node *node = arguments[0].node;
    if (only_reshapes(builder, node))
        node = builder_node(builder, node->operands[0]);
    if (node_is(node, "Range") && is_local_call(builder, node))
        return datum_bool(dim_is(sole_element(builder_type(builder, node->operands[0])), 0) &&
                          dim_is(sole_element(builder_type(builder, node->operands[2])), 1));
    if (node->kind != NODE_CONSTANT || !dtype_is_integer(node->type->dtype))
        return datum_bool(false);
    Tensor tensor = tensor_loaded(builder->worker, &node->constant->tensor);
    size_t at = 0, count = tensor_count(&tensor);
    while (at < count && tensor_int_at(&tensor, at) == (int64_t)at)
        at++;
    return datum_bool(at == count);
}

const Helper gathers_helpers[] = {{"counts_up", counts_up, {AS_VALUE}}, {0}};
