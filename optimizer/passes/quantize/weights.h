/* The weights that `--quantize` stores in blocks, and the nodes that read them. */
#ifndef REGRAFT_PASSES_QUANTIZE_WEIGHTS_H
#define REGRAFT_PASSES_QUANTIZE_WEIGHTS_H

#include "optimizer/ops/fold/quantized.h"
#include "optimizer/passes/building.h"

typedef struct QuantizeSettings {
    uint32_t bits;
    int64_t block;
    bool prefers_nbits; /* ONNX Runtime's own ops, where they can do the job */
} QuantizeSettings;

typedef enum Role {
    ROLE_RIGHT, /* the second operand of a MatMul or Gemm */
    ROLE_LEFT,  /* the first */
    ROLE_TABLE, /* what a Gather takes from */
} Role;

/* A call that reads a weight, perhaps through casts and transposes. */
typedef struct Use {
    Value reader;
    uint32_t weight; /* index into `Weights.all` */
    Role role;
    bool is_transposed; /* on the way to the reader */
    uint32_t axis;      /* of the weight's matrix: the one that the reader wants blocks along */
} Use;

typedef enum Verdict {
    WEIGHT_QUANTIZED,
    WEIGHT_SPARED,    /* itself or a reader */
    WEIGHT_IS_NEEDED, /* in float, by some node, so that codes would only add to the model */
    WEIGHT_NOT_FINITE,
} Verdict;

/* A large constant that has a use. Its matrix is its last axis against all others. It is stored
 * once, however many uses it has. */
typedef struct Weight {
    Value value;
    Verdict verdict;
    Quantization quantization;      /* in the layout of MatMulNBits if it `is_padded` */
    const Constant *codes, *scales; /* from `weight_quantize` on */
} Weight;

typedef struct Weights {
    LIST(Weight) all;
    LIST(Use) uses; /* in the order of their readers */
} Weights;

/* Reads no weight, so it never finds one WEIGHT_NOT_FINITE. `stays[value]` marks calls whose result
 * must not change. The graph has no edits. */
Weights weights_find(Worker *worker, const Graph *graph, QuantizeSettings settings,
                     const bool *stays);

/* Whether the call only rearranges or casts a large constant that others read too. To fold it would
 * store a tied weight twice. */
bool copies_tied_weight(const Graph *graph, const Node *node);

/* Whether a function is handed a large matrix. Its readers there do not see a constant. */
bool functions_take_weights(const Graph *graph);

/* joining.c. Each takes a graph without edits, and leaves one. */

/* Spells as Max each Relu that would cost a product of quantized weights its fast kernel. */
void weights_respell_relus(Worker *worker, Graph *graph);

/* Lets ONNX Runtime load a body that multiplies by a quantized weight. Nothing is folded or
 * rewritten afterwards. */
void weights_copy_into_bodies(Worker *worker, Graph *graph);

/* The same for a body that reads what was dequantized and moved outside it. */
void shield_dequantized_from_bodies(Worker *worker, Graph *graph);

/* build.c */

/* Sets the weight's codes and scales, as deferred constants. */
void weight_quantize(Worker *worker, const Graph *graph, Weight *weight);

/* What the use's reader becomes, or REFUSED if the builder's opset cannot spell it. */
Value build_quantized(Builder *builder, const Weight *weight, const Use *use);

#endif
