#include "optimizer/ops/nn/window.h"

#include "optimizer/ops/nn/numbers.h"

enum { WINDOW_LIMIT = 1 << 30 };

static bool padding_read(const Call *call, Padding *padding)
{
    static const char *const names[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    Str name = call_string(call, "auto_pad");
    *padding = PADDING_GIVEN;
    for (size_t at = 0; at < COUNT_OF(names); at++) {
        if (str_is(name, names[at])) {
            *padding = (Padding)at;
            return true;
        }
    }
    return name.size == 0;
}

/* Item `at` of a list that may be absent. False if it is below `usual`, or too large. */
static bool item_read(Ints list, uint32_t at, int64_t usual, int64_t *item)
{
    *item = list.count ? list.at[at] : usual;
    return *item >= usual && *item < WINDOW_LIMIT;
}

static bool kernel_read(Ints kernel, const Type *weights, uint32_t axis, int64_t *size)
{
    Dim stored = dim_at(weights, axis + 2);
    if (kernel.count)
        return item_read(kernel, axis, 1, size) &&
               (!dim_is_number(stored) || dim_is(stored, *size));
    return dim_is_number(stored) && item_read((Ints){&stored.number, 1}, 0, 1, size);
}

bool window_read(const Call *call, const Type *weights, Window *window)
{
    Ints kernel = call_ints(call, "kernel_shape"), pads = call_ints(call, "pads");
    Ints strides = call_ints(call, "strides"), dilations = call_ints(call, "dilations");
    uint32_t rank = kernel.count;
    if (!rank && weights && weights->rank > 2)
        rank = (uint32_t)weights->rank - 2;
    if (!rank || rank > MAX_RANK - 2 || (pads.count && pads.count != 2 * rank) ||
        (strides.count && strides.count != rank) || (dilations.count && dilations.count != rank) ||
        !padding_read(call, &window->padding))
        return false;
    window->rank = rank;
    for (uint32_t at = 0; at < rank; at++) {
        WindowAxis *axis = &window->axes[at];
        if (!kernel_read(kernel, weights, at, &axis->kernel) ||
            !item_read(strides, at, 1, &axis->stride) ||
            !item_read(dilations, at, 1, &axis->dilation) ||
            !item_read(pads, at, 0, &axis->before) ||
            !item_read(pads, rank + at, 0, &axis->after) ||
            (window->padding != PADDING_GIVEN && (axis->before || axis->after)))
            return false;
    }
    return true;
}

Dim window_places(Worker *worker, const Window *window, uint32_t axis, Dim length, bool round_up)
{
    const WindowAxis *along = &window->axes[axis];
    Dim stride = dim_of(along->stride);
    if (window_pads_same(window))
        return dim_floor_div(worker, dim_add(worker, length, dim_of(along->stride - 1)), stride);
    Dim travel =
        dim_add(worker, length, dim_of(along->before + along->after - window_reach(along)));
    if (dim_is_number(travel) && travel.number < 0)
        return DIM_UNKNOWN;
    Dim spare = dim_of(along->stride + (round_up ? along->stride - 1 : 0));
    return dim_floor_div(worker, dim_add(worker, travel, spare), stride);
}

Dim window_extent(Worker *worker, const WindowAxis *axis, Dim places)
{
    return dim_add(worker, dim_mul(worker, places, dim_of(axis->stride)),
                   dim_of(window_reach(axis) - axis->stride - axis->before - axis->after));
}

bool window_settle(Window *window, const int64_t *lengths, const int64_t *places)
{
    for (uint32_t at = 0; at < window->rank && window_pads_same(window); at++) {
        WindowAxis *axis = &window->axes[at];
        int64_t total = (places[at] - 1) * axis->stride + window_reach(axis) - lengths[at];
        if (total < 0)
            return false;
        axis->before = (total + (window->padding == PADDING_SAME_LOWER)) / 2;
        axis->after = total - axis->before;
    }
    return true;
}

size_t window_size(const Window *window)
{
    size_t size = 1;
    for (uint32_t at = 0; at < window->rank && size < WINDOW_LIMIT; at++)
        size *= (size_t)window->axes[at].kernel;
    return size < WINDOW_LIMIT ? size : 0;
}

size_t window_taps(const Window *window, const int64_t *lengths, const int64_t *place, Tap *taps)
{
    int64_t kernel[MAX_RANK], index[MAX_RANK] = {0};
    for (uint32_t at = 0; at < window->rank; at++)
        kernel[at] = window->axes[at].kernel;
    size_t count = 0;
    for (size_t tap = 0, size = window_size(window); tap < size; tap++) {
        int64_t offset = 0;
        uint32_t at = 0;
        for (; at < window->rank; at++) {
            const WindowAxis *axis = &window->axes[at];
            int64_t position = place[at] * axis->stride + index[at] * axis->dilation - axis->before;
            if (position < 0 || position >= lengths[at])
                break;
            offset = offset * lengths[at] + position;
        }
        if (at == window->rank)
            taps[count++] = (Tap){tap, (size_t)offset};
        index_next((Ints){kernel, window->rank}, index);
    }
    return count;
}
