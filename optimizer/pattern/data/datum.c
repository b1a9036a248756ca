/* Conversions between data, tensors and attributes. */
#include "optimizer/pattern/data/datum.h"

#include <math.h>

Datum datum_ints(Worker *worker, Ints ints)
{
    Datum *items = SCRATCH(worker, Datum, ints.count);
    for (uint32_t index = 0; index < ints.count; index++)
        items[index] = datum_int(ints.at[index]);
    return datum_list(items, ints.count);
}

Datum datum_dims(Worker *worker, const Dim *dims, uint32_t count)
{
    Datum *items = SCRATCH(worker, Datum, count);
    for (uint32_t index = 0; index < count; index++)
        items[index] = datum_dim(dims[index]);
    return datum_list(items, count);
}

Datum datum_values(Worker *worker, const Value *values, uint32_t count)
{
    Datum *items = SCRATCH(worker, Datum, count);
    for (uint32_t index = 0; index < count; index++)
        items[index] = datum_value(values[index]);
    return datum_list(items, count);
}

Datum datum_element(const Tensor *tensor, size_t index)
{
    switch (dtype_facts(tensor->dtype)->class_) {
    case CLASS_FLOAT:
        return (Datum){DATUM_REAL, .single = tensor->dtype == DTYPE_FLOAT,
                       .real = tensor_double_at(tensor, index)};
    case CLASS_BOOL:
        return datum_bool(tensor_int_at(tensor, index));
    case CLASS_SIGNED:
        return datum_int(tensor_int_at(tensor, index));
    case CLASS_UNSIGNED:
        return tensor_int_at(tensor, index) < 0 ? UNDEFINED
                                                : datum_int(tensor_int_at(tensor, index));
    default:
        return UNDEFINED;
    }
}

/* Whether the bytes are `element` over and over. */
static bool repeats(const char *bytes, size_t size, const void *element, size_t width)
{
    return memcmp(bytes, element, width) == 0 && memcmp(bytes, bytes + width, size - width) == 0;
}

Datum datum_uniform(Worker *worker, const Tensor *tensor)
{
    enum { LARGEST_GLIMPSE = 64 << 10 }; /* bytes worth computing just to see that weights differ */
    if (tensor->size == 0 || dtype_facts(tensor->dtype)->class_ == CLASS_OTHER)
        return UNDEFINED;
    size_t width = dtype_size(tensor->dtype);
    const Deferred *deferred = tensor->deferred;
    if (!deferred)
        return repeats(tensor->data, tensor->size, tensor->data, width) ? datum_element(tensor, 0)
                                                                        : UNDEFINED;
    if (deferred->is_of_weights && deferred->band > LARGEST_GLIMPSE)
        return UNDEFINED;
    uint64_t first = 0;
    bool uniform = true;
    for (size_t offset = 0; uniform && offset < tensor->size; offset += deferred->band) {
        ScratchMark mark = scratch_mark(worker);
        size_t size =
            tensor->size - offset < deferred->band ? tensor->size - offset : deferred->band;
        char *band = SCRATCH(worker, char, size);
        deferred->compute(worker, deferred, offset, size, band);
        if (offset == 0)
            memcpy(&first, band, width);
        uniform = repeats(band, size, &first, width);
        scratch_reset(worker, mark);
    }
    return uniform ? datum_element(&(Tensor){tensor->dtype, .data = &first}, 0) : UNDEFINED;
}

Datum datum_elements(Worker *worker, const Type *type)
{
    if (!type->constant)
        return type->elements ? datum_dims(worker, type->elements, type->element_count) : UNDEFINED;
    const Tensor *tensor = &type->constant->tensor;
    uint32_t count = (uint32_t)tensor_count(tensor);
    Datum *items = SCRATCH(worker, Datum, count);
    for (uint32_t index = 0; index < count; index++)
        items[index] = datum_element(tensor, index);
    return datum_list(items, count);
}

Datum datum_read(const Builder *builder, Datum datum)
{
    if (datum.kind != DATUM_VALUE)
        return datum;
    const Type *type = builder_node(builder, datum.value)->type;
    Datum elements = datum_elements(builder->worker, type);
    return type->rank == 0 && elements.kind == DATUM_LIST ? elements.items[0] : elements;
}

Datum datum_as_number(const Builder *builder, Datum datum)
{
    datum = datum_read(builder, datum);
    if (datum.kind == DATUM_LIST && datum.count == 1)
        datum = datum_read(builder, datum.items[0]);
    if (datum.kind == DATUM_BOOL)
        return datum_int(datum.truth);
    return datum.kind == DATUM_INT || datum.kind == DATUM_REAL ? datum : UNDEFINED;
}

bool datum_as_int(const Builder *builder, Datum datum, int64_t *integer)
{
    datum = datum_as_number(builder, datum);
    *integer = datum.number;
    return datum.kind == DATUM_INT && dim_is_number(dim_in(datum));
}

bool datum_as_real(const Builder *builder, Datum datum, double *real)
{
    datum = datum_as_number(builder, datum);
    *real = datum.kind == DATUM_REAL ? datum.real : (double)datum.number;
    return datum.kind == DATUM_REAL || (datum.kind == DATUM_INT && dim_is_number(dim_in(datum)));
}

Datum datum_as_list(const Builder *builder, Datum datum)
{
    if (datum.kind == DATUM_VALUE)
        return datum_elements(builder->worker, builder_node(builder, datum.value)->type);
    return datum.kind == DATUM_LIST ? datum : UNDEFINED;
}

bool datum_as_ints(const Builder *builder, Datum datum, Ints *ints)
{
    Datum list = datum_as_list(builder, datum);
    if (list.kind != DATUM_LIST)
        return false;
    int64_t *numbers = SCRATCH(builder->worker, int64_t, list.count);
    *ints = (Ints){numbers, list.count};
    for (uint32_t index = 0; index < list.count; index++)
        if (!datum_as_int(builder, list.items[index], &numbers[index]))
            return false;
    return true;
}

Datum datum_as_truth(const Builder *builder, Datum datum)
{
    if (datum.kind == DATUM_BOOL || datum.kind == DATUM_NONE)
        return datum_bool(datum.kind == DATUM_BOOL && datum.truth);
    double real;
    return datum_as_real(builder, datum, &real) ? datum_bool(real != 0) : UNDEFINED;
}

static Datum real_in_dtype(double real, Dtype dtype)
{
    uint64_t element = 0;
    element_set_double(dtype, &element, 0, real);
    Datum rounded = datum_element(&(Tensor){dtype, .data = &element}, 0);
    return isinf(rounded.real) && !isinf(real) ? UNDEFINED : rounded;
}

static Datum integer_in_dtype(int64_t integer, Dtype dtype)
{
    uint64_t element = 0;
    element_set_int(dtype, &element, 0, integer);
    Tensor tensor = {dtype, .data = &element};
    bool fits = tensor_int_at(&tensor, 0) == integer && (dtype != DTYPE_BOOL || integer <= 1);
    return fits ? datum_element(&tensor, 0) : UNDEFINED;
}

Datum datum_in_dtype(Datum number, Dtype dtype)
{
    if (number.kind == DATUM_BOOL)
        number = datum_int(number.truth);
    bool is_real = number.kind == DATUM_REAL;
    if ((!is_real && (number.kind != DATUM_INT || !dim_is_number(dim_in(number)))) ||
        dtype_facts(dtype)->class_ == CLASS_OTHER)
        return UNDEFINED;
    if (dtype_is_float(dtype))
        return real_in_dtype(is_real ? number.real : (double)number.number, dtype);
    if (is_real && !(number.real == trunc(number.real) && fabs(number.real) < 0x1p63))
        return UNDEFINED;
    return integer_in_dtype(is_real ? (int64_t)number.real : number.number, dtype);
}

static bool store_element(const Builder *builder, Datum item, Dtype dtype, void *data, size_t index)
{
    Datum number = datum_in_dtype(datum_as_number(builder, item), dtype);
    if (number.kind == DATUM_REAL)
        element_set_double(dtype, data, index, number.real);
    else if (number.kind != DATUM_UNDEFINED)
        element_set_int(dtype, data, index,
                        number.kind == DATUM_BOOL ? number.truth : number.number);
    return number.kind != DATUM_UNDEFINED;
}

Datum datum_constant(Builder *builder, Datum numbers, Dtype dtype, const Ints *dims)
{
    numbers = datum_read(builder, numbers);
    bool is_list = numbers.kind == DATUM_LIST;
    int64_t length = is_list ? numbers.count : 1;
    Ints shape = dims ? *dims : (Ints){&length, is_list};
    Tensor tensor = {dtype, shape.count, shape.at};
    if (numbers.kind == DATUM_UNDEFINED || dtype_facts(dtype)->class_ == CLASS_OTHER ||
        shape.count > MAX_RANK || !tensor_size_for(dtype, shape, &tensor.size))
        return UNDEFINED;
    size_t count = tensor_count(&tensor);
    if (is_list ? count != numbers.count : count > MAX_RULE_LIST)
        return UNDEFINED;
    void *data = SCRATCH(builder->worker, char, tensor.size);
    size_t stored = is_list || count == 0 ? count : 1;
    for (size_t index = 0; index < stored; index++)
        if (!store_element(builder, is_list ? numbers.items[index] : numbers, dtype, data, index))
            return UNDEFINED;
    for (size_t done = stored * dtype_size(dtype); done < tensor.size; done *= 2) /* a fill */
        memcpy((char *)data + done, data, done < tensor.size - done ? done : tensor.size - done);
    tensor.data = data;
    return datum_value(build_constant(builder, constant_copy(builder->worker, &tensor)));
}

static Datum attribute_item(const Attribute *attribute, uint32_t index)
{
    if (attribute->kind == ATTRIBUTE_INT || attribute->kind == ATTRIBUTE_INTS)
        return datum_int(attribute->ints[index]);
    if (attribute->kind == ATTRIBUTE_STRING || attribute->kind == ATTRIBUTE_STRINGS)
        return datum_text(attribute->strings[index]);
    return (Datum){DATUM_REAL, .single = true, .real = attribute->floats[index]};
}

static Datum datum_of_attribute(Builder *builder, const Attribute *attribute)
{
    if (attribute->reference.size > 0)
        return UNDEFINED;
    switch (attribute->kind) {
    case ATTRIBUTE_INT:
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_STRING:
        return attribute->count == 1 ? attribute_item(attribute, 0) : UNDEFINED;
    case ATTRIBUTE_INTS:
    case ATTRIBUTE_FLOATS:
    case ATTRIBUTE_STRINGS: {
        Datum *items = SCRATCH(builder->worker, Datum, attribute->count);
        for (uint32_t index = 0; index < attribute->count; index++)
            items[index] = attribute_item(attribute, index);
        return datum_list(items, attribute->count);
    }
    case ATTRIBUTE_TENSOR:
        if (attribute->count != 1 || attribute->tensors->opaque)
            return UNDEFINED;
        return datum_value(
            build_constant(builder, constant_borrow(builder->worker, &attribute->tensors->tensor)));
    case ATTRIBUTE_GRAPH:
    case ATTRIBUTE_GRAPHS:
        return UNDEFINED;
    default: {
        Attribute *copy = SCRATCH(builder->worker, Attribute, 1);
        *copy = *attribute;
        return (Datum){DATUM_ATTRIBUTE, .attribute = copy};
    }
    }
}

static Datum former_attribute(const Builder *builder, const Node *call, const AttributeSpec *spec)
{
    Value operand = node_input(call, spec->operand);
    if (operand == NO_VALUE) {
        if (!spec->has_default || !attribute_exists(spec, call->call->opset))
            return NONE;
        return spec->kind == ATTRIBUTE_FLOAT ? datum_real(spec->real) : datum_int(spec->integer);
    }
    if (!builder_node(builder, operand)->type->constant)
        return UNDEFINED;
    bool is_list = spec->kind == ATTRIBUTE_INTS || spec->kind == ATTRIBUTE_FLOATS;
    return is_list ? datum_as_list(builder, datum_value(operand))
                   : datum_as_number(builder, datum_value(operand));
}

Datum datum_attribute(Builder *builder, const Node *call, Str name)
{
    const Op *op = call->call->op;
    const AttributeSpec *spec = op ? op_attribute(op, name, call->call->opset) : NULL;
    if (spec && spec->operand)
        return former_attribute(builder, call, spec);
    Attribute attribute;
    Str text;
    if (call_attribute_or_default(call->call, name, &attribute, &text))
        return datum_of_attribute(builder, &attribute);
    return str_is(name, "outputs") ? datum_int(call->call->output_count) : NONE;
}
