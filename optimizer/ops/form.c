#include "optimizer/ops/form.h"

#include <math.h>
#include <stdlib.h>

/* The attribute that spells the operand at `position` in this opset, or NULL. */
static const AttributeSpec *spelling_of(const Op *op, int64_t opset, uint32_t position)
{
    for (const AttributeSpec *spec = op->attributes; spec && spec->name; spec++)
        if (spec->operand == position && attribute_exists(spec, opset))
            return spec;
    return NULL;
}

/* The attribute's value as a tensor, of rank 0 if `scalar`. NULL if it is of no such kind. */
static const Constant *constant_of_attribute(Worker *worker, const Attribute *attribute,
                                             bool scalar)
{
    int64_t count = attribute->count;
    Tensor tensor = {.rank = !scalar, .dims = &count, .data = attribute->ints};
    switch (attribute->kind) {
    case ATTRIBUTE_TENSOR:
        return count == 1 && !attribute->tensors->opaque
                   ? constant_borrow(worker, &attribute->tensors->tensor)
                   : NULL;
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_FLOATS:
        tensor.dtype = DTYPE_FLOAT;
        break;
    case ATTRIBUTE_INT:
    case ATTRIBUTE_INTS:
        tensor.dtype = DTYPE_INT64;
        break;
    case ATTRIBUTE_STRING:
    case ATTRIBUTE_STRINGS:
        tensor.dtype = DTYPE_STRING;
        break;
    default:
        return NULL;
    }
    tensor_size_for(tensor.dtype, tensor_dims(&tensor), &tensor.size);
    return scalar && count != 1 ? NULL : constant_copy(worker, &tensor);
}

bool form_is_constant(const OpRecord *record)
{
    return str_is(record->type, "Constant") && domain_is_standard(record->domain);
}

static const Constant *constant_of_node(Worker *worker, const OpRecord *record)
{
    const Attribute *value = record->attributes;
    if (!form_is_constant(record) || record->attribute_count != 1 || value->reference.size > 0 ||
        value->name.size < 5 || memcmp(value->name.at, "value", 5) != 0)
        return NULL;
    return constant_of_attribute(worker, value, value->kind <= ATTRIBUTE_STRING);
}

Form form_read(Worker *worker, const Dialect *dialect, const OpRecord *record,
               uint32_t output_count, bool temporary)
{
    Form form = {.constant = output_count == 1 ? constant_of_node(worker, record) : NULL};
    if (form.constant)
        return form;
    form.call = (temporary ? call_intern : call_borrow)(worker, dialect, record, output_count);
    if (!form.call->first_implied)
        return form;

    ScratchMark mark = scratch_mark(worker);
    Attribute *kept = SCRATCH(worker, Attribute, record->attribute_count);
    OpRecord newest = {record->type, record->domain, record->overload, kept, 0};
    for (uint32_t index = 0; index < record->attribute_count; index++) {
        const Attribute *attribute = &record->attributes[index];
        uint32_t position = op_attribute(form.call->op, attribute->name, form.call->opset)->operand;
        if (position == 0) {
            kept[newest.attribute_count++] = *attribute;
            continue;
        }
        form.implied[position] =
            constant_of_attribute(worker, attribute, attribute->kind == ATTRIBUTE_FLOAT);
        if (position >= form.implied_end)
            form.implied_end = position + 1;
    }
    form.call = call_intern(worker, dialect, &newest, output_count);
    scratch_reset(worker, mark);
    return form;
}

static uint32_t count_to_last(const Str *names, uint32_t count, uint32_t least)
{
    while (count > least && names[count - 1].size == 0)
        count--;
    return count;
}

uint32_t form_input_count(const Call *call, const NodeRecord *node)
{
    if (!call->op || call->op->most_operands == ANY_COUNT)
        return node->input_count;
    return count_to_last(node->values, node->input_count, 0);
}

uint32_t form_output_count(const Dialect *dialect, const NodeRecord *node)
{
    uint32_t count = count_to_last(node_outputs(node), node->output_count, 1);
    if (count == node->output_count)
        return count;
    int64_t opset = opsets_version(dialect->opsets, node->op->domain);
    const Op *op = op_covering(node->op, opset, count);
    if (!op || op->flags & OP_COUNTS_OUTPUTS)
        return node->output_count;
    Schema schema = op_schema(op, opset);
    const Formal *first_omitted = formal_at(&schema.results, count);
    return !first_omitted || first_omitted->optional ? count : node->output_count;
}

const Constant *form_operand(Worker *worker, const Call *call, uint32_t position,
                             const Constant *constant, Dtype first_dtype)
{
    const Tensor *tensor = &constant->tensor;
    if (tensor->dtype != DTYPE_FLOAT || tensor->rank != 0 || first_dtype == DTYPE_FLOAT ||
        !dtype_is_float(first_dtype) || !spelling_of(call->op, call->opset, position))
        return constant;
    return constant_of_double(worker, first_dtype, tensor_double_at(tensor, 0));
}

double omitted_clip_bound(int64_t opset, Dtype dtype)
{
    if (dtype == DTYPE_FLOAT16 && opset < 12) /* ONNX Runtime clips it as a float */
        return INFINITY;
    return dtype_largest(opset < 11 && dtype_is_float(dtype) ? DTYPE_FLOAT : dtype);
}

static bool fits_attribute(const AttributeSpec *spec, const Constant *constant)
{
    if (!spec || !constant || constant->tensor.deferred)
        return false;
    const Tensor *tensor = &constant->tensor;
    bool is_list = spec->kind == ATTRIBUTE_INTS || spec->kind == ATTRIBUTE_FLOATS;
    if (is_list ? tensor->rank != 1 : tensor_count(tensor) != 1)
        return false;
    if (spec->kind == ATTRIBUTE_INT || spec->kind == ATTRIBUTE_INTS)
        return dtype_is_integer(tensor->dtype);
    if (is_list || !dtype_is_float(tensor->dtype))
        return tensor->dtype == DTYPE_FLOAT;
    double number = tensor_double_at(tensor, 0);
    return isnan(number) || (double)(float)number == number;
}

bool form_can_imply(const Op *op, int64_t opset, uint32_t position, const Type *operand)
{
    return fits_attribute(spelling_of(op, opset, position), operand->constant);
}

/* Before opset 11, the checker misreads a Squeeze whose axes are not in order. */
static bool wants_sorted_axes(const Call *call)
{
    return call->opset < 11 && call_is(call, "Squeeze");
}

static Attribute attribute_of_constant(Worker *worker, const Call *call, const AttributeSpec *spec,
                                       const Tensor *tensor)
{
    Attribute attribute = {str_of(spec->name), spec->kind, (uint32_t)tensor_count(tensor)};
    bool integers = dtype_is_integer(tensor->dtype);
    void *items = lasting_new(worker, attribute.count, integers ? sizeof(int64_t) : sizeof(float));
    for (uint32_t index = 0; index < attribute.count; index++)
        if (integers)
            element_set_int(DTYPE_INT64, items, index, tensor_int_at(tensor, index));
        else
            element_set_double(DTYPE_FLOAT, items, index, tensor_double_at(tensor, index));
    if (wants_sorted_axes(call))
        qsort(items, attribute.count, sizeof(int64_t), compare_ints);
    attribute.ints = items;
    return attribute;
}

const OpRecord *form_write(Worker *worker, const Call *call, const Constant *const *constants,
                           uint32_t count)
{
    OpRecord *record = lasting_copy(worker, &call->record, 1, sizeof *record);
    Attribute *attributes = NEW(worker, Attribute, record->attribute_count + count);
    for (uint32_t index = 0; index < record->attribute_count; index++)
        attributes[index] = record->attributes[index];
    record->attributes = attributes;
    for (uint32_t position = call->first_implied; position < count; position++) {
        const AttributeSpec *spec = spelling_of(call->op, call->opset, position);
        if (fits_attribute(spec, constants[position]))
            attributes[record->attribute_count++] =
                attribute_of_constant(worker, call, spec, &constants[position]->tensor);
    }
    return record;
}

int64_t form_first_copy(const Type *type)
{
    if (type->kind == TYPE_TENSOR && type->dtype < DTYPE_BFLOAT16)
        return 0;
    const Op *identity = op_find(STR(""), STR("Identity"));
    Schema schema = op_schema(identity, 1);
    while (schema.until && !formal_allows(&schema, schema.operands.at, type))
        schema = op_schema(identity, schema.until);
    return schema.since > 1 && formal_allows(&schema, schema.operands.at, type) ? schema.since : 0;
}

const OpRecord *form_of_copy(const Dialect *dialect, const Type *type)
{
    static const OpRecord identity = {.type = {"Identity", sizeof "Identity" - 1}};
    return opsets_version(dialect->opsets, STR("")) >= form_first_copy(type) ? &identity : NULL;
}

bool form_has_constant(const Dialect *dialect, Dtype dtype)
{
    return dtype_is_float(dtype) || opsets_version(dialect->opsets, STR("")) >= 9;
}

const OpRecord *form_of_constant(Worker *worker, const Constant *constant)
{
    TensorRecord *tensor = NEW(worker, TensorRecord, 1);
    tensor->tensor = constant->tensor;
    Attribute *value = NEW(worker, Attribute, 1);
    *value = (Attribute){STR("value"), ATTRIBUTE_TENSOR, 1, .tensors = tensor};
    OpRecord record = {.type = STR("Constant"), .attributes = value, .attribute_count = 1};
    return lasting_copy(worker, &record, 1, sizeof record);
}
