/* The list of the op table's files. */
#include "optimizer/ops/op.h"

extern const OpFamily control_ops;
extern const OpFamily unary_ops, activation_ops, arithmetic_ops, compare_ops, logic_ops, cast_ops,
    random_ops, transpose_ops;
extern const OpFamily reshape_ops, slice_ops, repeat_ops, index_ops, generate_ops, select_ops,
    rearrange_ops;
extern const OpFamily matmul_ops;
extern const OpFamily einsum_ops;
extern const OpFamily conv_ops;
extern const OpFamily pool_ops;
extern const OpFamily norm_ops, channel_ops;
extern const OpFamily reduce_ops;
extern const OpFamily along_axis_ops;
extern const OpFamily resize_ops;
extern const OpFamily recurrent_ops;
extern const OpFamily attention_ops;
extern const OpFamily quantize_ops;
extern const OpFamily sequence_ops;
extern const OpFamily loss_ops;
extern const OpFamily signal_ops;
extern const OpFamily image_ops;
extern const OpFamily text_ops;

const OpFamily *const op_families[] = {
    &control_ops,    &reshape_ops,    &slice_ops,      &repeat_ops,    &index_ops,
    &generate_ops,   &select_ops,     &rearrange_ops,  &matmul_ops,    &einsum_ops,
    &conv_ops,       &pool_ops,       &norm_ops,       &channel_ops,   &reduce_ops,
    &along_axis_ops, &resize_ops,     &recurrent_ops,  &attention_ops, &quantize_ops,
    &sequence_ops,   &loss_ops,       &signal_ops,     &image_ops,     &text_ops,
    &unary_ops,      &activation_ops, &arithmetic_ops, &compare_ops,   &logic_ops,
    &cast_ops,       &random_ops,     &transpose_ops,  NULL,
};
