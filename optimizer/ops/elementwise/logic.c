/* Logic on bools, and on the bits of integers. A bool loads as 0 or 1, so one code serves both. */
#include "optimizer/ops/elementwise/infer.h"
#include "optimizer/ops/fold/batch.h"

typedef enum Gate { AND, OR, XOR, NOT, SHIFT } Gate;

static Gate gate_of(const Call *call)
{
    return *(const Gate *)call->op->detail;
}

static int64_t apply_gate(Gate gate, Dtype dtype, int64_t a, int64_t b)
{
    switch (gate) {
    case AND:
        return a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    default:
        return dtype == DTYPE_BOOL ? !a : ~a;
    }
}

static Dim symbolic_gate(const Inference *inference, const Dim *operands)
{
    Gate gate = gate_of(inference->call);
    Dim a = operands[0];
    Dim b = operands[inference->input_count - 1];
    if (dim_is_number(a) && dim_is_number(b))
        return dim_of(apply_gate(gate, DTYPE_BOOL, a.number, b.number));
    bool deciding = gate == OR;
    if ((gate == AND || gate == OR) && (dim_is(a, deciding) || dim_is(b, deciding)))
        return dim_of(deciding);
    return DIM_UNKNOWN;
}

static void infer_logic(const Inference *inference)
{
    infer_broadcast(inference, DTYPE_BOOL, symbolic_gate);
}

static void infer_bitwise(const Inference *inference)
{
    Dtype dtype = shared_dtype(inference, 0);
    if (!dtype_is_float(dtype))
        infer_broadcast(inference, dtype, NULL);
}

/* Before opset 28, runtimes differ on a shift by the whole width or more. */
static bool shift(const Batch *batch, int64_t *numbers, const int64_t *amounts)
{
    const DtypeFacts *facts = dtype_facts(batch->dtype);
    Str direction = call_string(batch->call, "direction");
    bool left = str_is(direction, "LEFT");
    for (size_t index = 0; index < batch->count; index++) {
        uint64_t bits = (uint64_t)numbers[index];
        uint64_t amount = (uint64_t)amounts[index];
        uint64_t sign = !left && facts->class_ == CLASS_SIGNED && numbers[index] < 0 ? ~0ULL : 0;
        if (amount < facts->bits)
            numbers[index] = (int64_t)(left ? bits << amount : ((bits ^ sign) >> amount) ^ sign);
        else if (batch->call->opset >= 28)
            numbers[index] = (int64_t)sign;
        else
            return false;
    }
    return left || str_is(direction, "RIGHT");
}

static bool compute_gate(const Batch *batch)
{
    uint32_t last = batch->input_count - 1;
    if (batch->inputs[0]->dtype != batch->dtype || batch->inputs[last]->dtype != batch->dtype)
        return false;
    Gate gate = gate_of(batch->call);
    int64_t results[BATCH];
    int64_t operands[BATCH];
    batch_ints(batch, 0, results);
    batch_ints(batch, last, operands);
    if (gate != SHIFT)
        for (size_t index = 0; index < batch->count; index++)
            results[index] = apply_gate(gate, batch->dtype, results[index], operands[index]);
    else if (!shift(batch, results, operands))
        return false;
    ints_store(batch->dtype, results, batch->count, batch->into);
    return true;
}

static const AttributeSpec shift_attributes[] = {{"direction", ATTRIBUTE_STRING}, {0}};

/* clang-format off */
#define GATE(name, since, operands, traits, specs, inference, gate) \
    {name, NULL, since, operands, operands, .flags = (traits), .attributes = (specs), \
     .infer = (inference), .evaluate = evaluate_batches, .compute_batch = compute_gate, \
     .detail = &(const Gate){gate}}
/* clang-format on */

static const Op ops[] = {
    GATE("And", 7, 2, OP_BROADCASTS | OP_COMMUTATIVE, NULL, infer_logic, AND),
    GATE("Not", 1, 1, OP_UNARY, NULL, infer_logic, NOT),
    GATE("Or", 7, 2, OP_BROADCASTS | OP_COMMUTATIVE, NULL, infer_logic, OR),
    GATE("Xor", 7, 2, OP_BROADCASTS | OP_COMMUTATIVE, NULL, infer_logic, XOR),
    GATE("BitShift", 11, 2, OP_BROADCASTS, shift_attributes, infer_bitwise, SHIFT),
    GATE("BitwiseAnd", 18, 2, OP_BROADCASTS | OP_COMMUTATIVE, NULL, infer_bitwise, AND),
    GATE("BitwiseNot", 18, 1, OP_UNARY, NULL, infer_bitwise, NOT),
    GATE("BitwiseOr", 18, 2, OP_BROADCASTS | OP_COMMUTATIVE, NULL, infer_bitwise, OR),
    GATE("BitwiseXor", 18, 2, OP_BROADCASTS | OP_COMMUTATIVE, NULL, infer_bitwise, XOR),
};

const OpFamily logic_ops = {ops, COUNT_OF(ops)};
