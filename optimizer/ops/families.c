/* The list of the op table's files, folder by folder. */
#include "optimizer/ops/op.h"

extern const OpFamily activation_ops, arithmetic_ops, cast_ops, compare_ops, logic_ops, random_ops,
    unary_ops;
extern const OpFamily concat_ops, generate_ops, index_ops, rearrange_ops, repeat_ops, reshape_ops,
    select_ops, slice_ops, transpose_ops;
extern const OpFamily along_axis_ops, attention_ops, microsoft_ops, channel_ops, classical_ops,
    conv_ops, einsum_ops, loss_ops, matmul_ops, norm_ops, pool_ops, quantize_ops, recurrent_ops,
    reduce_ops;
extern const OpFamily image_ops, resize_ops, signal_ops, text_ops;
extern const OpFamily branch_ops, control_ops, sequence_ops;

const OpFamily *const op_families[] = {
    &activation_ops, &arithmetic_ops, &cast_ops,      &compare_ops,   &logic_ops,
    &random_ops,     &unary_ops,      &concat_ops,    &generate_ops,  &index_ops,
    &rearrange_ops,  &repeat_ops,     &reshape_ops,   &select_ops,    &slice_ops,
    &transpose_ops,  &along_axis_ops, &attention_ops, &microsoft_ops, &channel_ops,
    &classical_ops,  &conv_ops,       &einsum_ops,    &loss_ops,      &matmul_ops,
    &norm_ops,       &pool_ops,       &quantize_ops,  &recurrent_ops, &reduce_ops,
    &image_ops,      &resize_ops,     &signal_ops,    &text_ops,      &branch_ops,
    &control_ops,    &sequence_ops,   NULL,
};
