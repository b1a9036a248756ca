/* Reading a tensor a box at a time, whether it is stored or a deferred fold.
 *
 * A box passes down a chain of folds. Those that move elements only change the box and the strides
 * of its target, so elements are moved once, as they leave the file. */
#ifndef REGRAFT_OPS_FOLD_BOXES_H
#define REGRAFT_OPS_FOLD_BOXES_H

#include "optimizer/ops/arrays/box.h"
#include "optimizer/ops/fold/deferred.h"

enum {
    CACHED_ELEMENTS = 64 << 10, /* a few boxes of so many fit a core's cache */
    GOOD_RUN = 512,             /* bytes worth reaching a row of a mapped file for */
    LONG_RUN = 2048,            /* the same if its page must be mapped anew */
};

/* Where the elements of a box go. */
typedef struct Target {
    char *at;               /* the first one; aligned for its dtype */
    const int64_t *strides; /* in elements; positive */
    bool keeps_pages;       /* what is mapped to read them stays so until `tensor_release` */
} Target;

/* Where those of a part of the box go, at `size` bytes each. */
Target target_of_part(Target target, size_t size, const Box *box, const Box *part);

/* How an op computes any box of its result. None of its operands is computed whole. */
struct BoxMethods {
    /* `tensor_pitches` of the result. */
    void (*pitches)(Worker *worker, const Fold *fold, const Tensor *result, int64_t *pitches);

    /* It gets its operands from `box_read`. */
    void (*compute)(Worker *worker, const Fold *fold, const Tensor *result, const Box *box,
                    Target target);
};

/* Those of every op that has `Op.compute_batch`. */
extern const BoxMethods elementwise_boxes;

/* The tensor is not computed whole (`is_computed_whole`), and its elements take whole bytes. */
void box_read(Worker *worker, const Tensor *tensor, const Box *box, Target target);

/* The same into scratch memory, in row-major order. */
char *box_loaded(Worker *worker, const Tensor *tensor, const Box *box, bool keeps_pages);

/* For each axis: how many bytes apart neighbours lie where they are stored. It is only a guide to
 * which boxes are cheap. */
void tensor_pitches(const Tensor *tensor, int64_t *pitches);

/* Lowers `pitches`, which belong to `result`, to those of an operand whose last axes are its. */
void pitches_meet(const Tensor *operand, const Tensor *result, int64_t *pitches);

/* A pass over all elements in the order in which they are stored, so that it maps few pages
 * however the tensor is transposed. Threads may share one. */
typedef struct Scan {
    Tensor tensor;
    size_t count; /* of its boxes */
    Box whole;
    int64_t shape[MAX_RANK];
    uint32_t order[MAX_RANK];
} Scan;

/* The tensor is not empty. If it is computed whole, that happens here, in scratch memory. */
Scan scan_new(Worker *worker, const Tensor *tensor);

static inline Box scan_box(const Scan *scan, size_t index)
{
    return box_tile(&scan->whole, scan->shape, index);
}

/* The elements of one box, in no particular order, as a tensor without dims in scratch memory. */
Tensor scan_elements(Worker *worker, const Scan *scan, size_t index);

#endif
