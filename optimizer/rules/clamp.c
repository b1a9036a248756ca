/* Helpers of clamp.rules, which see every clamp as a range of doubles.
 *
 * An omitted bound of Clip is the largest finite number, unlike the missing side of Relu, Min and
 * Max, which lets an infinity through. */
#include <math.h>

#include "optimizer/ops/form.h"
#include "optimizer/pattern/data/helper.h"

typedef struct Range {
    double least, most;
} Range;

/* Reads a constant of one element that adds no axis to `clamped`, if a double holds it. */
static bool read_bound(const Builder *builder, Value value, const Type *clamped, double *bound)
{
    if (value == NO_VALUE)
        return true;
    const Type *type = builder_node(builder, value)->type;
    if (!type->constant || tensor_count(&type->constant->tensor) != 1 ||
        (type->rank > 0 && type->rank > clamped->rank) ||
        dtype_facts(type->dtype)->class_ == CLASS_OTHER)
        return false;
    *bound = tensor_double_at(&type->constant->tensor, 0);
    return dtype_is_float(type->dtype) ? !isnan(*bound) : fabs(*bound) < 0x1p53;
}

/* The bounds that `node` puts on its operand `x`. False if it is no clamp. */
static bool read_clamp(const Builder *builder, const Node *node, Value x, Range *range)
{
    const Type *type = builder_node(builder, x)->type;
    *range = (Range){-INFINITY, INFINITY};
    if (node_is(node, "Relu")) {
        range->least = 0;
        return true;
    }
    if (node_is(node, "Clip")) {
        double omitted = omitted_clip_bound(node->call->opset, type->dtype);
        *range = (Range){-omitted, omitted};
        return read_bound(builder, node_input(node, 1), type, &range->least) &&
               read_bound(builder, node_input(node, 2), type, &range->most) &&
               range->least <= range->most;
    }
    bool is_min = node_is(node, "Min");
    return (is_min || node_is(node, "Max")) && node->operand_count == 2 &&
           read_bound(builder, node->operands[node->operands[0] == x], type,
                      is_min ? &range->most : &range->least);
}

/* bounds_of(clamp, x): [least, most], or undefined if it is no clamp of `x` by numbers. */
static Datum bounds_of(Builder *builder, const Argument *arguments)
{
    Range range;
    if (!read_clamp(builder, arguments[0].node, arguments[1].value, &range))
        return UNDEFINED;
    Datum *bounds = SCRATCH(builder->worker, Datum, 2);
    bounds[0] = datum_real(range.least);
    bounds[1] = datum_real(range.most);
    return datum_list(bounds, 2);
}

static Value build_bound(Builder *builder, Dtype dtype, double bound)
{
    return build_constant(builder, constant_of_double(builder->worker, dtype, bound));
}

static Value build_clamp(Builder *builder, Value x, Dtype dtype, Range range)
{
    double omitted =
        omitted_clip_bound(opsets_version(builder_dialect(builder)->opsets, STR("")), dtype);
    Value operands[] = {x, NO_VALUE, NO_VALUE};
    if (range.least != -omitted)
        operands[1] = build_bound(builder, dtype, range.least);
    if (range.most != omitted)
        operands[2] = build_bound(builder, dtype, range.most);
    return build_op(builder, "Clip", operands, operands[2] == NO_VALUE ? 2 : 3, NULL, 0);
}

/* clamped_once(outer, inner, x): one op that does what both clamps do to `x`. */
static Datum clamped_once(Builder *builder, const Argument *arguments)
{
    Range outer;
    Range inner;
    Value x = arguments[2].value;
    if (!read_clamp(builder, arguments[0].node, arguments[1].value, &outer) ||
        !read_clamp(builder, arguments[1].node, x, &inner))
        return UNDEFINED;
    Range both = {fmin(fmax(inner.least, outer.least), outer.most),
                  fmin(fmax(inner.most, outer.least), outer.most)};
    if (both.least == inner.least && both.most == inner.most)
        return datum_value(arguments[1].value);
    if (both.least != outer.least || both.most != outer.most)
        return datum_value(build_clamp(builder, x, arguments[2].type->dtype, both));
    const Node *node = arguments[0].node;
    Value operands[3];
    for (uint32_t position = 0; position < node->operand_count; position++)
        operands[position] =
            node->operands[position] == arguments[1].value ? x : node->operands[position];
    return datum_value(build_call(builder, node->call, operands, node->operand_count));
}

const Helper clamp_helpers[] = {
    {"clamped_once", clamped_once, {AS_VALUE, AS_VALUE, AS_VALUE}},
    {"bounds_of", bounds_of, {AS_VALUE, AS_VALUE}},
    {0},
};
