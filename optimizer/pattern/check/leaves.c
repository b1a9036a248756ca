/* Makes the inputs and constants of an instance. */
#include "optimizer/pattern/check/generator.h"

const Hint *hint_for(const Generator *generator, uint16_t slot)
{
    const Hint *hint = generator->attempt->example ? generator->attempt->example->hints : NULL;
    while (hint && hint->slot != slot)
        hint = hint->next;
    return hint;
}

Datum make_capture(Generator *generator, const Capture *capture, Datum guess)
{
    if (capture->expected)
        return expression_evaluate(&generator->frame, capture->expected);
    if (capture->slot == NO_SLOT)
        return guess;
    Datum *bound = &generator->frame.slots[capture->slot];
    const Hint *hint = hint_for(generator, capture->slot);
    if (bound->kind == DATUM_UNDEFINED)
        *bound = hint && hint->value ? expression_evaluate(&generator->frame, hint->value) : guess;
    return *bound;
}

static bool impose_type(Generator *generator, const TypePattern *type, Sketch *sketch)
{
    sketch->dtype = type->dtype ? type->dtype : sketch->dtype;
    if (type->rank == UNKNOWN_RANK || type->rank > MOST_GUESSED_RANK)
        return type->rank == UNKNOWN_RANK;
    sketch->rank = 0;
    for (const Capture *dim = type->dims; dim; dim = dim->next) {
        Datum size =
            make_capture(generator, dim, datum_int(2 + guess_below(generator->guesser, 2)));
        if (!datum_as_int(&generator->builder, size, &sketch->dims[sketch->rank++]))
            return false;
    }
    return true;
}

static const Type *input_type_of(const Generator *generator, const Sketch *sketch,
                                 const TypePattern *asked)
{
    Worker *worker = generator->builder.worker;
    const Capture *dim = asked ? asked->dims : NULL;
    Dim dims[MOST_GUESSED_RANK];
    for (uint32_t axis = 0; axis < sketch->rank; axis++, dim = dim ? dim->next : NULL) {
        char name[] = {'n', (char)('0' + sketch->dims[axis])}; /* equal symbols have equal sizes */
        bool dynamic =
            dim ? !dim->expected && generator->attempt->example : generator->dynamic && axis == 0;
        dims[axis] = dynamic && sketch->dims[axis] < 10 ? dim_named(worker, (Str){name, 2})
                                                        : dim_of(sketch->dims[axis]);
    }
    return type_tensor(worker, sketch->dtype, (int32_t)sketch->rank, dims);
}

static Datum make_input(Generator *generator, const Sketch *sketch, LeafSpec spec, Str name)
{
    Instance *instance = generator->instance;
    uint32_t position = instance->graph.count;
    if (position == MOST_INPUTS ||
        !guess_tensor(generator->guesser, sketch, SPREAD_POSITIVE, &instance->inputs[position]))
        return UNDEFINED;
    if (!name.at && spec.slot != NO_SLOT)
        name = generator->attempt->rule->names[spec.slot];
    instance->names[position].name = name;
    instance->graph.nodes[instance->graph.count++] = (Node){
        .position = position,
        .type = input_type_of(generator, sketch, spec.type),
        .origin = position + 1,
        .kind = NODE_PARAMETER,
    };
    return datum_value(position);
}

static Datum make_constant(Generator *generator, const Sketch *sketch, Datum numbers)
{
    Ints dims = {sketch->dims, sketch->rank};
    if (numbers.kind == DATUM_UNDEFINED && sketch->rank == 0 && one_in(generator->guesser, 2))
        numbers = guess_number(generator->guesser, sketch->dtype);
    if (numbers.kind != DATUM_UNDEFINED)
        return datum_constant(&generator->builder, numbers, sketch->dtype, &dims);
    Tensor tensor;
    if (!guess_tensor(generator->guesser, sketch,
                      one_in(generator->guesser, 2) ? SPREAD_PLAIN : SPREAD_POSITIVE, &tensor))
        return UNDEFINED;
    return datum_value(
        build_constant(&generator->builder, constant_copy(generator->builder.worker, &tensor)));
}

static Sketch guess_for(const Generator *generator, LeafSpec spec)
{
    if (spec.beside && !spec.varied && one_in(generator->guesser, 2))
        return spec.constant ? (Sketch){spec.beside->dtype} : *spec.beside;
    if (spec.beside)
        return guess_partner(generator->guesser, spec.beside);
    return spec.varied ? guess_sketch(generator->guesser, 4) : generator->theme;
}

Datum make_numbers(Generator *generator, Datum numbers, LeafSpec spec)
{
    if (numbers.kind == DATUM_VALUE || numbers.kind == DATUM_NONE ||
        numbers.kind == DATUM_UNDEFINED)
        return numbers;
    bool is_list = numbers.kind == DATUM_LIST;
    Sketch sketch = guess_for(generator, spec);
    if (is_list || !one_in(generator->guesser, 6))
        sketch = (Sketch){sketch.dtype, is_list, {numbers.count}};
    if (numbers.kind == DATUM_BOOL)
        sketch.dtype = DTYPE_BOOL;
    else if (is_list ? !one_in(generator->guesser, 8)
                     : spec.varied && one_in(generator->guesser, 2))
        sketch.dtype = DTYPE_INT64;
    return !spec.type || impose_type(generator, spec.type, &sketch)
               ? make_constant(generator, &sketch, numbers)
               : UNDEFINED;
}

Datum make_leaf(Generator *generator, LeafSpec spec, Str input_name)
{
    Guesser *guesser = generator->guesser;
    if (spec.value)
        return make_numbers(generator, expression_evaluate(&generator->frame, spec.value), spec);
    if (!spec.type && !input_name.at && spec.varied && !generator->common &&
        (spec.beside || one_in(guesser, 4)) && one_in(guesser, 2)) {
        const Sketch *subject = spec.beside ? spec.beside : &generator->theme;
        return datum_constant(&generator->builder,
                              guess_integers(guesser, subject, !one_in(guesser, 6)), DTYPE_INT64,
                              NULL);
    }
    Sketch sketch =
        generator->common && spec.beside ? *generator->common : guess_for(generator, spec);
    if (spec.type && !impose_type(generator, spec.type, &sketch))
        return UNDEFINED;

    if (spec.constant || (spec.beside && !input_name.at && one_in(guesser, 3)))
        return make_constant(generator, &sketch, UNDEFINED);
    return make_input(generator, &sketch, spec, input_name);
}
