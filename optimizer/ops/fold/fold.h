/* Turning a call on constants into constants. Whether that pays is the caller's business. */
#ifndef REGRAFT_OPS_FOLD_FOLD_H
#define REGRAFT_OPS_FOLD_FOLD_H

#include "optimizer/ops/call.h"

/* Results up to this size are computed at once, so that equal ones merge and rules can read them.
 */
enum { LARGEST_EAGER = 16 << 10 };

/* Fills `call->output_count` results, of at most `size_limit` bytes together, or returns false.
 * A reshaped constant, or a run of one, shares its bytes. Any other large result is deferred if
 * the op allows it, so the call is quick and reads no weight. Equal calls give the same constants.
 */
bool fold_call(Worker *worker, const Call *call, const Constant *const *inputs, uint32_t count,
               size_t size_limit, const Constant **results);

#endif
