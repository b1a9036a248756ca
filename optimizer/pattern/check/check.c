#include "optimizer/pattern/check/check.h"

#include <math.h>

#include "optimizer/graph/retarget.h"
#include "optimizer/pattern/check/instance.h"
#include "optimizer/pattern/data/spell.h"
#include "parallel/regions.h"

enum {
    MOST_WORK = 20000, /* ops and attempts that are tried for one rule */
    ENOUGH_INSTANCES = 1000,
    ENOUGH_IF_BUILTIN = 50, /* there are many, and they have tests of their own */
    SMALL_ATTEMPTS = 20,    /* the first instances are small, to make a short counterexample */
    RUNS = 8                /* of one instance */
};

typedef struct Trial {
    Attempt attempt;
    Guesser guesser;
    const Matcher *matcher;
    uint32_t made, fired, tested;
    const char *counterexample;
    regraft_rule_check *result;
} Trial;

static const char *spell_attributes(const Builder *builder, const Node *node)
{
    Builder drafts = *builder;
    const OpRecord *record = &node->call->record;
    const char *text = "";
    for (uint32_t index = 0; index < record->attribute_count; index++) {
        Str name = record->attributes[index].name;
        Datum datum = datum_attribute(&drafts, node, name);
        text = spell_more(builder->worker, text,
                          str_format(builder->worker, "%s = %s", str_shown(builder->worker, name),
                                     spell_datum(&drafts, datum))
                              .at);
    }
    return *text ? str_format(builder->worker, "<%s>", text).at : "";
}

static const char *spell_node(const Builder *builder, Value value, uint32_t depth)
{
    enum { DEEPEST = 6 };
    Worker *worker = builder->worker;
    const Node *node = value == NO_VALUE ? NULL : builder_node(builder, value);
    if (!node || node->kind == NODE_PARAMETER)
        return spell_datum(builder, datum_value(value));
    if (node->kind == NODE_CONSTANT) {
        Tensor tensor = tensor_loaded(worker, &node->constant->tensor);
        return spell_tensor(builder, &tensor);
    }
    const char *operands = depth == DEEPEST ? "..." : "";
    for (uint32_t index = 0; depth < DEEPEST && index < node->operand_count; index++)
        operands =
            spell_more(worker, operands, spell_node(builder, node->operands[index], depth + 1));
    if (node->kind == NODE_OUTPUT)
        return str_format(worker, "%s[%u]", operands, node->position).at;
    if (node->kind == NODE_TUPLE)
        return str_format(worker, "[%s]", operands).at;
    return str_format(worker, "%s%s(%s)", spell_op(worker, node->call),
                      spell_attributes(builder, node), operands)
        .at;
}

/* One root's two sides, as one run gave them. */
typedef struct Outcome {
    Value root, replacement;
    const Tensor *before, *after;
} Outcome;

static const char *spell_counterexample(const Builder *builder, Instance *instance,
                                        const Tensor *inputs, Outcome outcome)
{
    Worker *worker = builder->worker;
    const char *text = str_format(worker, "at opset %d", (int)instance->opset.version).at;
    const Node *call = node_producer(builder, builder_node(builder, outcome.root));
    if (call && node_is_foreign(builder->graph, call))
        text = str_format(worker, "from opset %d, %s", (int)call->call->opset, text).at;
    for (uint32_t position = 0; position < instance->input_count; position++) {
        Str *name = &instance->names[position].name;
        if (!name->at)
            *name = str_format(worker, "_%u", position + 1);
        text = str_format(worker, "%s\n%s = %s", text, str_shown(worker, *name),
                          spell_tensor(builder, &inputs[position]))
                   .at;
    }
    return str_format(worker, "%s\n%s\n  gives %s\n%s\n  gives %s", text,
                      spell_node(builder, outcome.root, 0), spell_tensor(builder, outcome.before),
                      spell_node(builder, outcome.replacement, 0),
                      spell_tensor(builder, outcome.after))
        .at;
}

/* At least 1. */
static double largest_finite(const Tensor *tensor)
{
    double largest = 1;
    for (size_t index = 0; index < tensor_count(tensor); index++)
        if (isfinite(tensor_double_at(tensor, index)))
            largest = fmax(largest, fabs(tensor_double_at(tensor, index)));
    return largest;
}

static bool has_half_floats(const Builder *builder)
{
    for (uint32_t index = 0; index < builder->graph->count + builder->count; index++) {
        uint32_t draft = index - builder->graph->count;
        Dtype dtype =
            builder_node(builder, index < builder->graph->count ? index : FIRST_DRAFT + draft)
                ->type->dtype;
        if (dtype_is_float(dtype) && dtype_size(dtype) == 2)
            return true;
    }
    return false;
}

static bool tensors_agree(const Builder *builder, const Tensor *before, const Tensor *after,
                          bool exact)
{
    if (before->dtype != after->dtype || !ints_equal(tensor_dims(before), tensor_dims(after)))
        return false;
    if (!dtype_is_float(before->dtype))
        return tensor_equal(before, after);
    /* Rounding errors are relative to what was summed, for which the largest result has to stand.
     * Near the end of a 16-bit float's range, rounding also decides what overflows. */
    bool has_halves = has_half_floats(builder);
    double tolerance = largest_finite(before) * (has_halves ? 5e-2 : 2e-4);
    if (!exact && has_halves && fmax(largest_finite(before), largest_finite(after)) > 1000)
        return true;
    for (size_t index = 0; index < tensor_count(before); index++) {
        double a = tensor_double_at(before, index), b = tensor_double_at(after, index);
        bool agree =
            exact ? a == b && !signbit(a) == !signbit(b) : a == b || fabs(a - b) <= tolerance;
        if (!agree && !(isnan(a) && isnan(b)))
            return false;
    }
    return true;
}

/* False if a side cannot be evaluated on these inputs. */
static bool compare_sides(Trial *trial, const Builder *builder, Instance *instance,
                          const Rewrite *rewrite, const Tensor *inputs)
{
    for (uint32_t root = 0; root < rewrite->count && !trial->counterexample; root++) {
        Outcome outcome = {rewrite->roots[root], rewrite->replacements[root]};
        const Type *type = builder_node(builder, outcome.root)->type;
        const Type *replaced = builder_node(builder, outcome.replacement)->type;
        int32_t count = type->kind == TYPE_TUPLE ? type->length : 1;
        outcome.before = instance_run(builder, inputs, outcome.root);
        outcome.after = instance_run(builder, inputs, outcome.replacement);
        if (!outcome.before || !outcome.after ||
            count != (replaced->kind == TYPE_TUPLE ? replaced->length : 1))
            return false;
        for (; count > 0 && !trial->counterexample; count--, outcome.before++, outcome.after++)
            if (!tensors_agree(builder, outcome.before, outcome.after,
                               trial->attempt.rule->facts.exact))
                trial->counterexample = spell_counterexample(builder, instance, inputs, outcome);
    }
    return true;
}

static void guess_inputs(Trial *trial, const Instance *instance, Spread spread, Tensor *inputs)
{
    for (uint32_t position = 0; position < instance->input_count; position++) {
        Sketch sketch = sketch_of(&instance->inputs[position]);
        guess_tensor(&trial->guesser, &sketch, spread, &inputs[position]);
    }
}

/* A lowering fires under another opset, into which the root cannot be taken as it is. This looks
 * for one, from a random one on, and leaves the instance in it. */
static bool lowers(Trial *trial, Builder *builder, Instance *instance, const Readers *readers,
                   Rewrite *rewrite)
{
    const Graph *graph = &instance->graph;
    const Node *call = node_producer(builder, &graph->nodes[instance->root]);
    uint32_t start = guess_below(&trial->guesser, OPSET_COUNT);
    for (uint32_t turn = 0; call && turn < OPSET_COUNT; turn++) {
        instance->opset.version = OLDEST_OPSET + (start + turn) % OPSET_COUNT;
        if (node_is_foreign(graph, call) && node_obstacle(builder->worker, graph, call) &&
            matcher_rewrite(trial->matcher, builder, readers, instance->root, rewrite))
            return true;
    }
    return false;
}

static void test_instance(Worker *worker, Trial *trial, Instance *instance)
{
    const RuleFacts *facts = &trial->attempt.rule->facts;
    Builder builder = {worker, &instance->graph};
    Readers readers = facts->several_roots ? readers_new(worker, &instance->graph) : (Readers){0};
    Rewrite rewrite;
    bool fires = facts->stage == STAGE_LOWER ? lowers(trial, &builder, instance, &readers, &rewrite)
                                             : matcher_rewrite(trial->matcher, &builder, &readers,
                                                               instance->root, &rewrite);
    readers_free(readers);
    trial->made++;
    trial->fired += fires;
    bool tested = fires && compare_sides(trial, &builder, instance, &rewrite, instance->inputs);
    for (uint32_t run = 0; tested && run < RUNS && !trial->counterexample; run++) {
        /* Whether a huge number overflows is a matter of rounding, so only exact rules get them. */
        Spread spread = run < RUNS / 4                    ? SPREAD_PLAIN
                        : run < RUNS / 2 || !facts->exact ? SPREAD_SPECIAL
                                                          : SPREAD_EXTREME;
        Tensor inputs[MOST_INPUTS];
        guess_inputs(trial, instance, spread, inputs);
        compare_sides(trial, &builder, instance, &rewrite, inputs);
    }
    trial->tested += tested;
}

static const char *why_untested(Worker *worker, const Trial *trial)
{
    if (trial->fired > 0)
        return "its replacement cannot be evaluated";
    if (trial->made == 0 && trial->attempt.obstacle)
        return str_format(worker, "%s cannot be evaluated",
                          str_shown(worker, trial->attempt.obstacle->name))
            .at;
    return trial->made > 0 ? "it fired on no instance that was made up; give it an example"
                           : "no instance that runs could be made up; give it an example";
}

/* Every other attempt follows one of the examples, in turn. */
static void run_trial(Worker *worker, void *context)
{
    Trial *trial = context;
    const Rule *rule = trial->attempt.rule;
    const Example *example = NULL;
    uint32_t enough = rule->facts.builtin ? ENOUGH_IF_BUILTIN : ENOUGH_INSTANCES;
    trial->guesser = guesser_new(worker, rule);
    trial->matcher = matcher_compile(worker, &rule, 1);
    for (uint32_t number = 0; number + trial->attempt.work < MOST_WORK && trial->tested < enough &&
                              !trial->counterexample;
         number++) {
        ScratchMark mark = scratch_mark(worker);
        if (number % 2 == 0)
            example = example && example->next ? example->next : rule->examples;
        trial->attempt.example = number % 2 == 0 ? example : NULL;
        trial->attempt.most_rank = number < SMALL_ATTEMPTS ? 1 : 4;
        Instance *instance = instance_new(&trial->guesser, &trial->attempt);
        if (instance)
            test_instance(worker, trial, instance);
        scratch_reset(worker, mark);
    }
    regraft_rule_check *result = trial->result;
    result->instances = trial->tested;
    result->verdict = trial->counterexample ? REGRAFT_RULE_WRONG
                      : trial->tested > 0   ? REGRAFT_RULE_HOLDS
                                            : REGRAFT_RULE_UNTESTED;
    result->detail = trial->counterexample ? trial->counterexample
                     : trial->tested > 0   ? ""
                                           : why_untested(worker, trial);
}

typedef struct Checking {
    RuleSet rules;
    regraft_rule_check *results;
} Checking;

static void destroy_job(void *holder)
{
    Job **job = holder;
    if (*job)
        job_destroy(*job);
    *job = NULL;
}

/* Each rule has a job of its own, since what its instances intern is of no use afterwards. */
static void check_rule(Worker *worker, void *context, Region region)
{
    const Checking *checking = context;
    const Rule *rule = checking->rules.rules[region.index];
    regraft_rule_check *result = &checking->results[region.index];
    Trial trial = {{rule, .rules = checking->rules}, .result = result};
    regraft_error error;
    Job **job = NEW(worker, Job *, 1);
    job_defer(worker, destroy_job, job);
    *job = job_create(&(regraft_runtime){.threads = 1}, &error);
    if (!*job || job_run(*job, run_trial, &trial, &error) != REGRAFT_OK)
        fail_again(worker, &error);
    result->name = str_shown(worker, rule->facts.name);
    result->detail = str_format(worker, "%s", result->detail).at;
    destroy_job(job);
}

bool check_rules(Worker *worker, RuleSet rules, regraft_check_visitor visit, void *user)
{
    Checking checking = {rules, NEW(worker, regraft_rule_check, rules.count)};
    worker->job->phase = "check";
    for_each_region(worker, rules.count, 1, check_rule, &checking);
    bool right = true;
    for (uint32_t index = 0; index < rules.count; index++) {
        right &= checking.results[index].verdict != REGRAFT_RULE_WRONG;
        if (visit)
            visit(user, &checking.results[index]);
    }
    return right;
}
