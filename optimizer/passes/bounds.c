/* One pass in order. Bounds grow along a layer, and each normalization brings them back, so those
 * of a transformer stay far below the largest float. An op that is not listed here gives none. */
#include "optimizer/passes/bounds.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "optimizer/ops/infer/shapes.h"

#define SLACK 2.0      /* for the rounding of sums, and for runtimes' approximations */
#define SQUARABLE 1e13 /* the squares of any number of these add up to a float */
#define LEAST_EPSILON 1e-30

typedef struct Site {
    const Builder *builder;
    const Node *node;
    const double *bounds; /* of its operands */
} Site;

static const Node *operand(const Site *site, const Node *node, uint32_t position)
{
    Value value = node && node->kind == NODE_CALL ? node_input(node, position) : NO_VALUE;
    return value == NO_VALUE ? NULL : builder_node(site->builder, value);
}

static bool is(const Node *node, const char *op)
{
    return node && node_is(node, op);
}

/* 0 for an omitted operand. */
static double bound_at(const Site *site, uint32_t position)
{
    return node_input(site->node, position) == NO_VALUE ? 0 : site->bounds[position];
}

/* NaN unless it is a constant of one float. */
static double number_of(const Node *node)
{
    const Constant *constant = node ? node->type->constant : NULL;
    return constant && dtype_is_float(node->type->dtype) && tensor_count(&constant->tensor) == 1
               ? tensor_double_at(&constant->tensor, 0)
               : NAN;
}

/* Infinity unless the length of the last axis is a number. */
static double width_of(const Node *node)
{
    const Type *type = node->type;
    bool is_known = type->rank > 0 && dim_is_number(type->dims[type->rank - 1]);
    return is_known ? (double)type->dims[type->rank - 1].number : INFINITY;
}

static bool is_last_axis(const Node *node, int64_t axis)
{
    return axis == -1 || (axis >= 0 && axis == node->type->rank - 1);
}

static double one(const Site *site)
{
    (void)site;
    return 1;
}

static double first(const Site *site)
{
    return bound_at(site, 0);
}

/* Among the operands that are not indices or conditions. */
static double largest(const Site *site)
{
    double bound = 0;
    for (uint32_t position = 0; position < node_input_count(site->node); position++) {
        const Node *each = operand(site, site->node, position);
        if (each && !dtype_is_whole(each->type->dtype))
            bound = fmax(bound, bound_at(site, position));
    }
    return bound;
}

/* Rounding keeps order, so this needs no slack, and a mask of the lowest float can be added. */
static double sum(const Site *site)
{
    return (float)bound_at(site, 0) + (float)bound_at(site, 1);
}

static double product(const Site *site)
{
    return (float)bound_at(site, 0) * (float)bound_at(site, 1);
}

static double power(const Site *site)
{
    double exponent = number_of(operand(site, site->node, 1));
    return exponent == 2 || exponent == 3 ? SLACK * pow(first(site), exponent) : INFINITY;
}

static bool is_mean_of_rows(const Site *site, const Node *mean)
{
    const Node *axes = operand(site, mean, 1);
    const Constant *listed = axes ? axes->type->constant : NULL;
    return is(mean, "ReduceMean") && listed && tensor_count(&listed->tensor) == 1 &&
           is_last_axis(operand(site, mean, 0), (int64_t)tensor_double_at(&listed->tensor, 0));
}

/* Whether `mean` is the mean of the squares of `x` along the last axis, which it keeps. */
static bool is_mean_square(const Site *site, const Node *mean, const Node *x)
{
    const Node *square = operand(site, mean, 0);
    return is_mean_of_rows(site, mean) && call_int(mean->call, "keepdims") == 1 &&
           operand(site, square, 0) == x &&
           (is(square, "Pow") ? number_of(operand(site, square, 1)) == 2
                              : is(square, "Mul") && operand(site, square, 1) == x);
}

/* By a number, or x / sqrt(mean(x^2) + epsilon). Should the squares overflow, that gives 0. */
static double quotient(const Site *site)
{
    double dividend = first(site);
    const Node *x = operand(site, site->node, 0), *divisor = operand(site, site->node, 1);
    if (!is(divisor, "Sqrt"))
        return SLACK * dividend / fabs(number_of(divisor));
    const Node *padded = operand(site, divisor, 0);
    for (uint32_t side = 0; side < 2 && is(padded, "Add") && dividend < INFINITY; side++)
        if (number_of(operand(site, padded, !side)) >= LEAST_EPSILON &&
            is_mean_square(site, operand(site, padded, side), x))
            return SLACK * sqrt(width_of(x));
    return INFINITY;
}

static double normalized(const Site *site)
{
    const Node *x = operand(site, site->node, 0);
    const Call *call = site->node->call;
    if (first(site) > SQUARABLE || !(call_float(call, "epsilon") >= LEAST_EPSILON) ||
        call_int(call, "stash_type") != DTYPE_FLOAT || !is_last_axis(x, call_int(call, "axis")))
        return INFINITY;
    return SLACK * sqrt(width_of(x)) * bound_at(site, 1) + bound_at(site, 2);
}

/* The mean of no elements is NaN. */
static double mean(const Site *site)
{
    double width = width_of(operand(site, site->node, 0)), bound = SLACK * first(site);
    return is_mean_of_rows(site, site->node) && width > 0 && width * bound < FLT_MAX ? bound
                                                                                     : INFINITY;
}

/* The rows of attention's weights add up to 1 at most, however long they are. */
static double matrix_product(const Site *site)
{
    const Node *rows = operand(site, site->node, 0), *weights = rows;
    if (is(rows, "Where") && number_of(operand(site, rows, 1)) == 0)
        weights = operand(site, rows, 2);
    bool averages = is(weights, "Softmax") && weights->type == rows->type &&
                    is_last_axis(weights, call_int(weights->call, "axis"));
    return SLACK * (averages ? 1 : width_of(rows)) * first(site) * bound_at(site, 1);
}

/* A runtime may apply the factors last, so one below 1 lowers nothing. */
static double gemm(const Site *site)
{
    const Call *call = site->node->call;
    double alpha = call_float(call, "alpha"), beta = call_float(call, "beta");
    if (call_int(call, "transA") || !(fabs(alpha) <= 1 && fabs(beta) <= 1))
        return INFINITY;
    return matrix_product(site) + SLACK * bound_at(site, 2);
}

static double rotation(const Site *site)
{
    return SLACK * first(site) * fmax(1, bound_at(site, 1) + bound_at(site, 2));
}

typedef struct BoundRule {
    const char *op;
    double (*bound)(const Site *site);
} BoundRule;

static int compare_ops(const void *name, const void *rule)
{
    return strcmp(name, ((const BoundRule *)rule)->op);
}

/* In the order of `strcmp`. Each takes for granted that all float operands have a bound. */
static const BoundRule rules[] = {
    {"Add", sum},
    {"Cast", first},
    {"Cos", one},
    {"Erf", one},
    {"Gelu", first},
    {"Gemm", gemm},
    {"LayerNormalization", normalized},
    {"MatMul", matrix_product},
    {"Mul", product},
    {"Neg", first},
    {"Pow", power},
    {"RMSNormalization", normalized},
    {"ReduceMean", mean},
    {"Relu", first},
    {"RotaryEmbedding", rotation},
    {"Sigmoid", one},
    {"Sin", one},
    {"Softmax", one},
    {"Sub", sum},
    {"Tanh", one},
    {"Where", largest},
};

/* Where(IsNaN(p), 0, p) of a Softmax has no NaN, whatever the scores. */
static bool is_guarded_softmax(const Site *site)
{
    const Node *test = operand(site, site->node, 0), *kept = operand(site, site->node, 2);
    return is(site->node, "Where") && is(test, "IsNaN") && operand(site, test, 0) == kept &&
           is(kept, "Softmax") && number_of(operand(site, site->node, 1)) == 0;
}

double bound_of_call(const Builder *builder, const Node *node, const double *bounds)
{
    const Site *site = &(Site){builder, node, bounds};
    if (is_guarded_softmax(site))
        return 1;
    if (!node->call->op || node->call->op->domain || node->call->stranded)
        return INFINITY;
    if (is(node, "Div")) /* its divisor needs no bound */
        return quotient(site);
    double bound = largest(site);
    if (bound == INFINITY || call_has(node->call, OP_MOVES | OP_RESHAPES))
        return bound;
    size_t count = node->call->output_count == 1 ? COUNT_OF(rules) : 0;
    const BoundRule *rule = bsearch(node->call->op->name, rules, count, sizeof *rules, compare_ops);
    return rule ? rule->bound(site) : INFINITY;
}

double bound_of_integers(Dtype dtype)
{
    return dtype == DTYPE_BOOL ? 1 : ldexp(1, dtype_facts(dtype)->bits);
}

static double bound_of(const Builder *builder, const float *bounds, const Node *node,
                       const Extent *extent)
{
    Dtype dtype = node->type->dtype;
    if (dtype_is_whole(dtype))
        return bound_of_integers(dtype);
    if (node->uses == 0 || (dtype != DTYPE_FLOAT && node->type->kind != TYPE_TUPLE))
        return INFINITY;
    if (node->kind == NODE_CONSTANT && !extent)
        return isinf(number_of(node)) ? INFINITY : 1;
    if (node->kind == NODE_CONSTANT)
        return extent->has_others ? INFINITY : extent->peak;
    if (node->kind != NODE_CALL)
        return node->kind == NODE_OUTPUT ? bounds[node->operands[0]] : INFINITY;
    ScratchMark mark = scratch_mark(builder->worker);
    double *of_operands = SCRATCH(builder->worker, double, node->operand_count);
    for (uint32_t at = 0; at < node->operand_count; at++)
        of_operands[at] = node->operands[at] == NO_VALUE ? 0 : bounds[node->operands[at]];
    double bound = bound_of_call(builder, node, of_operands);
    scratch_reset(builder->worker, mark);
    return bound;
}

FloatBounds bounds_start(Worker *worker, const Graph *graph, bool reads_weights)
{
    return (FloatBounds){BLOCK(worker, float, graph->count),
                         reads_weights ? extents_find(worker, graph, DTYPE_FLOAT) : NULL};
}

void bounds_extend(Worker *worker, const Graph *graph, FloatBounds *bounds, Value end)
{
    Builder builder = {.worker = worker, .graph = graph};
    for (Value value = bounds->count; value < end; value = ++bounds->count) {
        double bound = bound_of(&builder, bounds->at, &graph->nodes[value],
                                bounds->extents ? &bounds->extents[value] : NULL);
        bounds->at[value] = bound <= FLT_MAX ? (float)bound : INFINITY;
    }
}

void bounds_free(FloatBounds *bounds)
{
    block_free(bounds->at);
    block_free(bounds->extents);
}
