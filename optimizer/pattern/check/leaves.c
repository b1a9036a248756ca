/* Makes the inputs and constants of an instance. */
#include "optimizer/pattern/check/maker.h"

const Hint *hint_for(const Maker *maker, uint16_t slot)
{
    const Hint *hint = maker->attempt->example ? maker->attempt->example->hints : NULL;
    while (hint && hint->slot != slot)
        hint = hint->next;
    return hint;
}

Datum make_capture(Maker *maker, const Capture *capture, Datum guess)
{
    if (capture->expected)
        return expression_evaluate(&maker->frame, capture->expected);
    if (capture->slot == NO_SLOT)
        return guess;
    Datum *bound = &maker->frame.slots[capture->slot];
    const Hint *hint = hint_for(maker, capture->slot);
    if (bound->kind == DATUM_UNDEFINED)
        *bound = hint && hint->value ? expression_evaluate(&maker->frame, hint->value) : guess;
    return *bound;
}

static bool impose_type(Maker *maker, const TypePattern *type, Sketch *sketch)
{
    sketch->dtype = type->dtype ? type->dtype : sketch->dtype;
    if (type->rank == UNKNOWN_RANK || type->rank > MOST_GUESSED_RANK)
        return type->rank == UNKNOWN_RANK;
    sketch->rank = 0;
    for (const Capture *dim = type->dims; dim; dim = dim->next) {
        Datum size = make_capture(maker, dim, datum_int(2 + guess_below(maker->guesser, 2)));
        if (!datum_as_int(&maker->builder, size, &sketch->dims[sketch->rank++]))
            return false;
    }
    return true;
}

static const Type *input_type_of(const Maker *maker, const Sketch *sketch, const TypePattern *asked)
{
    Worker *worker = maker->builder.worker;
    const Capture *dim = asked ? asked->dims : NULL;
    Dim dims[MOST_GUESSED_RANK];
    for (uint32_t axis = 0; axis < sketch->rank; axis++, dim = dim ? dim->next : NULL) {
        char name[] = {'n', (char)('0' + sketch->dims[axis])}; /* equal symbols have equal sizes */
        bool dynamic =
            dim ? !dim->expected && maker->attempt->example : maker->dynamic && axis == 0;
        dims[axis] = dynamic && sketch->dims[axis] < 10 ? dim_named(worker, (Str){name, 2})
                                                        : dim_of(sketch->dims[axis]);
    }
    return type_tensor(worker, sketch->dtype, (int32_t)sketch->rank, dims);
}

static Datum make_input(Maker *maker, const Sketch *sketch, Wish wish, Str name)
{
    Instance *instance = maker->instance;
    uint32_t position = instance->graph.count;
    if (position == MOST_INPUTS ||
        !guess_tensor(maker->guesser, sketch, SPREAD_POSITIVE, &instance->inputs[position]))
        return UNDEFINED;
    if (!name.at && wish.slot != NO_SLOT)
        name = maker->attempt->rule->names[wish.slot];
    instance->names[position].name = name;
    instance->graph.nodes[instance->graph.count++] = (Node){
        .position = position,
        .type = input_type_of(maker, sketch, wish.type),
        .origin = position + 1,
        .kind = NODE_PARAMETER,
    };
    return datum_value(position);
}

static Datum make_constant(Maker *maker, const Sketch *sketch, Datum numbers)
{
    Ints dims = {sketch->dims, sketch->rank};
    if (numbers.kind == DATUM_UNDEFINED && sketch->rank == 0 && one_in(maker->guesser, 2))
        numbers = guess_number(maker->guesser, sketch->dtype);
    if (numbers.kind != DATUM_UNDEFINED)
        return datum_constant(&maker->builder, numbers, sketch->dtype, &dims);
    Tensor tensor;
    if (!guess_tensor(maker->guesser, sketch,
                      one_in(maker->guesser, 2) ? SPREAD_PLAIN : SPREAD_POSITIVE, &tensor))
        return UNDEFINED;
    return datum_value(
        build_constant(&maker->builder, constant_copy(maker->builder.worker, &tensor)));
}

static Sketch guess_for(const Maker *maker, Wish wish)
{
    if (wish.beside && !wish.varied && one_in(maker->guesser, 2))
        return wish.constant ? (Sketch){wish.beside->dtype} : *wish.beside;
    if (wish.beside)
        return guess_partner(maker->guesser, wish.beside);
    return wish.varied ? guess_sketch(maker->guesser, 4) : maker->theme;
}

Datum make_numbers(Maker *maker, Datum numbers, Wish wish)
{
    if (numbers.kind == DATUM_VALUE || numbers.kind == DATUM_NONE ||
        numbers.kind == DATUM_UNDEFINED)
        return numbers;
    bool is_list = numbers.kind == DATUM_LIST;
    Sketch sketch = guess_for(maker, wish);
    if (is_list || !one_in(maker->guesser, 6))
        sketch = (Sketch){sketch.dtype, is_list, {numbers.count}};
    if (numbers.kind == DATUM_BOOL)
        sketch.dtype = DTYPE_BOOL;
    else if (is_list ? !one_in(maker->guesser, 8) : wish.varied && one_in(maker->guesser, 2))
        sketch.dtype = DTYPE_INT64;
    return !wish.type || impose_type(maker, wish.type, &sketch)
               ? make_constant(maker, &sketch, numbers)
               : UNDEFINED;
}

Datum make_leaf(Maker *maker, Wish wish, Str input_name)
{
    Guesser *guesser = maker->guesser;
    if (wish.value)
        return make_numbers(maker, expression_evaluate(&maker->frame, wish.value), wish);
    if (!wish.type && !input_name.at && wish.varied && !maker->common &&
        (wish.beside || one_in(guesser, 4)) && one_in(guesser, 2)) {
        const Sketch *subject = wish.beside ? wish.beside : &maker->theme;
        return datum_constant(&maker->builder,
                              guess_integers(guesser, subject, !one_in(guesser, 6)), DTYPE_INT64,
                              NULL);
    }
    Sketch sketch = maker->common && wish.beside ? *maker->common : guess_for(maker, wish);
    if (wish.type && !impose_type(maker, wish.type, &sketch))
        return UNDEFINED;

    if (wish.constant || (wish.beside && !input_name.at && one_in(guesser, 3)))
        return make_constant(maker, &sketch, UNDEFINED);
    return make_input(maker, &sketch, wish, input_name);
}
