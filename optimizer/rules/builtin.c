#include "optimizer/rules/builtin.h"

#include "optimizer/rules/topics.h"

#define NAMED(name, topic)                                                                         \
    {name, sizeof(name) - 1},                                                                      \
    {                                                                                              \
        topic, sizeof(topic) - 1                                                                   \
    }

/* Duplicates are merged even without the built-in rules. */
const CorePass core_passes[PASS_COUNT] = {
    [PASS_FOLD] = {{NAMED("fold_constants", "fold"), .exact = true, .builtin = true},
                   "An op on constants is a constant."},
    [PASS_CONSTANT_IF] = {{NAMED("constant_if", "fold"), .exact = true, .builtin = true},
                          "An If on a constant is one of its branches."},
    [PASS_EQUAL_VALUES] = {{NAMED("equal_values", "fold"), .exact = true, .builtin = true},
                           "Values that are provably equal are one."},
    [PASS_EQUAL_WEIGHTS] = {{NAMED("equal_weights", "duplicates"), .exact = true},
                            "Weights that are equal are stored once."},
    [PASS_EQUAL_NODES] = {{NAMED("equal_nodes", "duplicates"), .exact = true},
                          "Nodes of one op on the same operands are one."},
    [PASS_TIE_WEIGHTS] = {{NAMED("tie_weights", "duplicates"), .exact = true, .optional = true},
                          "A matrix that is stored twice, once transposed, is stored once."},
    [PASS_NAN_GUARDS] = {{NAMED("drop_nan_guards", "guards"), .builtin = true},
                         "Attention on finite scores needs no test for NaN."},
    [PASS_DIM_NAMES] = {{NAMED("withhold_dim_names", "idioms"), .exact = true, .builtin = true},
                        "Dims stay nameless where names would lead ONNX Runtime to a slower op."},
    [PASS_NBITS] = {{NAMED("quantize_to_nbits", "quantize"), .exact = true, .builtin = true,
                     .optional = true},
                    "With --quantize: ONNX Runtime's MatMulNBits and GatherBlockQuantized."},
};

typedef struct Parsed {
    Job *job; /* owns it */
    RuleSet rules;
} Parsed;

static void parse_for_good(Worker *worker, void *result)
{
    RuleSet rules = library_rules(builtin_library(worker, READ_HEADINGS));
    for (uint32_t index = 0; index < rules.count; index++) {
        Rule *rule = (Rule *)rules.rules[index];
        rule->facts.several_roots = builtin_several_roots[index];
        rule->facts.stage = builtin_stages[index];
        rule->heading.tree = builtin_trees[rule->facts.stage];
    }
    Parsed *parsed = NEW(worker, Parsed, 1);
    *parsed = (Parsed){worker->job, rules};
    *(const Parsed **)result = parsed;
}

/* Even headings cost as much as a small model does, so a process does it once. This is the
 * library's only state, and never changes once set. Without a lock, it is safe across fork. */
RuleSet builtin_rules(Worker *worker)
{
    static _Atomic(const Parsed *) shared;
    const Parsed *first = shared, *ours;
    if (first)
        return first->rules;
    regraft_error error;
    Job *job = job_create(&(regraft_runtime){.threads = 1}, &error);
    if (!job || job_run(job, parse_for_good, &ours, &error) != REGRAFT_OK) {
        job_destroy(job);
        fail(worker, error.status, "%s", error.message);
    }
    if (atomic_compare_exchange_strong(&shared, &first, ours))
        return ours->rules;
    job_destroy(job);
    return first->rules;
}
