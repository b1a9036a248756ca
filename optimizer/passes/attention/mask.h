/* What is known of a mask: a float tensor of rank 4 that is added to the scores. */
#ifndef REGRAFT_PASSES_ATTENTION_MASK_H
#define REGRAFT_PASSES_ATTENTION_MASK_H

#include "optimizer/passes/attention/shaping.h"

/* Whether a key whose score is this number gets no weight beside one that has a real score. */
bool number_hides(Dtype dtype, double number);

/* Whether it hides from each query the keys after its own, and adds nothing else. The queries
 * belong to the last of the keys. */
bool mask_is_causal(Builder *builder, Value mask);

/* A guess: whether it often hides at least those, as a decoder's mask does. */
bool mask_may_be_causal(Builder *builder, Value mask);

/* A number that no element exceeds; infinity if one may be NaN. */
double mask_greatest(Builder *builder, Value mask);

/* Whether it may hold a number that hides a key. */
bool mask_may_hide_keys(Builder *builder, Value mask);

/* Whether a row may be minus infinity throughout. */
bool mask_may_hide_rows(Builder *builder, Value mask);

/* The mask with which the standard's Attention computes what a Softmax does with `mask`, in ONNX
 * Runtime too. The result for a row of minus infinity is zero if `gives_zeros`, and else NaN. */
Value build_standard_mask(Builder *builder, Value mask, bool gives_zeros);

#endif
