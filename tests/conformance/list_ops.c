/* Prints the op table, a JSON object to a line, for the test that compares it with the standard. */
#include <stdio.h>

#include "optimizer/ops/schema.h"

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

static void print_formals(const char *key, const Formals *formals)
{
    printf(", \"%s\": [", key);
    for (const Formal *formal = formals->at; formal < formals->at + formals->count; formal++)
        printf("%s[%d, %d, %d, %d, %d]", formal == formals->at ? "" : ", ", formal->variable,
               formal->dtype, formal->optional, formal->repeats, formal->unshared);
    printf("]");
}

static void print_schema(Schema schema)
{
    printf("{\"since\": %d, \"until\": %d, \"optionals\": %llu, \"cpu\": %llu, \"allowed\": [",
           schema.since, schema.until, (unsigned long long)schema.optionals,
           (unsigned long long)schema.cpu);
    for (int variable = 0; variable < TYPE_VARIABLES; variable++)
        printf("%s%llu", variable ? ", " : "", (unsigned long long)schema.allowed[variable]);
    printf("]");
    print_formals("operands", &schema.operands);
    print_formals("results", &schema.results);
    printf("}");
}

static void print_op(const Op *op)
{
    printf("{\"name\": \"%s\", \"domain\": \"%s\", \"since\": %d, \"least_operands\": %d, "
           "\"most_operands\": %d, \"most_outputs\": %d, \"newest\": %d, \"attributes\": [",
           op->name,
           !op->domain   ? ""
           : *op->domain ? op->domain
                         : "ai.onnx",
           op->since, op->least_operands, op->most_operands,
           op->most_outputs ? op->most_outputs : 1, NEWEST_OPSET);
    for (const AttributeSpec *spec = op->attributes; spec && spec->name; spec++) {
        printf("%s", spec == op->attributes ? "" : ", ");
        print_attribute(spec);
    }
    printf("], \"schemas\": [");
    for (int opset = 0; opset <= NEWEST_OPSET; opset++) {
        printf("%s", opset ? ", " : "");
        print_schema(op_schema(op, opset));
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
