/* Helpers of arithmetic.rules. */
#include "optimizer/pattern/data/helper.h"

/* filled(value, dims): a ConstantOfShape, if the value is a known scalar that one can hold. */
static Datum filled(Builder *builder, const Argument *arguments)
{
    static const int64_t one = 1;
    const Type *type = arguments[0].type;
    if (!type->constant || type->rank != 0 || dtype_facts(type->dtype)->class_ == CLASS_OTHER)
        return UNDEFINED;
    TensorRecord *record = NEW(builder->worker, TensorRecord, 1);
    record->tensor = type->constant->tensor;
    record->tensor.rank = 1;
    record->tensor.dims = &one;
    Attribute value = {STR("value"), ATTRIBUTE_TENSOR, 1, .tensors = record};
    return datum_value(build_op(builder, "ConstantOfShape", &arguments[1].value, 1, &value, 1));
}

const Helper arithmetic_helpers[] = {{"filled", filled, {AS_VALUE, AS_VALUE}}, {0}};
