#include "optimizer/passes/building.h"

#include "optimizer/ops/shape/reshape.h"

bool is_local_call(const Builder *builder, const Node *node)
{
    if (node->kind != NODE_CALL || !node->call->op || node->call->stranded ||
        node->scope != builder->scope || node_input_count(node) < node->call->op->least_operands)
        return false;
    const Op *op = node->call->op;
    uint32_t needed = op->most_operands == ANY_COUNT ? node->operand_count : op->least_operands;
    for (uint32_t at = 0; at < needed; at++)
        if (node->operands[at] == NO_VALUE)
            return false;
    return true;
}

bool transpose_order(const Builder *builder, const Node *node, int64_t *order)
{
    if (!is_local_call(builder, node) || !call_is(node->call, "Transpose"))
        return false;
    int32_t rank = builder_type(builder, node->operands[0])->rank;
    Ints written = call_ints(node->call, "perm");
    Axes axes;
    if (rank < 0 || node->type->rank != rank ||
        (written.count &&
         (written.count != (uint32_t)rank || !axes_from_ints(written, rank, &axes))))
        return false;
    for (int32_t axis = 0; axis < rank; axis++)
        order[axis] = written.count ? (written.at[axis] + rank) % rank : rank - 1 - axis;
    return true;
}

static bool moves_only_units(const Type *data, const int64_t *order)
{
    int64_t last = -1;
    for (int32_t axis = 0; axis < data->rank; axis++) {
        if (dim_is(data->dims[order[axis]], 1))
            continue;
        if (order[axis] < last)
            return false;
        last = order[axis];
    }
    return true;
}

bool only_reshapes(const Builder *builder, const Node *node)
{
    if (!is_local_call(builder, node) || !call_has(node->call, OP_MOVES | OP_RESHAPES))
        return false;
    if (call_has(node->call, OP_RESHAPES))
        return true;
    const Type *data = builder_type(builder, node->operands[0]);
    int64_t order[MAX_RANK];
    if (transpose_order(builder, node, order))
        return moves_only_units(data, order);
    if (call_is(node->call, "Gather")) {
        int64_t axis = call_int(node->call, "axis");
        const Type *indices = builder_type(builder, node->operands[1]);
        return axis_normalize(&axis, data->rank) && dim_is(data->dims[axis], 1) &&
               indices->element_count == 1;
    }
    return call_is(node->call, "Expand") &&
           dim_equal(type_count(builder->worker, data), type_count(builder->worker, node->type));
}

uint32_t drafted_nodes(const Builder *builder, uint32_t first)
{
    uint32_t count = 0;
    for (uint32_t at = first; at < builder->count; at++) {
        const Node *draft = builder->drafts[at];
        bool folds = true;
        for (uint32_t index = 0; folds && index < draft->operand_count; index++)
            folds = draft->operands[index] == NO_VALUE ||
                    builder_node(builder, draft->operands[index])->kind == NODE_CONSTANT;
        count += draft->kind == NODE_CALL && !folds;
    }
    return count;
}

Value build_ints(Builder *builder, const int64_t *numbers, uint32_t count)
{
    return build_constant(builder, constant_of_ints(builder->worker, (Ints){numbers, count}));
}

Value build_with_int(Builder *builder, const char *name, const Value *operands, uint32_t count,
                     const char *attribute, int64_t number)
{
    Attribute written = {str_of(attribute), ATTRIBUTE_INT, 1, .ints = &number};
    return build_op(builder, name, operands, count, &written, 1);
}

Value build_transposed(Builder *builder, Value value, const int64_t *order, int32_t rank)
{
    int32_t same = 0;
    while (same < rank && order[same] == same)
        same++;
    Attribute perm = {STR("perm"), ATTRIBUTE_INTS, (uint32_t)rank, .ints = order};
    return same == rank ? value : build_op(builder, "Transpose", &value, 1, &perm, 1);
}

/* The node `name` on the axes that `longer` has beyond `shorter`, if all have length 1. */
static Value by_unit_axes(Builder *builder, const char *name, Value value, const Type *shorter,
                          const Type *longer)
{
    int64_t axes[MAX_RANK];
    uint32_t count = 0;
    int32_t matched = 0;
    for (int32_t axis = 0; axis < longer->rank; axis++) {
        if (matched < shorter->rank && dim_equal(longer->dims[axis], shorter->dims[matched]))
            matched++;
        else if (dim_is(longer->dims[axis], 1))
            axes[count++] = axis;
        else
            return REFUSED;
    }
    if (matched != shorter->rank)
        return REFUSED;
    return build_op(builder, name, (Value[]){value, build_ints(builder, axes, count)}, 2, NULL, 0);
}

/* A Squeeze, an Unsqueeze or a Flatten. */
static Value by_axes(Builder *builder, Value value, const Type *wanted)
{
    const Type *data = builder_type(builder, value);
    Value built = REFUSED;
    if (data->rank >= 0 && data->rank != wanted->rank)
        built = data->rank < wanted->rank ? by_unit_axes(builder, "Unsqueeze", value, data, wanted)
                                          : by_unit_axes(builder, "Squeeze", value, wanted, data);
    if (wanted->rank != 2)
        return built;
    for (int32_t axis = 0; built == REFUSED && axis <= data->rank; axis++)
        if (dim_equal(dims_count(builder->worker, data->dims, axis), wanted->dims[0]) &&
            dim_equal(dims_count(builder->worker, data->dims + axis, data->rank - axis),
                      wanted->dims[1]))
            built = build_with_int(builder, "Flatten", &value, 1, "axis", axis);
    return built;
}

/* Whether reshaping `data` to `target` fails, for a 0, only where `original` does. */
static bool fails_no_sooner(Builder *builder, const Type *data, const Shape *target,
                            const Node *original)
{
    ZeroCauses causes = {0};
    Cases failures = reshape_failures(builder->worker, &causes, data, target, false);
    if (failures && original && node_input(original, 1) != NO_VALUE)
        failures &= ~call_failures(builder->worker, &causes, original->call,
                                   builder_type(builder, original->operands[0]),
                                   builder_type(builder, original->operands[1]));
    return !failures && !causes.lost;
}

static Value by_constant_target(Builder *builder, Value value, const Type *wanted,
                                const Node *original)
{
    const Type *data = builder_type(builder, value);
    Shape target = {wanted->rank};
    int64_t numbers[MAX_RANK];
    uint32_t open = 0, copies = 0, zeros = 0;
    for (int32_t axis = 0; axis < wanted->rank; axis++) {
        Dim dim = wanted->dims[axis];
        bool is_copy = (!dim_is_number(dim) || dim.number == 0) && axis < data->rank &&
                       dim_equal(dim, data->dims[axis]);
        numbers[axis] = is_copy ? 0 : dim_is_number(dim) ? dim.number : -1;
        target.dims[axis] = dim_of(numbers[axis]);
        open += numbers[axis] < 0;
        copies += is_copy && !dim_is_number(dim);
        zeros += !is_copy && numbers[axis] == 0;
    }
    if (open > 1 || (zeros && (open || copies)) ||
        (open && !fails_no_sooner(builder, data, &target, original)))
        return REFUSED;
    Value operands[] = {value, build_ints(builder, numbers, (uint32_t)wanted->rank)};
    return zeros ? build_with_int(builder, "Reshape", operands, 2, "allowzero", 1)
                 : build_op(builder, "Reshape", operands, 2, NULL, 0);
}

/* The original's own target, unless a 0 in it would now copy something else. */
static Value by_same_target(Builder *builder, Value value, const Node *original)
{
    const Type *data = builder_type(builder, value);
    bool allow_zero = call_int(original->call, "allowzero");
    Shape target;
    if (!allow_zero && !shape_of_elements(&target, builder_type(builder, original->operands[1])))
        return REFUSED;
    Value built = build_call(builder, original->call, (Value[]){value, original->operands[1]}, 2);
    bool holds = allow_zero || (built != REFUSED && data->rank >= 0 &&
                                type_same_shape(builder_type(builder, built), original->type) &&
                                fails_no_sooner(builder, data, &target, original));
    builder->count -= !holds && built != REFUSED;
    return holds ? built : REFUSED;
}

/* They have as many elements, so one dim follows from the others, unless one of those is 0. */
static bool has_shape_already(const Type *data, const Type *wanted)
{
    int32_t open = 0;
    for (int32_t axis = 0; data->rank == wanted->rank && axis < data->rank; axis++)
        open += !dim_equal(data->dims[axis], wanted->dims[axis]) || dim_least(data->dims[axis]) < 1;
    return (data->rank == wanted->rank && open == 1) || type_same_shape(data, wanted);
}

Value build_reshaped(Builder *builder, Value value, const Type *wanted, const Node *original)
{
    if (value == REFUSED || has_shape_already(builder_type(builder, value), wanted))
        return value;
    bool is_reshape = original && node_is(original, "Reshape");
    Value built = REFUSED;
    if (wanted->rank >= 0 && original && !is_reshape)
        built = by_axes(builder, value, wanted);
    if (wanted->rank >= 0 && built == REFUSED)
        built = by_constant_target(builder, value, wanted, original);
    if (wanted->rank >= 0 && built == REFUSED)
        built = by_axes(builder, value, wanted);
    return built == REFUSED && is_reshape ? by_same_target(builder, value, original) : built;
}

Value build_with_dims(Builder *builder, Value value, const Shape *shape)
{
    return build_reshaped(builder, value,
                          type_tensor(builder->worker, DTYPE_UNKNOWN, shape->rank, shape->dims),
                          NULL);
}
