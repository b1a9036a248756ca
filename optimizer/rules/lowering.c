/* What lowerings ask that the rule language cannot. */
#include "optimizer/graph/retarget.h"
#include "optimizer/ops/form.h"
#include "optimizer/ops/nn/einsum.h"
#include "optimizer/ops/shape/reshape.h"
#include "optimizer/pattern/data/helper.h"

/* keeps_meaning(node): whether it means the same in the new opset, if that can spell it. */
static Datum keeps_meaning(Builder *builder, const Argument *arguments)
{
    return datum_bool(!node_changes_meaning(builder->worker, builder->graph, arguments[0].node));
}

/* own_opset(node) */
static Datum own_opset(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_int(arguments[0].call->opset);
}

/* omitted_bound(clip): what the node takes for an upper bound that it is not given. */
static Datum omitted_bound(Builder *builder, const Argument *arguments)
{
    (void)builder;
    Dtype dtype = arguments[0].type->dtype;
    return datum_real(omitted_clip_bound(arguments[0].call->opset, dtype));
}

/* copies_zeros(x, target): whether `x` has a 0 wherever the target of a Reshape may have one, so
 * that it is all the same whether that copies. Only an empty tensor can have such a target. */
static Datum copies_zeros(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    const Type *data = arguments[0].type;
    if (data->rank < 0)
        return datum_bool(false);
    if (dim_least(type_count(worker, data)) > 0)
        return datum_bool(true);
    Shape target;
    if (!shape_of_elements(&target, arguments[1].type))
        return datum_bool(false);
    ZeroCauses causes = {0};
    Cases others = 0;
    for (int32_t axis = 0; axis < target.rank; axis++)
        others |= dim_zero_cases(worker, &causes, target.dims[axis]) &
                  ~(axis < data->rank ? dim_zero_cases(worker, &causes, data->dims[axis]) : 0);
    others &= empty_cases(worker, &causes, data);
    return datum_bool(!others && !causes.lost);
}

/* einsum_terms(node): for each operand and then the result, a number for each of its axes. */
static Datum einsum_terms(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    const Node *node = arguments[0].node;
    uint32_t count = node->operand_count;
    const Type **types = SCRATCH(worker, const Type *, count);
    for (uint32_t at = 0; at < count; at++)
        if (node->operands[at] != NO_VALUE)
            types[at] = builder_node(builder, node->operands[at])->type;
    const Ints *labels = einsum_labels(worker, node->call, types, count);
    Datum *terms = SCRATCH(worker, Datum, count + 1);
    for (uint32_t at = 0; labels && at <= count; at++)
        terms[at] = datum_ints(worker, labels[at]);
    return labels ? datum_list(terms, count + 1) : UNDEFINED;
}

/* unpacked(x): a constant of integers that are narrower than a byte, with a byte for each. No op of
 * an opset that lacks those could do this. Any other value stays as it is. */
static Datum unpacked(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    Dtype dtype = arguments[0].type->dtype;
    bool is_signed = dtype == DTYPE_INT4 || dtype == DTYPE_INT2;
    if (!is_signed && dtype != DTYPE_UINT4 && dtype != DTYPE_UINT2)
        return datum_value(arguments[0].value);
    const Constant *constant = node_constant(arguments[0].node);
    if (!constant)
        return UNDEFINED;
    Tensor packed = tensor_loaded(worker, &constant->tensor);
    size_t count = tensor_count(&packed);
    unsigned bits = dtype_facts(dtype)->bits, sign = is_signed ? 1U << (bits - 1) : 0;
    uint8_t *bytes = SCRATCH(worker, uint8_t, count);
    for (size_t at = 0; at < count; at++) {
        unsigned byte = ((const uint8_t *)packed.data)[at * bits / 8];
        bytes[at] = (uint8_t)(((byte >> at * bits % 8 & ((1U << bits) - 1)) ^ sign) - sign);
    }
    Tensor wide = {.dtype = is_signed ? DTYPE_INT8 : DTYPE_UINT8,
                   .rank = packed.rank,
                   .dims = packed.dims,
                   .data = bytes,
                   .size = count};
    return datum_value(build_constant(builder, constant_copy(worker, &wide)));
}

const Helper lowering_helpers[] = {
    {"einsum_terms", einsum_terms, {AS_CALL}},
    {"unpacked", unpacked, {AS_VALUE}},
    {"keeps_meaning", keeps_meaning, {AS_CALL}},
    {"omitted_bound", omitted_bound, {AS_CALL}},
    {"own_opset", own_opset, {AS_CALL}},
    {"copies_zeros", copies_zeros, {AS_VALUE, AS_VALUE}},
    {0},
};
