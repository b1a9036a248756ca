/* The functions that take attention apart. Every rule file may call them, so that a profile can
 * build its runtime's ops; docs/runtimes.md describes them. */
#include "optimizer/ops/control/branch.h"
#include "optimizer/passes/attention/block.h"
#include "optimizer/passes/attention/chain.h"
#include "optimizer/passes/attention/heads.h"
#include "optimizer/passes/attention/mask.h"
#include "optimizer/passes/attention/nan.h"
#include "optimizer/passes/attention/rotation.h"
#include "optimizer/passes/branches.h"

#define LIST_OF(builder, ...)                                                                      \
    list_of(builder, (Datum[]){__VA_ARGS__}, sizeof((Datum[]){__VA_ARGS__}) / sizeof(Datum))

static Datum list_of(Builder *builder, const Datum *items, uint32_t count)
{
    Datum *copy = SCRATCH(builder->worker, Datum, count);
    return datum_list(memcpy(copy, items, count * sizeof *items), count);
}

/* attention(root): the fields of a Block, from its queries on */
static Datum attention(Builder *builder, const Argument *arguments)
{
    Block block;
    if (block_read(builder, arguments[0].value, &block))
        return UNDEFINED;
    return LIST_OF(builder, datum_value(block.queries), datum_value(block.keys),
                   datum_value(block.values), datum_value(block.mask), datum_real(block.scale),
                   datum_real(block.softcap), datum_bool(block.gives_zeros),
                   datum_int(block.softmax_dtype), datum_bool(block.has_where),
                   datum_bool(block.is_guarded));
}

/* attention_result(y, root) */
static Datum attention_result(Builder *builder, const Argument *arguments)
{
    Block block;
    if (block_read(builder, arguments[1].value, &block))
        return UNDEFINED;
    return datum_value(build_block_root(builder, &block, arguments[0].value));
}

/* never_empty(x) */
static Datum never_empty(Builder *builder, const Argument *arguments)
{
    return datum_bool(is_never_empty(builder, arguments[0].value));
}

/* nan_spreads(root) */
static Datum spreads(Builder *builder, const Argument *arguments)
{
    Block block;
    if (block_read(builder, arguments[0].value, &block))
        return UNDEFINED;
    return datum_bool(nan_spreads(builder, &block));
}

/* with_guard(y, root) */
static Datum with_guard(Builder *builder, const Argument *arguments)
{
    Block block;
    if (block_read(builder, arguments[1].value, &block))
        return UNDEFINED;
    return datum_value(build_guarded(builder, &block, arguments[0].value));
}

/* rotation(root): [x, cosines, sines, interleaved, turned, heads] */
static Datum rotation(Builder *builder, const Argument *arguments)
{
    Rotation parts;
    if (!rotation_read(builder, arguments[0].value, &parts))
        return UNDEFINED;
    return LIST_OF(builder, datum_value(parts.input), datum_value(parts.cosines),
                   datum_value(parts.sines), datum_int(parts.interleaved),
                   parts.turned < parts.width ? datum_int(parts.turned) : NONE,
                   parts.heads ? datum_int(parts.heads) : NONE);
}

/* is_causal(mask) */
static Datum is_causal(Builder *builder, const Argument *arguments)
{
    return datum_bool(arguments[0].node && mask_is_causal(builder, arguments[0].value));
}

/* may_be_causal(mask) */
static Datum may_be_causal(Builder *builder, const Argument *arguments)
{
    return datum_bool(arguments[0].node && mask_may_be_causal(builder, arguments[0].value));
}

/* standard_mask(mask, gives_zeros) */
static Datum standard_mask(Builder *builder, const Argument *arguments)
{
    if (!arguments[0].node)
        return NONE;
    if (!dtype_is_float(arguments[0].type->dtype))
        return UNDEFINED;
    return datum_value(build_standard_mask(builder, arguments[0].value, arguments[1].integer));
}

/* unrepeated(x, axis) */
static Datum unrepeated(Builder *builder, const Argument *arguments)
{
    return datum_value(build_unrepeated(builder, arguments[0].value, arguments[1].integer));
}

/* in_shape(x, dims) */
static Datum in_shape(Builder *builder, const Argument *arguments)
{
    Shape shape = {0};
    shape_append(&shape, arguments[1].dims, (int32_t)arguments[1].count);
    Shaper shaper = {builder, {NO_VALUE, NO_VALUE}};
    return shape.rank < 0 ? UNDEFINED
                          : datum_value(build_shaped(&shaper, arguments[0].value, &shape));
}

/* permuted(x, order) */
static Datum permuted(Builder *builder, const Argument *arguments)
{
    Ints order = arguments[1].ints;
    Axes axes;
    if (arguments[0].type->rank != (int32_t)order.count ||
        !axes_from_ints(order, (int32_t)order.count, &axes))
        return UNDEFINED;
    for (uint32_t axis = 0; axis < order.count; axis++)
        if (order.at[axis] < 0)
            return UNDEFINED;
    return datum_value(build_permuted(builder, arguments[0].value, order.at, (int32_t)order.count));
}

/* next_product(scores): the MatMul that they reach through a Softmax, by their last readers. */
static Datum next_product(Builder *builder, const Argument *arguments)
{
    const Graph *graph = builder->graph;
    Value value = arguments[0].value;
    bool is_weights = false;
    for (int step = 0; step < LONGEST_CHAIN && !value_is_draft(value); step++) {
        const Node *reader = graph_last_reader(graph, value);
        if (!reader)
            break;
        value = (Value)(reader - graph->nodes);
        is_weights |= node_is(reader, "Softmax");
        if (local_op(builder, value, "MatMul"))
            return is_weights ? datum_value(value) : UNDEFINED;
    }
    return UNDEFINED;
}

/* size_of_scores(shape) */
static Datum size_of_scores(Builder *builder, const Argument *arguments)
{
    const Node *shape = local_op(builder, arguments[0].value, "Shape");
    return shape ? datum_value(build_size_of_scores(builder, shape)) : UNDEFINED;
}

/* is_in_branch(x): whether it lies in a body, or is one side of a branch. */
static Datum is_in_branch(Builder *builder, const Argument *arguments)
{
    return datum_bool(builder->graph->scopes[builder->scope].depth > 0 ||
                      may_be_side_of_branch(builder, arguments[0].value));
}

/* branch(condition, [a, ...], [b, ...]) */
static Datum branch(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    uint32_t count = arguments[1].count;
    const Type *condition = arguments[0].type;
    if (count == 0 || count != arguments[2].count || condition->dtype != DTYPE_BOOL ||
        !dim_is(type_count(worker, condition), 1))
        return UNDEFINED;
    if (condition->constant)
        return datum_values(
            worker, arguments[tensor_int_at(&condition->constant->tensor, 0) ? 1 : 2].values,
            count);
    Value *operands = SCRATCH(worker, Value, 1 + 2 * (size_t)count);
    operands[0] = arguments[0].value;
    for (uint32_t at = 0; at < 2 * count; at++)
        if ((operands[1 + at] = arguments[1 + at / count].values[at % count]) == NO_VALUE)
            return UNDEFINED;
    OpRecord record = {STR(BRANCH_OP), STR(BRANCH_DOMAIN)};
    Value call = build_call(builder, call_intern(worker, builder_dialect(builder), &record, count),
                            operands, 1 + 2 * count);
    for (uint32_t at = 0; at < count; at++)
        if ((operands[at] = build_output(builder, call, at)) == REFUSED)
            return UNDEFINED;
    return datum_values(worker, operands, count);
}

const Helper attention_helpers[] = {
    {"attention", attention, {AS_VALUE}},
    {"attention_result", attention_result, {AS_VALUE, AS_VALUE}},
    {"never_empty", never_empty, {AS_VALUE}},
    {"nan_spreads", spreads, {AS_VALUE}},
    {"with_guard", with_guard, {AS_VALUE, AS_VALUE}},
    {"rotation", rotation, {AS_VALUE}},
    {"is_causal", is_causal, {AS_OPTIONAL}},
    {"may_be_causal", may_be_causal, {AS_OPTIONAL}},
    {"standard_mask", standard_mask, {AS_OPTIONAL, AS_INT}},
    {"unrepeated", unrepeated, {AS_VALUE, AS_INT}},
    {"in_shape", in_shape, {AS_VALUE, AS_DIMS}},
    {"permuted", permuted, {AS_VALUE, AS_INTS}},
    {"next_product", next_product, {AS_VALUE}},
    {"size_of_scores", size_of_scores, {AS_VALUE}},
    {"is_in_branch", is_in_branch, {AS_VALUE}},
    {"branch", branch, {AS_VALUE, AS_VALUES, AS_VALUES}},
    {0},
};
