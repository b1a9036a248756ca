/* Makes an instance from the leaves up. Each op first gets those of
 * its operands that are ops, and then guesses at the rest until it runs. */
#include "optimizer/pattern/check/instance.h"

#include "optimizer/ops/evaluate.h"
#include "optimizer/pattern/check/maker.h"

enum {
    PLAIN_TRIES = 3,
    TRIES_PER_OP = 48,
    MOST_PATTERNS = 4096,
    MOST_OPERANDS = 16,
    MOST_DEPTH = 200
};

static Datum make(Maker *maker, const Pattern *pattern, Wish wish);

static Datum make_named(Maker *maker, const Pattern *pattern, Wish wish)
{
    uint16_t slot = pattern->slot;
    if (slot == NO_SLOT)
        return make(maker, pattern->parts, wish);
    Datum *bound = &maker->frame.slots[slot];
    if (bound->kind != DATUM_UNDEFINED)
        return *bound;
    const Hint *hint = hint_for(maker, slot);
    wish.slot = slot;
    wish.type = hint && hint->type ? hint->type : wish.type;
    wish.value = hint && hint->value ? hint->value : wish.value;
    const Pattern *inner = pattern->parts ? pattern->parts : maker->arguments[slot];
    return *bound = inner ? make(maker, inner, wish) : make_leaf(maker, wish, (Str){0});
}

/* Whether making it takes more than guessing at a leaf. */
static bool holds_op(const Maker *maker, const Pattern *pattern, uint32_t depth)
{
    if (pattern->kind == PATTERN_NAME && pattern->slot != NO_SLOT) {
        const Pattern *argument = maker->arguments[pattern->slot];
        if (maker->frame.slots[pattern->slot].kind == DATUM_VALUE ||
            (argument && depth < MOST_DEPTH && holds_op(maker, argument, depth + 1)))
            return true;
    }
    bool holds = pattern->kind == PATTERN_CALL || pattern->kind == PATTERN_SAME;
    for (const Pattern *part = pattern->parts; part && !holds; part = part->next)
        holds = pattern->kind != PATTERN_NOT && holds_op(maker, part, depth + 1);
    return holds;
}

/* A row that can be evaluated, or NULL. */
static const Op *choose_op(Maker *maker, const OpClass *ops)
{
    const Op *chosen = NULL;
    uint32_t seen = 0;
    for (const OpName *name = ops->names; name; name = name->next) {
        const Op *op = op_find(name->domain, name->name);
        if (!op || !op->evaluate)
            maker->attempt->obstacle = name;
        else if (op->since <= maker->instance->opset.version && one_in(maker->guesser, ++seen))
            chosen = op;
    }
    for (const OpFamily *const *family = op_families; *family && (ops->flags || ops->any); family++)
        for (const Op *op = (*family)->ops; op < (*family)->ops + (*family)->count; op++)
            if ((ops->any || op->flags & ops->flags) && op->evaluate && !op->domain &&
                op->since <= maker->instance->opset.version && one_in(maker->guesser, ++seen))
                chosen = op;
    return chosen;
}

/* One op in the making. */
typedef struct Making {
    const Pattern *pattern;
    const Op *op;
    Wish wish;
    Datum made[MOST_OPERANDS]; /* by pattern: the operands that are kept from try to try */
    Sketch first;              /* of the first operand that there is */
    bool has_first;
    Datum operands[MOST_OPERANDS];
    uint32_t count;
} Making;

static void note_first(const Maker *maker, Making *making, Datum operand)
{
    const Tensor *tensor =
        operand.kind == DATUM_VALUE && !making->has_first
            ? instance_run(&maker->builder, maker->instance->inputs, operand.value)
            : NULL;
    if (tensor)
        making->first = sketch_of(tensor);
    making->has_first |= tensor != NULL;
}

static Wish operand_wish(const Making *making, bool varied)
{
    return (Wish){making->has_first ? &making->first : making->wish.beside, varied, NO_SLOT};
}

static bool add_operand(const Maker *maker, Making *making, Datum operand)
{
    if (operand.kind == DATUM_UNDEFINED || making->count == MOST_OPERANDS)
        return false;
    note_first(maker, making, operand);
    making->operands[making->count++] = operand;
    return true;
}

static bool add_rest(Maker *maker, Making *making, const Pattern *rest, bool varied)
{
    Datum known = rest->slot == NO_SLOT ? UNDEFINED : maker->frame.slots[rest->slot];
    uint32_t from = making->count, least = making->op->least_operands;
    uint32_t count = !rest->next && least > from ? least - from : 0;
    while (from + count < making->op->most_operands && one_in(maker->guesser, 2))
        count++;
    for (uint32_t index = 0; index < (known.kind == DATUM_LIST ? known.count : count); index++)
        if (!add_operand(maker, making,
                         known.kind == DATUM_LIST
                             ? known.items[index]
                             : make_leaf(maker, operand_wish(making, varied), (Str){0})))
            return false;
    if (rest->slot != NO_SLOT) {
        Datum *items = SCRATCH(maker->builder.worker, Datum, making->count - from);
        memcpy(items, making->operands + from, (making->count - from) * sizeof *items);
        maker->frame.slots[rest->slot] = datum_list(items, making->count - from);
    }
    return true;
}

static bool add_operands(Maker *maker, Making *making, bool varied)
{
    const Datum *made = making->made;
    for (const Pattern *part = making->pattern->parts; part; part = part->next, made++) {
        bool added =
            part->kind == PATTERN_REST
                ? add_rest(maker, making, part, varied)
                : add_operand(maker, making,
                              made->kind ? *made : make(maker, part, operand_wish(making, varied)));
        if (!added)
            return false;
    }
    return true;
}

static Blueprint guess_blueprint(Maker *maker, const Making *making, bool varied)
{
    Guesser *guesser = maker->guesser;
    const Op *op = making->op;
    const CallPattern *call = making->pattern->call;
    int64_t opset = maker->instance->opset.version;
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
        blueprint_set(guesser->worker, &blueprint, named->name, make_capture(maker, named, guess));
    }
    return blueprint;
}

/* The op table has no type constraints, and evaluators take more than the standard allows. So an
 * operand may have another dtype than the first only if the op will not have it otherwise. */
static bool is_plausible(Maker *maker, Value value)
{
    Builder *builder = &maker->builder;
    const Tensor *result = instance_run(builder, maker->instance->inputs, value);
    if (!result || result->size == 0)
        return false;
    const Node *node = builder_node(builder, value);
    const Tensor *operands[MOST_OPERANDS] = {0};
    for (uint32_t index = 0; index < node->operand_count; index++)
        if (node->operands[index] != NO_VALUE)
            operands[index] = instance_run(builder, maker->instance->inputs, node->operands[index]);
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
        if (guess_tensor(maker->guesser, &sketch, SPREAD_POSITIVE, &alike) &&
            evaluate_call(builder->worker, node->call, operands, node->operand_count,
                          LARGEST_RESULT, outputs))
            return false;
        operands[index] = given;
    }
    return true;
}

/* A tree of one op is built as a chain. */
static Value build_chain(Maker *maker, Blueprint blueprint)
{
    Datum all = blueprint.operands, pair[2] = {all.items[0]};
    blueprint.operands = datum_list(pair, 2);
    for (uint32_t index = 1; index < all.count; index++) {
        pair[1] = all.items[index];
        pair[0] = datum_value(blueprint_build(&maker->builder, &blueprint));
    }
    return pair[0].kind == DATUM_VALUE ? pair[0].value : REFUSED;
}

static Datum try_op(Maker *maker, Making making, bool varied)
{
    Builder *builder = &maker->builder;
    const CallPattern *call = making.pattern->call;
    Sketch common = guess_partner(maker->guesser, making.has_first ? &making.first : &maker->theme);
    maker->common = varied && one_in(maker->guesser, 3) ? &common : NULL;
    bool added = add_operands(maker, &making, varied);
    maker->common = NULL;
    if (!added)
        return UNDEFINED;
    Blueprint blueprint = guess_blueprint(maker, &making, varied);
    Value value =
        call->regroups ? build_chain(maker, blueprint) : blueprint_build(builder, &blueprint);
    if (value == REFUSED || !is_plausible(maker, value))
        return UNDEFINED;
    if (call->output == OUTPUT_ALL && making.wish.is_root)
        return datum_value(value);
    int64_t position = 0;
    if (call->output == OUTPUT_SELECTED &&
        !datum_as_int(builder, make_capture(maker, call->position, datum_int(0)), &position))
        return UNDEFINED;
    return datum_value(build_output(builder, value, (uint32_t)position));
}

static Datum make_op(Maker *maker, const Pattern *pattern, Wish wish)
{
    Making making = {pattern, choose_op(maker, &pattern->call->ops), wish};
    uint32_t index = 0, slot_count = maker->attempt->rule->slot_count;
    for (const Pattern *part = pattern->parts; part && making.op; part = part->next, index++) {
        if (index == MOST_OPERANDS)
            return UNDEFINED;
        if (!holds_op(maker, part, 0))
            continue;
        making.made[index] = make(maker, part, operand_wish(&making, false));
        if (making.made[index].kind == DATUM_UNDEFINED)
            return UNDEFINED;
        note_first(maker, &making, making.made[index]);
    }
    Datum *slots = SCRATCH(maker->builder.worker, Datum, slot_count);
    memcpy(slots, maker->frame.slots, slot_count * sizeof *slots);
    Checkpoint checkpoint = frame_checkpoint(&maker->frame);
    uint32_t input_count = maker->instance->graph.count;
    for (uint32_t tries = 0; making.op && tries < TRIES_PER_OP; tries++) {
        maker->attempt->work++;
        Datum made = try_op(maker, making, tries >= PLAIN_TRIES);
        if (made.kind == DATUM_VALUE)
            return made;
        frame_restore(&maker->frame, &checkpoint);
        memcpy(maker->frame.slots, slots, slot_count * sizeof *slots);
        maker->instance->graph.count = input_count;
    }
    return UNDEFINED;
}

static Datum make_both(Maker *maker, const Pattern *pattern, Wish wish)
{
    const Pattern *lead = pattern->parts;
    for (const Pattern *part = pattern->parts; part; part = part->next)
        if (part->kind == PATTERN_ARGUMENT)
            maker->arguments[part->slot] = part->parts;
        else if (part->kind != PATTERN_ROOT && holds_op(maker, part, 0))
            lead = part;
    Datum made = make(maker, lead, wish);
    for (const Pattern *part = pattern->parts; part; part = part->next) {
        if (part->kind != PATTERN_ROOT || made.kind != DATUM_VALUE)
            continue;
        wish.is_root = false;
        Datum further = make(maker, part->parts, wish);
        if (further.kind != DATUM_VALUE)
            return UNDEFINED;
        maker->roots[maker->root_count++] = further.value;
    }
    return made;
}

static Datum make_either(Maker *maker, const Pattern *pattern, Wish wish)
{
    const Pattern *chosen = pattern->parts;
    uint32_t seen = 0;
    for (const Pattern *arm = pattern->parts; arm; arm = arm->next)
        chosen = one_in(maker->guesser, ++seen) ? arm : chosen;
    return make(maker, chosen, wish);
}

static Datum make_dominated(Maker *maker, const Pattern *pattern, Wish wish)
{
    Datum outer = maker->filler, made = UNDEFINED;
    for (const Pattern *part = pattern->parts; part; part = part->next) {
        made = maker->filler = make(maker, part, wish);
        if (made.kind != DATUM_VALUE)
            break;
    }
    maker->filler = outer;
    return made;
}

static Datum make_kind(Maker *maker, const Pattern *pattern, Wish wish)
{
    switch (pattern->kind) {
    case PATTERN_NAME:
        return make_named(maker, pattern, wish);
    case PATTERN_ABSENT:
        return NONE;
    case PATTERN_OPTIONAL: {
        bool hinted = pattern->parts->kind == PATTERN_NAME && hint_for(maker, pattern->parts->slot);
        return !hinted && one_in(maker->guesser, 2) ? NONE : make(maker, pattern->parts, wish);
    }
    case PATTERN_CONSTANT:
        wish.constant = true;
        return pattern->literal ? make_numbers(maker, *pattern->literal, wish)
                                : make_leaf(maker, wish, (Str){0});
    case PATTERN_INPUT:
        return make_leaf(maker, wish, pattern->name.at ? pattern->name : STR("input"));
    case PATTERN_TYPED:
        wish.type = wish.type ? wish.type : pattern->type;
        return make(maker, pattern->parts, wish);
    case PATTERN_CALL:
        return make_op(maker, pattern, wish);
    case PATTERN_EITHER:
        return make_either(maker, pattern, wish);
    case PATTERN_BOTH:
        return make_both(maker, pattern, wish);
    case PATTERN_GUARDED:
        return make(maker, pattern->parts, wish);
    case PATTERN_SAME:
        return make(maker, pattern->same, wish);
    case PATTERN_DOMINATOR:
        return make_dominated(maker, pattern, wish);
    default:
        return maker->filler.kind ? maker->filler : make_leaf(maker, wish, (Str){0});
    }
}

static Datum make(Maker *maker, const Pattern *pattern, Wish wish)
{
    if (maker->patterns_left == 0 || maker->depth == MOST_DEPTH)
        return UNDEFINED;
    maker->patterns_left--;
    maker->depth++;
    Datum made = make_kind(maker, pattern, wish);
    maker->depth--;
    return made;
}

/* An example may build parts of the instance itself, on the names before them. */
static void make_built_hints(Maker *maker, const Hint *hints)
{
    const Hint *end = hints;
    for (const Hint *hint = hints; hint; hint = hint->next)
        if (hint->value && hint->value->kind != EXPRESSION_LITERAL &&
            hint->value->kind != EXPRESSION_LIST)
            end = hint->next;
    for (const Hint *hint = hints; hint != end; hint = hint->next)
        if (hint->is_value)
            make_named(maker, &(Pattern){PATTERN_NAME, hint->slot}, (Wish){0});
        else
            maker->frame.slots[hint->slot] = expression_evaluate(&maker->frame, hint->value);
}

static Instance *start_instance(Guesser *guesser, RuleSet rules)
{

    Instance *instance = SCRATCH(guesser->worker, Instance, 1);
    instance->opset.version = guess_opset(guesser);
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
static void gather_results(Maker *maker)
{
    enum { EXTRA_USES = 3 };
    Value results[MAX_ROOTS + EXTRA_USES * MOST_INPUTS];
    uint32_t count = maker->root_count;
    memcpy(results, maker->roots, count * sizeof *results);
    bool shares = one_in(maker->guesser, 4);
    for (Value input = 0; shares && input < maker->instance->graph.count; input++)
        for (uint32_t uses = one_in(maker->guesser, 2) ? EXTRA_USES : 0; uses > 0; uses--)
            results[count++] = input;
    build_tuple(&maker->builder, results, count);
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
    Instance *instance = start_instance(guesser, attempt->rules);
    uint32_t slot_count = attempt->rule->slot_count;
    Maker maker = {
        guesser,
        attempt,
        instance,
        {worker, &instance->graph},
        {&maker.builder, SCRATCH(worker, Datum, slot_count), MAX_MATCH_STEPS},
        SCRATCH(worker, const Pattern *, slot_count),
        guess_sketch(guesser, attempt->most_rank),
        .patterns_left = MOST_PATTERNS,
    };
    maker.dynamic = one_in(guesser, 4);
    if (attempt->example)
        make_built_hints(&maker, attempt->example->hints);
    Datum root = maker.frame.slots[ROOT_SLOT];
    if (root.kind == DATUM_UNDEFINED)
        root = make(&maker, attempt->rule->pattern, (Wish){.slot = NO_SLOT, .is_root = true});
    if (root.kind != DATUM_VALUE)
        return NULL;
    instance->root = maker.roots[maker.root_count++] = root.value;
    gather_results(&maker);
    finish_instance(instance, &maker.builder);
    return instance;
}
