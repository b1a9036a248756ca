/* Walking and copying N-dimensional views. Strides count elements, and may be 0 or negative. */
#ifndef REGRAFT_OPS_ARRAYS_STRIDED_H
#define REGRAFT_OPS_ARRAYS_STRIDED_H

#include "optimizer/model/tensor.h"

/* The bytes that an element takes in a tensor's data, strings included. 0 if it has no whole byte
 * to itself: such elements cannot be moved one by one. */
static inline size_t element_size(Dtype dtype)
{
    return dtype == DTYPE_STRING          ? sizeof(Str)
           : dtype_facts(dtype)->bits % 8 ? 0
                                          : dtype_size(dtype);
}

/* The product of a tensor's dims from `first` up to, but not including, `end`. */
int64_t dims_product(Ints dims, uint32_t first, uint32_t end);

/* Fills in the row-major strides of `dims`. */
void strides_dense(Ints dims, int64_t *strides);

/* Steps `index`, which starts as zeros, in row-major order. False after the last one. */
bool index_next(Ints dims, int64_t *index);

/* The sum of each index times its stride. */
int64_t index_offset(uint32_t rank, const int64_t *index, const int64_t *strides);

/* One axis of a copy. Its strides count bytes. */
typedef struct StridedAxis {
    int64_t length, to, from;
} StridedAxis;

/* Lists the axes of a copy, innermost first, with contiguous ones merged and those of length 1 left
 * out. Returns how many there are: at least one. */
uint32_t strided_axes(size_t size, Ints dims, const int64_t *to, const int64_t *from,
                      StridedAxis *axes);

/* Copies a block of `dims` elements of `size` bytes. `to` and `from` point to its first element,
 * at any alignment. NULL strides are dense. */
void strided_copy(size_t size, Ints dims, void *to, const int64_t *to_strides, const void *from,
                  const int64_t *from_strides);

#endif
