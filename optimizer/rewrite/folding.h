/* The core passes that the driver carries out: folding, and taking the branch of a constant If. */
#ifndef REGRAFT_REWRITE_FOLDING_H
#define REGRAFT_REWRITE_FOLDING_H

#include "optimizer/rewrite/driver.h"

/* A node with its names takes about this many bytes of a file, so a fold may add as many. */
enum { NODE_BYTES = 256 };

/* The replacement that a fold has for `root`, or REFUSED. Sets `rewrite->rule` and the rest. */
Value fold_at(const Driver *driver, Builder *builder, Value root, Rewrite *rewrite);

/* The bytes that folds may still put in memory; 0 if there is to be no folding. */
uint64_t room_to_fold(const Driver *driver);

/* The bytes of a tensor, or of all tensors of a tuple. False unless that is known. */
bool result_size(const Type *type, size_t *size);

/* growth.c: makes the folds that grow the model, if they fit its budget. Returns whether it made
 * any. */
bool fold_growing(Worker *worker, Driver *driver);

/* Whether the call that gives `value` may be folded, once its operands are constants. */
bool may_fold(const Driver *driver, Value value);

#endif
