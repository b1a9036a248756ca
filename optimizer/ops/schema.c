#include "optimizer/ops/schema.h"

#include <assert.h>
#include <stdlib.h>

#include "optimizer/ops/form.h"

_Static_assert(DTYPE_COUNT <= 32, "a TypeSet has 32 bits for dtypes");

/* Reads words such as "T int64? U~+", up to an arrow or the end. Returns where that is. */
static const char *read_formals(const char *text, Formals *formals)
{
    for (text += *text == ' '; *text && *text != '-'; text += *text == ' ') {
        assert(formals->count < MOST_FORMALS);
        Formal *formal = &formals->at[formals->count++];
        Str name = {text, strcspn(text, " ?+*~")};
        *formal = name.size == 1 ? (Formal){(int8_t)(*text - 'T')}
                                 : (Formal){-1, (uint8_t)dtype_named(name)};
        for (text += name.size; *text && *text != ' '; text++) {
            formal->optional |= *text == '?' || *text == '*';
            formal->repeats |= *text == '+' || *text == '*';
            formal->unshared |= *text == '~';
        }
    }
    return text;
}

static int compare_names(const void *name, const void *history)
{
    return strcmp(name, ((const History *)history)->op);
}

Schema op_schema(const Op *op, int64_t opset)
{
    const History *history = bsearch(op->name, op->domain ? vendor_histories : op_histories,
                                     op->domain ? vendor_history_count : op_history_count,
                                     sizeof *history, compare_names);
    assert(history);
    Schema schema = {.cpu = ~(TypeSet)(1 << DTYPE_COMPLEX64 | 1 << DTYPE_COMPLEX128)};
    const char *signature = NULL;
    const Version *version = history->versions;
    for (; version->since && version->since <= opset; version++) {
        if (version->signature) {
            signature = version->signature;
            schema = (Schema){.cpu = schema.cpu};
        }
        for (int variable = 0; variable < TYPE_VARIABLES; variable++)
            schema.allowed[variable] |= version->allowed[variable];
        schema.optionals |= version->optionals;
        schema.cpu = version->cpu ? version->cpu : schema.cpu;
        schema.since = version->since;
    }
    schema.until = version->since;
    if (signature)
        read_formals(read_formals(signature, &schema.operands) + strlen("->"), &schema.results);
    return schema;
}

const Formal *formal_at(const Formals *formals, uint32_t position)
{
    if (position < formals->count)
        return &formals->at[position];
    const Formal *last = formals->count ? &formals->at[formals->count - 1] : NULL;
    return last && last->repeats ? last : NULL;
}

/* The tensors and sequences that a value of this type may be. */
static TypeSet possible_types(const Type *type)
{
    if (!type || type->kind == TYPE_UNKNOWN)
        return UINT64_MAX;
    if (type->kind == TYPE_SEQUENCE)
        return SEQUENCES(possible_types(type->item));
    if (type->kind != TYPE_TENSOR || (uint32_t)type->dtype >= DTYPE_COUNT)
        return 0;
    return type->dtype == DTYPE_UNKNOWN ? UINT32_MAX : (TypeSet)1 << type->dtype;
}

bool formal_allows(const Schema *schema, const Formal *formal, const Type *type)
{
    if (type->kind == TYPE_OPTIONAL)
        return formal->variable == 0 && schema->optionals & possible_types(type->item);
    TypeSet allowed =
        formal->variable < 0 ? (TypeSet)1 << formal->dtype : schema->allowed[formal->variable];
    return type->kind == TYPE_UNKNOWN || allowed & possible_types(type);
}

/* Narrows `bound`, which holds for each variable the types that it may still be. */
static Misfit bind(const Schema *schema, bool is_result, const Type *const *types, uint32_t count,
                   TypeSet *bound)
{
    const Formals *formals = is_result ? &schema->results : &schema->operands;
    for (uint32_t position = 0; position < count || position < formals->count; position++) {
        const Formal *formal = formal_at(formals, position);
        const Type *type = position < count ? types[position] : NULL;
        MisfitKind kind = FITS;
        if (!type)
            kind = formal && !formal->optional ? MISFIT_MISSING : FITS;
        else if (!formal)
            kind = MISFIT_EXTRA;
        else if (!formal_allows(schema, formal, type))
            kind = MISFIT_TYPE;
        else if (formal->variable >= 0 && !formal->unshared && type->kind != TYPE_OPTIONAL)
            kind = (bound[formal->variable] &= possible_types(type)) ? FITS : MISFIT_UNSHARED;
        if (kind != FITS)
            return (Misfit){kind, is_result, position};
    }
    return (Misfit){FITS};
}

/* `spelled` counts the operands that the schema has not as attributes. */
static Misfit bind_call(const Schema *schema, const Type *const *operands, uint32_t spelled,
                        const Type *result, TypeSet *bound)
{
    memset(bound, 0xFF, TYPE_VARIABLES * sizeof *bound);
    Misfit misfit = bind(schema, false, operands, spelled, bound);
    if (misfit.kind != FITS)
        return misfit;
    return result->kind == TYPE_TUPLE
               ? bind(schema, true, result->items, (uint32_t)result->length, bound)
               : bind(schema, true, &result, 1, bound);
}

static uint32_t spelled_count(const Op *op, int64_t opset, uint32_t count)
{
    uint32_t first = op_first_implied(op, opset);
    return first && first < count ? first : count;
}

Misfit call_misfit(const Call *call, int64_t opset, const Type *const *operands, uint32_t count,
                   const Type *result)
{
    const Op *op = call->op;
    Schema schema = opset == call->opset ? call->schema : op_schema(op, opset);
    if (!schema.since)
        return (Misfit){MISFIT_OP};
    for (uint32_t index = 0; opset != call->opset && index < call->record.attribute_count;
         index++) {
        const Attribute *attribute = &call->record.attributes[index];
        if (!op_attribute(op, attribute->name, opset) && !call_is_default(call, attribute))
            return (Misfit){MISFIT_ATTRIBUTE, .attribute = attribute};
    }
    uint32_t spelled = spelled_count(op, opset, count);
    for (uint32_t position = spelled; position < count; position++)
        if (operands[position] && !form_can_imply(op, opset, position, operands[position]))
            return (Misfit){MISFIT_VARIES, false, position};
    TypeSet bound[TYPE_VARIABLES];
    return bind_call(&schema, operands, spelled, result, bound);
}

int64_t call_next_fit(const Call *call, int64_t opset, const Type *const *operands, uint32_t count,
                      const Type *result)
{
    while (opset && call_misfit(call, opset, operands, count, result).kind != FITS)
        opset = op_schema(call->op, opset).until;
    return opset;
}

bool call_runs_on_cpu(const Call *call, const Type *const *operands, uint32_t count,
                      const Type *result)
{
    TypeSet bound[TYPE_VARIABLES];
    bind_call(&call->schema, operands, spelled_count(call->op, call->opset, count), result, bound);
    return bound[0] & (call->schema.cpu | SEQUENCES(UINT32_MAX));
}
