/* Optimizing a model. */
#ifndef REGRAFT_OPTIMIZE_H
#define REGRAFT_OPTIMIZE_H

#include "base.h"

typedef struct regraft_strings {
    const char *const *at;
    size_t count;
} regraft_strings;

/* Told of each rewrite, in order, on the calling thread. `value` names what was replaced.
 * Where attention is not fused or a rule gives up, `rule` is a sentence that says so. */
typedef void (*regraft_trace)(void *user, uint32_t round, const char *rule, const char *value);

#define REGRAFT_OPTIONS_VERSION 2

/* Start from `regraft_options options = REGRAFT_OPTIONS_INIT;`: zero is every field's default. */
typedef struct regraft_options {
    uint32_t version;
    uint32_t region_size;         /* nodes that a thread matches at a time */
    const regraft_rules *rules;   /* tried before the built-in rules */
    regraft_strings skip;         /* names of rules and topics */
    regraft_strings input_shapes; /* "NAME:1,3,224,224"; a lone input needs no "NAME:" */
    regraft_strings dims;         /* "batch=1" */
    regraft_strings keep;         /* values that must survive under their names */
    regraft_strings outputs;      /* cut the model: these values become its outputs */
    uint64_t max_growth;          /* bytes that folding may add; 0 is 1 MiB */
    uint64_t max_rewrites;        /* when to give up on rules that never end; 0 scales with size */
    bool no_builtin;
    bool exact;         /* only bit-exact rewrites */
    bool verify;        /* recompute every hash from scratch after each merge */
    bool freeze_inputs; /* an input that has an initializer becomes a constant */
    bool inline_functions;
    regraft_trace trace;
    void *trace_user;
    regraft_strings enable;       /* names of optional rules and of topics; `skip` wins */
    regraft_strings keep_float;   /* nodes, weights and ops that stay in float */
    const char *quantize;         /* "int8" or "int4": stores large weights in blocks of these */
    uint32_t block_size;          /* weights that share a scale; 0 is 32 */
    uint32_t opset;               /* convert to this version of the standard opset */
    const regraft_rules *profile; /* a runtime's: after `rules`, before the built-in ones */
    const char *dtype;      /* "float16", "bfloat16" or "float32": converts the floats to it */
    bool convert_io;        /* and those of the inputs and outputs too */
    regraft_strings inputs; /* cut the model: these values become inputs */
} regraft_options;

#define REGRAFT_OPTIONS_INIT                                                                       \
    {                                                                                              \
        .version = REGRAFT_OPTIONS_VERSION                                                         \
    }

typedef struct regraft_op_count {
    const char *op;
    uint64_t before, after;
} regraft_op_count;

typedef struct regraft_rule_count {
    const char *rule;
    uint64_t fired;
} regraft_rule_count;

typedef struct regraft_phase {
    const char *name;
    double seconds;
} regraft_phase;

/* What one optimization did. Nodes are counted in every graph and function, Constant included. */
typedef struct regraft_report {
    uint64_t nodes_before, nodes_after;
    uint32_t rounds, threads;
    uint64_t freezable_inputs;   /* inputs that freeze_inputs would turn into constants */
    const regraft_op_count *ops; /* by name */
    size_t op_count;
    const regraft_rule_count *rules; /* those that fired */
    size_t rule_count;
    const regraft_phase *phases;
    size_t phase_count;
    regraft_strings notes; /* what the stages have to tell the user, a line each */
} regraft_report;

/* Optimizes the model in memory; on failure it is unchanged. `report` and `options` may be NULL.
 * The report lives as long as the model. */
REGRAFT_API regraft_status regraft_optimize(const regraft_report **report, regraft_model *model,
                                            const regraft_options *options,
                                            const regraft_runtime *runtime, regraft_error *error);

#endif
