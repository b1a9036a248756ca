/* Makes an instance from the leaves up. Each op first gets those of
 * its operands that are ops, and then guesses at the rest until it runs. */
#include "optimizer/pattern/check/instance.h"

#include "optimizer/ops/changes.h"
#include "optimizer/ops/infer/evaluate.h"
#include "optimizer/pattern/check/generator.h"

enum {
    PLAIN_TRIES = 3,
    TRIES_PER_OP = 48,
    MOST_PATTERNS = 4096,
    MOST_OPERANDS = 16,
    MOST_DEPTH = 200
};

static Datum make(Generator *generator, const Pattern *pattern, LeafSpec spec);

static Datum make_named(Generator *generator, const Pattern *pattern, LeafSpec spec)
{
    uint16_t slot = pattern->slot;
    if (slot == NO_SLOT)
        return make(generator, pattern->parts, spec);
    Datum *bound = &generator->frame.slots[slot];
    if (bound->kind != DATUM_UNDEFINED)
        return *bound;
    const Hint *hint = hint_for(generator, slot);
    spec.slot = slot;
    spec.type = hint && hint->type ? hint->type : spec.type;
    spec.value = hint && hint->value ? hint->value : spec.value;
    const Pattern *inner = pattern->parts ? pattern->parts : generator->arguments[slot];
    return *bound = inner ? make(generator, inner, spec) : make_leaf(generator, spec, (Str){0});
}

/* Whether making it takes more than guessing at a leaf. */
static bool holds_op(const Generator *generator, const Pattern *pattern, uint32_t depth)
{
    if (pattern->kind == PATTERN_NAME && pattern->slot != NO_SLOT) {
        const Pattern *argument = generator->arguments[pattern->slot];
        if (generator->frame.slots[pattern->slot].kind == DATUM_VALUE ||
            (argument && depth < MOST_DEPTH && holds_op(generator, argument, depth + 1)))
            return true;
    }
    bool holds = pattern->kind == PATTERN_CALL || pattern->kind == PATTERN_SAME;
    for (const Pattern *part = pattern->parts; part && !holds; part = part->next)
        holds = pattern->kind != PATTERN_NOT && holds_op(generator, part, depth + 1);
    return holds;
}

/* A row that can be evaluated, or NULL. */
static const Op *choose_op(Generator *generator, const OpClass *ops)
{
    const Op *chosen = NULL;
    uint32_t seen = 0;
    for (const OpName *name = ops->names; name; name = name->next) {
        const Op *op = op_find(name->domain, name->name);
        if (!op || !op->evaluate)
            generator->attempt->obstacle = name;
        else if (op->since <= generator->instance->opset.version &&
                 one_in(generator->guesser, ++seen))
            chosen = op;
    }
    for (const OpFamily *const *family = op_families; *family && (ops->flags || ops->any); family++)
        for (const Op *op = (*family)->ops; op < (*family)->ops + (*family)->count; op++)
            if ((ops->any || op->flags & ops->flags) && op->evaluate && !op->domain &&
                op->since <= generator->instance->opset.version &&
                one_in(generator->guesser, ++seen))
                chosen = op;
    return chosen;
}

/* One op in the making. */
typedef struct Making {
    const Pattern *pattern;
    const Op *op;
    LeafSpec spec;
    Datum made[MOST_OPERANDS]; /* by pattern: the operands that are kept from try to try */
    Sketch first;              /* of the first operand that there is */
    bool has_first;
    Datum operands[MOST_OPERANDS];
    uint32_t count;
} Making;

static void note_first(const Generator *generator, Making *making, Datum operand)
{
    const Tensor *tensor =
        operand.kind == DATUM_VALUE && !making->has_first
            ? instance_run(&generator->builder, generator->instance->inputs, operand.value)
            : NULL;
    if (tensor)
        making->first = sketch_of(tensor);
    making->has_first |= tensor != NULL;
}

static LeafSpec operand_wish(const Making *making, bool varied)
{
    return (LeafSpec){making->has_first ? &making->first : making->spec.beside, varied, NO_SLOT};
}

static bool add_operand(const Generator *generator, Making *making, Datum operand)
{
    if (operand.kind == DATUM_UNDEFINED || making->count == MOST_OPERANDS)
        return false;
    note_first(generator, making, operand);
    making->operands[making->count++] = operand;
    return true;
}

static bool add_rest(Generator *generator, Making *making, const Pattern *rest, bool varied)
{
    Datum known = rest->slot == NO_SLOT ? UNDEFINED : generator->frame.slots[rest->slot];
    uint32_t from = making->count, least = making->op->least_operands;
    uint32_t count = !rest->next && least > from ? least - from : 0;
    while (from + count < making->op->most_operands && one_in(generator->guesser, 2))
        count++;
    for (uint32_t index = 0; index < (known.kind == DATUM_LIST ? known.count : count); index++)
        if (!add_operand(generator, making,
                         known.kind == DATUM_LIST
                             ? known.items[index]
                             : make_leaf(generator, operand_wish(making, varied), (Str){0})))
            return false;
    if (rest->slot != NO_SLOT) {
        Datum *items = SCRATCH(generator->builder.worker, Datum, making->count - from);
        memcpy(items, making->operands + from, (making->count - from) * sizeof *items);
        generator->frame.slots[rest->slot] = datum_list(items, making->count - from);
    }
    return true;
}

static bool add_operands(Generator *generator, Making *making, bool varied)
{
    const Datum *made = making->made;
    for (const Pattern *part = making->pattern->parts; part; part = part->next, made++) {
        bool added =
            part->kind == PATTERN_REST
                ? add_rest(generator, making, part, varied)
                : add_operand(generator, making,
                              made->kind ? *made
                                         : make(generator, part, operand_wish(making, varied)));
        if (!added)
            return false;
    }
    return true;
}

static Blueprint guess_blueprint(Generator *generator, const Making *making, bool varied)
{
    Guesser *guesser = generator->guesser;
    const Op *op = making->op;
    const CallPattern *call = making->pattern->call;
    int64_t opset = generator->instance->opset.version;
    bool several = op->most_outputs > 1 && call->output != OUTPUT_PLAIN;
    Blueprint blueprint = {op->domain ? str_of(op->domain) : (Str){0}, str_of(op->name),
                           .output_count = several ? 1 + guess_below(guesser, 3) : 1,
                           .operands = datum_list(making->operands, making->count)};
    for (const AttributeSpec *spec = op->attributes; spec && spec->name; spec++)
        if (!spec->operand && attribute_exists(spec, opset) &&
            one_in(guesser, varied || !spec->has_default ? 2 : 4))
            blueprint_set(guesser->worker, &blueprint, str_of(spec->name),
                          guess_attribute(guesser, spec, &making->first));
    for (const Capture *named = call->attributes; named; named = named->next) {
        const AttributeSpec *spec = op_attribute(op, named->name, opset);
        Datum guess = named->optional && one_in(guesser, 3) ? NONE
                      : spec ? guess_attribute(guesser, spec, &making->first)
                             : datum_int(blueprint.output_count);
        blueprint_set(guesser->worker, &blueprint, named->name,
                      make_capture(generator, named, guess));
    }
    return blueprint;
}

/* The op table has no type constraints, and evaluators take more than the standard allows. So an
 * operand may have another dtype than the first only if the op will not have it otherwise. */
static bool is_plausible(Generator *generator, Value value)
{
    Builder *builder = &generator->builder;
    const Tensor *result = instance_run(builder, generator->instance->inputs, value);
    if (!result || result->size == 0)
        return false;
    const Node *node = builder_node(builder, value);
    const Tensor *operands[MOST_OPERANDS] = {0};
    for (uint32_t index = 0; index < node->operand_count; index++)
        if (node->operands[index] != NO_VALUE)
            operands[index] =
                instance_run(builder, generator->instance->inputs, node->operands[index]);
    for (uint32_t index = 1; index < node->operand_count; index++) {
        const Tensor *given = operands[index];
        if (!given || !operands[0] || given->dtype == operands[0]->dtype)
            continue;
        if (given->dtype == DTYPE_INT64 && !dtype_is_float(operands[0]->dtype) &&
            !call_has(node->call, OP_BROADCASTS | OP_CONTRACTS))
            continue; /* indexes, which an evaluator takes in any integer dtype */
        Sketch sketch = sketch_of(given);
        sketch.dtype = operands[0]->dtype;
        Tensor alike, *outputs = SCRATCH(builder->worker, Tensor, node->call->output_count);
        operands[index] = &alike;
        if (guess_tensor(generator->guesser, &sketch, SPREAD_POSITIVE, &alike) &&
            evaluate_call(builder->worker, node->call, operands, node->operand_count,
                          LARGEST_RESULT, outputs))
            return false;
        operands[index] = given;
    }
    return true;
}

/* A tree of one op is built as a chain. */
static Value build_chain(Generator *generator, Blueprint blueprint)
{
    Datum all = blueprint.operands, pair[2] = {all.items[0]};
    blueprint.operands = datum_list(pair, 2);
    for (uint32_t index = 1; index < all.count; index++) {
        pair[1] = all.items[index];
        pair[0] = datum_value(blueprint_build(&generator->builder, &blueprint));
    }
    return pair[0].kind == DATUM_VALUE ? pair[0].value : REFUSED;
}

static Datum try_op(Generator *generator, Making making, bool varied)
{
    Builder *builder = &generator->builder;
    const CallPattern *call = making.pattern->call;
    Sketch common =
        guess_partner(generator->guesser, making.has_first ? &making.first : &generator->theme);
    generator->common = varied && one_in(generator->guesser, 3) ? &common : NULL;
    bool added = add_operands(generator, &making, varied);
    generator->common = NULL;
    if (!added)
        return UNDEFINED;
    Blueprint blueprint = guess_blueprint(generator, &making, varied);
    Value value =
        call->regroups ? build_chain(generator, blueprint) : blueprint_build(builder, &blueprint);
    if (value == REFUSED || !is_plausible(generator, value))
        return UNDEFINED;
    if (call->output == OUTPUT_ALL && making.spec.is_root)
        return datum_value(value);
    int64_t position = 0;
    if (call->output == OUTPUT_SELECTED &&
        !datum_as_int(builder, make_capture(generator, call->position, datum_int(0)), &position))
        return UNDEFINED;
    return datum_value(build_output(builder, value, (uint32_t)position));
}

static Datum make_op(Generator *generator, const Pattern *pattern, LeafSpec spec)
{
    Making making = {pattern, choose_op(generator, &pattern->call->ops), spec};
    uint32_t index = 0, slot_count = generator->attempt->rule->slot_count;
    for (const Pattern *part = pattern->parts; part && making.op; part = part->next, index++) {
        if (index == MOST_OPERANDS)
            return UNDEFINED;
        if (!holds_op(generator, part, 0))
            continue;
        making.made[index] = make(generator, part, operand_wish(&making, false));
        if (making.made[index].kind == DATUM_UNDEFINED)
            return UNDEFINED;
        note_first(generator, &making, making.made[index]);
    }
    Datum *slots = SCRATCH(generator->builder.worker, Datum, slot_count);
    memcpy(slots, generator->frame.slots, slot_count * sizeof *slots);
    Checkpoint checkpoint = frame_checkpoint(&generator->frame);
    uint32_t input_count = generator->instance->graph.count;
    for (uint32_t tries = 0; making.op && tries < TRIES_PER_OP; tries++) {
        generator->attempt->work++;
        Datum made = try_op(generator, making, tries >= PLAIN_TRIES);
        if (made.kind == DATUM_VALUE)
            return made;
        frame_restore(&generator->frame, &checkpoint);
        memcpy(generator->frame.slots, slots, slot_count * sizeof *slots);
        generator->instance->graph.count = input_count;
    }
    return UNDEFINED;
}

static Datum make_both(Generator *generator, const Pattern *pattern, LeafSpec spec)
{
    const Pattern *lead = pattern->parts;
    for (const Pattern *part = pattern->parts; part; part = part->next)
        if (part->kind == PATTERN_ARGUMENT)
            generator->arguments[part->slot] = part->parts;
        else if (part->kind != PATTERN_ROOT && holds_op(generator, part, 0))
            lead = part;
    Datum made = make(generator, lead, spec);
    for (const Pattern *part = pattern->parts; part; part = part->next) {
        if (part->kind != PATTERN_ROOT || made.kind != DATUM_VALUE)
            continue;
        spec.is_root = false;
        Datum further = make(generator, part->parts, spec);
        if (further.kind != DATUM_VALUE)
            return UNDEFINED;
        generator->roots[generator->root_count++] = further.value;
    }
    return made;
}

static Datum make_either(Generator *generator, const Pattern *pattern, LeafSpec spec)
{
    const Pattern *chosen = pattern->parts;
    uint32_t seen = 0;
    for (const Pattern *arm = pattern->parts; arm; arm = arm->next)
        chosen = one_in(generator->guesser, ++seen) ? arm : chosen;
    return make(generator, chosen, spec);
}

static Datum make_dominated(Generator *generator, const Pattern *pattern, LeafSpec spec)
{
    Datum outer = generator->filler, made = UNDEFINED;
    for (const Pattern *part = pattern->parts; part; part = part->next) {
        made = generator->filler = make(generator, part, spec);
        if (made.kind != DATUM_VALUE)
            break;
    }
    generator->filler = outer;
    return made;
}

static Datum make_kind(Generator *generator, const Pattern *pattern, LeafSpec spec)
{
    switch (pattern->kind) {
    case PATTERN_NAME:
        return make_named(generator, pattern, spec);
    case PATTERN_ABSENT:
        return NONE;
    case PATTERN_OPTIONAL: {
        bool hinted =
            pattern->parts->kind == PATTERN_NAME && hint_for(generator, pattern->parts->slot);
        return !hinted && one_in(generator->guesser, 2) ? NONE
                                                        : make(generator, pattern->parts, spec);
    }
    case PATTERN_CONSTANT:
        spec.constant = true;
        return pattern->literal ? make_numbers(generator, *pattern->literal, spec)
                                : make_leaf(generator, spec, (Str){0});
    case PATTERN_INPUT:
        return make_leaf(generator, spec, pattern->name.at ? pattern->name : STR("input"));
    case PATTERN_TYPED:
        spec.type = spec.type ? spec.type : pattern->type;
        return make(generator, pattern->parts, spec);
    case PATTERN_CALL:
        return make_op(generator, pattern, spec);
    case PATTERN_EITHER:
        return make_either(generator, pattern, spec);
    case PATTERN_BOTH:
        return make_both(generator, pattern, spec);
    case PATTERN_GUARDED:
        return make(generator, pattern->parts, spec);
    case PATTERN_SAME:
        return make(generator, pattern->same, spec);
    case PATTERN_DOMINATOR:
        return make_dominated(generator, pattern, spec);
    default:
        return generator->filler.kind ? generator->filler : make_leaf(generator, spec, (Str){0});
    }
}

static Datum make(Generator *generator, const Pattern *pattern, LeafSpec spec)
{
    if (generator->patterns_left == 0 || generator->depth == MOST_DEPTH)
        return UNDEFINED;
    generator->patterns_left--;
    generator->depth++;
    Datum made = make_kind(generator, pattern, spec);
    generator->depth--;
    return made;
}

/* An example may build parts of the instance itself, on the names before them. */
static void make_built_hints(Generator *generator, const Hint *hints)
{
    const Hint *end = hints;
    for (const Hint *hint = hints; hint; hint = hint->next)
        if (hint->value && hint->value->kind != EXPRESSION_LITERAL &&
            hint->value->kind != EXPRESSION_LIST)
            end = hint->next;
    for (const Hint *hint = hints; hint != end; hint = hint->next)
        if (hint->is_value)
            make_named(generator, &(Pattern){PATTERN_NAME, hint->slot}, (LeafSpec){0});
        else
            generator->frame.slots[hint->slot] =
                expression_evaluate(&generator->frame, hint->value);
}

static Instance *start_instance(Guesser *guesser, const Attempt *attempt)
{
    RuleSet rules = attempt->rules;
    bool lowers = attempt->rule->facts.stage == STAGE_LOWER;
    Instance *instance = SCRATCH(guesser->worker, Instance, 1);
    instance->opset.version =
        lowers ? OLDEST_OPSET + guess_below(guesser, OPSET_COUNT) : guess_opset(guesser);
    instance->dialect =
        (Dialect){{&instance->opset, 1}, rules.declarations, rules.declaration_count};
    instance->model.graph.inputs = instance->names;
    instance->scope =
        (Scope){&instance->model.graph, .dialect = &instance->dialect, .parent = NO_SCOPE};
    for (uint32_t position = 0; position < MOST_INPUTS; position++)
        instance->origins[position + 1].name = &instance->names[position].name;
    instance->graph =
        (Graph){&instance->model, .nodes = SCRATCH(guesser->worker, Node, MOST_INPUTS),
                .scopes = &instance->scope, .scope_count = 1, .origins = instance->origins};
    return instance;
}

/* Now and then some inputs are read several times more, for rules that ask for shared values. */
static void gather_results(Generator *generator)
{
    enum { EXTRA_USES = 3 };
    Value results[MAX_ROOTS + EXTRA_USES * MOST_INPUTS];
    uint32_t count = generator->root_count;
    memcpy(results, generator->roots, count * sizeof *results);
    bool shares = one_in(generator->guesser, 4);
    for (Value input = 0; shares && input < generator->instance->graph.count; input++)
        for (uint32_t uses = one_in(generator->guesser, 2) ? EXTRA_USES : 0; uses > 0; uses--)
            results[count++] = input;
    build_tuple(&generator->builder, results, count);
}

/* Moves the drafts into the graph. The last of them gathers the results. */
static void finish_instance(Instance *instance, const Builder *builder)
{
    Graph *graph = &instance->graph;
    Node *nodes = SCRATCH(builder->worker, Node, graph->count + builder->count);
    uint32_t shift = FIRST_DRAFT - graph->count;
    instance->input_count = graph->count;
    graph->nodes = memcpy(nodes, graph->nodes, graph->count * sizeof *nodes);
    for (uint32_t draft = 0; draft < builder->count; draft++)
        nodes[graph->count++] = *builder->drafts[draft];
    instance->scope.results = graph->count - 1;
    nodes[instance->scope.results].uses = 1;
    for (Node *node = nodes + graph->count; node-- > nodes;)
        for (Value *operand = node->operands;
             operand && operand < node->operands + node->operand_count; operand++) {
            *operand -= value_is_draft(*operand) ? shift : 0;
            if (*operand != NO_VALUE)
                nodes[*operand].uses += node->uses > 0;
        }
    instance->root -= value_is_draft(instance->root) ? shift : 0;
    graph->options.fold = true;
}

Instance *instance_new(Guesser *guesser, Attempt *attempt)
{
    Worker *worker = guesser->worker;
    Instance *instance = start_instance(guesser, attempt);
    uint32_t slot_count = attempt->rule->slot_count;
    Generator generator = {
        guesser,
        attempt,
        instance,
        {worker, &instance->graph},
        {&generator.builder, SCRATCH(worker, Datum, slot_count), MAX_MATCH_STEPS},
        SCRATCH(worker, const Pattern *, slot_count),
        guess_sketch(guesser, attempt->most_rank),
        .patterns_left = MOST_PATTERNS,
    };
    generator.dynamic = one_in(guesser, 4);
    if (attempt->example)
        make_built_hints(&generator, attempt->example->hints);
    Datum root = generator.frame.slots[ROOT_SLOT];
    if (root.kind == DATUM_UNDEFINED)
        root =
            make(&generator, attempt->rule->pattern, (LeafSpec){.slot = NO_SLOT, .is_root = true});
    if (root.kind != DATUM_VALUE)
        return NULL;
    instance->root = generator.roots[generator.root_count++] = root.value;
    gather_results(&generator);
    finish_instance(instance, &generator.builder);
    return instance;
}
