#include "optimizer/model/declared.h"

bool dim_name_is_placeholder(Str name)
{
    static const char *const placeholders[] = {"", "?", "*", "-1", "None", "unk", "unknown"};
    for (size_t index = 0; index < COUNT_OF(placeholders); index++)
        if (str_is(name, placeholders[index]))
            return true;
    return false;
}

static Dim dim_from_record(Worker *worker, const DimRecord *record)
{
    if (record->has_value)
        return dim_of(record->value);
    return dim_name_is_placeholder(record->name) ? DIM_UNKNOWN : dim_named(worker, record->name);
}

const Type *type_from_record(Worker *worker, const TypeRecord *record, Trust trust)
{
    TypeRecordKind kind = record ? record->kind : DECLARED_NOTHING;
    if (kind == DECLARED_SEQUENCE || kind == DECLARED_OPTIONAL) {
        /* Runtimes do not hold the items of a sequence to their declared shape. */
        const Type *item = type_from_record(worker, record->element, TRUST_DTYPE);
        return type_container(worker, kind == DECLARED_SEQUENCE ? TYPE_SEQUENCE : TYPE_OPTIONAL,
                              item, UNKNOWN_LENGTH, NULL);
    }
    if (kind != DECLARED_TENSOR)
        return &type_unknown;
    if (!record->has_shape || record->rank > MAX_RANK || trust == TRUST_DTYPE)
        return type_tensor(worker, record->dtype, UNKNOWN_RANK, NULL);
    Dim dims[MAX_RANK];
    for (uint32_t axis = 0; axis < record->rank; axis++)
        dims[axis] =
            trust == TRUST_DIMS ? dim_from_record(worker, &record->dims[axis]) : DIM_UNKNOWN;
    return type_tensor(worker, record->dtype, (int32_t)record->rank, dims);
}

const TypeRecord *type_to_record(Worker *worker, const Type *type)
{
    TypeRecord record = {0};
    if (type->item) {
        record.kind = type->kind == TYPE_SEQUENCE ? DECLARED_SEQUENCE : DECLARED_OPTIONAL;
        record.element = type_to_record(worker, type->item);
        return record.element ? lasting_copy(worker, &record, 1, sizeof record) : NULL;
    }
    if (type->dtype == DTYPE_UNKNOWN)
        return NULL;
    record.kind = DECLARED_TENSOR;
    record.dtype = type->dtype;
    record.has_shape = type->rank >= 0;
    record.rank = record.has_shape ? (uint32_t)type->rank : 0;
    DimRecord *dims = NEW(worker, DimRecord, record.rank);
    for (uint32_t axis = 0; axis < record.rank; axis++) {
        Dim dim = type->dims[axis];
        dims[axis] = dim_is_number(dim) ? (DimRecord){.has_value = true, .value = dim.number}
                                        : (DimRecord){.name = dim_text(worker, dim)};
    }
    record.dims = dims;
    return lasting_copy(worker, &record, 1, sizeof record);
}

const Type *type_declarable(Worker *worker, const Type *type)
{
    Dim dims[MAX_RANK];
    bool differs = type->elements != NULL;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        bool has_text = dim_has_text(type->dims[axis]);
        dims[axis] = has_text ? type->dims[axis] : DIM_UNKNOWN;
        differs |= !has_text && dim_is_known(type->dims[axis]);
    }
    return differs ? type_tensor(worker, type->dtype, type->rank, dims) : type;
}

const char *type_shown(Worker *worker, const Type *type)
{
    if (type->kind == TYPE_TUPLE)
        return str_format(worker, "%d values", type->length).at;
    if (type->item)
        return str_format(worker, "%s(%s)", type->kind == TYPE_SEQUENCE ? "seq" : "optional",
                          type_shown(worker, type->item))
            .at;
    const char *text = type->dtype == DTYPE_UNKNOWN ? "?" : dtype_facts(type->dtype)->name;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        Str dim = dim_text(worker, type->dims[axis]);
        text = str_format(worker, "%s%c%s", text, axis ? ',' : '[',
                          dim.at ? str_shown(worker, dim) : "?")
                   .at;
    }
    return str_format(worker, "%s%s", text, type->rank < 0 ? "[...]" : type->rank ? "]" : "[]").at;
}
