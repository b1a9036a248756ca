/* Strided copies.
 *
 * Axes that are contiguous on both sides are merged first, so most copies end as a few long rows.
 */
#include "optimizer/ops/arrays/strided.h"

#include "optimizer/ops/arrays/tiles.h"

int64_t dims_product(Ints dims, uint32_t first, uint32_t end)
{
    int64_t product = 1;
    for (uint32_t axis = first; axis < end; axis++)
        product *= dims.at[axis];
    return product;
}

void strides_dense(Ints dims, int64_t *strides)
{
    int64_t stride = 1;
    for (uint32_t axis = dims.count; axis-- > 0; stride *= dims.at[axis])
        strides[axis] = stride;
}

bool index_next(Ints dims, int64_t *index)
{
    for (uint32_t axis = dims.count; axis-- > 0; index[axis] = 0)
        if (++index[axis] < dims.at[axis])
            return true;
    return false;
}

int64_t index_offset(uint32_t rank, const int64_t *index, const int64_t *strides)
{
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        offset += index[axis] * strides[axis];
    return offset;
}

uint32_t strided_axes(size_t size, Ints dims, const int64_t *to, const int64_t *from,
                      StridedAxis *axes)
{
    const int64_t step = (int64_t)size;
    uint32_t count = 0;
    int64_t dense = 1;
    axes[0] = (StridedAxis){1, step, step};
    for (uint32_t at = dims.count; at-- > 0; dense *= dims.at[at]) {
        if (dims.at[at] == 1)
            continue;
        StridedAxis axis = {dims.at[at], step * (to ? to[at] : dense),
                            step * (from ? from[at] : dense)};
        StridedAxis *inner = count ? &axes[count - 1] : NULL;
        if (inner && axis.to == inner->to * inner->length &&
            axis.from == inner->from * inner->length)
            inner->length *= axis.length;
        else
            axes[count++] = axis;
    }
    return count ? count : 1;
}

static inline void copy_each(size_t size, StridedAxis axis, char *to, const char *from)
{
    for (int64_t index = 0; index < axis.length; index++)
        memcpy(to + index * axis.to, from + index * axis.from, size);
}

static void copy_row(size_t size, StridedAxis axis, char *to, const char *from)
{
    if (axis.to == (int64_t)size && axis.from == (int64_t)size)
        memcpy(to, from, size * (size_t)axis.length);
    else if (size == 2) /* a constant size makes each memcpy one move */
        copy_each(2, axis, to, from);
    else if (size == 4)
        copy_each(4, axis, to, from);
    else if (size == 8)
        copy_each(8, axis, to, from);
    else
        copy_each(size, axis, to, from);
}

static void axes_swap(StridedAxis *axes, uint32_t first, uint32_t second)
{
    StridedAxis axis = axes[first];
    axes[first] = axes[second];
    axes[second] = axis;
}

/* Whether the copy transposes matrices. If so, the axis along which `from` is contiguous becomes
 * the second. */
static bool axes_transpose(size_t size, StridedAxis *axes, uint32_t count)
{
    if (size > 8 || (size & (size - 1)) != 0 || axes[0].to != (int64_t)size ||
        axes[0].from == (int64_t)size)
        return false;
    for (uint32_t at = 1; at < count; at++) {
        if (axes[at].from == (int64_t)size) {
            axes_swap(axes, 1, at);
            return true;
        }
    }
    return false;
}

void strided_copy(size_t size, Ints dims, void *to, const int64_t *to_strides, const void *from,
                  const int64_t *from_strides)
{
    if (dims_product(dims, 0, dims.count) == 0)
        return;
    StridedAxis axes[MAX_RANK];
    uint32_t count = strided_axes(size, dims, to_strides, from_strides, axes);
    for (uint32_t at = 1; at < count && axes[0].to != (int64_t)size; at++)
        if (axes[at].to == (int64_t)size) /* rows are written along the axis that is contiguous */
            axes_swap(axes, 0, at);
    bool transposes = axes_transpose(size, axes, count);
    int64_t index[MAX_RANK];
    memset(index, 0, count * sizeof *index);
    int64_t to_offset = 0;
    int64_t from_offset = 0;
    for (uint32_t at = 0; at < count;) {
        char *target = (char *)to + to_offset;
        const char *source = (const char *)from + from_offset;
        if (transposes)
            tiles_transpose(size, axes[0].length, axes[1].length, target, axes[1].to, source,
                            axes[0].from);
        else
            copy_row(size, axes[0], target, source);
        for (at = transposes ? 2 : 1; at < count; at++) {
            int64_t step = index[at] + 1 < axes[at].length ? 1 : -index[at];
            index[at] += step;
            to_offset += step * axes[at].to;
            from_offset += step * axes[at].from;
            if (step > 0)
                break;
        }
    }
}
