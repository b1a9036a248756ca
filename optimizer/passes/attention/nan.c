/* Queries, keys and values are traced down to the tokens: the rows that the values' projection
 * reads. On the way, no op may mix tokens, and all else that they read must be finite. */
#include "optimizer/passes/attention/nan.h"

#include <float.h>
#include <math.h>

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/passes/attention/mask.h"
#include "optimizer/passes/bounds.h"
#include "optimizer/passes/precision/extents.h"

enum { MOST_STEPS = 256, MOST_WEIGHTS = 1 << 22 /* of a tensor that is read */ };

#define LARGEST_SCORE 1e30 /* leaves the lowest float finite, and hiding, when added to it */

typedef struct Tracer {
    Builder *builder;
    Value tokens;
    bool reads_weights; /* else they and the tokens count as 1 */
    uint32_t steps;
} Tracer;

typedef struct Trace {
    double bound; /* of its elements, apart from those of spoiled tokens; infinity if unproved */
    bool has_tokens;
    uint32_t axes; /* a bit for each that counts the tokens, which are in order. None has dim 1 */
} Trace;

static const Trace UNPROVED = {INFINITY};

static bool is_projection(const Builder *builder, const Node *node)
{
    return (node_is(node, "MatMul") ||
            (node_is(node, "Gemm") && !call_int(node->call, "transA"))) &&
           builder_type(builder, node->operands[1])->rank == 2;
}

/* Each op on the way keeps an element that is not finite so. NO_VALUE if there is no projection. */
static Value find_tokens(const Builder *builder, Value values)
{
    const Node *node = builder_node(builder, values);
    for (uint32_t steps = 0; steps < MOST_STEPS; steps++) {
        if (node->kind == NODE_OUTPUT)
            node = builder_node(builder, node->operands[0]);
        if (!is_local_call(builder, node) || node_is(node, "Concat"))
            break;
        if (is_projection(builder, node))
            return node->operands[0];
        bool is_affine = call_adds(node->call) || node_is(node, "Mul");
        if (!is_affine && !call_has(node->call, OP_MOVES | OP_RESHAPES))
            break;
        uint32_t side = is_affine && node->operand_count == 2 &&
                        builder_node(builder, node->operands[0])->kind == NODE_CONSTANT;
        node = builder_node(builder, node->operands[side]);
    }
    return NO_VALUE;
}

/* --- Where an op puts the tokens. Each returns false if it may mix them, or move them about. */

/* Each run of axes, of tokens or of others, must become whole axes. */
static bool follow_reshape(Worker *worker, const Type *from, const Type *to, uint32_t *axes)
{
    uint32_t before = *axes;
    *axes = 0;
    for (int32_t axis = 0, next = 0; axis < from->rank;) {
        while (axis < from->rank && dim_is(from->dims[axis], 1))
            axis++;
        uint32_t is_tokens = before >> axis & 1;
        Dim wanted = dim_of(1), taken = dim_of(1);
        while (axis < from->rank &&
               ((before >> axis & 1) == is_tokens || dim_is(from->dims[axis], 1)))
            wanted = dim_mul(worker, wanted, from->dims[axis++]);
        for (; !dim_equal(taken, wanted); next++) {
            if (next >= to->rank)
                return false;
            taken = dim_mul(worker, taken, to->dims[next]);
            *axes |= (is_tokens && !dim_is(to->dims[next], 1)) << next;
        }
    }
    return true;
}

static bool follow_transpose(const int64_t *order, int32_t rank, uint32_t *axes)
{
    uint32_t left = *axes;
    *axes = 0;
    for (int32_t axis = 0; axis < rank; axis++) {
        uint32_t bit = 1U << order[axis];
        if (left & bit && left & (bit - 1))
            return false;
        *axes |= (left & bit ? 1U : 0) << axis;
        left &= ~bit;
    }
    return true;
}

static bool steps_forwards(const Builder *builder, const Node *slice)
{
    Value steps = node_input(slice, 4);
    const Constant *constant = steps == NO_VALUE ? NULL : builder_type(builder, steps)->constant;
    for (size_t at = 0; constant && at < tensor_count(&constant->tensor); at++)
        if (tensor_int_at(&constant->tensor, at) < 0)
            return false;
    return steps == NO_VALUE || constant;
}

/* The first axis of an operand that the op may combine or reorder, and how many. Ops that only cut
 * or join have none, since the dims show where they do. */
static bool find_mixed(const Builder *builder, const Node *node, uint32_t position, int64_t *first,
                       int32_t *count)
{
    int32_t rank = builder_type(builder, node->operands[position])->rank;
    *first = *count = 0;
    if (call_along(node->call) == ALONG_NO_AXIS || node_is(node, "Concat") ||
        node_is(node, "Split") || node_is(node, "Expand"))
        return true;
    if (position > 0 || node_is(node, "Slice"))
        return position == 0 && steps_forwards(builder, node);
    bool is_norm = call_along(node->call) == ALONG_FROM_AXIS;
    bool has_axis = is_norm || node_is(node, "Gather");
    *first = has_axis ? call_int(node->call, "axis") : -1;
    if (!axis_normalize(first, rank))
        return false;
    *count = is_norm ? rank - (int32_t)*first : 1;
    return has_axis || is_projection(builder, node) || node_is(node, "RotaryEmbedding");
}

static bool follow(const Builder *builder, const Node *node, uint32_t position, const Type *to,
                   uint32_t *axes)
{
    const Type *from = builder_type(builder, node->operands[position]);
    int64_t order[MAX_RANK], first;
    int32_t count;
    if (from->rank < 0 || to->rank < 0)
        return false;
    if (transpose_order(builder, node, order))
        return follow_transpose(order, to->rank, axes);
    if (call_has(node->call, OP_RESHAPES))
        return follow_reshape(builder->worker, from, to, axes);
    if (!find_mixed(builder, node, position, &first, &count))
        return false;
    uint32_t before = *axes;
    *axes = 0;
    for (int32_t axis = 0; axis < from->rank; axis++) {
        if (!(before >> axis & 1))
            continue;
        int32_t place = axis < first ? axis : axis + to->rank - from->rank;
        if ((axis >= first && axis < first + count) || place < 0 ||
            !dim_equal(from->dims[axis], dim_at(to, place)))
            return false;
        *axes |= 1U << place;
    }
    return true;
}

/* --- Tracing */

static double bound_of_constant(const Tracer *tracer, const Constant *constant)
{
    size_t count = tensor_count(&constant->tensor);
    if (count == 0 || (count > 1 && !tracer->reads_weights))
        return 1;
    if (count > MOST_WEIGHTS || !dtype_computes_in_float(constant->tensor.dtype))
        return INFINITY;
    Extent extent = extent_of_tensor(tracer->builder->worker, &constant->tensor);
    return extent.has_others ? INFINITY : extent.peak;
}

/* A norm's result is small, or else spoiled, whatever it reads. */
static double bound_of_tokens(const Tracer *tracer)
{
    Builder *builder = tracer->builder;
    const Node *norm = builder_node(builder, tracer->tokens);
    while (only_reshapes(builder, norm))
        norm = builder_node(builder, norm->operands[0]);
    if (!is_local_call(builder, norm) || call_along(norm->call) != ALONG_FROM_AXIS)
        return INFINITY;
    double bounds[3] = {0};
    for (uint32_t at = 1; at < COUNT_OF(bounds) && node_input(norm, at) != NO_VALUE; at++) {
        const Constant *constant = node_constant(builder_node(builder, norm->operands[at]));
        bounds[at] = constant ? bound_of_constant(tracer, constant) : INFINITY;
    }
    return bound_of_call(builder, norm, bounds);
}

static Trace trace(Tracer *tracer, Value value)
{
    Builder *builder = tracer->builder;
    const Node *node = builder_node(builder, value);
    const Type *type = node->type;
    if (value == tracer->tokens) {
        Trace own = {tracer->reads_weights ? bound_of_tokens(tracer) : 1, true};
        for (int32_t axis = 0; axis < type->rank - 1; axis++)
            own.axes |= (uint32_t)!dim_is(type->dims[axis], 1) << axis;
        return own;
    }
    if (dtype_is_whole(type->dtype))
        return (Trace){bound_of_integers(type->dtype)};
    if (node->kind == NODE_CONSTANT)
        return (Trace){bound_of_constant(tracer, node->constant)};
    if (node->kind == NODE_OUTPUT && node_is(builder_node(builder, node->operands[0]), "Split"))
        node = builder_node(builder, node->operands[0]);
    if (!is_local_call(builder, node) || ++tracer->steps > MOST_STEPS ||
        dtype_largest(type->dtype) < LARGEST_SCORE)
        return UNPROVED;
    Trace result = {0};
    double *bounds = SCRATCH(builder->worker, double, node_input_count(node));
    for (uint32_t at = 0; at < node_input_count(node); at++) {
        Trace own = node->operands[at] == NO_VALUE ? (Trace){0} : trace(tracer, node->operands[at]);
        if ((bounds[at] = own.bound) == INFINITY)
            return UNPROVED;
        if (!own.has_tokens)
            continue;
        if (!follow(builder, node, at, type, &own.axes) ||
            (result.has_tokens && own.axes != result.axes))
            return UNPROVED;
        result = own;
    }
    result.bound = bound_of_call(builder, node, bounds);
    return result.bound <= FLT_MAX ? result : UNPROVED;
}

/* Whether the tokens lie alike in both, each in a row of its own. */
static bool lie_alike(const Type *type, Trace own, const Type *of_values, Trace values)
{
    bool alike = own.bound < INFINITY && own.has_tokens && own.axes == values.axes;
    for (int32_t axis = 0; axis < 4; axis++)
        if (own.axes >> axis & 1)
            alike &= axis < 3 && dim_equal(dim_at(type, axis), dim_at(of_values, axis));
    return alike;
}

bool nan_spreads(Builder *builder, const Block *block)
{
    const Type *queries = builder_type(builder, block->queries);
    const Type *values = builder_type(builder, block->values);
    Tracer tracer = {builder, find_tokens(builder, block->values)};
    if (tracer.tokens == NO_VALUE)
        return false;
    Trace of_values = trace(&tracer, block->values);
    if (of_values.bound == INFINITY || !of_values.has_tokens)
        return false;
    tracer.reads_weights = block->is_guarded;
    Trace of_queries = trace(&tracer, block->queries), of_keys = trace(&tracer, block->keys);
    if (!lie_alike(queries, of_queries, values, of_values) ||
        !lie_alike(builder_type(builder, block->keys), of_keys, values, of_values))
        return false;
    Dim width = dim_at(queries, 3);
    double score = (double)width.number * of_queries.bound * of_keys.bound * fmax(block->scale, 1);
    return !block->is_guarded ||
           (dim_is_number(width) && score < LARGEST_SCORE &&
            (block->mask == NO_VALUE || mask_greatest(builder, block->mask) < LARGEST_SCORE));
}

/* The guard makes the row's weights 0. Those times the values are 0, or NaN in a column that is not
 * finite, where any row would be spoiled. */
Value build_guarded(Builder *builder, const Block *block, Value result)
{
    const Type *values = builder_type(builder, block->values);
    int64_t heads = dim_at(builder_type(builder, block->queries), 1).number;
    int64_t groups = dim_at(values, 1).number;
    Value means =
        BUILD(builder, "ReduceMean", block->values, build_ints(builder, &(int64_t){2}, 1));
    Value zeros = BUILD(builder, "Mul", means, build_number(builder, values->dtype, 0));
    if (groups > 1 && groups < heads) {
        int64_t *group_of = SCRATCH(builder->worker, int64_t, heads);
        for (int64_t head = 0; head < heads; head++)
            group_of[head] = head / (heads / groups);
        Value operands[] = {zeros, build_ints(builder, group_of, (uint32_t)heads)};
        zeros = build_with_int(builder, "Gather", operands, 2, "axis", 1);
    }
    return BUILD(builder, "Where", BUILD(builder, "IsNaN", result), zeros, result);
}
