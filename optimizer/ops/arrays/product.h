/* Multiplying matrices of doubles. */
#ifndef REGRAFT_OPS_ARRAYS_PRODUCT_H
#define REGRAFT_OPS_ARRAYS_PRODUCT_H

#include "parallel/memory.h"

typedef struct Matrix {
    const double *at;
    size_t rows, columns, row_stride, column_stride;
} Matrix;

static inline Matrix matrix_of(const double *at, int64_t rows, int64_t columns, bool transposed)
{
    size_t height = (size_t)rows, width = (size_t)columns;
    return transposed ? (Matrix){at, width, height, 1, width}
                      : (Matrix){at, height, width, width, 1};
}

/* Writes the product densely. Each element is summed in order, so any machine gives the same bits.
 */
void matrix_product(Worker *worker, Matrix a, Matrix b, double *product);

#endif
