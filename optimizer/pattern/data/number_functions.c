#include <math.h>
#include <stdlib.h>

#include "optimizer/pattern/data/functions.h"
#include "optimizer/pattern/data/operators.h"

static Datum len(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_int(arguments[0].datum.count);
}

static Datum fold(Builder *builder, Datum list, Operator operator_, Datum total)
{
    for (uint32_t index = 0; index < list.count; index++)
        total = datum_operate(builder, operator_, total, list.items[index]);
    return total;
}

static Datum sum(Builder *builder, const Argument *arguments)
{
    return fold(builder, arguments[0].datum, OPERATOR_ADD, datum_int(0));
}

static Datum product(Builder *builder, const Argument *arguments)
{
    return fold(builder, arguments[0].datum, OPERATOR_MULTIPLY, datum_int(1));
}

static Datum join_all(const Builder *builder, Datum list, bool decisive)
{
    Datum truth = datum_bool(!decisive);
    for (uint32_t index = 0; index < list.count; index++)
        truth = datum_join(truth, datum_as_truth(builder, list.items[index]), decisive);
    return truth;
}

static Datum all(Builder *builder, const Argument *arguments)
{
    return join_all(builder, arguments[0].datum, false);
}

static Datum any(Builder *builder, const Argument *arguments)
{
    return join_all(builder, arguments[0].datum, true);
}

static Datum sorted(Builder *builder, const Argument *arguments)
{
    Ints ints = arguments[0].ints;
    int64_t *copy = SCRATCH(builder->worker, int64_t, ints.count);
    memcpy(copy, ints.at, ints.count * sizeof *copy);
    qsort(copy, ints.count, sizeof *copy, compare_ints);
    return datum_ints(builder->worker, (Ints){copy, ints.count});
}

static Datum reversed(Builder *builder, const Argument *arguments)
{
    Datum list = arguments[0].datum;
    Datum *items = SCRATCH(builder->worker, Datum, list.count);
    for (uint32_t index = 0; index < list.count; index++)
        items[index] = list.items[list.count - 1 - index];
    return datum_list(items, list.count);
}

static Datum extreme(const Builder *builder, Datum a, Datum b, bool greatest)
{
    a = datum_as_number(builder, a);
    b = datum_as_number(builder, b);
    if (a.kind == DATUM_INT && b.kind == DATUM_INT)
        return datum_dim((greatest ? dim_max : dim_min)(builder->worker, dim_in(a), dim_in(b)));
    double x, y;
    if (!datum_as_real(builder, a, &x) || !datum_as_real(builder, b, &y) || isunordered(x, y))
        return UNDEFINED;
    return (x < y) == greatest ? b : a;
}

static Datum extreme_of(const Builder *builder, Datum list, bool greatest)
{
    Datum best = list.count > 0 ? list.items[0] : UNDEFINED;
    for (uint32_t index = 0; index < list.count; index++)
        best = extreme(builder, best, list.items[index], greatest);
    return best;
}

static Datum least(Builder *builder, const Argument *arguments)
{
    return extreme_of(builder, arguments[0].datum, false);
}

static Datum greatest(Builder *builder, const Argument *arguments)
{
    return extreme_of(builder, arguments[0].datum, true);
}

static Datum lesser(Builder *builder, const Argument *arguments)
{
    return extreme(builder, arguments[0].datum, arguments[1].datum, false);
}

static Datum greater(Builder *builder, const Argument *arguments)
{
    return extreme(builder, arguments[0].datum, arguments[1].datum, true);
}

static Datum numbers_between(Worker *worker, int64_t from, int64_t to)
{
    uint64_t count = to > from ? (uint64_t)to - (uint64_t)from : 0;
    if (count > MAX_RULE_LIST)
        return UNDEFINED;
    Datum *items = SCRATCH(worker, Datum, count);
    for (uint32_t index = 0; index < count; index++)
        items[index] = datum_int(from + index);
    return datum_list(items, (uint32_t)count);
}

static Datum range(Builder *builder, const Argument *arguments)
{
    return numbers_between(builder->worker, 0, arguments[0].integer);
}

static Datum range_from(Builder *builder, const Argument *arguments)
{
    return numbers_between(builder->worker, arguments[0].integer, arguments[1].integer);
}

static Datum repeat(Builder *builder, const Argument *arguments)
{
    int64_t count = arguments[1].integer < 0 ? 0 : arguments[1].integer;
    if (count > MAX_RULE_LIST)
        return UNDEFINED;
    Datum *items = SCRATCH(builder->worker, Datum, (size_t)count);
    for (int64_t index = 0; index < count; index++)
        items[index] = arguments[0].datum;
    return datum_list(items, (uint32_t)count);
}

static Datum index_of(Builder *builder, const Argument *arguments)
{
    Datum list = arguments[0].datum;
    for (uint32_t index = 0; index < list.count; index++) {
        Datum equal = datum_equal(builder, list.items[index], arguments[1].datum);
        if (!datum_is(equal, false))
            return datum_is(equal, true) ? datum_int(index) : UNDEFINED;
    }
    return UNDEFINED;
}

static Datum absolute(Builder *builder, const Argument *arguments)
{
    Datum number = datum_as_number(builder, arguments[0].datum);
    if (number.kind == DATUM_REAL)
        return (Datum){DATUM_REAL, number.single, .real = fabs(number.real)};
    return extreme(builder, number,
                   datum_operate(builder, OPERATOR_MULTIPLY, number, datum_int(-1)), true);
}

static Datum square_root(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_real(sqrt(arguments[0].real));
}

static Datum exponential(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_real(exp(arguments[0].real));
}

static Datum logarithm(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_real(log(arguments[0].real));
}

static Datum power(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_real(pow(arguments[0].real, arguments[1].real));
}

static Datum rounded_down(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_in_dtype(datum_real(floor(arguments[0].real)), DTYPE_INT64);
}

static Datum real(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_real(arguments[0].real);
}

static Datum near(Builder *builder, const Argument *arguments)
{
    (void)builder;
    double a = arguments[0].real, b = arguments[1].real;
    return datum_bool(a == b || (isfinite(b) && fabs(a - b) <= arguments[2].real * fabs(b)));
}

static Datum known(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_bool(arguments[0].datum.kind != DATUM_UNDEFINED);
}

static Datum provably(Builder *builder, const Argument *arguments)
{
    return datum_bool(datum_is(datum_as_truth(builder, arguments[0].datum), true));
}

const Helper number_functions[] = {
    {"len", len, {AS_LIST}},
    {"sum", sum, {AS_LIST}},
    {"product", product, {AS_LIST}},
    {"all", all, {AS_LIST}},
    {"any", any, {AS_LIST}},
    {"sorted", sorted, {AS_INTS}},
    {"reversed", reversed, {AS_LIST}},
    {"min", least, {AS_LIST}},
    {"max", greatest, {AS_LIST}},
    {"min", lesser, {AS_DATUM, AS_DATUM}},
    {"max", greater, {AS_DATUM, AS_DATUM}},
    {"range", range, {AS_INT}},
    {"range", range_from, {AS_INT, AS_INT}},
    {"repeat", repeat, {AS_DATUM, AS_INT}},
    {"index", index_of, {AS_LIST, AS_DATUM}},
    {"abs", absolute, {AS_DATUM}},
    {"sqrt", square_root, {AS_REAL}},
    {"exp", exponential, {AS_REAL}},
    {"log", logarithm, {AS_REAL}},
    {"pow", power, {AS_REAL, AS_REAL}},
    {"floor", rounded_down, {AS_REAL}},
    {"real", real, {AS_REAL}},
    {"near", near, {AS_REAL, AS_REAL, AS_REAL}},
    {"known", known, {AS_DATUM}},
    {"provably", provably, {AS_DATUM}},
    {0},
};
