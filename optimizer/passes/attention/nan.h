/* A Where that masks scores, and a guard after the Softmax, both get rid of a NaN among the scores.
 * A fused op does not. In self attention that makes no difference: the token that spoils a query or
 * a key spoils its value too, and even a weight of 0 carries that into every row. */
#ifndef REGRAFT_PASSES_ATTENTION_NAN_H
#define REGRAFT_PASSES_ATTENTION_NAN_H

#include "optimizer/passes/attention/block.h"

/* Whether a head with a score that is not finite has no finite result, fused or not.
 *
 * For a block with a guard, that includes a proof that no score overflows. A block with a Where
 * alone takes that for granted, unless its floats have 16 bits. */
bool nan_spreads(Builder *builder, const Block *block);

/* `result`, which is Attention's for the block, with what the guard makes of a row of NaN. */
Value build_guarded(Builder *builder, const Block *block, Value result);

#endif
