#include "optimizer/pattern/match/search.h"

#include <math.h>

#include "optimizer/pattern/data/operators.h"

/* A built-in rule that runs out of steps just does not fire, so it gives up sooner. */
enum { BUILTIN_STEPS = 4096, STEPS_PER_OPERAND = 16 };

bool search_bind(Search *search, uint16_t slot, Datum datum)
{
    if (slot == NO_SLOT)
        return true;
    Frame *frame = &search->frame;
    if (frame->slots[slot].kind == DATUM_UNDEFINED) {
        if (datum.kind != DATUM_UNDEFINED)
            search->trail[search->bound_count++] = slot;
        frame->slots[slot] = datum;
        return true;
    }
    if (datum.kind == DATUM_OPERANDS) {
        if (!frame_spend(frame, datum.count / 4))
            return false;
        datum = datum_values(frame->builder->worker, datum.operands, datum.count);
    }
    return datum_is(datum_equal(frame->builder, frame_slot(frame, slot), datum), true);
}

bool search_capture(Search *search, const Capture *wanted, Datum datum)
{
    if (datum.kind == DATUM_NONE && wanted->optional)
        return search_bind(search, wanted->slot, datum);
    if (wanted->expected) {
        Datum expected = expression_evaluate(&search->frame, wanted->expected);
        return datum_is(datum_equal(search->frame.builder, datum, expected), true);
    }
    return datum.kind != DATUM_NONE && (wanted->slot == NO_SLOT || datum.kind != DATUM_UNDEFINED) &&
           search_bind(search, wanted->slot, datum);
}

/* A goal about one pattern and one value. */
typedef struct PatternGoal {
    Goal goal;
    const Pattern *pattern;
    Value value;
} PatternGoal;

static bool note_success(Search *search, const Goal *goal)
{
    (void)goal;
    search->cut = true;
    return false;
}

bool search_probe(Search *search, const Pattern *pattern, Value value)
{
    Miss *miss = search->miss;
    search->miss = NULL;
    search_match(search, pattern, value, &(Goal){note_success});
    bool matched = search->cut;
    search->cut = false;
    search->miss = miss;
    return matched;
}

/* Half the distance between neighbouring numbers of a float dtype, relative to them. */
static double rounding_of(Dtype dtype)
{
    return dtype == DTYPE_BFLOAT16  ? 0x1p-8
           : dtype == DTYPE_FLOAT16 ? 0x1p-11
           : dtype == DTYPE_FLOAT   ? 0x1p-24
                                    : 0;
}

static bool element_matches(const Builder *builder, const Pattern *pattern, Datum literal,
                            Datum element, Dtype dtype)
{
    if (datum_is(datum_equal(builder, datum_in_dtype(literal, dtype), element), true))
        return true;
    double wanted, actual;
    return pattern->tolerance > 0 && datum_as_real(builder, literal, &wanted) &&
           datum_as_real(builder, element, &actual) && isfinite(wanted) &&
           fabs(actual - wanted) <= (pattern->tolerance + rounding_of(dtype)) * fabs(wanted);
}

static bool constant_matches(const Builder *builder, const Pattern *pattern, const Tensor *tensor)
{
    Datum literal = *pattern->literal;
    if (literal.kind != DATUM_LIST)
        return element_matches(builder, pattern, literal, datum_uniform(builder->worker, tensor),
                               tensor->dtype);
    if (tensor->rank != 1 || tensor->dims[0] != literal.count)
        return false;
    Tensor loaded = tensor_loaded(builder->worker, tensor);
    for (uint32_t index = 0; index < literal.count; index++)
        if (!element_matches(builder, pattern, literal.items[index], datum_element(&loaded, index),
                             tensor->dtype))
            return false;
    return true;
}

static bool match_constant(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    const Node *node = search_node(search, value);
    if (node->kind != NODE_CONSTANT ||
        (pattern->literal &&
         !constant_matches(search->frame.builder, pattern, &node->constant->tensor)))
        return missed(search, MISS_VALUE, pattern, value, (Str){0});
    Visit visit = {value, search->visits};
    search->visits = &visit;
    return proceed(search, next);
}

static bool is_input(const Search *search, const Pattern *pattern, const Node *node)
{
    const Scope *main_graph = search->frame.builder->graph->scopes;
    return node->kind == NODE_PARAMETER && node->scope == 0 &&
           (!pattern->name.at ||
            str_equal(main_graph->record->inputs[node->position].name, pattern->name));
}

static bool check_dims(Search *search, const Goal *goal)
{
    const PatternGoal *own = (const PatternGoal *)goal;
    const Dim *dim = search_node(search, own->value)->type->dims;
    uint32_t bound_count = search->bound_count;
    bool fits = true;
    for (const Capture *wanted = own->pattern->type->dims; fits && wanted; wanted = wanted->next)
        fits = search_capture(search, wanted, datum_dim(*dim++)) ||
               missed(search, MISS_TYPE, own->pattern, own->value, (Str){0});
    if (fits && proceed(search, goal->next))
        return true;
    unbind_since(search, bound_count);
    return false;
}

static bool match_typed(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    const Type *type = search_node(search, value)->type;
    const TypePattern *wanted = pattern->type;
    if (type->kind != TYPE_TENSOR || (wanted->dtype && wanted->dtype != type->dtype) ||
        (wanted->rank != UNKNOWN_RANK && wanted->rank != type->rank))
        return missed(search, MISS_TYPE, pattern, value, (Str){0});
    PatternGoal own = {{check_dims, next}, pattern, value};
    return search_match(search, pattern->parts, value, &own.goal);
}

static bool clause_holds(Search *search, const PatternGoal *own, const Clause *clause)
{
    Frame *frame = &search->frame;
    Datum datum = expression_evaluate(frame, clause->expression);
    if (clause->slot != NO_SLOT) {
        /* Under `*` a clause runs again, and what it bound the first time stands. */
        return frame->slots[clause->slot].kind != DATUM_UNDEFINED ||
               search_bind(search, clause->slot, datum);
    }
    datum = datum_as_truth(frame->builder, datum);
    return datum_is(datum, true) ||
           missed(search, datum.kind == DATUM_BOOL ? MISS_GUARD : MISS_UNDEFINED_GUARD,
                  own->pattern, own->value, clause->text);
}

static bool check_clauses(Search *search, const Goal *goal)
{
    const PatternGoal *own = (const PatternGoal *)goal;
    Checkpoint checkpoint = frame_checkpoint(&search->frame);
    uint32_t bound_count = search->bound_count;
    const Clause *clause = own->pattern->clauses;
    search->frame.depth++;
    while (clause && clause_holds(search, own, clause))
        clause = clause->next;
    bool found = !clause && proceed(search, goal->next);
    search->frame.depth--;
    if (!found) {
        unbind_since(search, bound_count);
        frame_restore(&search->frame, &checkpoint);
    }
    return found;
}

/* Matches a list of patterns, one after the other, on one value. */
static bool match_each(Search *search, const Goal *goal)
{
    const PatternGoal *own = (const PatternGoal *)goal;
    PatternGoal rest = {{match_each, goal->next}, own->pattern->next, own->value};
    return search_match(search, own->pattern, own->value, rest.pattern ? &rest.goal : goal->next);
}

static bool match_argument(Search *search, const Pattern *pattern, const Goal *next)
{
    Datum bound = search->frame.slots[pattern->slot];
    const Pattern *argument = pattern->parts;
    if (bound.kind == DATUM_NONE || bound.kind == DATUM_UNDEFINED)
        return search_match(search, argument, NO_VALUE, next);
    if (bound.kind == DATUM_VALUE && !value_is_draft(bound.value))
        return search_match(search, argument, bound.value, next);
    bool equal =
        argument->kind == PATTERN_CONSTANT && argument->literal &&
        datum_is(datum_equal(search->frame.builder, frame_slot(&search->frame, pattern->slot),
                             *argument->literal),
                 true);
    return equal ? proceed(search, next) : missed(search, MISS_VALUE, argument, NO_VALUE, (Str){0});
}

static bool match_name(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    if (!pattern->parts && value == NO_VALUE)
        return missed(search, MISS_VALUE, pattern, value, (Str){0});
    if (!search_bind(search, pattern->slot, datum_value(value)))
        return missed(search, MISS_BOUND, pattern, value, (Str){0});
    return pattern->parts ? search_match(search, pattern->parts, value, next)
                          : proceed(search, next);
}

static bool match_optional(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    if (value != NO_VALUE)
        return search_match(search, pattern->parts, value, next);
    const Pattern *named = pattern->parts;
    while (named->kind == PATTERN_TYPED)
        named = named->parts;
    if (named->kind == PATTERN_NAME && !search_bind(search, named->slot, NONE))
        return missed(search, MISS_BOUND, named, value, (Str){0});
    return proceed(search, next);
}

/* The patterns that only a value can match, and no omitted operand. */
static bool match_present(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    switch (pattern->kind) {
    case PATTERN_CALL:
        return match_call(search, pattern, value, next);
    case PATTERN_CONSTANT:
        return match_constant(search, pattern, value, next);
    case PATTERN_TYPED:
        return match_typed(search, pattern, value, next);
    case PATTERN_DOMINATOR:
        return match_dominator(search, pattern, value, next);
    case PATTERN_ANY:
        return proceed(search, next);
    case PATTERN_INPUT:
        if (is_input(search, pattern, search_node(search, value)))
            return proceed(search, next);
        break;
    case PATTERN_NOT:
        if (!search_probe(search, pattern->parts, value) && frame_spend(&search->frame, 0))
            return proceed(search, next);
        break;
    default:
        break;
    }
    return missed(search, MISS_VALUE, pattern, value, (Str){0});
}

static bool match_kind(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    switch (pattern->kind) {
    case PATTERN_NAME:
        return match_name(search, pattern, value, next);
    case PATTERN_OPTIONAL:
        return match_optional(search, pattern, value, next);
    case PATTERN_EITHER:
        for (const Pattern *arm = pattern->parts; arm; arm = arm->next)
            if (search_match(search, arm, value, next))
                return true;
        return false;
    case PATTERN_BOTH:
        return match_each(search, &(PatternGoal){{match_each, next}, pattern->parts, value}.goal);
    case PATTERN_GUARDED:
        return search_match(search, pattern->parts, value,
                            &(PatternGoal){{check_clauses, next}, pattern, value}.goal);
    case PATTERN_SAME:
        return search_match(search, pattern->same, value, next);
    case PATTERN_ARGUMENT:
        return match_argument(search, pattern, next);
    case PATTERN_ROOT:
        return match_further_root(search, pattern, next);
    default:
        if (value != NO_VALUE)
            return match_present(search, pattern, value, next);
        return pattern->kind == PATTERN_ABSENT
                   ? proceed(search, next)
                   : missed(search, MISS_VALUE, pattern, value, (Str){0});
    }
}

bool search_match(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    if (search->cut || !frame_spend(&search->frame, 1))
        return false;
    uint32_t bound_count = search->bound_count;
    const Visit *visits = search->visits;
    search->frame.depth++;
    bool found = match_kind(search, pattern, value, next);
    search->frame.depth--;
    search->visits = visits;
    if (!found)
        unbind_since(search, bound_count);
    return found;
}

/* A call with several outputs is no value, so only a pattern for all its outputs may take it. */
static bool check_root(Search *search, const Goal *goal)
{
    Value root = search->frame.roots[0];
    const Node *node = search_node(search, root);
    bool taken = node->kind != NODE_CALL || node->call->output_count == 1;
    for (const Visit *visit = search->visits; visit && !taken; visit = visit->earlier)
        taken = visit->value == root;
    return taken && frame_spend(&search->frame, 0) && proceed(search, goal->next);
}

static _Noreturn void refuse_work(const Search *search, Value root)
{
    const Builder *builder = search->frame.builder;
    Worker *worker = builder->worker;
    fail(worker, REGRAFT_ERROR_LIMIT,
         "matching '%s' at %s takes more than %d steps, or goes more than %d deep; give it fewer "
         "ways to match",
         str_shown(worker, search->rule->facts.name),
         graph_describe(worker, builder->graph, search_node(search, root)), MAX_MATCH_STEPS,
         MAX_MATCH_DEPTH);
}

bool search_run(Search *search, Value root, const Goal *last)
{
    const Rule *rule = search->rule;
    Frame *frame = &search->frame;
    const Node *node = search_node(search, root);
    Checkpoint checkpoint = frame_checkpoint(frame);
    frame->slots =
        scratch_new(frame->builder->worker, rule->slot_count, sizeof(Datum) + sizeof(uint16_t));
    frame->slots[ROOT_SLOT] = datum_value(root);
    frame->steps_left = (rule->facts.builtin ? BUILTIN_STEPS : MAX_MATCH_STEPS) +
                        (int64_t)STEPS_PER_OPERAND * node->operand_count;
    frame->root_count = 1;
    frame->roots[0] = root;
    frame->copies[0] = 0;
    search->trail = (uint16_t *)(frame->slots + rule->slot_count);
    frame->depth = 0;
    search->bound_count = 0;
    search->visits = NULL;
    search->scope = node->scope;
    search->cut = false;
    if (search_match(search, rule->pattern, root, &(Goal){check_root, last}))
        return true;
    if (frame->steps_left < 0 && !rule->facts.builtin)
        refuse_work(search, root);
    frame_restore(frame, &checkpoint);
    if (frame->steps_left < 0)
        frame->builder->gave_up = &rule->facts.name;
    return false;
}
