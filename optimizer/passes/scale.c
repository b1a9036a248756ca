/* Absorbing a scalar factor: a value times a scalar, at no cost in nodes.
 *
 * The passes look for a cone: nodes beneath the value that are linear in some constants, and that
 * nothing else reads. A copy of the cone with those constants scaled then replaces it. A cone has a
 * bounded size, and so has the search.
 *
 * On request a cone may end at a piece of a Split that comes from columns of a weight. The factor
 * is put on that piece, and another rule, which replaces all the pieces, takes it from there. */
#include <math.h>

#include "optimizer/passes/building.h"
#include "optimizer/passes/digits.h"
#include "optimizer/passes/scale.h"

enum { MOST_EDGES = 32, MOST_STEPS = 64, MOST_USES = 4 };

/* One reading of a value from within the cone. The first of them speaks for the value. */
typedef struct Edge {
    Value value;
    unsigned scaled_operands;
    Value copy;
} Edge;

typedef struct Cone {
    Builder *builder;
    bool ends_at_pieces;
    Factor factor;
    Edge edges[MOST_EDGES];
    uint32_t count, steps;
} Cone;

static bool is_divisor(const Node *node, uint32_t position)
{
    return position == 1 && call_linearity(node->call).divides;
}

/* ONNX Runtime rounds float weights to 8 bits once their layer lies right between a dequantizing
 * and a quantizing op. So a factor between them stays. */
static bool is_dequantized(const Builder *builder, Value value)
{
    const Node *node = builder_node(builder, value);
    return node->kind == NODE_CALL && call_has(node->call, OP_QUANTIZES);
}

bool takes_factor(Builder *builder, const Node *reader, uint32_t position, Factor factor)
{
    Worker *worker = builder->worker;
    const Node *node = builder_node(builder, reader->operands[position]);
    if (!constant_is_spare(node) || node->type->dtype != factor.dtype)
        return false;
    if (call_has(reader->call, OP_CONTRACTS) && is_dequantized(builder, reader->operands[0]))
        return false;
    const Tensor *constant = &node->constant->tensor;
    double number = factor.divides ? 1 / factor.number : factor.number;
    const Tensor *by = &(Tensor){DTYPE_DOUBLE, .data = &number, .size = sizeof number};
    bool multiplies = call_multiplies(reader->call);
    bool is_term = !multiplies && (position > 1 || call_has(reader->call, OP_BROADCASTS));
    if (!multiplies && !is_term)
        return weights_keep_digits(worker, &(Scaling){constant, by, .groups = 1});
    AffineOp op = is_term ? AFFINE_ADD : is_divisor(reader, position) ? AFFINE_DIV : AFFINE_MUL;
    return affine_keeps_digits(
        worker, &(Affine){factor.dtype, true, 2, {{op, constant}, {AFFINE_MUL, by}}});
}

/* Terms that are exact may cancel exactly, which they would not once each is scaled and rounded. */
static bool may_distribute(const Cone *cone, const Node *node)
{
    int exponent;
    if (node->kind != NODE_CALL || !call_adds(node->call) ||
        fabs(frexp(cone->factor.number, &exponent)) == 0.5)
        return true;
    for (uint32_t position = 0; position < node->operand_count; position++)
        if (is_rounded(cone->builder, node->operands[position]))
            return true;
    return false;
}

static Edge *edge_find(Cone *cone, Value value)
{
    for (uint32_t index = 0; index < cone->count; index++)
        if (cone->edges[index].value == value)
            return &cone->edges[index];
    return NULL;
}

static bool cone_extend(Cone *cone, Value value);

static bool extend_operands(Cone *cone, const Node *node, unsigned set)
{
    for (uint32_t position = 0; position < node->operand_count; position++) {
        Value value = node->operands[position];
        if (!(set >> position & 1) || value == NO_VALUE)
            continue;
        const Node *operand = builder_node(cone->builder, value);
        if (operand->kind == NODE_CONSTANT
                ? !constant_is_spare(operand) || operand->type->dtype != cone->factor.dtype
                : is_divisor(node, position) || !cone_extend(cone, value))
            return false;
    }
    return true;
}

/* Of two operands, a constant is the better to try first, and else the one with fewer readers. */
static bool prefers_second(const Cone *cone, const Node *node, Linearity linearity)
{
    if (linearity.sets[0] != FIRST_OPERAND || linearity.sets[1] != SECOND_OPERAND ||
        node_input(node, 0) == NO_VALUE || node_input(node, 1) == NO_VALUE)
        return false;
    const Node *first = builder_node(cone->builder, node->operands[0]);
    const Node *second = builder_node(cone->builder, node->operands[1]);
    return second->kind == NODE_CONSTANT ||
           (first->kind != NODE_CONSTANT && second->uses < first->uses);
}

/* A node on constants alone is left to be folded first, or to stay as small as it is. */
static bool can_copy(const Cone *cone, const Node *node)
{
    if (node->uses > MOST_USES || node->scope != cone->builder->scope)
        return false;
    if (node->kind == NODE_OUTPUT)
        return node_is(builder_node(cone->builder, node->operands[0]), "Split");
    if (!is_local_call(cone->builder, node) ||
        node->operand_count > (uint32_t)__builtin_popcount(EVERY_OPERAND) ||
        (node->type->dtype != cone->factor.dtype && !node_is(node, "Split")))
        return false;
    for (uint32_t position = 0; position < node->operand_count; position++)
        if (node->operands[position] != NO_VALUE &&
            builder_node(cone->builder, node->operands[position])->kind != NODE_CONSTANT)
            return true;
    return false;
}

/* Adds a value that is no constant. On failure, the caller takes back the edges. */
static bool cone_extend(Cone *cone, Value value)
{
    const Node *node = builder_node(cone->builder, value);
    if (cone->count == MOST_EDGES || ++cone->steps > MOST_STEPS || !can_copy(cone, node))
        return false;
    bool known = edge_find(cone, value) != NULL;
    Edge *edge = &cone->edges[cone->count++];
    *edge = (Edge){value, 0, NO_VALUE};
    if (known || (cone->ends_at_pieces && piece_has_columns(cone->builder, node)))
        return true;
    Linearity linearity =
        node->kind == NODE_OUTPUT ? (Linearity){{FIRST_OPERAND}} : call_linearity(node->call);
    if ((linearity.positive && cone->factor.number < 0) || !may_distribute(cone, node))
        return false;
    uint32_t count = cone->count;
    bool second = prefers_second(cone, node, linearity);
    for (int attempt = 0; attempt < 2; attempt++, cone->count = count) {
        edge->scaled_operands = linearity.sets[attempt != second];
        if (edge->scaled_operands && extend_operands(cone, node, edge->scaled_operands))
            return true;
    }
    return false;
}

static bool cone_is_closed(const Cone *cone)
{
    for (uint32_t index = 0; index < cone->count; index++) {
        uint32_t readers = 0;
        for (uint32_t other = 0; other < cone->count; other++)
            readers += cone->edges[other].value == cone->edges[index].value;
        if (readers != builder_node(cone->builder, cone->edges[index].value)->uses)
            return false;
    }
    return true;
}

static Value build_scaled(const Cone *cone, Value value, bool inverse)
{
    Builder *builder = cone->builder;
    const Factor *factor = &cone->factor;
    const Constant *scalar = constant_of_double(builder->worker, factor->dtype, factor->number);
    Value operands[] = {value, build_constant(builder, scalar)};
    return build_op(builder, factor->divides != inverse ? "Div" : "Mul", operands, 2, NULL, 0);
}

static Value copy_scaled(Cone *cone, Value value, bool inverse);

/* Most searches fail, so a constant is read only here, once a cone is found. */
static Value copy_operand(Cone *cone, const Node *reader, uint32_t position)
{
    Value value = reader->operands[position];
    if (builder_node(cone->builder, value)->kind == NODE_CONSTANT &&
        !takes_factor(cone->builder, reader, position, cone->factor))
        return REFUSED;
    return copy_scaled(cone, value, is_divisor(reader, position));
}

static Value copy_scaled(Cone *cone, Value value, bool inverse)
{
    Builder *builder = cone->builder;
    const Node *node = builder_node(builder, value);
    Edge *edge = edge_find(cone, value);
    if (!edge || edge->scaled_operands == 0)
        return build_scaled(cone, value, inverse);
    if (edge->copy != NO_VALUE)
        return edge->copy;
    Value *operands = SCRATCH(builder->worker, Value, node->operand_count);
    for (uint32_t position = 0; position < node->operand_count; position++) {
        operands[position] = node->operands[position];
        if (edge->scaled_operands >> position & 1 && operands[position] != NO_VALUE)
            operands[position] = copy_operand(cone, node, position);
    }
    edge->copy = node->kind == NODE_OUTPUT
                     ? build_output(builder, operands[0], node->position)
                     : build_call(builder, node->call, operands, node->operand_count);
    return edge->copy;
}

/* For a Mul or a Div by a constant of one element: its factor, and its other operand. REFUSED if
 * the factor may not move. */
static Value read_factor(const Builder *builder, const Node *node, Factor *factor)
{
    bool is_second = builder_node(builder, node->operands[1])->kind == NODE_CONSTANT;
    const Type *type = builder_type(builder, node->operands[is_second]);
    if (!type->constant || tensor_count(&type->constant->tensor) != 1 ||
        !dtype_is_float(type->dtype))
        return REFUSED;
    *factor = (Factor){type->dtype, tensor_double_at(&type->constant->tensor, 0),
                       call_linearity(node->call).divides};
    return factor_may_move(factor->dtype, factor->divides ? 1 / factor->number : factor->number)
               ? node->operands[!is_second]
               : REFUSED;
}

static Datum absorb_beneath(Cone *cone, const Node *node)
{
    Value value = read_factor(cone->builder, node, &cone->factor);
    bool found = value != REFUSED && cone_extend(cone, value) && cone_is_closed(cone);
    return found ? datum_value(copy_scaled(cone, value, false)) : UNDEFINED;
}

static Datum absorb_scale(Builder *builder, const Argument *arguments)
{
    return absorb_beneath(&(Cone){builder}, arguments[0].node);
}

static Datum move_scale_to_piece(Builder *builder, const Argument *arguments)
{
    return absorb_beneath(&(Cone){builder, .ends_at_pieces = true}, arguments[0].node);
}

/* A copy of the node with other first operands. */
static Value build_with_first(Builder *builder, const Node *node, const Value *first,
                              uint32_t count)
{
    Value *operands = SCRATCH(builder->worker, Value, node->operand_count);
    for (uint32_t position = 0; position < node->operand_count; position++)
        operands[position] = position < count ? first[position] : node->operands[position];
    return build_call(builder, node->call, operands, node->operand_count);
}

/* Takes the factor from one side of a product, or from beneath the op there, to the other side. */
static Datum absorb_across(Builder *builder, const Node *product, uint32_t side)
{
    const Node *near = builder_node(builder, product->operands[side]);
    const Node *by = call_multiplies(near->call) ? near : builder_node(builder, near->operands[0]);
    Cone cone = {builder};
    Value bare = read_factor(builder, by, &cone.factor), sides[2];
    if (bare != REFUSED && is_dequantized(builder, bare))
        return UNDEFINED;
    if (bare == REFUSED || !extend_operands(&cone, product, 1U << !side) || !cone_is_closed(&cone))
        return UNDEFINED;
    for (uint32_t position = 0; position < 2; position++)
        sides[position] = position != side ? copy_operand(&cone, product, position)
                          : by == near     ? bare
                                           : build_with_first(builder, near, &bare, 1);
    return datum_value(build_with_first(builder, product, sides, 2));
}

static Datum absorb_left(Builder *builder, const Argument *arguments)
{
    return absorb_across(builder, arguments[0].node, 0);
}

static Datum absorb_right(Builder *builder, const Argument *arguments)
{
    return absorb_across(builder, arguments[0].node, 1);
}

/* has_columns(piece) */
static Datum has_columns(Builder *builder, const Argument *arguments)
{
    return datum_bool(piece_has_columns(builder, arguments[0].node));
}

/* split_scaled(piece, by) */
static Datum split_scaled(Builder *builder, const Argument *arguments)
{
    Factor factor;
    if (read_factor(builder, arguments[1].node, &factor) == REFUSED)
        return UNDEFINED;
    return datum_value(build_split_scaled(builder, arguments[0].node, factor));
}

const Helper scale_helpers[] = {
    {"absorb_scale", absorb_scale, {AS_VALUE}},
    {"absorb_scale_of_scores", absorb_scale, {AS_VALUE}},
    {"move_scale_to_piece", move_scale_to_piece, {AS_VALUE}},
    {"absorb_scale_of_left", absorb_left, {AS_VALUE}},
    {"absorb_scale_of_right", absorb_right, {AS_VALUE}},
    {"absorb_moved_scale_of_left", absorb_left, {AS_VALUE}},
    {"absorb_moved_scale_of_right", absorb_right, {AS_VALUE}},
    {"has_columns", has_columns, {AS_VALUE}},
    {"split_scaled", split_scaled, {AS_VALUE, AS_VALUE}},
    {0},
};
