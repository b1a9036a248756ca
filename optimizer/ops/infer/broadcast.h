/* Broadcasting, for types and for tensors. */
#ifndef REGRAFT_OPS_INFER_BROADCAST_H
#define REGRAFT_OPS_INFER_BROADCAST_H

#include "optimizer/model/type.h"

/* A tensor of `dtype` with the shape that `types` broadcast to. NULLs among them are skipped. */
const Type *broadcast_types(Worker *worker, Dtype dtype, const Type *const *types, uint32_t count);

/* Fills in `to.count` strides, by which a dense tensor of dims `from` is read as one of dims `to`.
 * False if it does not broadcast to that. */
bool broadcast_strides(Ints from, Ints to, int64_t *strides);

/* `items`, a dense array of dims `from` and of `size` bytes each, as one of dims `to`: itself if
 * nothing repeats, else a copy in scratch memory. NULL if `items` is, or it does not broadcast. */
const void *broadcast_items(Worker *worker, const void *items, size_t size, Ints from, Ints to);

#endif
