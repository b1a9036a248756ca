/* The chain is replayed from the scores up. At each link the scores have a frame: their dims in
 * one order, which is the axes that the keys share, those of the queries alone, and the keys.
 * Transposes and an Einsum's labels only change which axis lies where; a reshape changes the frame.
 * The finest frame in which a mask is applied is then cut into batch, heads and queries. */
#include "optimizer/passes/attention/block.h"

#include <float.h>
#include <math.h>

#include "optimizer/passes/attention/heads.h"
#include "optimizer/passes/attention/mask.h"
#include "optimizer/passes/attention/reading.h"

static const char UNPROVED[] = "its shapes are not provably those of attention";

/* The dim of one operand at an axis of the product; 1 if it lacks that axis. */
static Dim operand_dim(const Reading *reading, const Product *product, int side, int32_t axis)
{
    int32_t own = product->axes[side][axis];
    return own < 0 ? dim_of(1) : builder_type(reading->builder, product->operands[side])->dims[own];
}

/* The axis that counts the queries. An Einsum may have it anywhere, and heads are few. */
static int32_t query_axis(const Reading *reading)
{
    const Chain *chain = &reading->chain;
    int32_t best = -1;
    int64_t longest = -1;
    for (int32_t axis = 0; axis < chain->scores.rank; axis++) {
        if (chain->scores.axes[chain->key_side][axis] >= 0)
            continue;
        Dim dim = operand_dim(reading, &chain->scores, !chain->key_side, axis);
        int64_t length = dim_is_number(dim) ? dim.number : INT64_MAX;
        if (length >= longest || node_is(chain->scores.node, "MatMul")) {
            best = axis;
            longest = length;
        }
    }
    return best;
}

static const char *read_first_frame(Reading *reading)
{
    const Chain *chain = &reading->chain;
    const Product *scores = &chain->scores;
    Frame *frame = &reading->first;
    int32_t last = query_axis(reading);
    if (last < 0)
        return "its scores have no axis of queries";
    reading->key_heads = dim_of(1);
    for (int group = 0; group < 4; group++)
        for (int32_t axis = 0; axis < scores->rank; axis++) {
            Dim query = operand_dim(reading, scores, !chain->key_side, axis);
            Dim key = operand_dim(reading, scores, chain->key_side, axis);
            bool is_shared = !dim_is(key, 1) || dim_is(query, 1);
            if (group != (axis == chain->key_axis ? 3 : axis == last ? 2 : !is_shared))
                continue;
            if (!dim_is(query, 1) && !dim_is(key, 1) && !dim_equal(query, key))
                return "its queries and keys have batches or heads that are not provably equal";
            if (group == 0)
                reading->key_heads = dim_mul(reading->builder->worker, reading->key_heads, key);
            frame->place[axis] = frame->shape.rank;
            shape_push(&frame->shape, dim_is(key, 1) ? query : key);
        }
    reading->total = frame->shape.dims[scores->rank - 1];
    reading->frame = *frame;
    reading->finest = frame->shape;
    return NULL;
}

/* Where inference has allowed for empty tensors, a Reshape's target says more than its type. */
static bool read_target(const Reading *reading, const Node *node, Shape *shape)
{
    Worker *worker = reading->builder->worker;
    const Shape *before = &reading->frame.shape;
    if (!node_is(node, "Reshape") ||
        !shape_of_elements(shape, builder_type(reading->builder, node->operands[1])))
        return false;
    int32_t open = -1;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (dim_is(shape->dims[axis], 0) && axis < before->rank)
            shape->dims[axis] = before->dims[axis];
        if (dim_is(shape->dims[axis], -1)) {
            shape->dims[axis] = dim_of(1);
            open = axis;
        }
    }
    if (open >= 0)
        shape->dims[open] = dim_exact_div(worker, dims_count(worker, before->dims, before->rank),
                                          dims_count(worker, shape->dims, shape->rank));
    return shape->rank >= 2 && dim_equal(rows_of(worker, shape), rows_of(worker, before));
}

static const char *replay_reshape(Reading *reading, const Node *node)
{
    Worker *worker = reading->builder->worker;
    Frame *frame = &reading->frame;
    Shape shape = shape_of(node->type);
    if (!is_in_order(frame) || shape.rank < 2 ||
        (!dim_equal(rows_of(worker, &shape), rows_of(worker, &frame->shape)) &&
         !read_target(reading, node, &shape)))
        return "its scores are reshaped in a way that may mix their rows";
    shape.dims[shape.rank - 1] = reading->total;
    frame->shape = shape;
    for (int32_t axis = 0; axis < shape.rank; axis++)
        frame->place[axis] = axis;
    return NULL;
}

static void replay_transpose(Reading *reading, const Node *node)
{
    int64_t order[MAX_RANK];
    Frame before = reading->frame;
    transpose_order(reading->builder, node, order);
    for (int32_t axis = 0; axis < before.shape.rank; axis++)
        reading->frame.place[axis] = before.place[order[axis]];
}

/* Whether the operand of an elementwise node broadcasts to the scores. */
static bool fits_frame(Reading *reading, const Node *node, Value operand)
{
    const Frame *frame = &reading->frame;
    const Type *type = builder_type(reading->builder, operand);
    int32_t lacking = frame->shape.rank - type->rank;
    if (type->rank < 0 || lacking < 0)
        return false;
    for (int32_t axis = lacking; axis < frame->shape.rank; axis++) {
        Dim own = type->dims[axis - lacking], wanted = frame->shape.dims[frame->place[axis]];
        if (dim_is(own, 1) || dim_equal(own, wanted) || dim_least(wanted) > 1 ||
            dim_equal(dim_at(node->type, axis), wanted))
            continue;
        if (frame->place[axis] == frame->shape.rank - 1)
            reading->may_grow = true;
        else if (!reading->is_widened || call_multiplies(node->call))
            return false;
    }
    return true;
}

static const char *add_term(Reading *reading, const Link *link, Value tensor, double number)
{
    if (reading->current != reading->dtype)
        return "it is masked in another precision than its queries have";
    if (tensor != NO_VALUE && !fits_frame(reading, link->node, tensor))
        return "its mask may be larger than its scores";
    if (reading->term_count == 0 || reading->frame.shape.rank > reading->finest.rank)
        reading->finest = reading->frame.shape;
    reading->terms[reading->term_count++] = (Term){link, tensor, number, reading->frame};
    return NULL;
}

/* A factor that is the same for all keys may as well scale the queries. */
static const char *replay_factor(Reading *reading, const Link *link)
{
    Builder *builder = reading->builder;
    Block *block = reading->block;
    double factor;
    if (!fits_frame(reading, link->node, link->other))
        return UNPROVED;
    if (sole_number(builder, link->other, &factor) && factor > 0) {
        factor = link->kind == LINK_DIV ? 1 / factor : factor;
        block->scale *= factor;
        block->softcap *= factor;
        if (reading->term_count == 0)
            return NULL;
        return factor > 1e-4 ? add_term(reading, link, NO_VALUE, factor)
                             : "its mask is scaled to almost nothing";
    }
    const Type *type = builder_type(builder, link->other);
    if (link != &reading->chain.links[reading->chain.count - 1] || reading->chain.key_side != 1 ||
        !node_is(reading->chain.scores.node, "MatMul") ||
        (type->rank > 0 && !dim_is(dim_at(type, -1), 1)) ||
        type->rank > builder_type(builder, block->queries)->rank)
        return "its scores are scaled by a tensor";
    block->queries =
        build_call(builder, link->node->call, (Value[]){block->queries, link->other}, 2);
    return block->queries == REFUSED ? UNPROVED : NULL;
}

/* Zeros in place of the weights that a mask has hidden only change the rows that it hides whole. */
static const char *replay_zeroing(Reading *reading, const Link *link, double number)
{
    Term *last = reading->terms;
    if (number != 0 || reading->term_count != 1 || last->link->kind != LINK_WHERE ||
        last->tensor != link->node->operands[0] || last->link->position != link->position ||
        !type_same_shape(last->link->node->type, link->node->type) || !is_in_order(&last->frame) ||
        !is_in_order(&reading->frame))
        return "its weights are changed after the Softmax";
    last->number = -INFINITY;
    reading->block->gives_zeros = true;
    return NULL;
}

static const char *replay_where(Reading *reading, const Link *link)
{
    double number;
    if (!uniform_number(reading->builder, link->other, &number) ||
        !fits_frame(reading, link->node, link->other))
        return "a Where mixes its scores with another tensor";
    if (reading->is_weights)
        return replay_zeroing(reading, link, number);
    if (!number_hides(reading->current, number))
        return "it is masked with a number that is too near to real scores";
    return add_term(reading, link, link->node->operands[0], number);
}

static const char *replay(Reading *reading, const Link *link)
{
    Block *block = reading->block;
    double number;
    switch (link->kind) {
    case LINK_RESHAPE:
        return replay_reshape(reading, link->node);
    case LINK_TRANSPOSE:
        replay_transpose(reading, link->node);
        return NULL;
    case LINK_CAST:
        reading->current = link->node->type->dtype;
        return reading->current == reading->dtype ||
                       (reading->current == DTYPE_FLOAT && dtype_size(reading->dtype) == 2)
                   ? NULL
                   : "it changes precision on the way";
    case LINK_NAN_GUARD:
        block->gives_zeros = block->is_guarded = true;
        return fits_frame(reading, link->node, link->node->operands[1]) ? NULL : UNPROVED;
    case LINK_WHERE:
        block->has_where = true;
        return replay_where(reading, link);
    case LINK_SOFTMAX:
        reading->is_weights = true;
        block->softmax_dtype = reading->current;
        if (reading->term_count == 0 && reading->frame.shape.rank >= reading->finest.rank)
            reading->finest = reading->frame.shape;
        return NULL;
    case LINK_SHIFT:
        return link[-1].kind == LINK_SOFTMAX ? NULL : "its scores are shifted before a mask";
    case LINK_ADD:
    case LINK_SUB:
        return add_term(reading, link, link->other, 0);
    case LINK_MUL:
    case LINK_DIV:
        return replay_factor(reading, link);
    case LINK_MAX:
        if (!sole_number(reading->builder, link->other, &number) ||
            number > -dtype_largest(reading->current) ||
            !fits_frame(reading, link->node, link->other))
            return "its scores are clipped";
        return reading->term_count ? add_term(reading, link, NO_VALUE, number) : NULL;
    default:
        if (reading->term_count > 0 || block->softcap > 0)
            return "its softcap comes after a mask or another softcap";
        block->softcap = 1;
        return NULL;
    }
}

/* Cuts the finest frame, so that a fixed number of heads comes in groups of one size. */
static const char *choose_heads(Reading *reading)
{
    Worker *worker = reading->builder->worker;
    const Shape *finest = &reading->finest;
    int32_t leading = finest->rank - 2;
    reading->length = finest->dims[leading];
    if (dim_is(dims_count(worker, finest->dims, finest->rank), 0))
        return "it is empty";
    for (int32_t turn = 1; turn <= leading + 1; turn++) {
        int32_t cut = reading->first_head = turn % (leading + 1);
        reading->batch = dims_count(worker, finest->dims, cut);
        reading->heads = dims_count(worker, finest->dims + cut, leading - cut);
        Dim groups = dim_exact_div(worker, reading->key_heads, reading->batch);
        if (dim_is_number(reading->heads) && dim_is_number(groups) && groups.number > 0 &&
            reading->heads.number % groups.number == 0) {
            reading->key_heads = groups;
            return NULL;
        }
    }
    return "its heads do not come in a fixed number of equal groups";
}

/* Takes positive scalar factors off queries or keys, through Transposes and reshapes. */
static Value without_factors(Reading *reading, Value value, uint32_t depth)
{
    Builder *builder = reading->builder;
    const Node *node = builder_node(builder, value);
    if (depth > 4 || !is_local_call(builder, node))
        return value;
    for (uint32_t side = 0; side < (node_is(node, "Mul") ? 2U : node_is(node, "Div")); side++) {
        double factor;
        if (sole_number(builder, node->operands[!side], &factor) && factor > 0 &&
            type_same_shape(node->type, builder_type(builder, node->operands[side]))) {
            reading->block->scale *= node_is(node, "Div") ? 1 / factor : factor;
            return without_factors(reading, node->operands[side], depth + 1);
        }
    }
    if (!node_is(node, "Transpose") && !call_has(node->call, OP_RESHAPES))
        return value;
    Value bare = without_factors(reading, node->operands[0], depth + 1);
    if (bare == node->operands[0])
        return value;
    return build_call(builder, node->call, (Value[]){bare, node_input(node, 1)}, 2);
}

/* An operand of a product with its axes in the order of `place`, and the summed one last or, if
 * `sums_before` is given, before the axis that has that place. */
static void order_axes(const Product *product, int side, const int32_t *place, int32_t sums_before,
                       int64_t *order)
{
    int32_t count = 0;
    for (int32_t wanted = 0; wanted <= product->rank; wanted++) {
        if (wanted == sums_before)
            order[count++] = product->summed[side];
        for (int32_t axis = 0; axis < product->rank; axis++)
            if (place[axis] == wanted && product->axes[side][axis] >= 0)
                order[count++] = product->axes[side][axis];
    }
}

/* Keys or values as [batch, heads, length, width]. */
static Value build_heads(Reading *reading, Value value, const int64_t *order)
{
    Builder *builder = reading->builder;
    if (value == REFUSED)
        return REFUSED;
    const Type *type = builder_type(builder, value);
    int32_t rank = type->rank;
    if (rank < 2)
        return REFUSED;
    Dim length = type->dims[order[rank - 2]], width = type->dims[order[rank - 1]];
    if (rank == 3 && order[0] == 0 && order[1] == 2 && local_op(builder, value, "Reshape")) {
        value = build_shaped(&reading->shaper, value,
                             SHAPE(reading->batch, reading->key_heads, width, length));
        return build_permuted(builder, value, (int64_t[]){0, 1, 3, 2}, 4);
    }
    return build_shaped(&reading->shaper, build_permuted(builder, value, order, rank),
                        SHAPE(reading->batch, reading->key_heads, length, width));
}

static void build_queries_and_keys(Reading *reading)
{
    Builder *builder = reading->builder;
    Block *block = reading->block;
    const Product *scores = &reading->chain.scores;
    const Frame *first = &reading->first;
    int side = !reading->chain.key_side;
    int64_t order[MAX_RANK];
    const Type *type = builder_type(builder, block->queries);
    Dim width = type->dims[scores->summed[side]];
    reading->shaper = (Shaper){builder, {block->queries, NO_VALUE}};
    order_axes(scores, !side, first->place, scores->rank, order);
    block->keys = build_heads(reading, without_factors(reading, block->keys, 0), order);
    reading->shaper.sources[1] = block->keys;

    order_axes(scores, side, first->place, scores->rank, order);
    Value queries =
        build_permuted(builder, without_factors(reading, block->queries, 0), order, type->rank);
    Shape own = first->shape, full = first->shape;
    for (int32_t axis = 0; axis < scores->rank; axis++)
        own.dims[first->place[axis]] = operand_dim(reading, scores, side, axis);
    own.dims[own.rank - 1] = full.dims[own.rank - 1] = width;
    if (!dim_equal(rows_of(builder->worker, &own), rows_of(builder->worker, &full)))
        queries = build_expanded(&reading->shaper, build_shaped(&reading->shaper, queries, &own),
                                 &full); /* learned queries, which all batches share */
    block->queries = build_shaped(&reading->shaper, queries,
                                  SHAPE(reading->batch, reading->heads, reading->length, width));
}

/* The values must vary along the first axes of the frame, as the keys do, and then along none. */
static const char *read_values(Reading *reading)
{
    Worker *worker = reading->builder->worker;
    Block *block = reading->block;
    const Product *sums = &reading->chain.sums;
    const Frame *frame = &reading->frame;
    int side = !reading->chain.weight_side;
    int32_t place[MAX_RANK], last = frame->shape.rank - 1;
    if (sums->rank != frame->shape.rank)
        return UNPROVED;
    Shape own = frame->shape;
    for (int32_t axis = 0; axis < sums->rank; axis++) {
        int32_t of_weights = sums->axes[!side][axis];
        place[axis] = of_weights < 0 ? last : frame->place[of_weights];
        block->result_order[axis] = place[axis];
        own.dims[place[axis]] = operand_dim(reading, sums, side, axis);
    }
    int32_t shared = 0;
    while (shared < last && dim_equal(own.dims[shared], frame->shape.dims[shared]))
        shared++;
    if (!dim_is(dims_count(worker, own.dims + shared, last - shared), 1) ||
        !dim_equal(rows_of(worker, &own), dim_mul(worker, reading->batch, reading->key_heads)))
        return "its keys and values have batches or heads that are not provably equal";
    Value values = sums->operands[side];
    if (reading->may_grow &&
        !dim_equal(builder_type(reading->builder, values)->dims[sums->summed[side]],
                   reading->total))
        return "its mask may be larger than its scores";
    block->result = frame->shape;
    block->result.dims[last] = own.dims[last];
    int64_t order[MAX_RANK];
    order_axes(sums, side, place, last, order);
    block->values = build_heads(reading, values, order);
    return NULL;
}

static const char *read_chain(Reading *reading)
{
    const Chain *chain = &reading->chain;
    Block *block = reading->block;
    *block = (Block){chain->scores.operands[!chain->key_side],
                     chain->scores.operands[chain->key_side], .mask = NO_VALUE, .scale = 1};
    reading->current = reading->dtype = chain->scores.node->type->dtype;
    reading->terms = SCRATCH(reading->builder->worker, Term, chain->count);
    const char *obstacle = read_first_frame(reading);
    for (uint32_t at = chain->count; !obstacle && at-- > 0;)
        obstacle = replay(reading, &chain->links[at]);
    if (!obstacle && (reading->current != reading->dtype || !dtype_is_float(reading->dtype)))
        return "its queries and values differ in precision";
    obstacle = obstacle ? obstacle : settle_fills(reading);
    return obstacle ? obstacle : choose_heads(reading);
}

const char *block_read(Builder *builder, Value root, Block *block)
{
    Chain chain;
    const char *obstacle = chain_find(builder, root, &chain);
    if (obstacle)
        return obstacle;
    Reading *reading = SCRATCH(builder->worker, Reading, 1);
    *reading = (Reading){builder, block, chain};
    obstacle = read_chain(reading);
    if (obstacle && chain_widen(builder, &chain)) {
        *reading = (Reading){builder, block, chain, .is_widened = true};
        obstacle = read_chain(reading);
    }
    if (obstacle)
        return obstacle;
    build_queries_and_keys(reading);
    if ((obstacle = read_values(reading)))
        return obstacle;
    if (unrepeat_heads(builder, &block->keys, &block->values))
        reading->shaper.sources[1] = block->keys;
    if (reading->term_count > 0)
        block->mask = build_mask(reading);
    if (block->queries == REFUSED || block->keys == REFUSED || block->values == REFUSED ||
        block->mask == REFUSED)
        return "its operands cannot be brought into four axes";
    if (dim_least(dim_at(builder_type(builder, block->queries), 3)) < 1)
        return "its heads have no fixed width";
    if (!(block->scale >= FLT_MIN && block->scale <= FLT_MAX && block->softcap <= FLT_MAX))
        return "its scale is out of a float's range";
    block->gives_zeros =
        block->gives_zeros && block->mask != NO_VALUE && mask_may_hide_rows(builder, block->mask);
    return NULL;
}

Value build_block_root(Builder *builder, const Block *block, Value result)
{
    Shaper shaper = {builder, {block->queries, NO_VALUE}};
    /* An op that the table lacks has no shape, and is taken to give the four axes. */
    const Type *queries = builder_type(builder, block->queries);
    bool is_shaped =
        result != REFUSED && builder_type(builder, result)->rank < 0 && block->result.rank == 4;
    for (int32_t axis = 0; is_shaped && axis < 3; axis++)
        is_shaped = dim_equal(block->result.dims[axis], dim_at(queries, axis));
    return build_permuted(builder,
                          is_shaped ? result : build_shaped(&shaper, result, &block->result),
                          block->result_order, block->result.rank);
}
