/* Each question walks a bounded number of nodes below the mask, and answers safely beyond them. */
#include "optimizer/passes/attention/mask.h"

#include <assert.h>
#include <float.h>
#include <math.h>

#include "optimizer/ops/arrays/convert.h"
#include "optimizer/passes/bounds.h"

enum { DEEPEST = 10, MOST_NODES = 96, LARGEST_READ = 1 << 24 /* elements */ };

bool number_hides(Dtype dtype, double number)
{
    return number <= fmax(-1e9, -dtype_largest(dtype));
}

/* The tensor of a constant that is small enough to read; else NULL. */
static const Tensor *readable(Builder *builder, const Node *node)
{
    const Constant *constant = node_constant(node);
    if (!constant || tensor_count(&constant->tensor) > LARGEST_READ ||
        dtype_facts(constant->tensor.dtype)->class_ == CLASS_OTHER)
        return NULL;
    return &constant_computed(builder->worker, constant)->tensor;
}

/* --- Bounds */

typedef struct Bounds {
    double least, greatest; /* a NaN counts as plus infinity */
} Bounds;

static Bounds bounds_of_dtype(Dtype dtype)
{
    double largest = dtype_is_whole(dtype) ? bound_of_integers(dtype) : INFINITY;
    return (Bounds){dtype == DTYPE_BOOL ? 0 : -largest, largest};
}

static Bounds including(Bounds bounds, double number)
{
    number = isnan(number) ? INFINITY : number;
    return (Bounds){number < bounds.least ? number : bounds.least,
                    number > bounds.greatest ? number : bounds.greatest};
}

static Bounds bounds_of_tensor(const Tensor *tensor)
{
    Bounds bounds = {0, 0};
    double numbers[256];
    for (size_t at = 0, count = tensor_count(tensor); at < count; at += COUNT_OF(numbers)) {
        size_t run = count - at < COUNT_OF(numbers) ? count - at : COUNT_OF(numbers);
        doubles_load(tensor->dtype, (const char *)tensor->data + at * dtype_size(tensor->dtype),
                     run, numbers);
        for (size_t index = 0; index < run; index++)
            bounds = including(bounds, numbers[index]);
    }
    return bounds;
}

static Bounds bounds_of_arithmetic(const Node *node, Bounds a, Bounds b)
{
    if (node_is(node, "Add"))
        return (Bounds){a.least + b.least, a.greatest + b.greatest};
    if (node_is(node, "Sub"))
        return (Bounds){a.least - b.greatest, a.greatest - b.least};
    Bounds bounds = including(including((Bounds){0, 0}, a.least * b.least), a.least * b.greatest);
    return including(including(bounds, a.greatest * b.least), a.greatest * b.greatest);
}

/* They always include 0, which spares the cases of padding and of empty tensors. */
static Bounds bounds_of(Builder *builder, Value value, uint32_t *steps)
{
    const Node *node = builder_node(builder, value);
    Dtype dtype = node->type->dtype;
    const Tensor *tensor = readable(builder, node);
    double number;
    if (tensor)
        return bounds_of_tensor(tensor);
    if (!dtype_is_float(dtype) || !is_local_call(builder, node) || ++*steps > MOST_NODES)
        return bounds_of_dtype(dtype);
    if (uniform_number(builder, value, &number))
        return including((Bounds){0, 0}, number);
    Bounds bounds = {0, 0};
    if (node_is(node, "Add") || node_is(node, "Sub") || node_is(node, "Mul")) {
        Bounds first = bounds_of(builder, node->operands[0], steps);
        bounds = bounds_of_arithmetic(node, first, bounds_of(builder, node->operands[1], steps));
    } else if (node_is(node, "Cast") || node_is(node, "Trilu")) {
        bounds = bounds_of(builder, node->operands[0], steps);
    } else if (call_has(node->call, OP_MOVES | OP_RESHAPES) || node_is(node, "Where")) {
        for (uint32_t at = 0; at < node->operand_count; at++) {
            Value operand = node->operands[at];
            Dtype own = operand == NO_VALUE ? DTYPE_BOOL : builder_type(builder, operand)->dtype;
            if (own != dtype && own != DTYPE_UNKNOWN)
                continue;
            Bounds part = bounds_of(builder, operand, steps);
            bounds = including(including(bounds, part.least), part.greatest);
        }
    } else {
        return bounds_of_dtype(dtype);
    }
    double overflow = dtype_largest(dtype) * (1 + 0x1p-26); /* less than rounds to infinity */
    return (Bounds){bounds.least < -overflow ? -INFINITY : bounds.least,
                    bounds.greatest > overflow ? INFINITY : bounds.greatest};
}

static double least_of(Builder *builder, Value value)
{
    return bounds_of(builder, value, &(uint32_t){0}).least;
}

/* --- Causal masks */

/* A value that is `seen` where key <= query + shift, and `unseen` elsewhere. */
typedef struct Triangle {
    Dim queries, keys, shift;
    double seen, unseen;
} Triangle;

/* Whether the elements count up by one from `first`, in their order. */
static bool counts_up(Builder *builder, Value value, Dim *first, uint32_t depth)
{
    const Node *node = builder_node(builder, value);
    if (depth > DEEPEST || !is_local_call(builder, node) || node->type->dtype != DTYPE_INT64)
        return false;
    if (node_is(node, "Range")) {
        *first = sole_element(builder_type(builder, node->operands[0]));
        return dim_is(sole_element(builder_type(builder, node->operands[2])), 1);
    }
    if (only_reshapes(builder, node))
        return counts_up(builder, node->operands[0], first, depth + 1);
    for (uint32_t side = 0; node_is(node, "Add") && side < 2; side++) {
        Dim term = sole_element(builder_type(builder, node->operands[!side]));
        if (dim_is_known(term) && counts_up(builder, node->operands[side], first, depth + 1)) {
            *first = dim_add(builder->worker, *first, term);
            return true;
        }
    }
    return false;
}

static bool numbers_axis(Builder *builder, Value value, int64_t axis, Dim length, Dim *first)
{
    const Type *type = builder_type(builder, value);
    return dim_equal(dim_at(type, axis), length) &&
           dim_equal(type_count(builder->worker, type), length) &&
           counts_up(builder, value, first, 0);
}

static bool comparison_is_triangle(Builder *builder, const Node *node, Triangle *triangle)
{
    bool is_less = node_is(node, "Less") || node_is(node, "LessOrEqual");
    bool is_strict = node_is(node, "Less") || node_is(node, "Greater");
    if (!is_less && !is_strict && !node_is(node, "GreaterOrEqual"))
        return false;
    for (uint32_t side = 0; side < 2; side++) {
        Dim key, query;
        if (!numbers_axis(builder, node->operands[side], -1, triangle->keys, &key) ||
            !numbers_axis(builder, node->operands[!side], -2, triangle->queries, &query))
            continue;
        bool holds_for_early_keys = is_less == (side == 0);
        triangle->seen = holds_for_early_keys;
        triangle->unseen = !holds_for_early_keys;
        key = dim_add(builder->worker, key, dim_of(is_strict == holds_for_early_keys));
        return dim_equal(dim_sub(builder->worker, query, key), triangle->shift);
    }
    return false;
}

static bool tensor_is_triangle(const Tensor *tensor, Triangle *triangle)
{
    int64_t keys = triangle->keys.number, count = (int64_t)tensor_count(tensor);
    if (count == 0)
        return false;
    triangle->seen = tensor_double_at(tensor, 0);
    triangle->unseen = tensor_double_at(tensor, (size_t)keys - 1);
    for (int64_t row = 0; row < count / keys; row++) {
        int64_t last_seen = row % triangle->queries.number + triangle->shift.number;
        for (int64_t key = 0; key < keys; key++)
            if (tensor_double_at(tensor, (size_t)(row * keys + key)) !=
                (key <= last_seen ? triangle->seen : triangle->unseen))
                return false;
    }
    return true;
}

static bool trilu_is_triangle(Builder *builder, const Node *node, Triangle *triangle)
{
    bool upper = call_int(node->call, "upper");
    Value given = node_input(node, 1);
    Dim diagonal = given == NO_VALUE ? dim_of(0) : sole_element(builder_type(builder, given));
    triangle->seen = triangle->unseen = 0;
    return uniform_number(builder, node->operands[0],
                          upper ? &triangle->unseen : &triangle->seen) &&
           dim_equal(dim_sub(builder->worker, diagonal, dim_of(upper)), triangle->shift);
}

/* What an elementwise op makes of one side of a triangle, which is its first operand. */
static bool map_side(Builder *builder, const Node *node, double *side)
{
    double number;
    if (node_is(node, "Where"))
        return uniform_number(builder, node->operands[*side ? 1 : 2], side);
    if (node_is(node, "Not"))
        *side = !*side;
    else if (node_is(node, "Equal") && uniform_number(builder, node->operands[1], &number))
        *side = *side == number;
    else if (node_is(node, "Cast"))
        return *side == 0 || *side == 1;
    else
        return node_is(node, "Expand") || only_reshapes(builder, node);
    return true;
}

static bool is_triangle(Builder *builder, Value value, Triangle *triangle, uint32_t depth)
{
    const Node *node = builder_node(builder, value);
    if (depth > DEEPEST || !dim_equal(dim_at(node->type, -2), triangle->queries) ||
        !dim_equal(dim_at(node->type, -1), triangle->keys))
        return false;
    const Tensor *tensor = readable(builder, node);
    if (tensor)
        return tensor_is_triangle(tensor, triangle);
    if (!is_local_call(builder, node) || node->operand_count == 0)
        return false;
    if (node_is(node, "Trilu"))
        return trilu_is_triangle(builder, node, triangle);
    return comparison_is_triangle(builder, node, triangle) ||
           (is_triangle(builder, node->operands[0], triangle, depth + 1) &&
            map_side(builder, node, &triangle->seen) && map_side(builder, node, &triangle->unseen));
}

static Triangle triangle_for(Builder *builder, const Type *type)
{
    Dim queries = dim_at(type, -2), keys = dim_at(type, -1);
    return (Triangle){queries, keys, dim_sub(builder->worker, keys, queries)};
}

bool mask_is_causal(Builder *builder, Value mask)
{
    const Type *type = builder_type(builder, mask);
    Triangle triangle = triangle_for(builder, type);
    if (dim_least(triangle.shift) < 0 || !is_triangle(builder, mask, &triangle, 0))
        return false;
    return type->dtype == DTYPE_BOOL
               ? triangle.seen && !triangle.unseen
               : triangle.seen == 0 && number_hides(type->dtype, triangle.unseen);
}

/* It looks for a part that tells queries and keys apart by their places, or that the caller gives.
 */
bool mask_may_be_causal(Builder *builder, Value mask)
{
    Value queue[MOST_NODES] = {mask};
    for (uint32_t next = 0, count = 1; next < count; next++) {
        const Node *node = builder_node(builder, queue[next]);
        Triangle triangle = triangle_for(builder, node->type);
        if (node->type->rank < 2 || dim_is(triangle.queries, 1) || dim_is(triangle.keys, 1))
            continue;
        if ((node->kind == NODE_PARAMETER && node->type->rank > 2) || node_is(node, "Trilu") ||
            is_triangle(builder, queue[next], &triangle, 0))
            return true;
        if (!is_local_call(builder, node))
            continue;
        for (uint32_t at = 0; at < node->operand_count && count < MOST_NODES; at++)
            if (node->operands[at] != NO_VALUE)
                queue[count++] = node->operands[at];
    }
    return false;
}

double mask_greatest(Builder *builder, Value mask)
{
    return bounds_of(builder, mask, &(uint32_t){0}).greatest;
}

bool mask_may_hide_keys(Builder *builder, Value mask)
{
    return least_of(builder, mask) < -1e6;
}

bool mask_may_hide_rows(Builder *builder, Value mask)
{
    return least_of(builder, mask) == -INFINITY && !mask_is_causal(builder, mask);
}

/* --- The standard's mask */

/* A row of the lowest float drowns the scores, so a Softmax weighs all keys alike. ONNX Runtime's
 * Attention gives zeros for it. The next number drowns them as well, and is not singled out. */
static Value build_raised(Builder *builder, Value mask, uint32_t depth)
{
    const Node *node = builder_node(builder, mask);
    Dtype dtype = node->type->dtype;
    assert(dtype == DTYPE_FLOAT);
    double lowest = -FLT_MAX, least = least_of(builder, mask), number;
    if (least > lowest / 2)
        return mask;
    Value raised = build_number(builder, dtype, nextafterf(-FLT_MAX, 0));
    if (sole_number(builder, mask, &number))
        return number == lowest ? BUILD(builder, "Max", mask, raised) : mask;
    bool is_where = local_op(builder, mask, "Where");
    if (depth < DEEPEST && (is_where || local_op(builder, mask, "Expand"))) {
        Value operands[3];
        bool changes = false;
        for (uint32_t at = 0; at < node->operand_count; at++) {
            operands[at] = node->operands[at];
            if (is_where == (at > 0))
                operands[at] = build_raised(builder, operands[at], depth + 1);
            changes |= operands[at] != node->operands[at];
        }
        return changes ? build_call(builder, node->call, operands, node->operand_count) : mask;
    }
    if (least > -INFINITY)
        return BUILD(builder, "Max", mask, raised);
    Value is_lowest = BUILD(builder, "Equal", mask, build_number(builder, dtype, lowest));
    return BUILD(builder, "Where", is_lowest, raised, mask);
}

/* A row of the lowest float16 drowns the scores only if their sum is rounded. ONNX Runtime does
 * that within Attention, but not between two ops. A Softmax ignores what all keys of a row have in
 * common, so that is taken away, and nothing is left to round. */
static Value build_levelled(Builder *builder, Value mask)
{
    enum { HARMLESS = -16 };
    if (least_of(builder, mask) >= HARMLESS || mask_is_causal(builder, mask))
        return mask;
    Value greatest = BUILD(builder, "ReduceMax", mask, build_ints(builder, &(int64_t){-1}, 1));
    Value lowest = build_number(builder, DTYPE_FLOAT16, -dtype_largest(DTYPE_FLOAT16));
    Value common =
        BUILD(builder, "Clip", greatest, lowest, build_number(builder, DTYPE_FLOAT16, 0));
    return BUILD(builder, "Sub", mask, common);
}

Value build_standard_mask(Builder *builder, Value mask, bool gives_zeros)
{
    Dtype dtype = builder_type(builder, mask)->dtype;
    Value raised = dtype == DTYPE_FLOAT     ? build_raised(builder, mask, 0)
                   : dtype == DTYPE_FLOAT16 ? build_levelled(builder, mask)
                                            : mask;
    if (gives_zeros || !mask_may_hide_rows(builder, mask))
        return raised;
    /* Attention gives zeros for a row of minus infinity, and NaN for one of plus infinity. */
    Value greatest = BUILD(builder, "ReduceMax", raised, build_ints(builder, &(int64_t){-1}, 1));
    Value hidden = BUILD(builder, "Equal", greatest, build_number(builder, dtype, -INFINITY));
    return BUILD(builder, "Where", hidden, build_number(builder, dtype, INFINITY), raised);
}
