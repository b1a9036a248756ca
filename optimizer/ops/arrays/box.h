/* Boxes: the parts of a tensor that a range along each axis cuts out. */
#ifndef REGRAFT_OPS_ARRAYS_BOX_H
#define REGRAFT_OPS_ARRAYS_BOX_H

#include "optimizer/ops/arrays/strided.h"

/* No box is empty. */
typedef struct Box {
    uint32_t rank;
    int64_t start[MAX_RANK], dims[MAX_RANK];
} Box;

static inline Ints box_dims(const Box *box)
{
    return (Ints){box->dims, box->rank};
}

static inline size_t box_count(const Box *box)
{
    return (size_t)dims_product(box_dims(box), 0, box->rank);
}

Box box_whole(Ints dims);

/* The largest box of a tensor that is a run of at most `count` elements from element `first` on. */
Box box_of_run(Ints dims, size_t first, size_t count);

/* A box is runs of this many elements of its tensor. */
size_t box_run(const Box *box, Ints dims);

/* Which element of its tensor the box's element `index` is. */
size_t box_element(const Box *box, Ints dims, size_t index);

/* A box is cut into tiles of `shape`, in row-major order. Those at its far edges are smaller. */
size_t box_tile_count(const Box *box, const int64_t *shape);
Box box_tile(const Box *box, const int64_t *shape, size_t index);

/* Chooses a shape for tiles. A step along an axis is `pitches[axis]` bytes in the file that the
 * elements come from. A tile takes `run` bytes from there in one go if `most` elements allow that,
 * and then grows to `least` elements, along its last axes first. */
void box_choose_shape(const Box *box, const int64_t *pitches, size_t run, size_t least, size_t most,
                      int64_t *shape);

/* Lists the axes from the greatest of `keys` to the least. Ties keep their order. */
void axes_descending(uint32_t rank, const int64_t *keys, uint32_t *order);

/* The strides of a dense array of these dims whose axes lie in `order`. */
void strides_in_order(Ints dims, const uint32_t *order, int64_t *strides);

#endif
