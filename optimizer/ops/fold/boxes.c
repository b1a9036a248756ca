/* Boxes of stored tensors and of reshaped folds.
 *
 * A box that is one run of a file is read from there. Any other is copied from the mapping, since
 * a system call for each short run costs ten times as much. */
#include "optimizer/ops/fold/boxes.h"

#include <assert.h>

enum {
    MOST_SPAN = 2 << 20, /* bytes of a stored tensor that one copy ranges over */
    SMALL_HULL = 4096,   /* elements that cost less to compute than to avoid */
};

Target target_of_part(Target target, size_t size, const Box *box, const Box *part)
{
    for (uint32_t axis = 0; axis < box->rank; axis++)
        target.at += (size_t)((part->start[axis] - box->start[axis]) * target.strides[axis]) * size;
    return target;
}

/* Reads the box in parts that are `length` long on one axis. */
static void read_parts(Worker *worker, const Tensor *tensor, const Box *box, Target target,
                       uint32_t axis, int64_t length)
{
    Box part = *box;
    for (int64_t done = 0; done < box->dims[axis]; done += length) {
        part.start[axis] = box->start[axis] + done;
        part.dims[axis] = length < box->dims[axis] - done ? length : box->dims[axis] - done;
        box_read(worker, tensor, &part,
                 target_of_part(target, element_size(tensor->dtype), box, &part));
    }
}

static bool is_dense(const Box *box, const int64_t *strides)
{
    int64_t stride = 1;
    for (uint32_t axis = box->rank; axis-- > 0; stride *= box->dims[axis])
        if (box->dims[axis] > 1 && strides[axis] != stride)
            return false;
    return true;
}

/* Also for a deferred tensor that computes only bands. */
static void read_stored(Worker *worker, const Tensor *tensor, const Box *box, Target target)
{
    Ints dims = tensor_dims(tensor);
    size_t size = element_size(tensor->dtype), count = box_count(box);
    size_t offset = box_element(box, dims, 0) * size;
    size_t span = (box_element(box, dims, count - 1) + 1) * size - offset;
    bool is_run = span == count * size;
    if (is_run && !tensor->deferred && is_dense(box, target.strides)) {
        tensor_read(tensor, offset, span, target.at);
        return;
    }
    int64_t strides[MAX_RANK];
    strides_dense(dims, strides);
    bool stays = !tensor->deferred && (!tensor->file || target.keeps_pages);
    if (span > MOST_SPAN && !stays) {
        uint32_t axis = 0;
        while (box->dims[axis] == 1)
            axis++;
        int64_t length = MOST_SPAN / (int64_t)size / strides[axis];
        length -= length > CACHE_LINE ? length % CACHE_LINE : 0; /* whole tiles transpose faster */
        read_parts(worker, tensor, box, target, axis, length > 0 ? length : 1);
        return;
    }
    Tensor part = tensor->deferred   ? tensor_run(worker, tensor, offset, span)
                  : is_run && !stays ? tensor_copied(worker, tensor, offset, span)
                                     : tensor_part(tensor, offset, span);
    strided_copy(size, box_dims(box), target.at, target.strides, part.data, strides);
    if (part.file && !stays)
        tensor_release_near(&part);
}

/* Axes [first, end) of one shape and [own_first, own_end) of another, which hold the same elements
 * and cannot be cut into smaller such groups. */
typedef struct AxisGroup {
    uint32_t first, end, own_first, own_end;
} AxisGroup;

/* Steps to the group before. Start with `first` and `own_first` at the ranks. */
static bool group_before(AxisGroup *group, Ints dims, Ints own)
{
    *group = (AxisGroup){group->first, group->first, group->own_first, group->own_first};
    if (group->first == 0 && group->own_first == 0)
        return false;
    int64_t count = 1, own_count = 1;
    do {
        if (group->first > 0 && count <= own_count)
            count *= dims.at[--group->first];
        else
            own_count *= own.at[--group->own_first];
    } while (count != own_count);
    return true;
}

/* Sets the hull's axes of this group to the least run that holds the group's elements from `low` to
 * `high`. Returns the element at which that starts. */
static int64_t enclose(Box *hull, Ints own, AxisGroup group, int64_t low, int64_t high)
{
    int64_t begin = 0;
    bool is_long = false; /* along an earlier axis */
    for (uint32_t axis = group.own_first; axis < group.own_end; axis++) {
        int64_t stride = dims_product(own, axis + 1, group.own_end);
        hull->start[axis] = is_long ? 0 : (low - begin) / stride;
        hull->dims[axis] = is_long ? own.at[axis] : (high - begin) / stride - hull->start[axis] + 1;
        is_long |= hull->dims[axis] > 1;
        begin += hull->start[axis] * stride;
    }
    return begin;
}

/* Computes the box's hull in the fold's own shape, and copies from that. A box whose hull would be
 * large, or mostly wasted, is halved first. */
static void read_reshaped(Worker *worker, const Tensor *tensor, const Tensor *own, const Box *box,
                          Target target)
{
    Ints dims = tensor_dims(tensor);
    Box hull = {own->rank};
    int64_t strides[MAX_RANK], offset = 0, count = 1;
    uint32_t halved = 0;
    bool is_wasteful = false;
    for (AxisGroup group = {dims.count, 0, own->rank};
         group_before(&group, dims, tensor_dims(own));) {
        int64_t low = 0, high = 0, stride = 1;
        uint32_t outermost = 0;
        for (uint32_t axis = group.end; axis-- > group.first; stride *= dims.at[axis]) {
            low += box->start[axis] * stride;
            high += (box->start[axis] + box->dims[axis] - 1) * stride;
            strides[axis] = stride * count;
            outermost = box->dims[axis] > 1 ? axis : outermost;
        }
        offset += (low - enclose(&hull, tensor_dims(own), group, low, high)) * count;
        int64_t length = dims_product(box_dims(&hull), group.own_first, group.own_end);
        bool wastes = length > 2 * dims_product(box_dims(box), group.first, group.end);
        if (wastes || (!is_wasteful && box->dims[outermost] > box->dims[halved]))
            halved = outermost;
        is_wasteful |= wastes;
        count *= length;
    }
    if (count > (is_wasteful ? SMALL_HULL : 2 * CACHED_ELEMENTS)) {
        assert(box->dims[halved] > 1);
        read_parts(worker, tensor, box, target, halved, (box->dims[halved] + 1) / 2);
        return;
    }
    size_t size = element_size(tensor->dtype);
    const char *data = box_loaded(worker, own, &hull, target.keeps_pages);
    strided_copy(size, box_dims(box), target.at, target.strides, data + (size_t)offset * size,
                 strides);
}

void box_read(Worker *worker, const Tensor *tensor, const Box *box, Target target)
{
    assert(box->rank == tensor->rank && !is_computed_whole(tensor));
    ScratchMark mark = scratch_mark(worker);
    const DeferredFold *later = fold_behind(tensor);
    if (!later)
        read_stored(worker, tensor, box, target);
    else if (ints_equal(tensor_dims(tensor), tensor_dims(&later->result)))
        later->boxes->compute(worker, &later->fold, &later->result, box, target);
    else
        read_reshaped(worker, tensor, &later->result, box, target);
    scratch_reset(worker, mark);
}

char *box_loaded(Worker *worker, const Tensor *tensor, const Box *box, bool keeps_pages)
{
    int64_t strides[MAX_RANK];
    strides_dense(box_dims(box), strides);
    char *data = scratch_unzeroed(worker, box_count(box) * element_size(tensor->dtype));
    box_read(worker, tensor, box, (Target){data, strides, keeps_pages});
    return data;
}

void tensor_pitches(const Tensor *tensor, int64_t *pitches)
{
    Ints dims = tensor_dims(tensor);
    const DeferredFold *later = fold_behind(tensor);
    strides_dense(dims, pitches);
    for (uint32_t axis = 0; axis < dims.count; axis++)
        pitches[axis] *= (int64_t)element_size(tensor->dtype);
    if (!later || !later->pitches)
        return;
    /* An axis takes its pitch from the fold's own axis that a step along it moves on. */
    Ints own = tensor_dims(&later->result);
    for (AxisGroup group = {dims.count, 0, own.count}; group_before(&group, dims, own);) {
        for (uint32_t axis = group.first; axis < group.end; axis++) {
            int64_t step = dims_product(dims, axis + 1, group.end);
            uint32_t moved = group.own_end;
            while (moved > group.own_first + 1 && step >= own.at[moved - 1])
                step /= own.at[--moved];
            if (moved > group.own_first && later->pitches[moved - 1] <= INT64_MAX / step)
                pitches[axis] = later->pitches[moved - 1] * step;
        }
    }
}

void pitches_meet(const Tensor *operand, const Tensor *result, int64_t *pitches)
{
    int64_t theirs[MAX_RANK];
    tensor_pitches(operand, theirs);
    pitches += result->rank - operand->rank;
    for (uint32_t axis = 0; axis < operand->rank; axis++)
        if (operand->dims[axis] > 1 && theirs[axis] < pitches[axis])
            pitches[axis] = theirs[axis];
}

Scan scan_new(Worker *worker, const Tensor *tensor)
{
    Scan scan = {is_computed_whole(tensor) ? tensor_loaded(worker, tensor) : *tensor,
                 .whole = box_whole(tensor_dims(tensor))};
    int64_t pitches[MAX_RANK];
    tensor_pitches(&scan.tensor, pitches);
    box_choose_shape(&scan.whole, pitches, MOST_SPAN, CACHED_ELEMENTS / 2, CACHED_ELEMENTS,
                     scan.shape);
    axes_descending(tensor->rank, pitches, scan.order);
    scan.count = box_tile_count(&scan.whole, scan.shape);
    return scan;
}

Tensor scan_elements(Worker *worker, const Scan *scan, size_t index)
{
    Box box = scan_box(scan, index);
    int64_t strides[MAX_RANK];
    strides_in_order(box_dims(&box), scan->order, strides);
    size_t size = box_count(&box) * element_size(scan->tensor.dtype);
    char *data = scratch_unzeroed(worker, size);
    box_read(worker, &scan->tensor, &box, (Target){data, strides});
    return (Tensor){scan->tensor.dtype, .data = data, .size = size};
}
