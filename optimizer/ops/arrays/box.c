#include "optimizer/ops/arrays/box.h"

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t tiles_along(int64_t length, int64_t tile)
{
    return (length - 1) / tile + 1;
}

Box box_whole(Ints dims)
{
    Box box = {dims.count};
    for (uint32_t axis = 0; axis < dims.count; axis++)
        box.dims[axis] = dims.at[axis];
    return box;
}

Box box_of_run(Ints dims, size_t first, size_t count)
{
    Box box = {dims.count};
    int64_t index = (int64_t)first, left = (int64_t)count;
    for (uint32_t axis = dims.count; axis-- > 0; index /= dims.at[axis]) {
        box.start[axis] = index % dims.at[axis];
        box.dims[axis] = smaller(left, dims.at[axis] - box.start[axis]);
        left = box.dims[axis] == dims.at[axis] ? left / dims.at[axis] : 1;
    }
    return box;
}

size_t box_run(const Box *box, Ints dims)
{
    uint32_t axis = box->rank;
    while (axis > 0 && box->dims[axis - 1] == dims.at[axis - 1])
        axis--;
    return (size_t)dims_product(box_dims(box), axis > 0 ? axis - 1 : 0, box->rank);
}

size_t box_element(const Box *box, Ints dims, size_t index)
{
    size_t element = 0, stride = 1;
    for (uint32_t axis = box->rank; axis-- > 0; stride *= (size_t)dims.at[axis]) {
        element += ((size_t)box->start[axis] + index % (size_t)box->dims[axis]) * stride;
        index /= (size_t)box->dims[axis];
    }
    return element;
}

size_t box_tile_count(const Box *box, const int64_t *shape)
{
    size_t count = 1;
    for (uint32_t axis = 0; axis < box->rank; axis++)
        count *= (size_t)tiles_along(box->dims[axis], shape[axis]);
    return count;
}

Box box_tile(const Box *box, const int64_t *shape, size_t index)
{
    Box tile = {box->rank};
    for (uint32_t axis = box->rank; axis-- > 0;) {
        size_t count = (size_t)tiles_along(box->dims[axis], shape[axis]);
        int64_t before = (int64_t)(index % count) * shape[axis];
        tile.start[axis] = box->start[axis] + before;
        tile.dims[axis] = smaller(shape[axis], box->dims[axis] - before);
        index /= count;
    }
    return tile;
}

void box_choose_shape(const Box *box, const int64_t *pitches, size_t run, size_t least, size_t most,
                      int64_t *shape)
{
    int64_t count;
    do {
        for (uint32_t axis = 0; axis < box->rank; axis++)
            shape[axis] = smaller(box->dims[axis], tiles_along((int64_t)run, pitches[axis]));
        count = dims_product((Ints){shape, box->rank}, 0, box->rank);
        run /= 2;
    } while (count > (int64_t)most);
    for (uint32_t axis = box->rank; axis-- > 0 && count < (int64_t)least;) {
        int64_t others = count / shape[axis];
        shape[axis] = smaller(box->dims[axis], (int64_t)least / others);
        count = others * shape[axis];
    }
}

void axes_descending(uint32_t rank, const int64_t *keys, uint32_t *order)
{
    for (uint32_t axis = 0; axis < rank; axis++) {
        uint32_t at = axis;
        for (; at > 0 && keys[order[at - 1]] < keys[axis]; at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

void strides_in_order(Ints dims, const uint32_t *order, int64_t *strides)
{
    int64_t stride = 1;
    for (uint32_t at = dims.count; at-- > 0; stride *= dims.at[order[at]])
        strides[order[at]] = stride;
}
