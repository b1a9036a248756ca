#include "optimizer/model/declared.h"

static const Type *type_declared(Worker *worker, const Table *names, const TypeRecord *record,
                                 Trust trust)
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
    for (uint32_t axis = 0; axis < record->rank; axis++) {
        const DimRecord *dim = &record->dims[axis];
        dims[axis] = dim->has_value                              ? dim_of(dim->value)
                     : dim_name_is_placeholder(names, dim->name) ? DIM_UNKNOWN
                                                                 : dim_named(worker, dim->name);
    }
    return type_tensor(worker, record->dtype, (int32_t)record->rank, dims);
}

const Type *type_from_record(Worker *worker, const TypeRecord *record, Trust trust)
{
    return type_declared(worker, NULL, record, trust);
}

const Type *type_of_input(Worker *worker, const Table *names, const TypeRecord *record)
{
    return type_declared(worker, names, record, TRUST_DIMS);
}

static DimRecord dim_to_record(Worker *worker, const Table *names, Dim dim)
{
    if (dim_is_number(dim))
        return (DimRecord){.has_value = true, .value = dim.number};
    Str text = dim_text(worker, dim);
    bool is_taken = text.size > 0 && !dim_is_name(dim) && dim_names_have(names, text);
    return (DimRecord){.name = is_taken ? (Str){0} : text};
}

const TypeRecord *type_to_record(Worker *worker, const Table *names, const Type *type)
{
    TypeRecord record = {0};
    if (type->item) {
        record.kind = type->kind == TYPE_SEQUENCE ? DECLARED_SEQUENCE : DECLARED_OPTIONAL;
        record.element = type_to_record(worker, names, type->item);
        return record.element ? lasting_copy(worker, &record, 1, sizeof record) : NULL;
    }
    if (type->dtype == DTYPE_UNKNOWN)
        return NULL;
    record.kind = DECLARED_TENSOR;
    record.dtype = type->dtype;
    record.has_shape = type->rank >= 0;
    record.rank = record.has_shape ? (uint32_t)type->rank : 0;
    DimRecord *dims = NEW(worker, DimRecord, record.rank);
    for (uint32_t axis = 0; axis < record.rank; axis++)
        dims[axis] = dim_to_record(worker, names, type->dims[axis]);
    record.dims = dims;
    return lasting_copy(worker, &record, 1, sizeof record);
}

const TypeRecord *record_with_sizes(Worker *worker, const TypeRecord *declared, const Type *type,
                                    bool is_stale)
{
    if (!declared || (!declared->has_shape && !declared->element))
        return declared;
    TypeRecord *record = lasting_copy(worker, declared, 1, sizeof *record);
    if (declared->element) { /* runtimes do not hold items to a shape, so none is added */
        record->element = record_with_sizes(worker, declared->element, &type_unknown, is_stale);
        return record;
    }
    bool fits = (int32_t)declared->rank == type->rank;
    DimRecord *dims = lasting_copy(worker, declared->dims, declared->rank, sizeof *dims);
    for (uint32_t axis = 0; axis < declared->rank; axis++)
        if (fits && dim_is_number(type->dims[axis]))
            dim_record_set(&dims[axis], type->dims[axis].number);
        else if (is_stale && dims[axis].has_value)
            dims[axis] = (DimRecord){.denotation = dims[axis].denotation};
    record->dims = dims;
    return record;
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
