/* The walk goes down from the second product, and follows the axis of the keys. It backtracks where
 * either operand of a node could be the scores, within a fixed number of steps. */
#include "optimizer/passes/attention/chain.h"

#include "optimizer/ops/nn/einsum.h"

enum { MOST_STEPS = 256, NEAR = 24 };

static bool matmul_read(const Type *const *types, Product *product)
{
    int32_t rank = product->rank;
    for (int side = 0; side < 2; side++) {
        int32_t lacking = rank - types[side]->rank;
        if (types[side]->rank < 2 || lacking < 0)
            return false;
        for (int32_t axis = 0; axis < rank; axis++)
            product->axes[side][axis] = axis < lacking ? -1 : axis - lacking;
        product->axes[side][rank - 1 - side] = -1;
        product->summed[side] = types[side]->rank - 1 - side;
    }
    return true;
}

static bool einsum_read(Worker *worker, const Type *const *types, Product *product)
{
    const Ints *labels = einsum_labels(worker, product->node->call, types, 2);
    if (!labels)
        return false;
    for (int side = 0; side < 2; side++) {
        product->summed[side] = -1;
        memset(product->axes[side], 0xFF, sizeof product->axes[side]);
        for (int32_t axis = 0; axis < types[side]->rank; axis++) {
            int32_t *place = &product->summed[side];
            for (uint32_t kept = 0; kept < labels[2].count; kept++)
                if (labels[2].at[kept] == labels[side].at[axis])
                    place = &product->axes[side][kept];
            if (*place >= 0)
                return false;
            *place = axis;
        }
        if (product->summed[side] < 0)
            return false;
    }
    return labels[0].at[product->summed[0]] == labels[1].at[product->summed[1]] &&
           dim_equal(types[0]->dims[product->summed[0]], types[1]->dims[product->summed[1]]);
}

static bool is_product(const Builder *builder, const Node *node)
{
    return (node_is(node, "MatMul") || node_is(node, "Einsum")) && is_local_call(builder, node) &&
           node->operand_count == 2;
}

static bool product_read(const Builder *builder, const Node *node, Product *product)
{
    if (!is_product(builder, node) || node->type->rank < 2)
        return false;
    const Type *types[] = {builder_type(builder, node->operands[0]),
                           builder_type(builder, node->operands[1])};
    product->node = node;
    memcpy(product->operands, node->operands, sizeof product->operands);
    product->rank = node->type->rank;
    return node_is(node, "MatMul") ? matmul_read(types, product)
                                   : einsum_read(builder->worker, types, product);
}

typedef struct Walk {
    Builder *builder;
    Chain *chain;
    uint32_t steps;
    const char *obstacle; /* the one that was met furthest down */
    uint32_t obstacle_depth;
} Walk;

/* A place on the chain. */
typedef struct Place {
    Value value;
    int32_t key_axis; /* counted from the end, so that broadcasting keeps it */
    uint32_t readers; /* that the links above account for */
    bool is_scores;   /* it lies below the Softmax */
} Place;

static bool stop(Walk *walk, const char *obstacle)
{
    if (!walk->obstacle || walk->chain->count > walk->obstacle_depth) {
        walk->obstacle = obstacle;
        walk->obstacle_depth = walk->chain->count;
    }
    return false;
}

static bool descend(Walk *walk, Place place);

static bool follow(Walk *walk, Place below, Link link)
{
    Chain *chain = walk->chain;
    if (chain->count == LONGEST_CHAIN || ++walk->steps > MOST_STEPS)
        return stop(walk, "too many nodes lie between its products");
    below.value = link.node->operands[link.position];
    below.readers = link.kind == LINK_NAN_GUARD || link.kind == LINK_SHIFT ? 2 : 1;
    chain->links[chain->count++] = link;
    if (descend(walk, below))
        return true;
    chain->count--;
    return false;
}

/* Through either of two operands, of which the first is at `position`. */
static bool follow_either(Walk *walk, Place place, LinkKind kind, const Node *node,
                          uint32_t position)
{
    for (uint32_t turn = 0; turn < 2; turn++) {
        Link link = {kind, node, position + turn, node->operands[position + 1 - turn]};
        if (!node_constant(builder_node(walk->builder, node->operands[link.position])) &&
            follow(walk, place, link))
            return true;
    }
    return false;
}

static bool is_nan_guard(Builder *builder, const Node *where)
{
    const Node *test = local_op(builder, where->operands[0], "IsNaN");
    double number;
    return test && test->uses == 1 && test->operands[0] == where->operands[2] &&
           sole_number(builder, where->operands[1], &number) && number == 0;
}

static bool is_shift(Builder *builder, const Node *sub, int32_t key_axis)
{
    const Node *greatest = local_op(builder, sub->operands[1], "ReduceMax");
    Ints axes;
    return greatest && greatest->uses == 1 && greatest->operands[0] == sub->operands[0] &&
           call_int(greatest->call, "keepdims") && node_input(greatest, 1) != NO_VALUE &&
           type_ints(builder->worker, builder_type(builder, greatest->operands[1]), &axes) &&
           axes.count == 1 && (axes.at[0] == key_axis || axes.at[0] == key_axis + sub->type->rank);
}

static bool reach_scores(Walk *walk, Place place)
{
    Chain *chain = walk->chain;
    Product *scores = &chain->scores;
    chain->key_axis = scores->rank + place.key_axis;
    chain->key_side = scores->axes[1][chain->key_axis] >= 0;
    if (scores->axes[!chain->key_side][chain->key_axis] >= 0 ||
        node_constant(builder_node(walk->builder, scores->node->operands[chain->key_side])))
        return stop(walk, "its Softmax does not run along keys");
    return true;
}

static bool descend_scores(Walk *walk, Place place, const Node *node)
{
    Builder *builder = walk->builder;
    if (product_read(builder, node, &walk->chain->scores))
        return reach_scores(walk, place);
    if (node_is(node, "Add") || node_is(node, "Mul"))
        return follow_either(walk, place, node_is(node, "Add") ? LINK_ADD : LINK_MUL, node, 0);
    if (node_is(node, "Max") && node->operand_count == 2)
        return follow_either(walk, place, LINK_MAX, node, 0);
    Link link = {LINK_TANH, node, 0, node_input(node, 1)};
    if (node_is(node, "Sub"))
        link.kind = is_shift(builder, node, place.key_axis) ? LINK_SHIFT : LINK_SUB;
    else if (node_is(node, "Div"))
        link.kind = LINK_DIV;
    else if (node_is(node, "Clip") && node->operand_count == 2)
        link.kind = LINK_MAX;
    else if (!node_is(node, "Tanh"))
        return stop(walk, "its scores pass through an op that is no scale, softcap or mask");
    return follow(walk, place, link);
}

static bool descend_weights(Walk *walk, Place place, const Node *node)
{
    if (!node_is(node, "Softmax"))
        return stop(walk, "its weights are changed after the Softmax");
    int64_t axis = call_int(node->call, "axis");
    if (!axis_normalize(&axis, node->type->rank) || axis != node->type->rank + place.key_axis ||
        (call_along(node->call) != ALONG_ONE_AXIS && place.key_axis != -1))
        return stop(walk, "its Softmax does not run along keys");
    place.is_scores = true;
    return follow(walk, place, (Link){LINK_SOFTMAX, node});
}

static bool descend(Walk *walk, Place place)
{
    Builder *builder = walk->builder;
    const Node *node = builder_node(builder, place.value);
    int32_t rank = node->type->rank;
    if (!is_local_call(builder, node) || rank < -place.key_axis)
        return stop(walk, "the rank of its scores is not known, or they come from another graph");
    if (node->uses > place.readers)
        return stop(walk, place.is_scores ? "something else reads its scores"
                                          : "something else reads its weights");
    int64_t order[MAX_RANK];
    if (transpose_order(builder, node, order)) {
        place.key_axis = (int32_t)order[rank + place.key_axis] - rank;
        return follow(walk, place, (Link){LINK_TRANSPOSE, node});
    }
    if (call_has(node->call, OP_RESHAPES))
        return place.key_axis == -1 ? follow(walk, place, (Link){LINK_RESHAPE, node})
                                    : stop(walk, "its scores are reshaped across the keys");
    if (node_is(node, "Cast"))
        return follow(walk, place, (Link){LINK_CAST, node});
    if (node_is(node, "Where"))
        return !place.is_scores && is_nan_guard(builder, node)
                   ? follow(walk, place, (Link){LINK_NAN_GUARD, node, 2})
                   : follow_either(walk, place, LINK_WHERE, node, 1);
    return place.is_scores ? descend_scores(walk, place, node) : descend_weights(walk, place, node);
}

const char *chain_find(Builder *builder, Value root, Chain *chain)
{
    Walk walk = {builder, chain};
    const Node *node = builder_node(builder, root);
    chain->count = 0;
    if (!product_read(builder, node, &chain->sums))
        return "its weights are not applied by a product of known rank over one axis";
    for (int side = 0; side < 2; side++) {
        Value weights = node->operands[side];
        int32_t key_axis = chain->sums.summed[side] - builder_type(builder, weights)->rank;
        chain->weight_side = side;
        if (descend(&walk, (Place){weights, key_axis, 1}))
            return NULL;
    }
    return walk.obstacle ? walk.obstacle : "its scores are constant";
}

/* Whether both products are MatMuls of one rank, and the scores keep their axes between them. */
static bool is_plain(const Builder *builder, const Chain *chain)
{
    const Product *scores = &chain->scores, *sums = &chain->sums;
    bool holds = node_is(scores->node, "MatMul") && node_is(sums->node, "MatMul") &&
                 chain->key_side == 1 && chain->weight_side == 0;
    for (int side = 0; side < 2; side++)
        holds = holds && builder_type(builder, scores->operands[side])->rank == sums->rank &&
                builder_type(builder, sums->operands[side])->rank == sums->rank;
    for (uint32_t at = 0; at < chain->count; at++)
        holds = holds && chain->links[at].kind != LINK_RESHAPE &&
                chain->links[at].kind != LINK_TRANSPOSE;
    return holds;
}

/* `value`, broadcast against `other` on each of its first `count` axes on which it has not the
 * result's dim. With `keeps_ones`, a 1 stays. */
static Value widened(Builder *builder, Value value, Value other, const Type *result, int32_t count,
                     bool keeps_ones)
{
    if (value == REFUSED || other == REFUSED)
        return REFUSED;
    const Type *own = builder_type(builder, value), *type = builder_type(builder, other);
    Shape target = {result->rank};
    for (int32_t axis = 0; axis < result->rank; axis++) {
        Dim dim = dim_at(own, axis);
        bool stays = axis >= count || axis < result->rank - type->rank ||
                     dim_equal(dim, result->dims[axis]) || (keeps_ones && dim_is(dim, 1));
        target.dims[axis] = stays ? dim_of(1) : dim_at(type, axis - result->rank);
    }
    return build_expanded(&(Shaper){builder, {other, NO_VALUE}}, value, &target);
}

bool chain_widen(Builder *builder, Chain *chain)
{
    if (!is_plain(builder, chain))
        return false;
    const Type *result = chain->sums.node->type;
    int32_t leading = result->rank - 2;
    Value keys = chain->scores.operands[1], values = chain->sums.operands[1];
    Value queries = widened(builder, chain->scores.operands[0], keys, result, leading, false);
    queries = widened(builder, queries, values, result, leading, false);
    for (const Link *link = chain->links; link < chain->links + chain->count; link++) {
        if (link->kind != LINK_WHERE && link->kind != LINK_ADD && link->kind != LINK_SUB)
            continue;
        Value mask = link->kind == LINK_WHERE ? link->node->operands[0] : link->other;
        if (builder_type(builder, mask)->rank < 0)
            return false;
        queries = widened(builder, queries, mask, result, leading + 1, false);
    }
    keys = widened(builder, keys, queries, result, leading, true);
    values = widened(builder, values, queries, result, leading, true);
    if (keys == REFUSED || values == REFUSED)
        return false;
    Dim length = dim_at(builder_type(builder, chain->scores.operands[0]), -2);
    Dim total = dim_at(builder_type(builder, keys), -1);
    bool has_cache =
        !dim_is_number(total) && !dim_equal(length, total) && dim_at_most(length, total);
    if (has_cache && (keys != chain->scores.operands[1] || values != chain->sums.operands[1]))
        return false;
    chain->scores.operands[0] = queries;
    chain->scores.operands[1] = keys;
    chain->sums.operands[1] = values;
    return true;
}

static bool is_softmax(const Builder *builder, const Node *node)
{
    (void)builder;
    return node_is(node, "Softmax");
}

static bool multiplies_activations(const Builder *builder, const Node *node)
{
    return is_product(builder, node) && !node_constant(builder_node(builder, node->operands[1]));
}

/* The first node that is wanted among the nearest `most`, through elementwise ops and moves. */
static const Node *nearest(const Builder *builder, const Node *start, uint32_t most,
                           bool (*is_wanted)(const Builder *, const Node *))
{
    const Node *queue[MOST_STEPS];
    queue[0] = start;
    for (uint32_t next = 0, count = 1; next < count; next++) {
        const Node *node = queue[next];
        if (node->kind != NODE_CALL)
            continue;
        if (next > 0 && is_wanted(builder, node))
            return node;
        if (next > 0 && !call_has(node->call, OP_UNARY | OP_BROADCASTS | OP_MOVES | OP_RESHAPES) &&
            !node_is(node, "Dropout"))
            continue;
        for (uint32_t at = 0; at < node_input_count(node) && count < most; at++)
            if (node->operands[at] != NO_VALUE)
                queue[count++] = builder_node(builder, node->operands[at]);
    }
    return NULL;
}

bool resembles_attention(const Builder *builder, Value root, const Node **softmax)
{
    const Node *node = builder_node(builder, root);
    *softmax =
        multiplies_activations(builder, node) ? nearest(builder, node, NEAR, is_softmax) : NULL;
    return *softmax && nearest(builder, *softmax, MOST_STEPS, multiplies_activations);
}

Value build_size_of_scores(Builder *builder, const Node *shape)
{
    const Node *scores = builder_node(builder, shape->operands[0]);
    const Node *softmax = nearest(builder, shape, NEAR, is_softmax);
    const Node *product = nearest(builder, softmax ? softmax : shape, NEAR, multiplies_activations);
    Shape dims;
    if (!product || scores->type->rank < 3 || !shape_of_elements(&dims, shape->type) ||
        dims.rank == 0)
        return REFUSED;
    Value weights = product->operands[0]; /* then this is the second product */
    if (is_softmax(builder, builder_node(builder, weights)) ||
        nearest(builder, builder_node(builder, weights), NEAR, is_softmax))
        return REFUSED;
    return build_dims(&(Shaper){builder, {product->operands[0], product->operands[1]}}, &dims);
}
