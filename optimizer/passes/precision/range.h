/* An estimate of how large a float is, and what an op makes of its operands' estimates.
 *
 * Nothing bounds a model's inputs, so they and the results of its layers are taken to be ordinary:
 * of a size that 16 bits hold with room to spare. The estimate follows what the graph itself does
 * to take a value out of that range: large and tiny constants, powers, totals and counting. */
#ifndef REGRAFT_PASSES_PRECISION_RANGE_H
#define REGRAFT_PASSES_PRECISION_RANGE_H

#include "optimizer/passes/precision/conversion.h"

/* Whether a value may be out of range although its `peak` is not. */
typedef enum Spread {
    SPREAD_ORDINARY,
    SPREAD_FACTOR, /* a norm's divisor or a size: data that is scaled by it is ordinary again */
    SPREAD_TOTAL,  /* a power or a total of ordinary values */
} Spread;

typedef struct Range {
    float least, peak; /* a constant's extent; else both are the estimate, 1 if it is ordinary */
    uint8_t spread;
    uint8_t reason;        /* for the spread */
    bool is_data : 1;      /* it depends on float inputs or on weights */
    bool is_weight : 1;    /* a stored matrix, or a long vector */
    bool is_input : 1;     /* an input of the model, at most moved */
    bool is_quantized : 1; /* it was dequantized, and at most moved */
} Range;

#define ORDINARY_DATA ((Range){1, 1, .is_data = true})

/* The magnitudes that a dtype holds well. `most` leaves room to add a few of them. */
typedef struct Limits {
    float least, most;
} Limits;

Limits limits_of(Dtype dtype);

/* Why the value must not be converted, or REASON_NONE. */
Reason range_reason(Limits limits, Range range);

/* What holds for a value that is one or the other. */
Range range_either(Range a, Range b);

/* The range of the results of a call that the table covers, given those of all values. Sets
 * `finding->is_heavy`, and `*reason` if the call must not be converted. */
Range range_of_call(const Graph *graph, Limits limits, const Range *ranges, const Node *node,
                    Finding *finding, Reason *reason);

static inline bool call_moves(const Call *call)
{
    return call_has(call, OP_MOVES | OP_RESHAPES);
}

static inline bool call_is_elementwise(const Call *call)
{
    return call_has(call, OP_UNARY | OP_BROADCASTS | OP_PER_CHANNEL) ||
           (call->op && call->op->compute_batch);
}

#endif
