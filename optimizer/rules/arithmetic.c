/* Helpers of arithmetic.rules. */
#include "optimizer/rules/arithmetic.h"

#include "optimizer/pattern/data/helper.h"

bool constant_is_spare(const Node *node)
{
    return node->kind == NODE_CONSTANT && (node->uses == 1 || node->type->constant);
}

/* is_spare(c) */
static Datum is_spare(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_bool(constant_is_spare(arguments[0].node));
}

/* fill_value(fill): the value of a ConstantOfShape, as a constant of rank 0. */
static Datum fill_value(Builder *builder, const Argument *arguments)
{
    Worker *worker = builder->worker;
    const Attribute *value = call_attribute(arguments[0].call, "value");
    if (!value)
        return datum_value(build_constant(builder, constant_of_double(worker, DTYPE_FLOAT, 0)));
    if (value->tensors->opaque || tensor_count(&value->tensors->tensor) != 1)
        return UNDEFINED;
    Tensor scalar = tensor_loaded(worker, &value->tensors->tensor);
    scalar.rank = 0;
    return datum_value(build_constant(builder, constant_copy(worker, &scalar)));
}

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

const Helper arithmetic_helpers[] = {
    {"is_spare", is_spare, {AS_VALUE}},
    {"fill_value", fill_value, {AS_CALL}},
    {"filled", filled, {AS_VALUE, AS_VALUE}},
    {0},
};
