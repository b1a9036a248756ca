/* The one test of whether constants may be regrouped: element by element, does the regrouped form
 * lose much more than the original's own rounding does?
 *
 * It judges by the constants' values alone, so a chain of rewrites is judged anew at each link, and
 * a second run comes to the same verdict. */
#ifndef REGRAFT_PASSES_DIGITS_H
#define REGRAFT_PASSES_DIGITS_H

#include "optimizer/graph/builder.h"

typedef enum AffineOp {
    AFFINE_ADD,
    AFFINE_SUB,
    AFFINE_MUL,
    AFFINE_DIV,
    AFFINE_LAYER,  /* a sum of products with weights of this size, which take up all factors */
    AFFINE_SPREAD, /* no step: results are known to vary by this much, as after a norm */
    AFFINE_OP_COUNT
} AffineOp;

typedef struct AffineStep {
    AffineOp op;
    const Tensor *constant; /* of floats; those of all steps broadcast against each other */
} AffineStep;

enum { MOST_AFFINE_STEPS = 8 };

/* Steps that are applied in turn to an operand x. */
typedef struct Affine {
    Dtype dtype;  /* of x */
    bool rounded; /* x is known to carry a rounding error; see `is_rounded` */
    uint32_t count;
    AffineStep steps[MOST_AFFINE_STEPS];
} Affine;

/* Whether the steps may be computed as `x * factor + term`, whatever x is. */
bool affine_keeps_digits(Worker *worker, const Affine *affine);

/* Weights that are to be multiplied by one factor, or by one for each position along an axis. */
typedef struct Scaling {
    const Tensor *weights, *factors;
    int64_t axis;    /* 0 or 1 */
    int64_t groups;  /* of the first axis; along axis 1, each has factors of its own */
    bool normalizes; /* the factors are a norm's, so a channel far below all others is dead */
} Scaling;

/* Whether no weight overflows, and no row or column of them sinks into the subnormal numbers. */
bool weights_keep_digits(Worker *worker, const Scaling *scaling);

/* Whether values that are not known may be scaled by this much sooner than they were. */
bool factor_may_move(Dtype dtype, double factor);

/* Whether the value is known to come from arithmetic that rounds. One that is not, such as an
 * input, may cancel a constant exactly. */
bool is_rounded(const Builder *builder, Value value);

#endif
