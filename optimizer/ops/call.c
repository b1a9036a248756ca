#include "optimizer/ops/call.h"

#include "optimizer/model/attribute.h"
#include "optimizer/model/interned.h"
#include "optimizer/ops/infer/function.h"

uint64_t op_name_hash(Str domain, Str name)
{
    uint64_t seed = domain_is_standard(domain) ? 0 : hash_bytes64(domain.at, domain.size, 0);
    return hash_bytes64(name.at, name.size, seed);
}

static bool covers_attribute(const Op *op, const OpRecord *record, uint32_t index, int64_t opset)
{
    const Attribute *attribute = &record->attributes[index];
    const AttributeSpec *spec = op_attribute(op, attribute->name, opset);
    bool is_list = attribute->kind >= ATTRIBUTE_FLOATS && attribute->kind <= ATTRIBUTE_GRAPHS;
    return spec && attribute_exists(spec, opset) && spec->kind == attribute->kind &&
           attribute->reference.size == 0 && (is_list || attribute->count == 1) &&
           !attribute_find(record->attributes, index, attribute->name);
}

/* The row of the op itself, whatever its attributes are. */
static const Op *row_of(const OpRecord *record, int64_t opset)
{
    const Op *op = op_find(record->domain, record->type);
    bool known = op && opset > 0 && (opset <= NEWEST_OPSET || op->flags & OP_TIMELESS) &&
                 record->overload.size == 0;
    return known ? op : NULL;
}

static bool covers(const Op *op, const OpRecord *record, int64_t opset, uint32_t output_count)
{
    uint32_t most_outputs = op->most_outputs ? op->most_outputs : 1;
    if (opset < op->since || output_count == 0 ||
        (most_outputs != ANY_COUNT && output_count > most_outputs))
        return false;
    for (uint32_t index = 0; index < record->attribute_count; index++)
        if (!covers_attribute(op, record, index, opset))
            return false;
    return true;
}

const Op *op_covering(const OpRecord *record, int64_t opset, uint32_t output_count)
{
    const Op *op = row_of(record, opset);
    return op && covers(op, record, opset, output_count) ? op : NULL;
}

static bool default_of(const Call *call, Str name, Attribute *attribute, Str *text)
{
    const AttributeSpec *spec = call->op ? op_attribute(call->op, name, call->opset) : NULL;
    if (!spec || !spec->has_default)
        return false;
    *attribute = (Attribute){.name = str_of(spec->name), .kind = spec->kind, .count = 1};
    if (spec->kind == ATTRIBUTE_FLOAT) {
        attribute->floats = &spec->real;
    } else if (spec->kind == ATTRIBUTE_STRING) {
        *text = str_of(spec->text);
        attribute->strings = text;
    } else {
        attribute->ints = &spec->integer;
    }
    return true;
}

bool call_is_default(const Call *call, const Attribute *attribute)
{
    Attribute standard;
    Str text;
    return default_of(call, attribute->name, &standard, &text) &&
           attribute_equal(attribute, &standard);
}

static Hash stable_hash(Worker *worker, const Call *call)
{
    Hash sum = {0};
    for (uint32_t index = 0; index < call->record.attribute_count; index++) {
        const Attribute *attribute = &call->record.attributes[index];
        if (call_is_default(call, attribute))
            continue;
        sum = hash_sum(sum, attribute_hash(worker, attribute));
    }
    Str overload = call->record.overload;
    return hash_join(hash_join((Hash){call->name_hash, call->output_count}, sum),
                     hash_bytes(overload.at, overload.size));
}

typedef struct Key {
    const Dialect *dialect;
    const OpRecord *record;
    int64_t opset;
    uint32_t output_count;
    uint64_t name_hash;
    const LocalFunction *function;
    bool temporary;
} Key;

/* A hash of what is written of an attribute, but is no part of its value. Calls that differ in it
 * are kept apart, or the one that won a race between threads would be written for all. */
static uint64_t spelling_of(const Attribute *attribute)
{
    uint64_t hash = (uintptr_t)attribute->extras;
    AttributeKind kind = attribute_item_kind(attribute->kind);
    if (kind == ATTRIBUTE_SPARSE || kind == ATTRIBUTE_TYPE)
        return hash_stir(hash, (uintptr_t)attribute->items);
    for (uint32_t index = 0; kind == ATTRIBUTE_TENSOR && index < attribute->count; index++) {
        const TensorRecord *tensor = &attribute->tensors[index];
        const bool flags[] = {!tensor->name.at, tensor->typed, tensor->external, tensor->embedded,
                              tensor->located};
        hash = hash_bytes64(flags, sizeof flags, hash_stir(hash, (uintptr_t)tensor->extras));
        hash = hash_bytes64(tensor->name.at, tensor->name.size, hash);
    }
    return hash;
}

static bool spelled_alike(const Attribute *a, const Attribute *b)
{
    return str_equal(a->name, b->name) && attribute_equal(a, b) && spelling_of(a) == spelling_of(b);
}

static bool matches(const void *context, Entry entry)
{
    const Key *key = context;
    const Call *call = entry_pointer(entry);
    const OpRecord *a = key->record, *b = &call->record;
    if (key->opset != call->opset || key->function != call->function ||
        key->output_count != call->output_count || a->attribute_count != b->attribute_count ||
        !str_equal(a->type, b->type) || !domain_equal(a->domain, b->domain) ||
        !str_equal(a->overload, b->overload))
        return false;
    for (uint32_t index = 0; index < a->attribute_count; index++)
        if (!spelled_alike(&a->attributes[index], &b->attributes[index]))
            return false;
    return true;
}

/* All that the dialect's declarations say of an op. */
static OpDeclaration declared_facts(const Dialect *dialect, const OpRecord *record)
{
    OpDeclaration facts = {0};
    for (uint32_t index = 0; index < dialect->declaration_count; index++) {
        const OpDeclaration *declared = &dialect->declarations[index];
        if (str_equal(declared->name, record->type) &&
            domain_equal(declared->domain, record->domain)) {
            facts.pure |= declared->pure;
            facts.commutative |= declared->commutative;
        }
    }
    return facts;
}

static bool is_pure(const Op *row, const Dialect *dialect, const OpRecord *record)
{
    return (row && !(row->flags & OP_RANDOM)) || declared_facts(dialect, record).pure;
}

bool op_is_pure(const Dialect *dialect, const OpRecord *record)
{
    return is_pure(row_of(record, opsets_version(dialect->opsets, record->domain)), dialect,
                   record);
}

/* Bodies are operands, so that their owners share a call. */
static const Attribute *attributes_without_bodies(Worker *worker, const OpRecord *record)
{
    Attribute *attributes = NEW(worker, Attribute, record->attribute_count);
    for (uint32_t index = 0; index < record->attribute_count; index++) {
        attributes[index] = attribute_copy(worker, &record->attributes[index]);
        if (attribute_holds_graphs(&attributes[index]))
            attributes[index].graphs = NULL;
    }
    return attributes;
}

static const void *build(Worker *worker, const void *context)
{
    const Key *key = context;
    const OpRecord *record = key->record;
    Call *call = NEW(worker, Call, 1);
    for (uint32_t index = 0; index < record->attribute_count; index++)
        if (attribute_holds_graphs(&record->attributes[index]))
            call->body_count += record->attributes[index].count;
    bool borrows = !key->temporary && call->body_count == 0;
    call->record = (OpRecord){
        .type = record->type.size ? str_copy(worker, record->type) : (Str){0},
        .domain = domain_is_standard(record->domain) ? (Str){0} : str_copy(worker, record->domain),
        .overload = record->overload.size ? str_copy(worker, record->overload) : (Str){0},
        .attributes = borrows ? record->attributes : attributes_without_bodies(worker, record),
        .attribute_count = record->attribute_count,
    };
    call->opset = key->opset;
    call->output_count = key->output_count;
    call->name_hash = key->name_hash;

    call->function = key->function;
    const Op *row = key->function ? NULL : row_of(record, key->opset);
    call->op = row && covers(row, record, key->opset, key->output_count) ? row : NULL;
    if (call->op) {
        call->first_implied = op_first_implied(call->op, key->opset);
        call->schema = op_schema(call->op, key->opset);
    }
    call->pure = key->function ? key->function->pure : is_pure(row, key->dialect, record);
    call->commutative =
        call_has(call, OP_COMMUTATIVE) || declared_facts(key->dialect, record).commutative;
    call->may_round = !key->dialect->exact;
    call->hash = stable_hash(worker, call);
    return call;
}

static const Call *intern(Worker *worker, const Dialect *dialect, const OpRecord *record,
                          uint32_t output_count, bool temporary)
{
    int64_t opset = opsets_version(dialect->opsets, record->domain);
    if (opset == 0 && !domain_is_standard(record->domain) && op_find(record->domain, record->type))
        opset = 1; /* a rule brings the domain in */
    Key key = {dialect,
               record,
               opset,
               output_count,
               op_name_hash(record->domain, record->type),
               function_find(dialect, record),
               temporary};
    uint64_t hash = hash_stir(key.name_hash, output_count);
    hash = hash_bytes64(record->overload.at, record->overload.size, hash);
    for (uint32_t index = 0; index < record->attribute_count; index++) {
        const Attribute *attribute = &record->attributes[index];
        hash = hash_stir(hash_stir(hash, attribute_hash(worker, attribute).low),
                         spelling_of(attribute));
    }
    return table_intern(worker, job_table(worker, INTERNED_CALLS), hash, matches, &key, build);
}

const Call *call_intern(Worker *worker, const Dialect *dialect, const OpRecord *record,
                        uint32_t output_count)
{
    return intern(worker, dialect, record, output_count, true);
}

const Call *call_borrow(Worker *worker, const Dialect *dialect, const OpRecord *record,
                        uint32_t output_count)
{
    return intern(worker, dialect, record, output_count, false);
}

/* The first attribute of `a` that has another value in `b`, or NULL. */
static const Attribute *attribute_not_in(const Call *a, const Call *b)
{
    for (uint32_t index = 0; index < a->record.attribute_count; index++) {
        const Attribute *of_a = &a->record.attributes[index];
        Attribute of_b;
        Str text;
        if (!call_attribute_or_default(b, of_a->name, &of_b, &text) ||
            !attribute_equal(of_a, &of_b))
            return of_a;
    }
    return NULL;
}

const Attribute *call_differing_attribute(const Call *a, const Call *b)
{
    const Attribute *of_a = attribute_not_in(a, b);
    return of_a ? of_a : attribute_not_in(b, a);
}

bool call_same(const Call *a, const Call *b)
{
    return a == b ||
           (hash_equal(a->hash, b->hash) && a->output_count == b->output_count &&
            str_equal(a->record.type, b->record.type) &&
            str_equal(a->record.domain, b->record.domain) &&
            str_equal(a->record.overload, b->record.overload) && !call_differing_attribute(a, b));
}

int32_t call_body_position(const Call *call, Str name)
{
    uint32_t position = 0;
    for (uint32_t index = 0; index < call->record.attribute_count; index++) {
        const Attribute *attribute = &call->record.attributes[index];
        if (!attribute_holds_graphs(attribute))
            continue;
        if (str_equal(attribute->name, name) && attribute->count > 0)
            return (int32_t)position;
        position += attribute->count;
    }
    return -1;
}

const Attribute *call_body_attribute(const Call *call, uint32_t body, uint32_t *item)
{
    const Attribute *attribute = call->record.attributes;
    for (*item = body; !attribute_holds_graphs(attribute) || *item >= attribute->count; attribute++)
        *item -= attribute_holds_graphs(attribute) ? attribute->count : 0;
    return attribute;
}

const Attribute *call_attribute(const Call *call, const char *name)
{
    return attribute_find(call->record.attributes, call->record.attribute_count, str_of(name));
}

bool call_attribute_or_default(const Call *call, Str name, Attribute *attribute, Str *text)
{
    const Attribute *written =
        attribute_find(call->record.attributes, call->record.attribute_count, name);
    if (written)
        *attribute = *written;
    return written || default_of(call, name, attribute, text);
}

static bool value_of(const Call *call, const char *name, AttributeKind kind, Attribute *attribute,
                     Str *text)
{
    return call_attribute_or_default(call, str_of(name), attribute, text) &&
           attribute->kind == kind && attribute->count > 0;
}

int64_t call_int(const Call *call, const char *name)
{
    Attribute attribute;
    Str text;
    return value_of(call, name, ATTRIBUTE_INT, &attribute, &text) ? attribute.ints[0] : 0;
}

float call_float(const Call *call, const char *name)
{
    Attribute attribute;
    Str text;
    return value_of(call, name, ATTRIBUTE_FLOAT, &attribute, &text) ? attribute.floats[0] : 0;
}

Str call_string(const Call *call, const char *name)
{
    Attribute attribute;
    Str text;
    return value_of(call, name, ATTRIBUTE_STRING, &attribute, &text) ? attribute.strings[0]
                                                                     : (Str){0};
}

Ints call_ints(const Call *call, const char *name)
{
    const Attribute *attribute = call_attribute(call, name);
    return attribute && attribute->kind == ATTRIBUTE_INTS
               ? (Ints){attribute->ints, attribute->count}
               : (Ints){0};
}

const char *op_shown(Worker *worker, Str domain, Str name)
{
    if (domain_is_standard(domain))
        return str_shown(worker, name);
    return str_format(worker, "%s.%s", str_shown(worker, domain), str_shown(worker, name)).at;
}
