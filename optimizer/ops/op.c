#include "optimizer/ops/op.h"

bool op_is(const Op *op, Str domain, Str name)
{
    return name.size > 0 && op->name[0] == name.at[0] && str_is(name, op->name) &&
           (op->domain ? str_is(domain, op->domain) : domain_is_standard(domain));
}

const Op *op_find(Str domain, Str name)
{
    for (const OpFamily *const *family = op_families; *family; family++)
        for (const Op *op = (*family)->ops; op < (*family)->ops + (*family)->count; op++)
            if (op_is(op, domain, name))
                return op;
    return NULL;
}

const AttributeSpec *op_attribute(const Op *op, Str name, int64_t opset)
{
    for (const AttributeSpec *spec = op->attributes; spec && spec->name; spec++)
        if (str_is(name, spec->name) && (spec->operand || attribute_exists(spec, opset)))
            return spec;
    return NULL;
}

uint32_t op_first_implied(const Op *op, int64_t opset)
{
    uint32_t first = 0;
    for (const AttributeSpec *spec = op->attributes; spec && spec->name; spec++)
        if (spec->operand && attribute_exists(spec, opset) && (!first || spec->operand < first))
            first = spec->operand;
    return first;
}
