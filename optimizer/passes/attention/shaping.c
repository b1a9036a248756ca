#include "optimizer/passes/attention/shaping.h"

const Node *local_op(const Builder *builder, Value value, const char *name)
{
    const Node *node = value < REFUSED ? builder_node(builder, value) : NULL;
    return node && node_is(node, name) && is_local_call(builder, node) ? node : NULL;
}

bool uniform_number(Builder *builder, Value value, double *number)
{
    const Node *expand = local_op(builder, value, "Expand");
    const Node *fill = local_op(builder, value, "ConstantOfShape");
    const Constant *constant =
        node_constant(builder_node(builder, expand ? expand->operands[0] : value));
    const Tensor *tensor = constant ? &constant->tensor : NULL;
    if (fill) {
        const Attribute *given = call_attribute(fill->call, "value");
        *number = 0;
        if (!given)
            return true;
        tensor = given->tensors->opaque ? NULL : &given->tensors->tensor;
    }
    return tensor && datum_as_real(builder, datum_uniform(builder->worker, tensor), number);
}

bool sole_number(Builder *builder, Value value, double *number)
{
    const Constant *constant = node_constant(builder_node(builder, value));
    return constant && tensor_count(&constant->tensor) == 1 &&
           uniform_number(builder, value, number);
}

static bool is_dim_of_input(const void *context, Dim symbol)
{
    const Graph *graph = context;
    const Scope *main = graph->scopes;
    for (uint32_t position = 0; position < main->record->input_count; position++) {
        Value input = main->parameters[position];
        const Type *type = input == NO_VALUE ? &type_unknown : graph->nodes[input].type;
        for (int32_t axis = 0; axis < type->rank; axis++)
            if (dim_equal(type->dims[axis], symbol))
                return true;
    }
    return false;
}

bool is_never_empty(const Builder *builder, Value value)
{
    const Type *type = builder_type(builder, value);
    for (int32_t axis = 0; axis < type->rank; axis++)
        if (!dim_is_positive(builder->worker, type->dims[axis], is_dim_of_input, builder->graph))
            return false;
    return type->rank >= 0;
}

Value build_number(Builder *builder, Dtype dtype, double number)
{
    return build_constant(builder, constant_of_double(builder->worker, dtype, number));
}

/* A cache is measured by its two parts, so that an op which extends it may read the result. */
static Value build_length(Builder *builder, Value value, int64_t axis, bool may_split)
{
    const Node *joined = may_split ? local_op(builder, value, "Concat") : NULL;
    int64_t along = joined ? call_int(joined->call, "axis") : 0;
    if (joined && joined->operand_count == 2 && axis_normalize(&along, joined->type->rank) &&
        along == axis)
        return BUILD(builder, "Add", build_length(builder, joined->operands[0], axis, false),
                     build_length(builder, joined->operands[1], axis, false));
    Value shape = BUILD(builder, "Shape", value);
    return BUILD(builder, "Gather", shape, build_ints(builder, &axis, 1));
}

/* From a dim of `source` that is `dim`, or if it may be `scaled`, a multiple or a part of it. */
static Value build_dim_from(Builder *builder, Value source, Dim dim, bool scaled)
{
    const Type *type = builder_type(builder, source);
    for (int32_t axis = 0; axis < type->rank; axis++) {
        if (dim_equal(type->dims[axis], dim))
            return build_length(builder, source, axis, true);
        for (int divides = 0; scaled && !dim_is_number(type->dims[axis]) && divides < 2;
             divides++) {
            Dim ratio = divides ? dim_exact_div(builder->worker, type->dims[axis], dim)
                                : dim_exact_div(builder->worker, dim, type->dims[axis]);
            if (!dim_is_number(ratio) || ratio.number < 1)
                continue;
            Value length = build_length(builder, source, axis, true);
            return BUILD(builder, divides ? "Div" : "Mul", length,
                         build_ints(builder, &ratio.number, 1));
        }
    }
    return REFUSED;
}

static Value build_dim(const Shaper *shaper, Value value, Dim dim)
{
    if (dim_is_number(dim))
        return build_ints(shaper->builder, &dim.number, 1);
    const Value sources[] = {shaper->sources[0], shaper->sources[1], value};
    Value built = REFUSED;
    for (size_t turn = 0; built == REFUSED && turn < 2 * COUNT_OF(sources); turn++)
        if (sources[turn % COUNT_OF(sources)] < REFUSED)
            built = build_dim_from(shaper->builder, sources[turn % COUNT_OF(sources)], dim,
                                   turn >= COUNT_OF(sources));
    return built;
}

/* If `is_open` is given, one dim that cannot be measured becomes -1. */
static Value build_target(const Shaper *shaper, Value value, const Shape *shape, bool *is_open)
{
    Value dims[MAX_RANK];
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        dims[axis] = build_dim(shaper, value, shape->dims[axis]);
        if (dims[axis] == REFUSED && is_open && !*is_open) {
            dims[axis] = build_ints(shaper->builder, &(int64_t){-1}, 1);
            *is_open = true;
        }
    }
    return build_with_int(shaper->builder, "Concat", dims, (uint32_t)shape->rank, "axis", 0);
}

Value build_dims(const Shaper *shaper, const Shape *shape)
{
    return build_target(shaper, NO_VALUE, shape, NULL);
}

static bool has_shape(const Type *type, const Shape *shape)
{
    bool same = type->rank == shape->rank;
    for (int32_t axis = 0; same && axis < shape->rank; axis++)
        same = dim_equal(type->dims[axis], shape->dims[axis]);
    return same;
}

Value build_shaped(const Shaper *shaper, Value value, const Shape *shape)
{
    enum { DEEPEST = 4, ALLOWZERO_SINCE = 14 };
    Builder *builder = shaper->builder;
    if (value == REFUSED)
        return REFUSED;
    for (Value below = value, depth = 0; depth < DEEPEST; depth++) {
        const Node *node = builder_node(builder, below);
        if (has_shape(node->type, shape))
            return below;
        if (!only_reshapes(builder, node))
            break;
        below = node->operands[0];
    }
    Value built =
        builder_type(builder, value)->rank < 0 ? REFUSED : build_with_dims(builder, value, shape);
    if (built != REFUSED)
        return built;
    bool is_open = false;
    Value operands[] = {value, build_target(shaper, value, shape, &is_open)};
    if (is_open || opsets_version(builder_dialect(builder)->opsets, STR("")) < ALLOWZERO_SINCE)
        return build_op(builder, "Reshape", operands, 2, NULL, 0);
    return build_with_int(builder, "Reshape", operands, 2, "allowzero", 1);
}

Value build_expanded(const Shaper *shaper, Value value, const Shape *shape)
{
    if (value == REFUSED)
        return REFUSED;
    const Type *type = builder_type(shaper->builder, value);
    Shape target = *shape;
    bool grows = false;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (dim_equal(dim_at(type, axis), shape->dims[axis]))
            target.dims[axis] = dim_of(1);
        grows |= !dim_is(target.dims[axis], 1);
    }
    return grows
               ? BUILD(shaper->builder, "Expand", value, build_target(shaper, value, &target, NULL))
               : value;
}

Value build_permuted(Builder *builder, Value value, const int64_t *order, int32_t rank)
{
    int64_t inner[MAX_RANK], both[MAX_RANK];
    if (value == REFUSED || !transpose_order(builder, builder_node(builder, value), inner))
        return build_transposed(builder, value, order, rank);
    bool moves = false;
    for (int32_t axis = 0; axis < rank; axis++) {
        both[axis] = inner[order[axis]];
        moves |= order[axis] != axis;
    }
    return moves ? build_transposed(builder, builder_node(builder, value)->operands[0], both, rank)
                 : value;
}
