#include "optimizer/pattern/data/operators.h"

#include <math.h>

#include "optimizer/model/attribute.h"

bool values_same(const Builder *builder, Value a, Value b)
{
    if (a == b)
        return true;
    const Node *of_a = builder_node(builder, a), *of_b = builder_node(builder, b);
    return of_a->kind == NODE_CONSTANT && of_b->kind == NODE_CONSTANT &&
           of_a->constant == of_b->constant;
}

/* `a < b`, provably true or provably false. */
static Datum dims_less(Worker *worker, Dim a, Dim b)
{
    if (a.terms == b.terms)
        return datum_bool(a.number < b.number);
    if (dim_at_most(b, a))
        return datum_bool(false);
    return dim_at_most(dim_add(worker, a, dim_of(1)), b) ? datum_bool(true) : UNDEFINED;
}

static Datum compare_dims(Worker *worker, Operator operator_, Dim a, Dim b)
{
    if (operator_ == OPERATOR_LESS)
        return dims_less(worker, a, b);
    if (operator_ == OPERATOR_AT_MOST)
        return datum_not(dims_less(worker, b, a));
    if (a.terms == b.terms)
        return datum_bool(a.number == b.number);
    return datum_not(datum_join(dims_less(worker, a, b), dims_less(worker, b, a), true));
}

/* For equal, less and at most. */
static Datum compare_numbers(const Builder *builder, Operator operator_, Datum a, Datum b)
{
    a = datum_as_number(builder, a);
    b = datum_as_number(builder, b);
    if (a.kind == DATUM_INT && b.kind == DATUM_INT)
        return compare_dims(builder->worker, operator_, dim_in(a), dim_in(b));
    double x, y;
    if (!datum_as_real(builder, a, &x) || !datum_as_real(builder, b, &y))
        return UNDEFINED;
    if (a.single != b.single) {
        x = (float)x;
        y = (float)y;
    }
    return datum_bool(operator_ == OPERATOR_EQUAL  ? x == y
                      : operator_ == OPERATOR_LESS ? x < y
                                                   : x <= y);
}

static Datum lists_equal(const Builder *builder, Datum a, Datum b)
{
    Datum equal = datum_bool(a.count == b.count);
    for (uint32_t index = 0; index < a.count && !datum_is(equal, false); index++)
        equal = datum_join(equal, datum_equal(builder, a.items[index], b.items[index]), false);
    return equal;
}

Datum datum_equal(const Builder *builder, Datum a, Datum b)
{
    if (a.kind == DATUM_UNDEFINED || b.kind == DATUM_UNDEFINED)
        return UNDEFINED;
    if (a.kind == DATUM_NONE || b.kind == DATUM_NONE)
        return datum_bool(a.kind == b.kind);
    if (a.kind == DATUM_TEXT || b.kind == DATUM_TEXT)
        return datum_bool(a.kind == b.kind && str_equal(text_in(a), text_in(b)));
    if (a.kind == DATUM_ATTRIBUTE || b.kind == DATUM_ATTRIBUTE)
        return datum_bool(a.kind == b.kind && attribute_equal(a.attribute, b.attribute));
    if (a.kind == DATUM_VALUE && b.kind == DATUM_VALUE)
        return datum_bool(values_same(builder, a.value, b.value));
    a = datum_read(builder, a);
    b = datum_read(builder, b);
    if (a.kind == DATUM_LIST && b.kind == DATUM_LIST)
        return lists_equal(builder, a, b);
    return compare_numbers(builder, OPERATOR_EQUAL, a, b);
}

static Datum contains(const Builder *builder, Datum list, Datum item)
{
    list = datum_as_list(builder, list);
    if (list.kind != DATUM_LIST || item.kind == DATUM_UNDEFINED)
        return UNDEFINED;
    Datum found = datum_bool(false);
    for (uint32_t index = 0; index < list.count && !datum_is(found, true); index++)
        found = datum_join(found, datum_equal(builder, item, list.items[index]), true);
    return found;
}

static Dim calculate_dims(Worker *worker, Operator operator_, Dim a, Dim b)
{
    switch (operator_) {
    case OPERATOR_ADD:
        return dim_add(worker, a, b);
    case OPERATOR_SUBTRACT:
        return dim_sub(worker, a, b);
    case OPERATOR_MULTIPLY:
        return dim_mul(worker, a, b);
    case OPERATOR_DIVIDE:
        return dim_floor_div(worker, a, b);
    default:
        return dim_mod(worker, a, b);
    }
}

static double calculate_reals(Operator operator_, double a, double b)
{
    switch (operator_) {
    case OPERATOR_ADD:
        return a + b;
    case OPERATOR_SUBTRACT:
        return a - b;
    case OPERATOR_MULTIPLY:
        return a * b;
    case OPERATOR_DIVIDE:
        return a / b;
    default:
        return a - floor(a / b) * b;
    }
}

static Datum calculate_numbers(const Builder *builder, Operator operator_, Datum a, Datum b)
{
    a = datum_as_number(builder, a);
    b = datum_as_number(builder, b);
    if (a.kind == DATUM_INT && b.kind == DATUM_INT)
        return datum_dim(calculate_dims(builder->worker, operator_, dim_in(a), dim_in(b)));
    double x, y;
    if (!datum_as_real(builder, a, &x) || !datum_as_real(builder, b, &y))
        return UNDEFINED;
    return datum_real(calculate_reals(operator_, x, y));
}

static Datum calculate(const Builder *builder, Operator operator_, Datum a, Datum b)
{
    a = datum_read(builder, a);
    b = datum_read(builder, b);
    bool a_list = a.kind == DATUM_LIST, b_list = b.kind == DATUM_LIST;
    if (!a_list && !b_list)
        return calculate_numbers(builder, operator_, a, b);
    if (a.kind == DATUM_UNDEFINED || b.kind == DATUM_UNDEFINED ||
        (a_list && b_list && a.count != b.count))
        return UNDEFINED;
    uint32_t count = a_list ? a.count : b.count;
    Datum *items = SCRATCH(builder->worker, Datum, count);
    for (uint32_t index = 0; index < count; index++)
        items[index] = calculate_numbers(builder, operator_, a_list ? a.items[index] : a,
                                         b_list ? b.items[index] : b);
    return datum_list(items, count);
}

static Datum item_at(const Builder *builder, Datum list, Datum position)
{
    int64_t index;
    if (!datum_as_int(builder, position, &index) || index < -(int64_t)list.count ||
        index >= list.count)
        return UNDEFINED;
    return list.items[index < 0 ? index + list.count : index];
}

/* A node that was built with one output stands for that output, also if it has folded. */
static bool has_outputs(const Builder *builder, Datum datum)
{
    if (datum.kind != DATUM_VALUE)
        return false;
    return value_is_draft(datum.value) ||
           builder_node(builder, datum.value)->type->kind == TYPE_TUPLE;
}

static Datum subscript(Builder *builder, Datum list, Datum position)
{
    int64_t output;
    if (has_outputs(builder, list))
        return datum_as_int(builder, position, &output) && output >= 0 && output <= INT32_MAX
                   ? datum_value(build_output(builder, list.value, (uint32_t)output))
                   : UNDEFINED;
    list = datum_as_list(builder, list);
    position = datum_read(builder, position);
    if (list.kind != DATUM_LIST)
        return UNDEFINED;
    if (position.kind != DATUM_LIST)
        return item_at(builder, list, position);
    Datum *items = SCRATCH(builder->worker, Datum, position.count);
    for (uint32_t index = 0; index < position.count; index++)
        items[index] = item_at(builder, list, position.items[index]);
    return datum_list(items, position.count);
}

Datum datum_operate(Builder *builder, Operator operator_, Datum a, Datum b)
{
    switch (operator_) {
    case OPERATOR_EQUAL:
        return datum_equal(builder, a, b);
    case OPERATOR_UNEQUAL:
        return datum_not(datum_equal(builder, a, b));
    case OPERATOR_LESS:
    case OPERATOR_AT_MOST:
        return compare_numbers(builder, operator_, a, b);
    case OPERATOR_GREATER:
        return compare_numbers(builder, OPERATOR_LESS, b, a);
    case OPERATOR_AT_LEAST:
        return compare_numbers(builder, OPERATOR_AT_MOST, b, a);
    case OPERATOR_IN:
        return contains(builder, b, a);
    case OPERATOR_INDEX:
        return subscript(builder, a, b);
    default:
        return calculate(builder, operator_, a, b);
    }
}

static bool slice_bound(const Builder *builder, Datum bound, int64_t count, int64_t *position)
{
    if (bound.kind == DATUM_NONE)
        return true;
    if (!datum_as_int(builder, bound, position))
        return false;
    *position += *position < 0 ? count : 0;
    *position = *position < 0 ? 0 : *position > count ? count : *position;
    return true;
}

Datum datum_slice(const Builder *builder, Datum list, Datum from, Datum to)
{
    list = datum_as_list(builder, list);
    if (list.kind != DATUM_LIST)
        return UNDEFINED;
    int64_t begin = 0, end = list.count;
    if (!slice_bound(builder, from, list.count, &begin) ||
        !slice_bound(builder, to, list.count, &end))
        return UNDEFINED;
    return end > begin ? datum_list(list.items + begin, (uint32_t)(end - begin))
                       : datum_list(NULL, 0);
}
