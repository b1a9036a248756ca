/* The right matrix is packed a panel of columns at a time, and a block of the product is summed in
 * registers. */
#include "optimizer/ops/arrays/product.h"

#include "optimizer/ops/arrays/convert.h"
#include "parallel/regions.h"

enum {
    VECTOR_LENGTH = 4,
    PANEL = 2 * VECTOR_LENGTH,
    BLOCK_ROWS = 4,
    WORTH_A_THREAD = 1 << 21 /* multiplications */
};

typedef double Vector __attribute__((vector_size(VECTOR_LENGTH * sizeof(double))));

typedef struct Product {
    Matrix a, b;
    double *into;
} Product;

static inline __attribute__((always_inline)) void
multiply_panel(const Product *product, const Vector *panel, size_t column, size_t width)
{
    Matrix a = product->a;
    for (size_t first = 0; first < a.rows; first += BLOCK_ROWS) {
        const double *rows[BLOCK_ROWS];
        for (size_t row = 0; row < BLOCK_ROWS; row++) /* a short block repeats its first row */
            rows[row] = a.at + (first + row < a.rows ? first + row : first) * a.row_stride;
        Vector sums[BLOCK_ROWS][2] = {{{0}}};
        for (size_t inner = 0; inner < a.columns; inner++)
            for (size_t row = 0; row < BLOCK_ROWS; row++)
                for (size_t half = 0; half < 2; half++)
                    sums[row][half] += rows[row][inner * a.column_stride] * panel[2 * inner + half];
        for (size_t row = 0; row < BLOCK_ROWS && first + row < a.rows; row++)
            memcpy(product->into + (first + row) * product->b.columns + column, sums[row],
                   width * sizeof(double));
    }
}

WIDE_VECTORS static void multiply_panel_wide(const Product *product, const Vector *panel,
                                             size_t column, size_t width)
{
    multiply_panel(product, panel, column, width);
}

static void multiply_columns(Worker *worker, void *context, Region region)
{
    const Product *product = context;
    Matrix b = product->b;
    Vector *panel = scratch_unzeroed(worker, b.rows * PANEL * sizeof(double));
    for (size_t column = region.begin; column < region.end; column += PANEL) {
        size_t width = region.end - column < PANEL ? region.end - column : PANEL;
        for (size_t inner = 0; inner < b.rows; inner++)
            for (size_t at = 0; at < PANEL; at++)
                panel[2 * inner + at / VECTOR_LENGTH][at % VECTOR_LENGTH] =
                    at < width ? b.at[inner * b.row_stride + (column + at) * b.column_stride] : 0;
        if (has_wide_vectors())
            multiply_panel_wide(product, panel, column, width);
        else
            multiply_panel(product, panel, column, width);
    }
}

void matrix_product(Worker *worker, Matrix a, Matrix b, double *product)
{
    size_t panels = 1 + WORTH_A_THREAD / (1 + a.rows * a.columns * PANEL);
    for_each_region(worker, b.columns, panels * PANEL, multiply_columns, &(Product){a, b, product});
}
