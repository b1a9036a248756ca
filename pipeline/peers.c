/* The options and passes of onnxsim and onnxslim in Regraft's terms, for the command and for
 * Python. They are taken where they can mean the same, and otherwise refused. */
#include "regraft/peers.h"

#include <stdlib.h>

#include "optimizer/model/handle.h"

#define ONE REGRAFT_PEER_ONE
#define MANY REGRAFT_PEER_MANY
#define ANY REGRAFT_PEER_ANY

static const regraft_peer_option options[] = {
    {"overwrite-input-shape", MANY, "input-shape"},
    {"input-shapes", MANY, "input-shape"},
    {"inputs", MANY, "input"},
    {"outputs", MANY, "output"},
    {"unused-output", MANY, "output", .needs_model = true},
    {"size-threshold", ONE, "max-growth"},
    {"no-large-tensor", ANY, "max-growth", "1KB"},
    {"save-as-external-data", .means = "external-data"},
    {"target-opset", ONE, "opset"},
    {"verbose", .means = "trace"},

    {"skip-optimization", ANY, "skip", "graph_fusion"},
    {"skip-optimizer", MANY, "skip"},
    {"skip-optimizations", MANY, "skip"},
    {"skip-fusion-patterns", MANY, "skip"},
    {"skip-fuse-bn", .means = "skip", .implies = "fuse_bn_into_conv"},
    {"skip-constant-folding", .means = "skip", .implies = "constant_folding"},
    {"no-constant-folding", .means = "skip", .implies = "constant_folding"},

    {"model-check", .means = "check"},
    {"model-check-inputs", MANY, "check-input"},
    {"test-input-shape", MANY, "check-input"},
    {"input-data-path", MANY, "check-input"},
    {"input-fill", ONE, "check-fill"},

    {"mutable-initializer"},
    {"include-subgraph"},
    {"enable-fuse-bn"},
    {"dynamic-input-shape"},

    /* These work around weaknesses of the peers. */
    {"skip-shape-inference"},
    {"no-shape-infer"},
    {"skip-schema-import"},
    {"enable-onnxruntime-optimization"},

    {"enable-optimization", ANY, .refusal = "add rules of your own with --rules"},
    {"initializers-as-non-constants", ANY, .refusal = "protect chosen initializers with --keep"},
    {"external-data-threshold", ANY,
     .refusal = "choose with --external-data or --no-external-data"},
    {"inspect", ANY, .refusal = "use 'regraft info'"},
    {"dump-to-disk", ANY, .refusal = "use --report"},
    {"profile", ANY, .refusal = "use --report"},
    {"graph-diff", ANY, .refusal = "use --trace"},
    {"list-default-optimizers", ANY, .refusal = "use 'regraft rules list'"},
    {0},
};

/* The rules and topics that do what a pass does. They may do more: skipping too much costs nodes,
 * but breaks no expectation. None stands for a pass whose work Regraft never does. The removal of
 * what no output needs cannot be left out, and is not listed. */
static const struct {
    const char *pass, *skips;
} passes[] = {
    {"constant_folding", "fold_constants"},
    {"graph_fusion", "all_but_fold"},

    /* onnxsim */
    {"eliminate_common_subexpression", "equal_nodes equal_values"},
    {"eliminate_consecutive_idempotent_ops",
     "drop_idempotent merge_clamps drop_clamp merge_reshapes"},
    {"eliminate_duplicate_initializer", "equal_weights"},
    {"eliminate_identity", "drop_identity"},
    {"eliminate_if_with_const_cond", "constant_if"},
    {"eliminate_loop_with_const_trip_count", ""},
    {"eliminate_nop_cast", "drop_cast"},
    {"eliminate_nop_concat", "drop_concat simplify_concat"},
    {"eliminate_nop_dropout", "drop_dropout"},
    {"eliminate_nop_expand", "drop_repeat"},
    {"eliminate_nop_flatten", "drop_reshape"},
    {"eliminate_nop_monotone_argmax", ""},
    {"eliminate_nop_pad", "drop_pad"},
    {"eliminate_nop_reduce", "drop_reduction_of_one"},
    {"eliminate_nop_reshape", "drop_reshape drop_reshape_to_own_shape"},
    {"eliminate_nop_softmax", ""},
    {"eliminate_nop_split", "drop_split"},
    {"eliminate_nop_transpose", "drop_transpose"},
    {"eliminate_nop_with_unit", "drop_zero drop_integer_zero drop_one drop_neutral_bool"},
    {"eliminate_optional_get_element", "item_of_optional item_of_tensor"},
    {"eliminate_optional_has_element", "fold_constants"},
    {"eliminate_reshape_around_elementwise", "layout"},
    {"eliminate_reshape_family_on_constant", "fold_constants"},
    {"eliminate_sequence_at_construct", "item_of_built_sequence"},
    {"eliminate_sequence_length_construct", "fold_constants"},
    {"eliminate_shape_gather", "shapes"},
    {"eliminate_shape_op", "shapes"},
    {"eliminate_slice_after_shape", "shapes"},
    {"extract_constant_to_initializer", ""},
    {"fuse_add_bias_into_conv", "shift_into_layer"},
    {"fuse_attention", ""},
    {"fuse_bn_into_conv", "batch_norm"},
    {"fuse_concat_into_reshape", "constant_reshape_target"},
    {"fuse_consecutive_concats", "simplify_concat"},
    {"fuse_consecutive_log_softmax", ""},
    {"fuse_consecutive_mul", "merge_factors merge_integer_factors"},
    {"fuse_consecutive_reduce", "merge_reductions"},
    {"fuse_consecutive_reduce_unsqueeze", "reductions"},
    {"fuse_consecutive_reshapes", "merge_reshapes"},
    {"fuse_consecutive_slices", "merge_slices"},
    {"fuse_consecutive_squeeze_unsqueeze", "merge_reshapes drop_squeezed_unsqueeze"},
    {"fuse_consecutive_squeezes", "merge_reshapes"},
    {"fuse_consecutive_transposes", "merge_transposes shorten_layout_run"},
    {"fuse_consecutive_unsqueezes", "merge_reshapes"},
    {"fuse_gelu", "fuse_gelu fuse_gelu_tanh"},
    {"fuse_gqa", ""},
    {"fuse_layer_norm", "fuse_layer_norm"},
    {"fuse_lp_normalization", "fuse_l1_norm fuse_l2_norm"},
    {"fuse_matmul_add_bias_into_gemm", "matmul_add_to_gemm"},
    {"fuse_matmul_add_bias_into_gemm_batched", ""},
    {"fuse_matmul_into_conv", ""},
    {"fuse_mul_into_conv", "scale_into_layer"},
    {"fuse_pad_into_conv", "pad_into_conv"},
    {"fuse_pad_into_pool", "pad_into_average_pool pad_into_max_pool"},
    {"fuse_preceding_mul_into_conv", "input_scale_into_layer"},
    {"fuse_qkv", "siblings"},
    {"fuse_reduce_sum_into_conv", ""},
    {"fuse_reshape_family", "merge_reshapes"},
    {"fuse_rms_norm", "fuse_rms_norm"},
    {"fuse_rope", ""},
    {"fuse_split_gather_concat", "concat_into_gather simplify_concat"},
    {"fuse_transpose_into_gemm", "gemm"},
    {"nop", ""},
    {"rewrite_where", "where_not"},

    /* onnxslim. Its dead nodes are those that do nothing. */
    {"dead_node_elimination",
     "cleanup drop_cast drop_concat drop_integer_zero drop_one drop_repeat "
     "drop_reshape drop_slice drop_split drop_zero"},
    {"subexpression_elimination", "equal_nodes equal_values"},
    {"weight_tying", "equal_weights"},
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
    {"FusionConvBN", "batch_norm"},
    {"FusionConvMul", "scale_into_layer"},
    {"FusionConvTransposeAdd", "shift_into_layer"},
    {"FusionConvTransposeBN", "batch_norm"},
    {"FusionConvTransposeMul", "scale_into_layer"},
    {"FusionGemm", "matmul_add_to_gemm"},
    {"FusionGemmAdd", "add_into_gemm shift_into_layer"},
    {"FusionGemmMul", "scale_into_layer scale_into_gemm_factors"},
    {"FusionPadConv", "pad_into_conv"},
    {"FusionReduce", "reductions"},
};

const regraft_peer_option *regraft_peer_options(void)
{
    return options;
}

typedef struct Translation {
    const regraft_peer_option *option;
    regraft_strings values;
    const regraft_model *model;
    regraft_take_option take;
    void *user;
} Translation;

static void give(Worker *worker, const Translation *translation, Str value)
{
    translation->take(translation->user, translation->option->means,
                      str_format(worker, "%.*s", (int)value.size, value.at).at);
}

static void skip_pass(Worker *worker, const Translation *translation, const char *pass)
{
    size_t index = 0;
    while (index < COUNT_OF(passes) && strcmp(passes[index].pass, pass) != 0)
        index++;
    if (index == COUNT_OF(passes))
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "cannot skip the pass '%s'; --skip takes the names in 'regraft rules list'", pass);
    for (const char *at = passes[index].skips; *at; at += strspn(at, " ")) {
        Str name = {at, strcspn(at, " ")};
        give(worker, translation, name);
        at += name.size;
    }
}

/* To onnxsim, a size that is not positive leaves the dim as it is. */
static Str with_open_dims(Worker *worker, const char *shape)
{
    const char *colon = strrchr(shape, ':'), *at = colon ? colon + 1 : shape;
    Str result = {shape, (size_t)(at - shape)};
    while (*at) {
        char *end;
        bool is_open = strtoll(at, &end, 10) <= 0 && end > at && (!*end || *end == ',');
        int size = (int)strcspn(at, ",");
        result = str_format(worker, "%.*s%.*s%.1s", (int)result.size, result.at, is_open ? 1 : size,
                            is_open ? "?" : at, at + size);
        at += size + (at[size] == ',');
    }
    return result;
}

static void keep_other_outputs(Worker *worker, const Translation *translation)
{
    if (!translation->model)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "--unused-output is for a single model");
    const GraphRecord *graph = &translation->model->model->graph;
    bool *is_unused = NEW(worker, bool, graph->output_count), has_any = false;
    for (size_t index = 0; index < translation->values.count; index++) {
        bool is_found = false;
        for (uint32_t at = 0; at < graph->output_count; at++)
            if (str_is(graph->outputs[at].name, translation->values.at[index]))
                is_found = is_unused[at] = true;
        if (!is_found)
            fail(worker, REGRAFT_ERROR_ARGUMENT, "the model has no output '%s'",
                 translation->values.at[index]);
    }
    for (uint32_t at = 0; at < graph->output_count; at++) {
        if (!is_unused[at])
            give(worker, translation, graph->outputs[at].name);
        has_any |= !is_unused[at];
    }
    if (!has_any)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "no output would be left");
}

static void translate_value(Worker *worker, const Translation *translation, const char *value)
{
    const regraft_peer_option *option = translation->option;
    if (strcmp(option->means, "skip") == 0)
        skip_pass(worker, translation, value);
    else if (strcmp(option->name, "overwrite-input-shape") == 0)
        give(worker, translation, with_open_dims(worker, value));
    else
        give(worker, translation, str_of(value));
}

static void translate(Worker *worker, void *context)
{
    const Translation *translation = context;
    const regraft_peer_option *option = translation->option;
    if (option->refusal)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "--%s is not supported: %s", option->name,
             option->refusal);
    if (!option->means)
        return;
    if (option->needs_model)
        keep_other_outputs(worker, translation);
    else if (translation->values.count > 0)
        for (size_t index = 0; index < translation->values.count; index++)
            translate_value(worker, translation, translation->values.at[index]);
    else if (option->implies)
        translate_value(worker, translation, option->implies);
    else
        translation->take(translation->user, option->means, NULL);
}

regraft_status regraft_peer_translate(const regraft_peer_option *option, regraft_strings values,
                                      const regraft_model *model, regraft_take_option take,
                                      void *user, regraft_error *error)
{
    return job_once(&(regraft_runtime){.threads = 1}, translate,
                    &(Translation){option, values, model, take, user}, error);
}
