/* The flags of onnxsim and onnxslim: taken where they mean the same, and otherwise refused. */
#include <stdlib.h>
#include <string.h>

#include "cli/settings.h"

const Option peer_options[] = {
    {"overwrite-input-shape", "SHAPE", .means = "input-shape", .greedy = true},
    {"input-shapes", "SHAPE", .means = "input-shape", .greedy = true},
    {"outputs", "VALUE", .means = "output", .greedy = true},
    {"size-threshold", "SIZE", .means = "max-growth"},
    {"no-large-tensor", .means = "max-growth", .implies = "1KB", .greedy = true},
    {"verbose", .means = "trace"},

    {"skip-optimization", .greedy = true},
    {"skip-optimizer", "PASS", .means = "skip-optimizations", .greedy = true},
    {"skip-optimizations", "PASS", .greedy = true},
    {"skip-fusion-patterns", "PASS", .means = "skip-optimizations", .greedy = true},
    {"skip-fuse-bn", .means = "skip-optimizations", .implies = "fuse_bn_into_conv"},
    {"skip-constant-folding", .means = "skip-optimizations", .implies = "constant_folding"},

    {"model-check", .means = "check"},
    {"model-check-inputs", "INPUT", .means = "check-input", .greedy = true},
    {"test-input-shape", "INPUT", .means = "check-input", .greedy = true},
    {"input-data-path", "INPUT", .means = "check-input", .greedy = true},
    {"input-fill", "KIND", .means = "check-fill"},

    /* These ask for what Regraft does anyway. */
    {"mutable-initializer"},
    {"include-subgraph"},
    {"enable-fuse-bn"},
    {"dynamic-input-shape"},

    {"skip-shape-inference", .refusal = "every rewrite is checked against inferred shapes"},
    {"no-shape-infer", .refusal = "every rewrite is checked against inferred shapes"},
    {"unused-output", .refusal = "name the outputs to keep with --output"},
    {"inputs", .refusal = "Regraft cuts a model only at its outputs"},
    {"dtype", .refusal = "Regraft keeps a model's types"},
    {"target-opset", .refusal = "Regraft keeps a model's opsets"},
    {"enable-optimization", .refusal = "add rules of your own with --rules"},
    {"initializers-as-non-constants", .refusal = "protect chosen initializers with --keep"},
    {"external-data-threshold", .refusal = "choose with --external-data or --no-external-data"},
    {"inspect", .refusal = "use 'regraft info'"},
    {"dump-to-disk", .refusal = "use --report"},
    {"profile", .refusal = "use --report"},
    {"graph-diff", .refusal = "use --trace"},
    {"list-default-optimizers", .refusal = "use 'regraft rules list'"},
    {0},
};

static void add_skip(Call *call, regraft_options *options, const char *name)
{
    const char **names = allocate(call, options->skip.count + 1, sizeof *names);
    memcpy(names, options->skip.at, options->skip.count * sizeof *names);
    names[options->skip.count] = name;
    options->skip = (regraft_strings){names, options->skip.count + 1};
}

static void skip_passes(Call *call, regraft_options *options, regraft_strings passes)
{
    for (size_t index = 0; index < passes.count; index++) {
        const char *skips = regraft_skips_for_pass(passes.at[index]);
        if (!skips)
            stop(call, "cannot skip the pass '%s'; --skip takes the names in 'regraft rules list'",
                 passes.at[index]);
        char *rest = hold(call, strdup(skips), free);
        for (const char *name; (name = strtok_r(rest, " ", &rest));)
            add_skip(call, options, name);
    }
}

void skip_peer_passes(Call *call, regraft_options *options)
{
    const char *every_pass = "graph_fusion";
    regraft_strings named = option_list(call, "skip-optimization");
    if (named.count == 0 && option_given(call, "skip-optimization"))
        named = (regraft_strings){&every_pass, 1};
    skip_passes(call, options, named);
    skip_passes(call, options, option_list(call, "skip-optimizations"));
}
