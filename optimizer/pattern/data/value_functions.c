#include "optimizer/pattern/data/functions.h"

static Datum dtype_of(Builder *builder, const Argument *arguments)
{
    (void)builder;
    const Type *type = arguments[0].type;
    return type->kind == TYPE_TENSOR && type->dtype ? datum_int(type->dtype) : UNDEFINED;
}

static Datum rank_of(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return arguments[0].type->rank < 0 ? UNDEFINED : datum_int(arguments[0].type->rank);
}

static Datum shape_of(Builder *builder, const Argument *arguments)
{
    const Type *type = arguments[0].type;
    return type->rank < 0 ? UNDEFINED
                          : datum_dims(builder->worker, type->dims, (uint32_t)type->rank);
}

static Datum size_of(Builder *builder, const Argument *arguments)
{
    return datum_dim(type_count(builder->worker, arguments[0].type));
}

static Datum same_shape(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_bool(arguments[0].value == arguments[1].value ||
                      type_same_shape(arguments[0].type, arguments[1].type));
}

static Datum broadcasts_to(Builder *builder, const Argument *arguments)
{
    (void)builder;
    const Type *from = arguments[0].type, *to = arguments[1].type;
    if (arguments[0].value == arguments[1].value || from->rank == 0)
        return datum_bool(true);
    bool fits = from->rank > 0 && from->rank <= to->rank;
    for (int32_t axis = 0; fits && axis < from->rank; axis++)
        fits = dim_is(from->dims[axis], 1) ||
               dim_equal(from->dims[axis], to->dims[to->rank - from->rank + axis]);
    return datum_bool(fits);
}

/* Of a dtype or of a value's; NULL if that is unknown. */
static const DtypeFacts *facts_of(const Builder *builder, Datum datum)
{
    int64_t code = DTYPE_UNKNOWN;
    if (datum.kind == DATUM_VALUE)
        code = builder_node(builder, datum.value)->type->dtype;
    else if (!datum_as_int(builder, datum, &code))
        return NULL;
    return code > DTYPE_UNKNOWN && code < DTYPE_COUNT ? dtype_facts((Dtype)code) : NULL;
}

static Datum is_of_class(const Builder *builder, Datum datum, DtypeClass one, DtypeClass other)
{
    const DtypeFacts *facts = facts_of(builder, datum);
    return facts ? datum_bool(facts->class_ == one || facts->class_ == other) : UNDEFINED;
}

static Datum is_float(Builder *builder, const Argument *arguments)
{
    return is_of_class(builder, arguments[0].datum, CLASS_FLOAT, CLASS_FLOAT);
}

static Datum is_integer(Builder *builder, const Argument *arguments)
{
    return is_of_class(builder, arguments[0].datum, CLASS_SIGNED, CLASS_UNSIGNED);
}

static Datum is_signed(Builder *builder, const Argument *arguments)
{
    return is_of_class(builder, arguments[0].datum, CLASS_SIGNED, CLASS_SIGNED);
}

static Datum bits(Builder *builder, const Argument *arguments)
{
    const DtypeFacts *facts = facts_of(builder, arguments[0].datum);
    return facts ? datum_int(facts->bits) : UNDEFINED;
}

static Datum is_const(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_bool(arguments[0].node && arguments[0].node->kind == NODE_CONSTANT);
}

static Datum is_static(Builder *builder, const Argument *arguments)
{
    Datum datum = arguments[0].datum;
    if (datum.kind == DATUM_VALUE)
        datum = shape_of(builder, &(Argument){.type = builder_node(builder, datum.value)->type});
    Ints ints;
    int64_t integer;
    return datum_bool(datum_as_ints(builder, datum, &ints) ||
                      datum_as_int(builder, datum, &integer));
}

static Datum values(Builder *builder, const Argument *arguments)
{
    return datum_as_list(builder, arguments[0].datum);
}

static Datum scalar(Builder *builder, const Argument *arguments)
{
    const Constant *constant = node_constant(arguments[0].node);
    return constant ? datum_uniform(builder->worker, &constant->tensor) : UNDEFINED;
}

static Datum uses(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_int(arguments[0].node->uses);
}

static Datum op_of(Builder *builder, const Argument *arguments)
{
    const Node *call = node_producer(builder, arguments[0].node);
    return datum_text(call ? call->call->record.type : STR(""));
}

static Datum operands_of(Builder *builder, const Argument *arguments)
{
    const Node *call = arguments[0].node;
    return datum_values(builder->worker, call->operands, node_input_count(call));
}

/* The outputs of a call lie soon after it. If some are not found there, any of them may be read. */
static Datum used(Builder *builder, const Argument *arguments)
{
    const Graph *graph = builder->graph;
    const Node *call = arguments[0].node;
    int64_t position = arguments[1].integer;
    uint32_t output_count = call->call->output_count, found = 0;
    if (value_is_draft(arguments[0].value))
        return UNDEFINED;
    if (position < 0 || position >= output_count || output_count == 1)
        return datum_bool(position == 0 && call->uses > 0);
    Value value = (Value)(call - graph->nodes);
    for (Value next = value + 1; next < graph->count && next - value <= 2 * output_count; next++) {
        const Node *node = &graph->nodes[next];
        if (node->kind != NODE_OUTPUT || node->operands[0] != value)
            continue;
        if (node->position == position && node->uses > 0)
            return datum_bool(true);
        found += node->uses > 0 || graph->options.literal;
    }
    return datum_bool(found < call->uses);
}

static Datum opset(Builder *builder, const Argument *arguments)
{
    (void)arguments;
    return datum_int(opsets_version(builder_dialect(builder)->opsets, STR("")));
}

static Datum like(Builder *builder, const Argument *arguments)
{
    return datum_constant(builder, arguments[0].datum, arguments[1].type->dtype, NULL);
}

static Dtype dtype_coded(int64_t code)
{
    return code > DTYPE_UNKNOWN && code < DTYPE_COUNT ? (Dtype)code : DTYPE_UNKNOWN;
}

static Datum tensor(Builder *builder, const Argument *arguments)
{
    return datum_constant(builder, arguments[0].datum, dtype_coded(arguments[1].integer), NULL);
}

static Datum shaped_tensor(Builder *builder, const Argument *arguments)
{
    return datum_constant(builder, arguments[0].datum, dtype_coded(arguments[1].integer),
                          &arguments[2].ints);
}

const Helper value_functions[] = {
    {"dtype", dtype_of, {AS_VALUE}},
    {"rank", rank_of, {AS_VALUE}},
    {"shape", shape_of, {AS_VALUE}},
    {"size", size_of, {AS_VALUE}},
    {"same_shape", same_shape, {AS_VALUE, AS_VALUE}},
    {"broadcasts_to", broadcasts_to, {AS_VALUE, AS_VALUE}},
    {"is_float", is_float, {AS_DATUM}},
    {"is_integer", is_integer, {AS_DATUM}},
    {"is_signed", is_signed, {AS_DATUM}},
    {"bits", bits, {AS_DATUM}},
    {"is_const", is_const, {AS_OPTIONAL}},
    {"is_static", is_static, {AS_DATUM}},
    {"values", values, {AS_DATUM}},
    {"scalar", scalar, {AS_VALUE}},
    {"uses", uses, {AS_VALUE}},
    {"op", op_of, {AS_VALUE}},
    {"operands", operands_of, {AS_CALL}},
    {"used", used, {AS_CALL, AS_INT}},
    {"opset", opset, {AS_NOTHING}},
    {"like", like, {AS_DATUM, AS_VALUE}},
    {"tensor", tensor, {AS_DATUM, AS_INT}},
    {"tensor", shaped_tensor, {AS_DATUM, AS_INT, AS_INTS}},
    {0},
};
