/* Prints the op table, a JSON object to a line, for the test that compares it with the standard. */
#include <stdio.h>

#include "optimizer/ops/op.h"

static void print_attribute(const AttributeSpec *spec)
{
    printf("{\"name\": \"%s\", \"kind\": %d, \"since\": %d, \"until\": %d, \"operand\": %d",
           spec->name, (int)spec->kind, spec->since, spec->until, spec->operand);
    if (spec->has_default && spec->kind == ATTRIBUTE_INT)
        printf(", \"default\": %lld", (long long)spec->integer);
    if (spec->has_default && spec->kind == ATTRIBUTE_FLOAT)
        printf(", \"default\": %.17g", spec->real);
    if (spec->has_default && spec->kind == ATTRIBUTE_STRING)
        printf(", \"default\": \"%s\"", spec->text);
    printf("}");
}

static void print_op(const Op *op)
{
    printf("{\"name\": \"%s\", \"domain\": \"%s\", \"since\": %d, \"least_operands\": %d, "
           "\"most_operands\": %d, \"most_outputs\": %d, \"newest\": %d, \"attributes\": [",
           op->name, op->domain ? op->domain : "", op->since, op->least_operands, op->most_operands,
           op->most_outputs ? op->most_outputs : 1, NEWEST_OPSET);
    for (const AttributeSpec *spec = op->attributes; spec && spec->name; spec++) {
        printf("%s", spec == op->attributes ? "" : ", ");
        print_attribute(spec);
    }
    printf("]}\n");
}

int main(void)
{
    for (const OpFamily *const *family = op_families; *family; family++)
        for (size_t index = 0; index < (*family)->count; index++)
            print_op(&(*family)->ops[index]);
    return 0;
}
