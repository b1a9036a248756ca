/* Calls that cannot run, judging by the shapes of their operands. */
#ifndef REGRAFT_OPS_INFER_FAILURE_H
#define REGRAFT_OPS_INFER_FAILURE_H

#include "optimizer/ops/call.h"

typedef enum Failure {
    NO_FAILURE,    /* none is known, which proves nothing */
    FAILS_IN_BODY, /* of a function's call: a body within it would fail, but may never run */
    FAILS
} Failure;

/* Whether the op must reject operands of these types, unless they are empty. Runtimes refuse to
 * load a model in which they see such a call. `inputs` are as for inference,
 * without the bodies. */
Failure call_failure(Worker *worker, const Call *call, const Type *const *inputs, uint32_t count);

/* For `Op.fails`. */
typedef bool FailureTest(const Inference *call);
FailureTest channels_fail, concat_fails, conv_fails, expand_fails, fill_fails, gather_fails,
    gemm_fails, layer_norm_fails, matmul_fails, pad_fails, pool_fails, reshape_fails, resize_fails,
    slice_fails, split_fails, squeeze_fails, tile_fails, top_k_fails, transpose_fails,
    unsqueeze_fails;

#endif
