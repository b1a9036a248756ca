/* Transposing a tensor, whole or a band at a time. */
#ifndef REGRAFT_OPS_SHAPE_TRANSPOSE_H
#define REGRAFT_OPS_SHAPE_TRANSPOSE_H

#include "optimizer/ops/call.h"

/* Fills in the `rank` axes of a Transpose, reversed if it has no `perm`. False if that is not a
 * permutation of so many. */
bool transpose_permutation(const Call *call, int32_t rank, int64_t *permutation);

/* The bytes of the result that are best computed at once. Inference has accepted the call, and
 * `input` has elements, of whole bytes. It `is_cached` if it will have been read just before. */
size_t transpose_band(const Call *call, const Tensor *input, bool is_cached);

/* Writes bytes [offset, offset + size) of the result: whole bands, or the rest. */
void transpose_part(const Call *call, const Tensor *input, size_t offset, size_t size, void *into);

#endif
