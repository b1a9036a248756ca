/* The options that say how to optimize. */
#include <inttypes.h>
#include <string.h>

#include "cli/settings.h"

const Option optimizer_options[] = {
    {"rules", "FILE", "Try these rules before the built-in ones (repeatable)"},
    {"runtime", "NAME", "Apply a runtime's profile: onnxruntime, openvino or a rule file"},
    {"no-builtin", NULL, "Use no built-in rules"},
    {"skip", "RULE_OR_TOPIC", "Leave out a rule or a topic of 'regraft rules list' (repeatable)"},
    {"enable", "RULE_OR_TOPIC", "Use a rule or a topic that is off by default (repeatable)"},
    {"exact", NULL, "Make only bit-exact rewrites"},
    {"dtype", "TYPE", "Convert to float16, bfloat16 or float32, apart from what would not fit"},
    {"convert-io", NULL, "Let --dtype convert the inputs and outputs too"},
    {"quantize", "TYPE", "Store large weights in blocks of int8 or int4"},
    {"block-size", "N", "Let N quantized weights share a scale (default: 32)"},
    {"keep-float", "NAME", "Leave a node, a weight or a kind of op in float (repeatable)"},
    {"opset", "N", "Convert to this version of the standard opset, up or down"},
    {"input-shape", "NAME:DIMS", "Pin an input's shape, as in image:1,3,224,224 (repeatable)"},
    {"dim", "NAME=SIZE", "Pin a named dim wherever it appears (repeatable)"},
    {"freeze-inputs", NULL, "Make constants of inputs that have an initializer"},
    {"keep", "VALUE", "Keep this value, under its name (repeatable)"},
    {"input", "VALUE", "Cut the model: make this value an input (repeatable)"},
    {"output", "VALUE", "Cut the model: make this value an output (repeatable)"},
    {"inline-functions", NULL, "Replace calls of local functions by their bodies"},
    {"max-growth", "SIZE", "Let folding add this many bytes (default: 1MiB)"},
    {"max-rewrites", "N", "Give up after N rewrites (default: scales with the model)"},
    {"region-size", "N", "Give each thread N nodes at a time"},
    {"verify", NULL, "Recompute every hash after each merge, as a self-check"},
    {"trace", NULL, "Print each rewrite on stderr"},
    {"check", NULL, "Compare the result with the input in ONNX Runtime before writing it"},
    {0},
};

static void free_rules(void *rules)
{
    regraft_rules_free(rules);
}

static regraft_rules *new_rules(Call *call)
{
    regraft_rules *rules;
    require(call, regraft_rules_create(&rules, &call->error));
    return hold(call, rules, free_rules);
}

regraft_rules *load_rule_files(Call *call, regraft_strings paths)
{
    regraft_rules *rules = paths.count > 0 ? new_rules(call) : NULL;
    for (size_t index = 0; index < paths.count; index++)
        require(call, regraft_rules_load(rules, paths.at[index], &call->error));
    return rules;
}

regraft_rules *load_rules(Call *call)
{
    return load_rule_files(call, option_list(call, "rules"));
}

static regraft_rules *load_profile(Call *call)
{
    const char *name = option_text(call, "runtime");
    regraft_rules *profile = name ? new_rules(call) : NULL;
    if (name)
        require(call, regraft_rules_load_profile(profile, name, &call->error));
    return profile;
}

static void print_rewrite(void *user, uint32_t round, const char *rule, const char *value)
{
    clear_progress(user);
    char *name = regraft_printable(value, strlen(value));
    fprintf(stderr, "round %" PRIu32 ": %s at %s\n", round, rule, name ? name : "?");
    regraft_free(name);
}

regraft_options chosen_options(Call *call)
{
    return (regraft_options){
        .version = REGRAFT_OPTIONS_VERSION,
        .region_size = (uint32_t)option_count(call, "region-size", UINT32_MAX),
        .rules = load_rules(call),
        .skip = option_list(call, "skip"),
        .opset = (uint32_t)option_count(call, "opset", UINT32_MAX),
        .enable = option_list(call, "enable"),
        .dtype = option_text(call, "dtype"),
        .convert_io = option_given(call, "convert-io"),
        .quantize = option_text(call, "quantize"),
        .block_size = (uint32_t)option_count(call, "block-size", UINT32_MAX),
        .keep_float = option_list(call, "keep-float"),
        .input_shapes = option_list(call, "input-shape"),
        .dims = option_list(call, "dim"),
        .keep = option_list(call, "keep"),
        .inputs = option_list(call, "input"),
        .outputs = option_list(call, "output"),
        .max_growth = option_bytes(call, "max-growth"),
        .max_rewrites = option_count(call, "max-rewrites", INT64_MAX),
        .no_builtin = option_given(call, "no-builtin"),
        .exact = option_given(call, "exact"),
        .verify = option_given(call, "verify"),
        .freeze_inputs = option_given(call, "freeze-inputs"),
        .inline_functions = option_given(call, "inline-functions"),
        .trace = option_given(call, "trace") ? print_rewrite : NULL,
        .trace_user = call,
        .profile = load_profile(call),
    };
}
