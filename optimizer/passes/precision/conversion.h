/* Converting a graph's floats from one dtype to another, in three steps:
 *
 *   ranges.c   finds what 16 bits cannot hold, from the constants (extents.c) and the op table;
 *   choice.c   adds what the schemas forbid, and decides the rest for the fewest casts (cut.c);
 *   casts.c    retypes the graph, and places the casts.
 *
 * Each is linear. signatures.c first gives functions the types that these steps need. */
#ifndef REGRAFT_PASSES_PRECISION_CONVERSION_H
#define REGRAFT_PASSES_PRECISION_CONVERSION_H

#include "optimizer/graph/graph.h"
#include "optimizer/ops/infer/function.h"

/* Why something keeps its dtype. */
typedef enum Reason {
    REASON_NONE,
    REASON_SPARED,
    REASON_TOO_LARGE,
    REASON_TOO_SMALL,
    REASON_TOTAL,
    REASON_POSITION,
    REASON_DELICATE,
    REASON_DECISIVE,
    REASON_QUANTIZED,
    REASON_OP,
    REASON_OPSET,
    REASON_UNKNOWN,
    REASON_INTERFACE,
    REASON_CASTS,
    REASON_AS_FOUND,
    REASON_COUNT
} Reason;

/* What is known of one node before anything is chosen. */
typedef struct Finding {
    uint8_t node;     /* a Reason why it must compute as it does */
    uint8_t value;    /* a Reason why its value must not be converted on the way to a reader */
    bool is_decisive; /* given by the caller; see rewrite/exactness.h */
    bool is_heavy;    /* it multiplies matrices or reads weights, so converting it is the point */
} Finding;

typedef struct Tally {
    uint64_t count;
    const char *examples; /* for people */
} Tally;

typedef struct Conversion {
    Graph *graph; /* without edits */
    Dtype from, to;
    bool converts_interface;
    Finding *findings; /* by value */

    /* The outcome. */
    Tally nodes_left[REASON_COUNT], constants_left[REASON_COUNT], interface_left, defaults_left;
    uint64_t nodes_converted, casts;
} Conversion;

/* Gives a value of unknown dtype, such as an unknown op's, the dtype that a reader's schema demands
 * of it. What reads it can then be converted. */
void lend_dtypes(Worker *worker, Graph *graph);

/* Fills in the findings, for a conversion to 16 bits. It reads each constant once. */
void find_ranges(Worker *worker, Conversion *conversion);

/* Converts all that may be, and merges the graph. Returns whether anything has changed. If so, the
 * graph's functions differ from their records, which inference reads: link it again. */
bool convert_floats(Worker *worker, Conversion *conversion);

/* Whether a Cast of this dialect can make the dtype. */
bool can_cast_to(const Dialect *dialect, Dtype dtype);

/* That of a tensor, or of the tensors in a sequence or an optional. */
static inline Dtype element_dtype(const Type *type)
{
    while (type->kind != TYPE_TUPLE && type->item)
        type = type->item;
    return type->kind == TYPE_TENSOR ? type->dtype : DTYPE_UNKNOWN;
}

/* The type of a call's output. */
static inline const Type *output_type_at(const Type *type, uint32_t position)
{
    if (type->kind != TYPE_TUPLE)
        return type;
    return (int32_t)position < type->length ? type->items[position] : &type_unknown;
}

/* The scope of a call's body number `body`, or of its function. */
static inline uint32_t scope_run_by(const Graph *graph, const Node *call, uint32_t body)
{
    return call->call->function ? call->call->function->index + 1
                                : graph->nodes[call->operands[node_input_count(call) + body]].scope;
}

/* The result of a scope that is the first output of its call: a Loop's condition comes before. */
static inline uint32_t first_output_of(const Scope *scope, const Call *call)
{
    uint32_t count = scope->record->output_count;
    return !call->function && count > call->output_count ? count - call->output_count : 0;
}

#endif
