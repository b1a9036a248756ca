#include "optimizer/model/attribute.h"

#include "optimizer/model/constant.h"

bool type_record_equal(const TypeRecord *a, const TypeRecord *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->dtype != b->dtype || a->has_shape != b->has_shape ||
        a->rank != b->rank)
        return false;
    for (uint32_t axis = 0; axis < a->rank; axis++) {
        const DimRecord *of_a = &a->dims[axis], *of_b = &b->dims[axis];
        if (of_a->has_value != of_b->has_value || of_a->value != of_b->value ||
            !str_equal(of_a->name, of_b->name))
            return false;
    }
    return type_record_equal(a->element, b->element);
}

Hash type_record_hash(const TypeRecord *record)
{
    if (!record)
        return (Hash){0};
    Hash hash = hash_join(type_record_hash(record->element),
                          (Hash){record->kind * 2U + record->has_shape, (uint64_t)record->dtype});
    for (uint32_t axis = 0; axis < record->rank; axis++) {
        const DimRecord *dim = &record->dims[axis];
        hash =
            hash_join_str(hash_join(hash, (Hash){dim->has_value, (uint64_t)dim->value}), dim->name);
    }
    return hash;
}

bool sparse_equal(const SparseRecord *a, const SparseRecord *b)
{
    return ints_equal(a->dims, b->dims) && tensor_same(&a->values.tensor, &b->values.tensor) &&
           tensor_same(&a->indices.tensor, &b->indices.tensor);
}

Hash sparse_hash(Worker *worker, const SparseRecord *sparse)
{
    return hash_join(hash_bytes(sparse->dims.at, sparse->dims.count * sizeof(int64_t)),
                     hash_join(tensor_hash(worker, &sparse->values.tensor),
                               tensor_hash(worker, &sparse->indices.tensor)));
}

static uint32_t float_bits(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static bool item_equal(const Attribute *a, const Attribute *b, uint32_t index)
{
    switch (attribute_item_kind(a->kind)) {
    case ATTRIBUTE_FLOAT:
        return float_bits(a->floats[index]) == float_bits(b->floats[index]);
    case ATTRIBUTE_INT:
        return a->ints[index] == b->ints[index];
    case ATTRIBUTE_STRING:
        return str_equal(a->strings[index], b->strings[index]);
    case ATTRIBUTE_TENSOR:
        return tensor_same(&a->tensors[index].tensor, &b->tensors[index].tensor);
    case ATTRIBUTE_SPARSE:
        return sparse_equal(&a->sparses[index], &b->sparses[index]);
    case ATTRIBUTE_TYPE:
        return type_record_equal(&a->types[index], &b->types[index]);
    default:
        return true;
    }
}

static Str unknown_fields(const Attribute *attribute)
{
    return attribute->extras ? attribute->extras->unknown : (Str){0};
}

bool attribute_equal(const Attribute *a, const Attribute *b)
{
    if (a->kind != b->kind || a->count != b->count || !str_equal(a->reference, b->reference) ||
        !str_equal(unknown_fields(a), unknown_fields(b)))
        return false;
    for (uint32_t index = 0; index < a->count; index++)
        if (!item_equal(a, b, index))
            return false;
    return true;
}

static Hash item_hash(Worker *worker, const Attribute *attribute, uint32_t index)
{
    switch (attribute_item_kind(attribute->kind)) {
    case ATTRIBUTE_FLOAT:
        return (Hash){float_bits(attribute->floats[index]), 0};
    case ATTRIBUTE_INT:
        return (Hash){(uint64_t)attribute->ints[index], 0};
    case ATTRIBUTE_STRING:
        return hash_bytes(attribute->strings[index].at, attribute->strings[index].size);
    case ATTRIBUTE_TENSOR:
        return tensor_hash(worker, &attribute->tensors[index].tensor);
    case ATTRIBUTE_SPARSE:
        return sparse_hash(worker, &attribute->sparses[index]);
    case ATTRIBUTE_TYPE:
        return type_record_hash(&attribute->types[index]);
    default:
        return (Hash){0};
    }
}

Hash attribute_hash(Worker *worker, const Attribute *attribute)
{
    Hash hash = hash_join_str((Hash){attribute->kind, attribute->count}, attribute->name);
    if (attribute->reference.size > 0 || unknown_fields(attribute).size > 0)
        hash = hash_join_str(hash_join_str(hash, attribute->reference), unknown_fields(attribute));
    for (uint32_t index = 0; index < attribute->count; index++)
        hash = hash_join(hash, item_hash(worker, attribute, index));
    return hash;
}

Attribute attribute_copy(Worker *worker, const Attribute *attribute)
{
    Attribute copy = *attribute;
    copy.name = str_copy(worker, copy.name);
    AttributeKind kind = attribute_item_kind(copy.kind);
    if (kind == ATTRIBUTE_FLOAT) {
        copy.floats = lasting_copy(worker, copy.floats, copy.count, sizeof(float));
    } else if (kind == ATTRIBUTE_INT) {
        copy.ints = lasting_copy(worker, copy.ints, copy.count, sizeof(int64_t));
    } else if (kind == ATTRIBUTE_TENSOR) {
        copy.tensors = lasting_copy(worker, copy.tensors, copy.count, sizeof(TensorRecord));
    } else if (kind == ATTRIBUTE_STRING) {
        Str *strings = NEW(worker, Str, copy.count);
        for (uint32_t index = 0; index < copy.count; index++)
            strings[index] = str_copy(worker, copy.strings[index]);
        copy.strings = strings;
    }
    return copy;
}

const Attribute *attribute_find(const Attribute *attributes, uint32_t count, Str name)
{
    for (uint32_t index = 0; index < count; index++)
        if (str_equal(attributes[index].name, name))
            return &attributes[index];
    return NULL;
}
