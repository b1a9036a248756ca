/* Converting runs of elements to the types that C computes in, and back.
 *
 * `data` is laid out as a tensor's, at any alignment. No dtype may be of CLASS_OTHER. */
#ifndef REGRAFT_OPS_ARRAYS_CONVERT_H
#define REGRAFT_OPS_ARRAYS_CONVERT_H

#include "optimizer/model/tensor.h"

typedef float UnalignedFloat __attribute__((aligned(1), may_alias));

/* Whether a float holds every value of this floating-point type. */
static inline bool dtype_computes_in_float(Dtype dtype)
{
    return dtype == DTYPE_FLOAT || dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16;
}

/* For a dtype that computes in float. Returns `buffer`, filled, or `data` if that holds floats. */
const UnalignedFloat *floats_load(Dtype dtype, const void *data, size_t count, float *buffer);
void floats_store(Dtype dtype, const UnalignedFloat *numbers, size_t count, void *data);

/* Storing converts as `element_set_double` does. */
void doubles_load(Dtype dtype, const void *data, size_t count, double *numbers);
void doubles_store(Dtype dtype, const double *numbers, size_t count, void *data);

/* Loading is for integers and bools. Storing converts as `element_set_int` does. */
void ints_load(Dtype dtype, const void *data, size_t count, int64_t *numbers);
void ints_store(Dtype dtype, const int64_t *numbers, size_t count, void *data);

#endif
