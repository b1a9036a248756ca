#include "optimizer/pattern/data/construct.h"

#include "optimizer/ops/form.h"

static Setting *add_setting(Worker *worker, Blueprint *blueprint, Str name, Datum datum)
{
    Setting *setting = SCRATCH(worker, Setting, 1);
    *setting = (Setting){name, datum, .earlier = blueprint->settings};
    blueprint->settings = setting;
    return setting;
}

void blueprint_set(Worker *worker, Blueprint *blueprint, Str name, Datum datum)
{
    add_setting(worker, blueprint, name, datum);
}

void blueprint_inherit(Worker *worker, Blueprint *blueprint, const Node *call)
{
    const OpRecord *record = &call->call->record;
    for (uint32_t index = 0; index < record->attribute_count; index++)
        add_setting(worker, blueprint, record->attributes[index].name,
                    (Datum){DATUM_ATTRIBUTE, .attribute = &record->attributes[index]})
            ->is_default = call_is_default(call->call, &record->attributes[index]);
    const Op *op = call->call->op;
    for (const AttributeSpec *spec = op ? op->attributes : NULL; spec && spec->name; spec++)
        if (spec->operand && node_input(call, spec->operand) != NO_VALUE)
            add_setting(worker, blueprint, str_of(spec->name),
                        datum_value(call->operands[spec->operand]))
                ->inherited = true;
}

static bool holds_real(Datum datum)
{
    for (uint32_t index = 0; datum.kind == DATUM_LIST && index < datum.count; index++)
        if (datum.items[index].kind == DATUM_REAL)
            return true;
    return datum.kind == DATUM_REAL;
}

/* For an op that has no row to say it. */
static AttributeKind natural_kind(Datum datum)
{
    if (datum.kind == DATUM_VALUE)
        return ATTRIBUTE_TENSOR;
    if (datum.kind != DATUM_LIST)
        return datum.kind == DATUM_TEXT   ? ATTRIBUTE_STRING
               : datum.kind == DATUM_REAL ? ATTRIBUTE_FLOAT
                                          : ATTRIBUTE_INT;
    if (datum.count > 0 && datum.items[0].kind == DATUM_TEXT)
        return ATTRIBUTE_STRINGS;
    return holds_real(datum) ? ATTRIBUTE_FLOATS : ATTRIBUTE_INTS;
}

static bool fill_items(const Builder *builder, Attribute *attribute, const Datum *items)
{
    AttributeKind kind = attribute->kind;
    void *data = SCRATCH(builder->worker, Str, attribute->count); /* the widest of the three */
    attribute->ints = data;
    bool filled = true;
    for (uint32_t index = 0; filled && index < attribute->count; index++) {
        double real = 0;
        if (kind == ATTRIBUTE_INT || kind == ATTRIBUTE_INTS) {
            filled = datum_as_int(builder, items[index], (int64_t *)data + index);
        } else if (kind == ATTRIBUTE_STRING || kind == ATTRIBUTE_STRINGS) {
            filled = items[index].kind == DATUM_TEXT;
            ((Str *)data)[index] = text_in(items[index]);
        } else {
            filled = datum_as_real(builder, items[index], &real);
            ((float *)data)[index] = (float)real;
        }
    }
    return filled;
}

static bool fill_tensor(const Builder *builder, Attribute *attribute, Datum datum)
{
    const Constant *constant =
        datum.kind == DATUM_VALUE ? node_constant(builder_node(builder, datum.value)) : NULL;
    if (!constant || constant->tensor.deferred)
        return false;
    TensorRecord record = {.tensor = constant->tensor};
    attribute->tensors = lasting_copy(builder->worker, &record, 1, sizeof record);
    return true;
}

static bool make_attribute(const Builder *builder, const Setting *setting,
                           const AttributeSpec *spec, Attribute *attribute)
{
    Datum datum = setting->datum;
    if (datum.kind == DATUM_ATTRIBUTE) {
        *attribute = *datum.attribute;
        attribute->name = setting->name;
        return !attribute_holds_graphs(attribute);
    }
    *attribute = (Attribute){setting->name, spec ? spec->kind : natural_kind(datum), 1};
    switch (attribute->kind) {
    case ATTRIBUTE_INT:
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_STRING:
        return fill_items(builder, attribute, &datum);
    case ATTRIBUTE_INTS:
    case ATTRIBUTE_FLOATS:
    case ATTRIBUTE_STRINGS:
        datum = datum_as_list(builder, datum);
        attribute->count = datum.count;
        return datum.kind == DATUM_LIST && fill_items(builder, attribute, datum.items);
    default:
        return attribute->kind == ATTRIBUTE_TENSOR && fill_tensor(builder, attribute, datum);
    }
}

/* A node in the making. */
typedef struct Assembly {
    Builder *builder;
    const Op *op; /* may be NULL */
    int64_t opset;
    Datum *operands;
    uint32_t operand_count, given_count;
    Attribute *attributes;
    uint32_t attribute_count, output_count;
} Assembly;

static void place_operand(Assembly *assembly, const Setting *setting, const AttributeSpec *spec)
{
    if (setting->inherited && spec->operand < assembly->given_count)
        return;
    Datum *operand = &assembly->operands[spec->operand];
    *operand = setting->datum;
    if (spec->kind == ATTRIBUTE_INT && operand->kind == DATUM_INT)
        *operand = datum_list(&setting->datum, 1);
    if (spec->operand >= assembly->operand_count)
        assembly->operand_count = spec->operand + 1U;
}

static bool apply_setting(Assembly *assembly, const Setting *setting)
{
    const AttributeSpec *spec =
        assembly->op ? op_attribute(assembly->op, setting->name, assembly->opset) : NULL;
    if (spec && spec->operand) {
        place_operand(assembly, setting, spec);
        return true;
    }
    if (setting->datum.kind == DATUM_NONE || (setting->is_default && assembly->op && !spec))
        return true;
    if (setting->datum.kind != DATUM_ATTRIBUTE && str_is(setting->name, "outputs")) {
        int64_t count;
        bool valid = datum_as_int(assembly->builder, setting->datum, &count);
        assembly->output_count = (uint32_t)count;
        return valid && count > 0 && count <= MAX_RULE_LIST;
    }
    return make_attribute(assembly->builder, setting, spec,
                          &assembly->attributes[assembly->attribute_count++]);
}

static bool is_overridden(const Blueprint *blueprint, const Setting *setting)
{
    for (const Setting *later = blueprint->settings; later != setting; later = later->earlier)
        if (str_equal(later->name, setting->name))
            return true;
    return false;
}

/* Applies the settings in the order in which they were made. */
static bool apply_settings(Assembly *assembly, const Blueprint *blueprint)
{
    Worker *worker = assembly->builder->worker;
    uint32_t count = 0;
    for (const Setting *setting = blueprint->settings; setting; setting = setting->earlier)
        count++;
    const Setting **ordered = SCRATCH(worker, const Setting *, count);
    assembly->attributes = SCRATCH(worker, Attribute, count);
    uint32_t index = count;
    for (const Setting *setting = blueprint->settings; setting; setting = setting->earlier)
        ordered[--index] = setting;
    for (; index < count; index++)
        if (!is_overridden(blueprint, ordered[index]) && !apply_setting(assembly, ordered[index]))
            return false;
    return true;
}

/* The dtype of a number or a list among the operands. */
static Dtype dtype_for(const Assembly *assembly, uint32_t position)
{
    const Op *op = assembly->op;
    Datum numbers = assembly->operands[position];
    bool elementwise = op && op->flags & (OP_BROADCASTS | OP_UNARY);
    bool beside = elementwise || holds_real(numbers);
    for (const AttributeSpec *spec = op ? op->attributes : NULL; spec && spec->name; spec++) {
        if (position > 0 && spec->operand == position && spec->kind == ATTRIBUTE_FLOATS)
            return DTYPE_FLOAT;
        beside |= position > 0 && spec->operand == position && spec->kind == ATTRIBUTE_FLOAT;
    }
    if (!elementwise && numbers.kind == DATUM_BOOL)
        return DTYPE_BOOL;
    for (uint32_t turn = 0; beside && turn < assembly->operand_count; turn++) {
        Datum other = assembly->operands[elementwise ? assembly->operand_count - 1 - turn : turn];
        if (other.kind == DATUM_VALUE)
            return builder_node(assembly->builder, other.value)->type->dtype;
    }
    return holds_real(numbers) ? DTYPE_FLOAT : DTYPE_INT64;
}

static Value operand_value(const Assembly *assembly, uint32_t position)
{
    Datum operand = assembly->operands[position];
    if (operand.kind == DATUM_NONE)
        return NO_VALUE;
    if (operand.kind != DATUM_VALUE)
        operand = datum_constant(assembly->builder, operand, dtype_for(assembly, position), NULL);
    bool is_value = operand.kind == DATUM_VALUE &&
                    builder_node(assembly->builder, operand.value)->type->kind != TYPE_TUPLE;
    return is_value ? operand.value : REFUSED;
}

Value blueprint_build(Builder *builder, const Blueprint *blueprint)
{
    Worker *worker = builder->worker;
    const Dialect *dialect = builder_dialect(builder);
    uint32_t given = blueprint->operands.count, room = given + IMPLIED_POSITIONS;
    Assembly assembly = {
        .builder = builder,
        .op = blueprint->row ? blueprint->row : op_find(blueprint->domain, blueprint->name),
        .opset = opsets_version(dialect->opsets, blueprint->domain),
        .operands = SCRATCH(worker, Datum, room),
        .operand_count = given,
        .given_count = given,
        .output_count = blueprint->output_count,
    };
    for (uint32_t position = 0; position < room; position++)
        assembly.operands[position] = position < given ? blueprint->operands.items[position] : NONE;
    if (!apply_settings(&assembly, blueprint))
        return REFUSED;
    Value *operands = SCRATCH(worker, Value, assembly.operand_count);
    for (uint32_t position = 0; position < assembly.operand_count; position++)
        if ((operands[position] = operand_value(&assembly, position)) == REFUSED)
            return REFUSED;
    OpRecord record = {blueprint->name, blueprint->domain, blueprint->overload, assembly.attributes,
                       assembly.attribute_count};
    return build_call(builder, call_intern(worker, dialect, &record, assembly.output_count),
                      operands, assembly.operand_count);
}
