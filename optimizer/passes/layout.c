/* Moving a Transpose or a reshape up through the ops that do not care.
 *
 * A region grows backwards from the root, over nodes that nothing else reads. Its leaves must then
 * be put into the root's layout instead: a constant folds, a Transpose or reshape merges or
 * cancels, and anything else costs a node. Regions are small, so each root takes constant time. */
#include "optimizer/passes/building.h"

enum { MOST_VALUES = 64, MOST_OPERANDS = 8, LARGEST_SHARED_CONSTANT = 4096 };

/* A value that the region reads or holds. */
typedef struct Member {
    Value value, moved;
    const Node *node;
    uint32_t uses; /* by the region */
    bool inside;
} Member;

typedef struct Move {
    Builder *builder;
    const Node *root;
    const Type *from, *to;
    bool transposes;
    int64_t order[MAX_RANK];
    int32_t front, back; /* how many axes at each end stay as they are */
    Member members[MOST_VALUES];
    uint32_t count;
} Move;

static Dim dim_from_end(const Type *type, int32_t back)
{
    return back <= type->rank ? type->dims[type->rank - back] : dim_of(1);
}

static bool has_units_before(const Type *type, int32_t kept)
{
    for (int32_t axis = 0; axis < type->rank - kept; axis++)
        if (!dim_is(type->dims[axis], 1))
            return false;
    return true;
}

/* Whether an operand of this type broadcasts alike in both layouts. */
static bool is_indifferent(const Move *move, const Type *type)
{
    return type->rank >= 0 && type->rank <= move->to->rank && has_units_before(type, move->back);
}

/* The shape that an operand has in the new layout. False if it has none. */
static bool moved_shape(const Move *move, const Type *type, Shape *shape)
{
    int32_t rank = move->from->rank;
    if (type->rank < 0 || type->rank > rank)
        return false;
    shape->rank = move->to->rank;
    bool full = true, units = true;
    for (int32_t axis = move->front; axis < rank - move->back; axis++) {
        full &= dim_equal(dim_from_end(type, rank - axis), move->from->dims[axis]);
        units &= dim_is(dim_from_end(type, rank - axis), 1);
    }
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        int32_t back = shape->rank - axis;
        shape->dims[axis] = move->transposes ? dim_from_end(type, rank - (int32_t)move->order[axis])
                            : axis < move->front ? dim_from_end(type, rank - axis)
                            : back <= move->back ? dim_from_end(type, back)
                            : full               ? move->to->dims[axis]
                                                 : dim_of(1);
    }
    return move->transposes || full || units;
}

/* What an axis becomes. False if the move takes it apart. */
static bool move_axis(const Move *move, int64_t *axis)
{
    int32_t rank = move->from->rank;
    if (!axis_normalize(axis, rank))
        return false;
    if (!move->transposes) {
        *axis -= *axis < move->front ? 0 : rank;
        return *axis >= -move->back;
    }
    int64_t moved = 0;
    while (move->order[moved] != *axis)
        moved++;
    *axis = moved;
    return true;
}

/* Whether an op can join a move, and what about it then needs renumbering. */
typedef enum Habit { FIXED, UNCHANGED, ALONG_AXIS, ALONG_AXES } Habit;

static bool reduces_kept_axes(const Move *move, const Node *node, int64_t *axes, uint32_t *count)
{
    Ints list;
    if (!call_int(node->call, "keepdims") || node_input(node, 1) == NO_VALUE ||
        !type_ints(move->builder->worker, builder_type(move->builder, node->operands[1]), &list))
        return false;
    for (*count = 0; *count < list.count; ++*count) {
        axes[*count] = list.at[*count];
        if (!move_axis(move, &axes[*count]))
            return false;
        axes[*count] += axes[*count] < 0 ? move->to->rank : 0;
    }
    return list.count > 0;
}

static Habit habit_of(const Move *move, const Node *node)
{
    const Builder *builder = move->builder;
    Shape shape;
    if (!is_local_call(builder, node) || node->type->rank != move->from->rank ||
        !node->call->pure || call_has(node->call, OP_QUANTIZES) ||
        node->operand_count > MOST_OPERANDS || !moved_shape(move, node->type, &shape))
        return FIXED;
    const Call *call = node->call;
    Along along = call_along(call);
    if (along == ALONG_NO_AXIS)
        return UNCHANGED;
    int64_t axes[SMALL_ELEMENTS] = {call_int(call, "axis")};
    uint32_t count;
    bool on_last_axis = move->back > 0;
    if (along == ALONG_ONE_AXIS)
        return move_axis(move, axes) ? ALONG_AXIS : FIXED;
    if (along == ALONG_FROM_AXIS) {
        for (uint32_t at = 1; at < node->operand_count; at++)
            on_last_axis &= is_indifferent(move, builder_type(builder, node->operands[at]));
        int32_t rank = move->from->rank;
        return on_last_axis && axis_normalize(axes, rank) && axes[0] >= rank - move->back
                   ? ALONG_AXIS
                   : FIXED;
    }
    if (along == ALONG_REDUCED)
        return reduces_kept_axes(move, node, axes, &count) ? ALONG_AXES : FIXED;
    return along == ALONG_LAST_AXIS && on_last_axis &&
                   builder_type(builder, node->operands[1])->rank == 2
               ? UNCHANGED
               : FIXED;
}

/* Whether operand `position` of a node in the region changes its layout. */
static bool operand_moves(const Move *move, const Node *node, uint32_t position)
{
    if (call_along(node->call) == ALONG_ONE_AXIS) /* only Concat has several */
        return true;
    if (!call_has(node->call, OP_BROADCASTS))
        return position == 0;
    return !is_indifferent(move, builder_type(move->builder, node->operands[position]));
}

static Member *member_for(Move *move, Value value)
{
    for (Member *member = move->members; member < move->members + move->count; member++)
        if (member->value == value)
            return member;
    move->members[move->count] = (Member){value, NO_VALUE, builder_node(move->builder, value)};
    return &move->members[move->count++];
}

/* Takes in one more node that only the region reads. NULL if there is none. */
static Member *grow(Move *move)
{
    for (Member *member = move->members; member < move->members + move->count; member++) {
        const Node *node = member->node;
        if (member->inside || member->uses != node->uses ||
            move->count + MOST_OPERANDS > MOST_VALUES || habit_of(move, node) == FIXED)
            continue;
        member->inside = true;
        for (uint32_t at = 0; at < node->operand_count; at++)
            if (node->operands[at] != NO_VALUE && operand_moves(move, node, at))
                member_for(move, node->operands[at])->uses++;
        return member;
    }
    return NULL;
}

/* Whether the leaf is a node that the move merges with. */
static bool merges(const Move *move, const Node *leaf)
{
    int64_t order[MAX_RANK];
    if (move->transposes)
        return leaf->type->rank == move->from->rank && transpose_order(move->builder, leaf, order);
    return only_reshapes(move->builder, leaf);
}

static Value build_leaf(const Move *move, const Member *leaf)
{
    Builder *builder = move->builder;
    const Node *node = leaf->node;
    Shape shape;
    if (!moved_shape(move, node->type, &shape) ||
        (node->kind == NODE_CONSTANT && leaf->uses < node->uses &&
         node->constant->tensor.size > LARGEST_SHARED_CONSTANT))
        return REFUSED;
    Value value = merges(move, node) ? node->operands[0] : leaf->value;
    int32_t rank = move->from->rank;
    if (!move->transposes) {
        const Type *wanted = type_tensor(builder->worker, DTYPE_UNKNOWN, shape.rank, shape.dims);
        return build_reshaped(builder, value, wanted,
                              type_same_shape(wanted, move->to) ? move->root : NULL);
    }
    int64_t inner[MAX_RANK], order[MAX_RANK];
    bool composes = value != leaf->value && transpose_order(builder, node, inner);
    for (int32_t axis = 0; axis < rank; axis++) {
        order[axis] = composes ? inner[move->order[axis]] : move->order[axis];
        shape.dims[axis] = dim_from_end(node->type, rank - axis);
    }
    return build_transposed(builder, composes ? value : build_with_dims(builder, value, &shape),
                            order, rank);
}

/* Builds the leaves, and returns how many nodes fewer the graph would have. */
static int32_t build_leaves(Move *move)
{
    int32_t gain = 1;
    for (Member *member = move->members; member < move->members + move->count; member++) {
        const Node *node = member->node;
        if (member->inside)
            continue;
        uint32_t before = move->builder->count;
        member->moved = build_leaf(move, member);
        if (member->moved == REFUSED)
            return -1;
        if (node->kind != NODE_CONSTANT)
            gain -= (int32_t)drafted_nodes(move->builder, before);
        gain += member->uses == node->uses && merges(move, node);
    }
    return gain;
}

static Value build_with_axis(Move *move, const Node *node, const Value *operands)
{
    Builder *builder = move->builder;
    int64_t axis = call_int(node->call, "axis");
    move_axis(move, &axis);
    axis += axis < 0 && opsets_version(builder_dialect(builder)->opsets, STR("")) < 11
                ? move->to->rank
                : 0;
    OpRecord record = node->call->record;
    Attribute *attributes = SCRATCH(builder->worker, Attribute, record.attribute_count + 1);
    uint32_t count = 0;
    attributes[count++] = (Attribute){STR("axis"), ATTRIBUTE_INT, 1, .ints = &axis};
    for (uint32_t at = 0; at < record.attribute_count; at++)
        if (!str_is(record.attributes[at].name, "axis"))
            attributes[count++] = record.attributes[at];
    return build_op(builder, node->call->op->name, operands, node->operand_count, attributes,
                    count);
}

static Value build_inside(Move *move, const Node *node)
{
    Builder *builder = move->builder;
    Value operands[MOST_OPERANDS] = {0};
    for (uint32_t at = 0; at < node->operand_count; at++) {
        Value operand = node->operands[at];
        bool moves = operand != NO_VALUE && operand_moves(move, node, at);
        operands[at] = moves ? member_for(move, operand)->moved : operand;
    }
    Habit habit = habit_of(move, node);
    int64_t axes[SMALL_ELEMENTS];
    uint32_t count;
    if (habit == ALONG_AXIS)
        return build_with_axis(move, node, operands);
    if (habit == ALONG_AXES && reduces_kept_axes(move, node, axes, &count))
        operands[1] = build_ints(builder, axes, count);
    return build_call(builder, node->call, operands, node->operand_count);
}

static bool keeps_axis(const Move *move, int32_t from, int32_t to)
{
    return move->transposes ? move->order[to] == from
                            : dim_equal(move->from->dims[from], move->to->dims[to]);
}

static bool move_start(Move *move, Builder *builder, const Node *root)
{
    const Type *from = builder_type(builder, root->operands[0]), *to = root->type;
    move->builder = builder;
    move->root = root;
    move->from = from;
    move->to = to;
    move->transposes = transpose_order(builder, root, move->order);
    move->front = move->back = 0;
    int32_t shared = from->rank < to->rank ? from->rank : to->rank;
    while (move->back < shared &&
           keeps_axis(move, from->rank - 1 - move->back, to->rank - 1 - move->back))
        move->back++;
    while (move->front + move->back < shared && keeps_axis(move, move->front, move->front))
        move->front++;
    move->count = 0;
    member_for(move, root->operands[0])->uses = 1;
    return from->rank >= 0 && to->rank >= 0 && (move->transposes || only_reshapes(builder, root));
}

static bool has_merging_leaf(const Move *move)
{
    for (const Member *member = move->members; member < move->members + move->count; member++)
        if (!member->inside && merges(move, member->node))
            return true;
    return false;
}

/* Moves the root up, if that leaves fewer nodes. */
static Datum hoist_layout(Builder *builder, const Argument *arguments)
{
    const Node *root = arguments[0].node;
    Move move;
    if (!move_start(&move, builder, root))
        return UNDEFINED;
    const Member *grown[MOST_VALUES];
    uint32_t first = builder->count;
    for (uint32_t size = 0; (grown[size] = grow(&move)); builder->count = first) {
        size++;
        if (!has_merging_leaf(&move) || build_leaves(&move) < 1)
            continue;
        while (size-- > 0)
            member_for(&move, grown[size]->value)->moved = build_inside(&move, grown[size]->node);
        Value value = move.members[0].moved;
        return value != REFUSED && builder_type(builder, value)->rank == move.to->rank
                   ? datum_value(value)
                   : UNDEFINED;
    }
    return UNDEFINED;
}

const Helper layout_helpers[] = {{"hoist_layout", hoist_layout, {AS_VALUE}}, {0}};
