#include "optimizer/passes/attention/heads.h"

static bool gather_repeats(Builder *builder, const Node *gather, int64_t axis)
{
    const Type *data = builder_type(builder, gather->operands[0]);
    const Constant *constant = node_constant(builder_node(builder, gather->operands[1]));
    int64_t along = call_int(gather->call, "axis");
    if (!constant || constant->tensor.rank != 1 || !axis_normalize(&along, data->rank) ||
        along != axis || !dim_is_number(data->dims[axis]))
        return false;
    const Tensor *indices = &constant_computed(builder->worker, constant)->tensor;
    int64_t count = indices->dims[0], distinct = data->dims[axis].number;
    if (distinct < 1 || count <= distinct || count % distinct != 0)
        return false;
    for (int64_t at = 0; at < count; at++)
        if (tensor_int_at(indices, (size_t)at) != at / (count / distinct))
            return false;
    return true;
}

/* Whether an Expand or a Tile does nothing but stretch a 1 at `axis` to a fixed length. */
static bool only_stretches(const Builder *builder, const Node *node, int64_t axis)
{
    if (!is_local_call(builder, node) || !(node_is(node, "Expand") || node_is(node, "Tile")))
        return false;
    const Type *data = builder_type(builder, node->operands[0]);
    bool holds = data->rank == node->type->rank && dim_is(dim_at(data, axis), 1) &&
                 dim_is_number(node->type->dims[axis]) && node->type->dims[axis].number > 1;
    for (int32_t other = 0; holds && other < data->rank; other++)
        holds = other == axis || dim_equal(data->dims[other], node->type->dims[other]);
    return holds;
}

/* A Reshape that joins `axis` with a stretched axis after it. */
static Value unrepeat_reshape(Builder *builder, const Node *reshape, int64_t axis)
{
    const Node *copies = builder_node(builder, reshape->operands[0]);
    const Type *type = reshape->type;
    if (copies->type->rank != type->rank + 1 || !only_stretches(builder, copies, axis + 1))
        return REFUSED;
    Shape shape = shape_of(type);
    shape.dims[axis] = copies->type->dims[axis];
    for (int32_t other = 0; other < type->rank; other++)
        if (other != axis &&
            !dim_equal(type->dims[other], copies->type->dims[other + (other > axis)]))
            return REFUSED;
    return build_shaped(&(Shaper){builder, {NO_VALUE, NO_VALUE}}, copies->operands[0], &shape);
}

static Value unrepeat(Builder *builder, Value value, int64_t axis, uint32_t depth)
{
    const Node *node = builder_node(builder, value);
    if (depth > 3 || !is_local_call(builder, node) || axis >= node->type->rank)
        return REFUSED;
    int64_t order[MAX_RANK];
    double factor;
    if (transpose_order(builder, node, order))
        return build_permuted(builder, unrepeat(builder, node->operands[0], order[axis], depth + 1),
                              order, node->type->rank);
    if (call_multiplies(node->call) && sole_number(builder, node->operands[1], &factor) &&
        type_same_shape(node->type, builder_type(builder, node->operands[0]))) {
        Value operands[] = {unrepeat(builder, node->operands[0], axis, depth + 1),
                            node->operands[1]};
        return build_call(builder, node->call, operands, 2);
    }
    if (node_is(node, "Gather") ? gather_repeats(builder, node, axis)
                                : only_stretches(builder, node, axis))
        return node->operands[0];
    return call_has(node->call, OP_RESHAPES) ? unrepeat_reshape(builder, node, axis) : REFUSED;
}

Value build_unrepeated(Builder *builder, Value value, int64_t axis)
{
    return value == REFUSED || axis < 0 ? REFUSED : unrepeat(builder, value, axis, 0);
}

bool unrepeat_heads(Builder *builder, Value *keys, Value *values)
{
    Value fewer_keys = build_unrepeated(builder, *keys, 1);
    Value fewer_values = fewer_keys == REFUSED ? REFUSED : build_unrepeated(builder, *values, 1);
    if (fewer_values == REFUSED || !dim_equal(dim_at(builder_type(builder, fewer_keys), 1),
                                              dim_at(builder_type(builder, fewer_values), 1)))
        return false;
    *keys = fewer_keys;
    *values = fewer_values;
    return true;
}
