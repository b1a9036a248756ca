/* The passes of onnxsim and onnxslim, by the rules that do the same.
 *
 * A rule may do more than its pass: skipping too much costs nodes, but breaks no expectation. */
#include "regraft/peers.h"

#include <string.h>

#include "parallel/job.h"

static const struct {
    const char *pass, *skips;
} passes[] = {
    {"constant_folding", "fold_constants"},
    {"graph_fusion", "all_but_fold"},

    /* onnxsim */
    {"eliminate_consecutive_idempotent_ops",
     "drop_idempotent merge_clamps drop_clamp merge_reshapes"},
    {"eliminate_identity", "drop_identity"},
    {"eliminate_if_with_const_cond", "constant_if"},
    {"eliminate_nop_cast", "drop_cast"},
    {"eliminate_nop_concat", "drop_concat simplify_concat"},
    {"eliminate_nop_dropout", "drop_dropout"},
    {"eliminate_nop_expand", "drop_repeat"},
    {"eliminate_nop_flatten", "drop_reshape"},
    {"eliminate_nop_monotone_argmax", ""},
    {"eliminate_nop_pad", "drop_pad"},
    {"eliminate_nop_reshape", "drop_reshape drop_reshape_to_own_shape"},
    {"eliminate_nop_split", "drop_split"},
    {"eliminate_nop_transpose", "drop_transpose"},
    {"eliminate_nop_with_unit", "drop_zero drop_integer_zero drop_one drop_neutral_bool"},
    {"fuse_add_bias_into_conv", "shift_into_layer"},
    {"fuse_bn_into_conv", "batch_norm_into_layer"},
    {"fuse_concat_into_reshape", "constant_reshape_target"},
    {"fuse_consecutive_concats", "simplify_concat"},
    {"fuse_consecutive_log_softmax", ""},
    {"fuse_consecutive_reduce_unsqueeze", "reductions"},
    {"fuse_consecutive_slices", "merge_slices"},
    {"fuse_consecutive_squeeze_unsqueeze", "merge_reshapes drop_squeezed_unsqueeze"},
    {"fuse_consecutive_squeezes", "merge_reshapes"},
    {"fuse_consecutive_transposes", "merge_transposes shorten_layout_run"},
    {"fuse_consecutive_unsqueezes", "merge_reshapes"},
    {"fuse_matmul_add_bias_into_gemm", "matmul_add_to_gemm"},
    {"fuse_pad_into_conv", "pad_into_conv"},
    {"fuse_pad_into_pool", "pad_into_average_pool pad_into_max_pool"},
    {"fuse_qkv", "siblings"},
    {"fuse_transpose_into_gemm", "gemm"},
    {"rewrite_where", "where_not"},

    /* onnxslim */
    {"EliminationConcat", "drop_concat simplify_concat"},
    {"EliminationReshape", "merge_reshapes"},
    {"EliminationReshapeAs", "rebuild_shape"},
    {"EliminationSlice", "merge_slices"},
    {"EliminationTranspose", "merge_transposes drop_transpose shorten_layout_run"},
    {"EliminationTransposeAsReshape", "shorten_layout_run"},
    {"EliminationTransposeViewTranspose", "shorten_layout_run"},
    {"EliminationUnsqueeze", "merge_reshapes"},
    {"FusionConcatReshape", "constant_reshape_target"},
    {"FusionConvAdd", "shift_into_layer"},
    {"FusionConvBN", "batch_norm_into_layer"},
    {"FusionConvMul", "scale_into_layer"},
    {"FusionConvTransposeAdd", "shift_into_layer"},
    {"FusionConvTransposeBN", "batch_norm_into_layer"},
    {"FusionConvTransposeMul", "scale_into_layer"},
    {"FusionGemm", "matmul_add_to_gemm"},
    {"FusionGemmAdd", "add_into_gemm shift_into_layer"},
    {"FusionGemmMul", "scale_into_layer scale_into_gemm_factors"},
    {"FusionPadConv", "pad_into_conv"},
    {"FusionReduce", "reductions"},
};

const char *regraft_skips_for_pass(const char *pass)
{
    for (size_t index = 0; index < COUNT_OF(passes); index++)
        if (strcmp(passes[index].pass, pass) == 0)
            return passes[index].skips;
    return NULL;
}
