/* Matrix products, plain and quantized. Evaluating one costs a step for each multiplication. */
#include "optimizer/ops/infer/failure.h"
#include "optimizer/ops/infer/shapes.h"
#include "optimizer/ops/nn/numbers.h"

/* The dim of a batch of matrices that lies `back` places from the end; 1 past its rank. */
static Dim batch_dim(const Type *type, int32_t back)
{
    return back <= type->rank ? type->dims[type->rank - back] : dim_of(1);
}

static void output_product(const Inference *inference, Dtype dtype, const Type *a, const Type *b)
{
    Shape product = {a->rank > 0 && b->rank > 0 ? 0 : UNKNOWN_RANK};
    for (int32_t back = a->rank > b->rank ? a->rank : b->rank; back > 2; back--)
        shape_push(&product,
                   dim_broadcast(inference->worker, batch_dim(a, back), batch_dim(b, back)));
    if (a->rank > 1)
        shape_push(&product, dim_at(a, -2));
    if (b->rank > 1)
        shape_push(&product, dim_at(b, -1));
    output_tensor(inference, 0, dtype, &product);
}

static void infer_matmul(const Inference *inference)
{
    const Type *a = inference->inputs[0], *b = inference->inputs[1];
    output_product(inference, a->dtype ? a->dtype : b->dtype, a, b);
}

static void infer_matmul_integer(const Inference *inference)
{
    output_product(inference, DTYPE_INT32, inference->inputs[0], inference->inputs[1]);
}

static void infer_qlinear_matmul(const Inference *inference)
{
    const Type *const *inputs = inference->inputs;
    output_product(inference, inputs[7]->dtype, inputs[0], inputs[3]);
}

typedef struct Matrix {
    const double *at;
    size_t rows, columns, row_stride, column_stride;
} Matrix;

static Matrix matrix_of(const double *at, int64_t rows, int64_t columns, bool transposed)
{
    size_t height = (size_t)rows, width = (size_t)columns;
    return transposed ? (Matrix){at, width, height, 1, width}
                      : (Matrix){at, height, width, width, 1};
}

/* Adds the product to `sums`. Each element is summed in order, so any machine gives the same bits.
 */
static void add_product(Matrix a, Matrix b, double *restrict sums)
{
    for (size_t row = 0; row < a.rows; row++, sums += b.columns) {
        for (size_t inner = 0; inner < a.columns; inner++) {
            double factor = a.at[row * a.row_stride + inner * a.column_stride];
            for (size_t column = 0; column < b.columns; column++)
                sums[column] += factor * b.at[inner * b.row_stride + column * b.column_stride];
        }
    }
}

static bool evaluate_matmul(Evaluation *evaluation)
{
    const Tensor *a = evaluation->inputs[0], *b = evaluation->inputs[1];
    double *product = numbers_out(evaluation, 0);
    if (!product)
        return false;
    Ints dims = tensor_dims(&evaluation->outputs[0]);
    uint32_t a_rank = a->rank > 1 ? 2 : 1, b_rank = b->rank > 1 ? 2 : 1;
    Ints batch = {dims.at, dims.count + 2 - a_rank - b_rank};
    int64_t rows = a_rank == 2 ? a->dims[a->rank - 2] : 1, depth = a->dims[a->rank - 1];
    int64_t columns = b_rank == 2 ? b->dims[b->rank - 1] : 1;
    if (b->dims[b->rank - b_rank] != depth || !spend_for_each(evaluation, dims, (uint64_t)depth))
        return false;

    int64_t spread[MAX_RANK];
    memcpy(spread, batch.at, batch.count * sizeof *spread);
    memcpy(spread + batch.count, a->dims + a->rank - a_rank, a_rank * sizeof *spread);
    const double *left = numbers_spread(evaluation, 0, (Ints){spread, batch.count + a_rank}, 0);
    memcpy(spread + batch.count, b->dims + b->rank - b_rank, b_rank * sizeof *spread);
    const double *right = numbers_spread(evaluation, 1, (Ints){spread, batch.count + b_rank}, 0);
    if (!left || !right)
        return false;
    for (int64_t at = 0, count = dims_product(batch, 0, batch.count); at < count; at++)
        add_product(matrix_of(left + at * rows * depth, rows, depth, false),
                    matrix_of(right + at * depth * columns, depth, columns, false),
                    product + at * rows * columns);
    return numbers_store(evaluation, 0, product);
}

static void infer_gemm(const Inference *inference)
{
    const Type *a = inference->inputs[0], *b = inference->inputs[1];
    /* From opset 29 it may have a batch. No rule expects that, so none is told the shape. */
    if (inference->call->opset >= 29 && a->rank != 2) {
        inference->outputs[0] = type_tensor(inference->worker, a->dtype, UNKNOWN_RANK, NULL);
        return;
    }
    OUTPUT_DIMS(inference, 0, a->dtype ? a->dtype : b->dtype,
                dim_at(a, call_int(inference->call, "transA") ? 1 : 0),
                dim_at(b, call_int(inference->call, "transB") ? 0 : 1));
}

static bool evaluate_gemm(Evaluation *evaluation)
{
    const Call *call = evaluation->call;
    const Tensor *a = evaluation->inputs[0], *b = evaluation->inputs[1];
    double *product = numbers_out(evaluation, 0);
    if (!product || a->rank != 2 || b->rank != 2 || !dtype_is_float(a->dtype))
        return false;
    Ints dims = tensor_dims(&evaluation->outputs[0]);
    Matrix left =
        matrix_of(numbers_in(evaluation, 0), a->dims[0], a->dims[1], call_int(call, "transA"));
    Matrix right =
        matrix_of(numbers_in(evaluation, 1), b->dims[0], b->dims[1], call_int(call, "transB"));
    const double *bias = numbers_spread(evaluation, 2, dims, 0);
    if (!left.at || !right.at || !bias || left.columns != right.rows ||
        !spend_for_each(evaluation, dims, left.columns))
        return false;
    add_product(left, right, product);
    double alpha = call_float(call, "alpha"), beta = call_float(call, "beta");
    for (size_t at = 0; at < left.rows * right.columns; at++)
        product[at] = alpha * product[at] + beta * bias[at];
    return numbers_store(evaluation, 0, product);
}

static void infer_grouped_matmul(const Inference *inference)
{
    const Type *const *inputs = inference->inputs;
    OUTPUT_DIMS(inference, 0, inputs[0]->dtype, dim_at(inputs[0], 0), dim_at(inputs[2], 1),
                dim_at(inputs[1], call_int(inference->call, "transB") ? 1 : 2));
}

static void infer_determinant(const Inference *inference)
{
    Shape batch = shape_of(inference->inputs[0]);
    batch.rank = batch.rank >= 2 ? batch.rank - 2 : UNKNOWN_RANK;
    output_tensor(inference, 0, inference->inputs[0]->dtype, &batch);
}

static const AttributeSpec gemm_attributes[] = {
    {"alpha", FLOAT_OR(1)},
    {"beta", FLOAT_OR(1)},
    {"transA", INT_OR(0)},
    {"transB", INT_OR(0)},
    {0},
};

static const Op ops[] = {
    {"MatMul", NULL, 1, 2, 2, 1, OP_CONTRACTS, NULL, infer_matmul, evaluate_matmul,
     .linear = {{FIRST_OPERAND, SECOND_OPERAND}}, .along = ALONG_LAST_AXIS, .fails = matmul_fails},
    {"Gemm", NULL, 7, 2, 3, 1, OP_CONTRACTS, gemm_attributes, infer_gemm, evaluate_gemm,
     .linear = {{SECOND_OPERAND | THIRD_OPERAND, FIRST_OPERAND | THIRD_OPERAND}},
     .fails = gemm_fails},
    {"MatMulInteger", NULL, 10, 2, 4, 1, OP_CONTRACTS, NULL, infer_matmul_integer,
     .fails = matmul_fails},
    {"QLinearMatMul", NULL, 10, 8, 8, 1, OP_CONTRACTS, NULL, infer_qlinear_matmul},
    {"GroupedMatMul", NULL, 29, 3, 4, 1, OP_CONTRACTS, ATTRIBUTES({"transB", INT_OR(0)}),
     infer_grouped_matmul},
    {"Det", NULL, 11, 1, 1, 1, 0, NULL, infer_determinant, .magnitude = MAGNITUDE_TOTAL},
};

const OpFamily matmul_ops = {ops, COUNT_OF(ops)};
