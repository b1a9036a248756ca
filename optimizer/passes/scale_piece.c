/* Scaling one piece of a Split, such as the queries in a product that also gives keys and values.
 *
 * The piece is traced back through Transposes and reshapes to columns of the product's weights. */
#include "optimizer/ops/infer/infer.h"
#include "optimizer/passes/building.h"
#include "optimizer/passes/scale.h"

enum { PIECES = 3, LONGEST_TRAIL = 8, MOST_COLUMNS = 1 << 20 };

/* The positions along an axis whose remainder by `period` lies in [begin, end). */
typedef struct Stripe {
    int64_t axis, period, begin, end;
} Stripe;

/* The nodes from the Split back to the product, and where the piece lies in the last of them. */
typedef struct Trail {
    const Node *nodes[LONGEST_TRAIL];
    uint32_t count;
    Stripe stripe;
} Trail;

/* The length of an axis, or 0 unless it is a number that a row of weights could have. */
static int64_t length_of(const Type *type, int64_t axis)
{
    if (axis < 0 || axis >= type->rank || !dim_is_number(type->dims[axis]))
        return 0;
    return type->dims[axis].number <= MOST_COLUMNS ? type->dims[axis].number : 0;
}

static int64_t last_length(const Type *type)
{
    return length_of(type, type->rank - 1);
}

static bool stripe_of_piece(const Node *split, uint32_t position, Stripe *stripe)
{
    *stripe = (Stripe){call_int(split->call, "axis")};
    if (!axis_normalize(&stripe->axis, split->type->items[0]->rank))
        return false;
    for (uint32_t index = 0; index < PIECES; index++) {
        int64_t length = length_of(split->type->items[index], stripe->axis);
        if (length == 0)
            return false;
        stripe->begin += index < position ? length : 0;
        stripe->end += index <= position ? length : 0;
        stripe->period += length;
    }
    return true;
}

/* A reshape keeps the order of elements, so the stripe stays one if whole periods make up a row. */
static bool stripe_before_reshape(const Type *before, const Type *after, Stripe *stripe)
{
    for (int64_t axis = stripe->axis + 1; axis < after->rank; axis++) {
        int64_t length = length_of(after, axis);
        if (length == 0 || stripe->period > MOST_COLUMNS)
            return false;
        *stripe = (Stripe){stripe->axis, stripe->period * length, stripe->begin * length,
                           stripe->end * length};
    }
    stripe->axis = before->rank - 1;
    return last_length(before) > 0 && last_length(before) % stripe->period == 0;
}

/* Which operand leads on towards the product. */
static uint32_t leading_operand(const Builder *builder, const Node *node)
{
    return node_is(node, "Add") && builder_node(builder, node->operands[0])->kind == NODE_CONSTANT;
}

static bool is_transposed(const Node *node, uint32_t position)
{
    return position == 1 && node_is(node, "Gemm") && call_int(node->call, "transB");
}

/* Whether all other operands are constants with an entry for each column of the node's result. */
static bool has_column_constants(const Builder *builder, const Node *node)
{
    for (uint32_t position = 0; position < node->operand_count; position++) {
        if (position == leading_operand(builder, node))
            continue;
        const Node *operand = builder_node(builder, node->operands[position]);
        int64_t columns = is_transposed(node, position) ? length_of(operand->type, 0)
                                                        : last_length(operand->type);
        bool is_weight = position == 1 && !node_is(node, "Add");
        if (!constant_is_spare(operand) || columns == 0 || columns != last_length(node->type) ||
            (is_weight && operand->type->rank != 2))
            return false;
    }
    return true;
}

/* A product of matrices: unlike a convolution, either side may take a factor. */
static bool is_product(const Node *node)
{
    return call_has(node->call, OP_CONTRACTS) && call_linearity(node->call).sets[1] != 0;
}

/* Moves the stripe from the node's result to its leading operand, or to a product's weights. */
static bool stripe_before(const Builder *builder, const Node *node, Stripe *stripe)
{
    int64_t order[MAX_RANK];
    if (transpose_order(builder, node, order)) {
        stripe->axis = order[stripe->axis];
        return true;
    }
    if (call_has(node->call, OP_RESHAPES))
        return stripe_before_reshape(builder_type(builder, node->operands[0]), node->type, stripe);
    bool is_bias =
        node_is(node, "Add") &&
        type_same_shape(builder_type(builder, node->operands[leading_operand(builder, node)]),
                        node->type);
    return (is_bias || is_product(node)) && stripe->axis == node->type->rank - 1 &&
           has_column_constants(builder, node);
}

static bool trace(const Builder *builder, const Node *piece, Trail *trail)
{
    if (piece->kind != NODE_OUTPUT)
        return false;
    const Node *node = builder_node(builder, piece->operands[0]);
    Stripe *stripe = &trail->stripe;
    if (!node_is(node, "Split") || !is_local_call(builder, node) ||
        node->call->output_count != PIECES || node->uses != PIECES ||
        !stripe_of_piece(node, piece->position, stripe))
        return false;
    trail->nodes[0] = node;
    for (trail->count = 1; trail->count < LONGEST_TRAIL;) {
        node = builder_node(builder, node->operands[leading_operand(builder, node)]);
        if (node->uses != 1 || !is_local_call(builder, node) || stripe->axis >= node->type->rank)
            return false;
        trail->nodes[trail->count++] = node;
        if (!stripe_before(builder, node, stripe))
            return false;
        if (is_product(node))
            return true;
    }
    return false;
}

bool piece_has_columns(const Builder *builder, const Node *piece)
{
    Trail trail;
    return trace(builder, piece, &trail);
}

static Value build_columns_scaled(Builder *builder, Value constant, bool transposed, Stripe stripe,
                                  Factor factor)
{
    const Type *type = builder_type(builder, constant);
    int64_t dims[] = {transposed ? length_of(type, 0) : last_length(type), 1};
    size_t size = (size_t)dims[0] * dtype_size(factor.dtype);
    void *data = SCRATCH(builder->worker, char, size);
    for (int64_t column = 0; column < dims[0]; column++) {
        bool inside = column % stripe.period >= stripe.begin && column % stripe.period < stripe.end;
        element_set_double(factor.dtype, data, (size_t)column, inside ? factor.number : 1);
    }
    Tensor factors = {factor.dtype, transposed ? 2 : 1, dims, data, size};
    Value operands[] = {constant,
                        build_constant(builder, constant_copy(builder->worker, &factors))};
    return build_op(builder, factor.divides ? "Div" : "Mul", operands, 2, NULL, 0);
}

Value build_split_scaled(Builder *builder, const Node *piece, Factor factor)
{
    Trail trail;
    if (!trace(builder, piece, &trail))
        return REFUSED;
    Value copy = trail.nodes[trail.count - 1]->operands[0];
    while (trail.count > 0) {
        const Node *node = trail.nodes[--trail.count];
        Value *operands = SCRATCH(builder->worker, Value, node->operand_count);
        bool has_columns = node_is(node, "Add") || is_product(node);
        for (uint32_t position = 0; position < node->operand_count; position++) {
            operands[position] = node->operands[position];
            if (position == leading_operand(builder, node))
                operands[position] = copy;
            else if (has_columns && !takes_factor(builder, node, position, factor))
                return REFUSED;
            else if (has_columns)
                operands[position] =
                    build_columns_scaled(builder, operands[position], is_transposed(node, position),
                                         trail.stripe, factor);
        }
        copy = build_call(builder, node->call, operands, node->operand_count);
    }
    return copy;
}
