#include "optimizer/pattern/check/guess.h"

#include <float.h>
#include <math.h>

enum {
    MOST_ELEMENTS = 1 << 16,
    MOST_LITERALS = 64,
    MOST_LOOKED_AT = 512,
    LARGEST_GUESSED_DIM = 256
};

static void note_literal(Guesser *guesser, Datum literal)
{
    bool plain =
        literal.kind == DATUM_INT || literal.kind == DATUM_REAL || literal.kind == DATUM_TEXT;
    if (plain && guesser->literals.count < MOST_LITERALS)
        LIST_PUSH(guesser->worker, guesser->literals, literal);
}

static void note_expression(Guesser *guesser, const Expression *expression)
{
    if (++guesser->looked_at > MOST_LOOKED_AT)
        return;
    if (expression->kind == EXPRESSION_LITERAL)
        note_literal(guesser, expression->literal);
    if (expression->kind == EXPRESSION_FUNCTION && expression->definition->kind == DEFINED_FUNCTION)
        note_expression(guesser, expression->definition->body);
    for (const Expression *part = expression->parts; part; part = part->next)
        note_expression(guesser, part);
}

static void note_pattern(Guesser *guesser, const Pattern *pattern)
{
    if (pattern->kind == PATTERN_GUARDED)
        for (const Clause *clause = pattern->clauses; clause; clause = clause->next)
            note_expression(guesser, clause->expression);
    for (const Pattern *part = pattern->parts; part; part = part->next)
        note_pattern(guesser, part);
}

Guesser guesser_new(Worker *worker, const Rule *rule)
{
    Guesser guesser = {worker};
    note_pattern(&guesser, rule->pattern);
    return guesser;
}

uint32_t guess_below(Guesser *guesser, uint32_t bound)
{
    guesser->state++;
    uint64_t random = hash_stir(hash_stir(0, guesser->state), 0);
    return bound ? (uint32_t)(random % bound) : 0;
}

static int64_t between(Guesser *guesser, int64_t least, int64_t most)
{
    return least + guess_below(guesser, most < least ? 0 : (uint32_t)(most - least + 1));
}

/* One of the rule's literals, if the one that is drawn is of this kind. */
static bool draw_literal(Guesser *guesser, DatumKind kind, Datum *literal)
{
    if (guesser->literals.count == 0)
        return false;
    *literal = guesser->literals.at[guess_below(guesser, guesser->literals.count)];
    if (kind == DATUM_REAL && literal->kind == DATUM_INT)
        *literal = datum_real((double)literal->number);
    return literal->kind == kind;
}

static Dtype guess_dtype(Guesser *guesser)
{
    static const Dtype dtypes[] = {DTYPE_FLOAT, DTYPE_FLOAT,  DTYPE_INT64,  DTYPE_INT32,
                                   DTYPE_BOOL,  DTYPE_DOUBLE, DTYPE_FLOAT16};
    return dtypes[guess_below(guesser, COUNT_OF(dtypes))];
}

static int64_t guess_dim(Guesser *guesser)
{
    Datum literal;
    if (one_in(guesser, 6) && draw_literal(guesser, DATUM_INT, &literal) && literal.number > 0 &&
        literal.number <= LARGEST_GUESSED_DIM)
        return literal.number * between(guesser, 1, 2);
    return between(guesser, 1, 4);
}

Sketch sketch_of(const Tensor *tensor)
{
    Sketch sketch = {tensor->dtype};
    for (; sketch.rank < tensor->rank && sketch.rank < MOST_GUESSED_RANK; sketch.rank++)
        sketch.dims[sketch.rank] = tensor->dims[sketch.rank];
    return sketch;
}

int64_t guess_opset(Guesser *guesser)
{
    enum { OLDEST = 11 };
    Datum literal;
    bool mentioned = draw_literal(guesser, DATUM_INT, &literal) && literal.number >= OLDEST &&
                     literal.number <= NEWEST_OPSET;
    return mentioned ? literal.number : between(guesser, OLDEST, NEWEST_OPSET);
}

Sketch guess_sketch(Guesser *guesser, uint32_t most_rank)
{
    Sketch sketch = {one_in(guesser, 2) ? DTYPE_FLOAT : guess_dtype(guesser),
                     one_in(guesser, 16) ? 0 : (uint32_t)between(guesser, 1, most_rank)};
    for (uint32_t axis = 0; axis < sketch.rank; axis++)
        sketch.dims[axis] = guess_dim(guesser);
    return sketch;
}

/* The dim at an axis that may count from the end, or 1 if there is none. */
static int64_t dim_at(const Sketch *sketch, int64_t axis)
{
    axis += axis < 0 ? sketch->rank : 0;
    return axis >= 0 && axis < sketch->rank ? sketch->dims[axis] : 1;
}

static Sketch guess_broadcast(Guesser *guesser, const Sketch *other)
{
    Sketch sketch = {other->dtype, (uint32_t)between(guesser, 0, other->rank)};
    uint32_t kept = guess_below(guesser, sketch.rank);
    bool only_one = !one_in(guesser, 3);
    for (uint32_t axis = 0; axis < sketch.rank; axis++)
        sketch.dims[axis] = (only_one ? axis == kept : one_in(guesser, 2))
                                ? dim_at(other, (int64_t)axis - sketch.rank)
                                : 1;
    return sketch;
}

/* One that `other` broadcasts to. */
static Sketch guess_wider(Guesser *guesser, const Sketch *other)
{
    Sketch sketch = {other->dtype, other->rank + (other->rank < MOST_GUESSED_RANK)};
    for (uint32_t axis = 0; axis < sketch.rank; axis++)
        sketch.dims[axis] = axis == 0 ? between(guesser, 1, 2) : 1;
    return sketch;
}

static Sketch guess_kernel(Guesser *guesser, const Sketch *other)
{
    Sketch sketch = *other;
    for (uint32_t axis = 0; axis < sketch.rank; axis++)
        sketch.dims[axis] = between(guesser, 1, 2);
    sketch.dims[!one_in(guesser, 3)] = dim_at(other, 1);
    return sketch;
}

Sketch guess_partner(Guesser *guesser, const Sketch *other)
{
    switch (guess_below(guesser, 13)) {
    case 0:
    case 1:
        return (Sketch){other->dtype};
    case 2:
    case 3:
        return guess_broadcast(guesser, other);
    case 4:
        return (Sketch){other->dtype, 1, {dim_at(other, one_in(guesser, 2) ? 1 : -1)}};
    case 5:
        return (Sketch){other->dtype, 1, {between(guesser, 1, 2)}};
    case 6:
        return (Sketch){other->dtype, 2, {dim_at(other, -1), guess_dim(guesser)}};
    case 7:
        return guess_kernel(guesser, other);
    case 8: {
        Sketch sketch = one_in(guesser, 2) ? *other : guess_sketch(guesser, 4);
        sketch.dtype = one_in(guesser, 2) ? other->dtype : guess_dtype(guesser);
        return sketch;
    }
    case 9:
        return guess_wider(guesser, other);
    default:
        return *other;
    }
}

static int64_t guess_axis(Guesser *guesser, const Sketch *sketch)
{
    return between(guesser, -(int64_t)sketch->rank, (int64_t)sketch->rank - 1);
}

/* The dims, with two of them joined, one split off or a unit added. */
static uint32_t guess_shape(Guesser *guesser, const Sketch *other, int64_t *numbers)
{
    uint32_t count = 0, changed = guess_below(guesser, other->rank + 1);
    for (uint32_t axis = 0; axis < other->rank; axis++) {
        numbers[count++] = other->dims[axis];
        if (axis != changed)
            continue;
        if (axis + 1 < other->rank && one_in(guesser, 2)) {
            numbers[count - 1] *= other->dims[++axis];
        } else {
            numbers[count] = other->dims[axis] % 2 ? 1 : 2;
            numbers[count - 1] /= numbers[count];
            count++;
        }
    }
    if (count > 0 && one_in(guesser, 4))
        numbers[guess_below(guesser, count)] = -1;
    return count;
}

static uint32_t guess_permutation(Guesser *guesser, uint32_t rank, int64_t *numbers)
{
    for (uint32_t axis = 0; axis < rank; axis++) {
        uint32_t place = guess_below(guesser, axis + 1);
        numbers[axis] = numbers[place];
        numbers[place] = axis;
    }
    return rank;
}

static uint32_t guess_run(Guesser *guesser, uint32_t count, int64_t least, int64_t *numbers)
{
    int64_t most = least + guess_below(guesser, 2);
    for (uint32_t index = 0; index < count; index++)
        numbers[index] = between(guesser, least, most);
    return count;
}

Datum guess_integers(Guesser *guesser, const Sketch *other, bool list)
{
    int64_t numbers[2 * MOST_GUESSED_RANK + 2] = {0};
    uint32_t count = 1, rank = other->rank, spatial = rank > 2 ? rank - 2 : 1;
    switch (guess_below(guesser, list ? 10 : 3)) {
    case 0:
        numbers[0] = guess_axis(guesser, other);
        break;
    case 1:
        numbers[0] = between(guesser, 0, 1);
        break;
    case 2:
        numbers[0] = between(guesser, 1, 4);
        break;
    case 3:
    case 4:
        count = guess_shape(guesser, other, numbers);
        break;
    case 5:
        count = guess_permutation(guesser, rank, numbers);
        break;
    case 6:
        count = (uint32_t)between(guesser, 1, guess_permutation(guesser, rank, numbers));
        break;
    case 7:
        count = guess_run(guesser, one_in(guesser, 2) ? rank : spatial, 1, numbers);
        break;
    case 8:
        count = guess_run(guesser, 2 * (one_in(guesser, 2) ? rank : spatial), 0, numbers);
        break;
    default:
        count = guess_run(guesser, 2 * rank, 0, numbers); /* pads of the spatial axes alone */
        for (uint32_t axis = 0; axis < 2 && axis < rank; axis++)
            numbers[axis] = numbers[rank + axis] = 0;
    }
    return list ? datum_ints(guesser->worker, (Ints){numbers, count}) : datum_int(numbers[0]);
}

Datum guess_number(Guesser *guesser, Dtype dtype)
{
    static const double reals[] = {0, 1, -1, 0.5, 2, 3, 0.125, 6};
    Datum literal;
    if (one_in(guesser, 2) &&
        draw_literal(guesser, dtype_is_float(dtype) ? DATUM_REAL : DATUM_INT, &literal))
        return literal;
    if (dtype_is_float(dtype))
        return datum_real(reals[guess_below(guesser, COUNT_OF(reals))]);
    return datum_int(between(guesser, 0, dtype == DTYPE_BOOL ? 1 : 3));
}

Datum guess_attribute(Guesser *guesser, const AttributeSpec *spec, const Sketch *first)
{
    Datum literal;
    switch (spec->kind) {
    case ATTRIBUTE_INT:
        if (strcmp(spec->name, "axis") == 0)
            return datum_int(guess_axis(guesser, first));
        if (!spec->has_default)
            return datum_int(one_in(guesser, 4) ? between(guesser, 1, 3) : guess_dtype(guesser));
        return datum_int(one_in(guesser, 2) ? spec->integer : between(guesser, 0, 1));
    case ATTRIBUTE_INTS:
        return guess_integers(guesser, first, true);
    case ATTRIBUTE_FLOAT:
        return guess_number(guesser, DTYPE_FLOAT);
    case ATTRIBUTE_STRING:
        return draw_literal(guesser, DATUM_TEXT, &literal) ? literal : NONE;
    default:
        return NONE;
    }
}

static double guess_real(Guesser *guesser, Spread spread)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0,      -0.0,
                                      1,   -1,       FLT_MAX,   -FLT_MAX, FLT_TRUE_MIN};
    enum { ORDINARY_SPECIALS = 7 };
    if (spread >= SPREAD_SPECIAL && one_in(guesser, 2))
        return specials[guess_below(guesser, spread == SPREAD_EXTREME ? COUNT_OF(specials)
                                                                      : ORDINARY_SPECIALS)];
    double magnitude = (double)between(guesser, 100, 3000) / 1000;
    return spread == SPREAD_POSITIVE || one_in(guesser, 2) ? magnitude : -magnitude;
}

static int64_t guess_integer(Guesser *guesser, Dtype dtype, Spread spread)
{
    if (dtype == DTYPE_BOOL)
        return between(guesser, 0, 1);
    const DtypeFacts *facts = dtype_facts(dtype);
    int64_t largest = INT64_MAX >> (64 - facts->bits);
    bool is_signed = facts->class_ == CLASS_SIGNED && spread != SPREAD_POSITIVE;
    if (spread == SPREAD_EXTREME && one_in(guesser, 3))
        return is_signed && one_in(guesser, 2) ? -largest : largest;
    return between(guesser, is_signed ? -4 : spread == SPREAD_POSITIVE, 4);
}

bool guess_tensor(Guesser *guesser, const Sketch *sketch, Spread spread, Tensor *tensor)
{
    int64_t *dims = SCRATCH(guesser->worker, int64_t, sketch->rank);
    *tensor = (Tensor){sketch->dtype, sketch->rank,
                       memcpy(dims, sketch->dims, sketch->rank * sizeof *dims)};
    if (dtype_facts(sketch->dtype)->class_ == CLASS_OTHER ||
        !tensor_size_for(tensor->dtype, tensor_dims(tensor), &tensor->size) ||
        tensor_count(tensor) > MOST_ELEMENTS)
        return false;
    void *data = SCRATCH(guesser->worker, char, tensor->size);
    for (size_t index = 0; index < tensor_count(tensor); index++)
        if (dtype_is_float(sketch->dtype))
            element_set_double(sketch->dtype, data, index, guess_real(guesser, spread));
        else
            element_set_int(sketch->dtype, data, index,
                            guess_integer(guesser, sketch->dtype, spread));
    tensor->data = data;
    return true;
}
