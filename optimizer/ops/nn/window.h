/* The window that a convolution or a pool slides over the spatial axes of [N, C, ...]. */
#ifndef REGRAFT_OPS_NN_WINDOW_H
#define REGRAFT_OPS_NN_WINDOW_H

#include "optimizer/ops/infer/shapes.h"

#define WINDOW_ATTRIBUTES                                                                          \
    {"kernel_shape", ATTRIBUTE_INTS}, {"pads", ATTRIBUTE_INTS},                                    \
    {                                                                                              \
        "strides", ATTRIBUTE_INTS                                                                  \
    }

typedef enum Padding {
    PADDING_GIVEN,
    PADDING_VALID,
    PADDING_SAME_UPPER,
    PADDING_SAME_LOWER
} Padding;

/* Every number is below 2^30, so products of two do not overflow. */
typedef struct WindowAxis {
    int64_t kernel, stride, dilation, before, after;
} WindowAxis;

typedef struct Window {
    uint32_t rank; /* spatial axes */
    Padding padding;
    WindowAxis axes[MAX_RANK];
} Window;

/* How many elements the window spans, with its gaps. */
static inline int64_t window_reach(const WindowAxis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

static inline bool window_pads_same(const Window *window)
{
    return window->padding == PADDING_SAME_UPPER || window->padding == PADDING_SAME_LOWER;
}

/* Reads the call's attributes. `weights`, which may be NULL, stand in for `kernel_shape`. False if
 * they make no sense or the kernel's size is unknown. */
bool window_read(const Call *call, const Type *weights, Window *window);

/* How many places the window takes along spatial axis `axis` of an input this long. */
Dim window_places(Worker *worker, const Window *window, uint32_t axis, Dim length, bool round_up);

/* How long a result is whose `places` each spread over one window: the reverse of the above. */
Dim window_extent(Worker *worker, const WindowAxis *axis, Dim places);

/* Turns SAME padding into numbers, for spatial dims of `lengths` on which the window takes
 * `places`. False if the padding would be negative, which runtimes treat differently. */
bool window_settle(Window *window, const int64_t *lengths, const int64_t *places);

/* One element under the window: its offset in the kernel, and in a plane of the input. */
typedef struct Tap {
    size_t kernel, input;
} Tap;

/* Lists the elements that the window covers at `place`, padding aside, and returns how many. */
size_t window_taps(const Window *window, const int64_t *lengths, const int64_t *place, Tap *taps);

/* The number of elements in the kernel, or 0 if that is absurdly large. */
size_t window_size(const Window *window);

#endif
