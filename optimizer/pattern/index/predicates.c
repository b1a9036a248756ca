/* The predicates that hold wherever a pattern matches. */
#include "optimizer/pattern/index/feature.h"

enum { MOST_PENDING = 32, MOST_NAMED = 16, MOST_GUARDED = 4, MOST_PREDICATES = 10, MOST_WAYS = 16 };

typedef struct Pending {
    const Pattern *pattern;
    Path path;
} Pending;

/* Where a slot's datum is found: the value at a path, or its attribute. */
typedef struct Named {
    uint16_t slot;
    Path path;
    Str attribute;
    bool is_present; /* a value, and never none */
} Named;

/* The pattern is read breadth first, since the values nearest to the root are the cheapest to ask
 * about. An alternative forks the survey. What does not fit these arrays is simply not asked. */
typedef struct Survey {
    PredicatesVisitor visit;
    void *context;
    Predicate predicates[MOST_PREDICATES];
    Pending pending[MOST_PENDING];
    Named named[MOST_NAMED];
    const Clause *guarded[MOST_GUARDED]; /* read last, when the names are known */
} Survey;

/* How far one fork has come. */
typedef struct Progress {
    uint32_t predicate_count, next, pending_count, named_count, guarded_count;
    uint32_t ways; /* that it may still fork into */
} Progress;

static void require(Survey *survey, Progress *progress, Feature feature, uint64_t answer)
{
    for (const Predicate *known = survey->predicates;
         known < survey->predicates + progress->predicate_count; known++)
        if (known->answer == answer && features_equal(&known->feature, &feature))
            return;
    if (progress->predicate_count < MOST_PREDICATES && answer < ANY_ANSWER)
        survey->predicates[progress->predicate_count++] = (Predicate){feature, answer};
}

static bool attribute_feature(Path path, Str name, Feature *feature)
{
    *feature = (Feature){path, FEATURE_ATTRIBUTE};
    if (name.size >= sizeof feature->name)
        return false;
    memcpy(feature->name, name.at, name.size);
    return true;
}

static void read_later(Survey *survey, Progress *progress, const Pattern *pattern, Path path)
{
    if (pattern->kind != PATTERN_ANY && progress->pending_count < MOST_PENDING)
        survey->pending[progress->pending_count++] = (Pending){pattern, path};
}

static void note_name(Survey *survey, Progress *progress, Named named)
{
    if (named.slot != NO_SLOT && progress->named_count < MOST_NAMED)
        survey->named[progress->named_count++] = named;
}

/* The answer that equals a literal, or a list that starts with one. */
static uint64_t literal_answer(const Expression *expression)
{
    if (expression && expression->kind == EXPRESSION_LIST)
        expression = expression->parts;
    return expression && expression->kind == EXPRESSION_LITERAL ? answer_for(expression->literal)
                                                                : NO_ANSWER;
}

static const Named *named_by(const Survey *survey, const Progress *progress,
                             const Expression *expression)
{
    for (uint32_t index = 0; index < progress->named_count; index++)
        if (expression->kind == EXPRESSION_MATCHED && survey->named[index].slot == expression->slot)
            return &survey->named[index];
    return NULL;
}

static bool calls(const Expression *expression, const char *function)
{
    return expression->kind == EXPRESSION_FUNCTION && !expression->definition->source &&
           expression->definition->kind == DEFINED_HELPER &&
           str_is(expression->definition->name, function);
}

/* The feature whose answer the expression is, if there is one. */
static bool feature_of(const Survey *survey, const Progress *progress, const Expression *expression,
                       Feature *feature)
{
    const Expression *subject = expression->parts;
    if (expression->kind == EXPRESSION_MATCHED) {
        const Named *named = named_by(survey, progress, expression);
        return named && named->attribute.at &&
               attribute_feature(named->path, named->attribute, feature);
    }
    if (expression->kind == EXPRESSION_ATTRIBUTE) {
        if (!attribute_feature((Path){0}, expression->name, feature))
            return false;
    } else if (calls(expression, "rank") || calls(expression, "dtype")) {
        *feature = (Feature){.kind = calls(expression, "rank") ? FEATURE_RANK : FEATURE_DTYPE};
    } else if (calls(expression, "scalar")) {
        *feature = (Feature){.kind = FEATURE_NUMBER};
    } else if (expression->kind == EXPRESSION_BINARY && expression->operator_ == OPERATOR_INDEX &&
               calls(subject, "shape") && subject->next->kind == EXPRESSION_LITERAL &&
               subject->next->literal.kind == DATUM_INT) {
        *feature = (Feature){.kind = FEATURE_DIM, .number = (int32_t)subject->next->literal.number};
        subject = subject->parts;
    } else {
        return false;
    }
    const Named *named = named_by(survey, progress, subject);
    if (named)
        feature->path = named->path;
    return named && !named->attribute.at;
}

static bool is_small_integer(const Expression *expression)
{
    return expression->kind == EXPRESSION_LITERAL && expression->literal.kind == DATUM_INT &&
           expression->literal.number == (int32_t)expression->literal.number;
}

/* Finds the conditions that a guard cannot do without: `feature == literal`, `opset() >= 20`, `not
 * is_const(x)`. */
static void read_guard(Survey *survey, Progress *progress, const Expression *guard)
{
    for (; guard->kind == EXPRESSION_BINARY && guard->operator_ == OPERATOR_AND;
         guard = guard->parts)
        read_guard(survey, progress, guard->parts->next);
    if (guard->kind == EXPRESSION_NOT && calls(guard->parts, "is_const")) {
        const Named *named = named_by(survey, progress, guard->parts->parts);
        if (named && named->is_present)
            require(survey, progress, (Feature){named->path, FEATURE_VARIABLE}, ANSWER_YES);
    }
    if (guard->kind != EXPRESSION_BINARY)
        return;
    const Expression *left = guard->parts, *right = left->next;
    Feature feature;
    if (guard->operator_ == OPERATOR_EQUAL && feature_of(survey, progress, left, &feature))
        require(survey, progress, feature, literal_answer(right));
    if (guard->operator_ == OPERATOR_AT_LEAST && calls(left, "opset") && is_small_integer(right))
        require(survey, progress,
                (Feature){.kind = FEATURE_OPSET, .number = (int32_t)right->literal.number},
                ANSWER_YES);
}

static void read_clauses(Survey *survey, Progress *progress, const Clause *first)
{
    for (const Clause *clause = first; clause && progress->predicate_count < MOST_PREDICATES;
         clause = clause->next)
        if (clause->slot == NO_SLOT)
            read_guard(survey, progress, clause->expression);
}

static void read_type(Survey *survey, Progress *progress, const TypePattern *type, Path path)
{
    if (type->dtype)
        require(survey, progress, (Feature){path, FEATURE_DTYPE},
                answer_for(datum_int(type->dtype)));
    if (type->rank != UNKNOWN_RANK)
        require(survey, progress, (Feature){path, FEATURE_RANK}, answer_for(datum_int(type->rank)));
    int32_t axis = 0;
    for (const Capture *dim = type->dims; dim; dim = dim->next, axis++)
        require(survey, progress, (Feature){path, FEATURE_DIM, axis},
                literal_answer(dim->expected));
}

static void read_inside_call(Survey *survey, Progress *progress, const Pattern *pattern, Path path)
{
    for (const Capture *named = pattern->call->attributes; named; named = named->next) {
        note_name(survey, progress, (Named){named->slot, path, named->name});
        Feature feature;
        if (!named->optional && attribute_feature(path, named->name, &feature))
            require(survey, progress, feature, literal_answer(named->expected));
    }
    if (pattern->call->single_use && path.length > 0)
        require(survey, progress, (Feature){path, FEATURE_SINGLE_USE}, ANSWER_YES);
    if (pattern->call->regroups || path.length == LONGEST_PATH)
        return;
    uint8_t *position = &path.operands[path.length++];
    for (const Pattern *operand = pattern->parts; operand; operand = operand->next) {
        if (operand->kind == PATTERN_REST)
            *position = SOME_OPERAND;
        else
            read_later(survey, progress, operand, path);
        *position += *position != SOME_OPERAND;
    }
}

static void read_on(Survey *survey, Progress progress);

static void fork_at_op(Survey *survey, Progress progress, Pending pending, Feature feature,
                       uint64_t answer)
{
    require(survey, &progress, feature, answer);
    read_inside_call(survey, &progress, pending.pattern, pending.path);
    read_on(survey, progress);
}

/* The op that this fork needs at the root, or NO_ANSWER. */
static uint64_t root_op(const Survey *survey, const Progress *progress)
{
    const Feature *first = &survey->predicates[0].feature;
    return progress->predicate_count > 0 && first->kind == FEATURE_OP && first->path.length == 0
               ? survey->predicates[0].answer
               : NO_ANSWER;
}

static Feature class_feature(Path path, const OpName *names, unsigned flags)
{
    Feature feature = {path, FEATURE_CLASS, (int32_t)flags};
    for (const OpName *op = names; op; op = op->next)
        feature_admit(&feature, op->hash);
    return feature;
}

/* False if it has forked, and so finished the survey. Only the first predicate forks by op, so that
 * a node of another op never comes near the rule. */
static bool read_call(Survey *survey, Progress *progress, Pending pending)
{
    const OpClass *ops = &pending.pattern->call->ops;
    Path path = pending.path;
    if (!ops->any && progress->predicate_count == 0) {
        for (const OpName *op = ops->names; op; op = op->next)
            fork_at_op(survey, *progress, pending, (Feature){path, FEATURE_OP},
                       op_answer(op->hash));
        if (ops->flags)
            fork_at_op(survey, *progress, pending, class_feature(path, NULL, ops->flags),
                       ANSWER_YES);
        return false;
    }
    if (ops->names && !ops->names->next && !ops->flags && !ops->any) {
        uint64_t answer = op_answer(ops->names->hash), settled = root_op(survey, progress);
        if (path.length == 0 && settled != NO_ANSWER && settled != answer)
            return false;
        require(survey, progress, (Feature){path, FEATURE_OP}, answer);
    } else if (!ops->any) {
        require(survey, progress, class_feature(path, ops->names, ops->flags), ANSWER_YES);
    }
    read_inside_call(survey, progress, pending.pattern, path);
    return true;
}

static bool read_either(Survey *survey, Progress *progress, Pending pending)
{
    uint32_t count = 0;
    for (const Pattern *arm = pending.pattern->parts; arm; arm = arm->next)
        count++;
    if (count > progress->ways)
        return true;
    progress->ways /= count;
    for (const Pattern *arm = pending.pattern->parts; arm; arm = arm->next) {
        Progress fork = *progress;
        read_later(survey, &fork, arm, pending.path);
        read_on(survey, fork);
    }
    return false;
}

static void read_constant(Survey *survey, Progress *progress, Pending pending)
{
    const Pattern *pattern = pending.pattern;
    require(survey, progress, (Feature){pending.path, FEATURE_OP}, ANSWER_CONSTANT);
    if (pattern->literal && pattern->tolerance == 0)
        require(survey, progress, (Feature){pending.path, FEATURE_NUMBER},
                answer_for(*pattern->literal));
}

static bool read_pattern(Survey *survey, Progress *progress, Pending pending)
{
    const Pattern *pattern = pending.pattern;
    switch (pattern->kind) {
    case PATTERN_CALL:
        return read_call(survey, progress, pending);
    case PATTERN_EITHER:
        return read_either(survey, progress, pending);
    case PATTERN_CONSTANT:
        read_constant(survey, progress, pending);
        return true;
    case PATTERN_INPUT:
        require(survey, progress, (Feature){pending.path, FEATURE_OP}, ANSWER_INPUT);
        if (pattern->name.at)
            require(survey, progress, (Feature){pending.path, FEATURE_INPUT},
                    answer_for(datum_text(pattern->name)));
        return true;
    case PATTERN_BOTH:
        for (const Pattern *part = pattern->parts; part; part = part->next)
            read_later(survey, progress, part, pending.path);
        return true;
    case PATTERN_NAME:
        note_name(survey, progress,
                  (Named){pattern->slot, pending.path, .is_present = !pattern->parts});
        pending.pattern = pattern->parts;
        break;
    case PATTERN_TYPED:
        read_type(survey, progress, pattern->type, pending.path);
        pending.pattern = pattern->parts;
        break;
    case PATTERN_GUARDED:
        if (progress->guarded_count < MOST_GUARDED)
            survey->guarded[progress->guarded_count++] = pattern->clauses;
        pending.pattern = pattern->parts;
        break;
    case PATTERN_SAME:
        pending.pattern = pattern->same;
        break;
    case PATTERN_DOMINATOR:
        pending.pattern = pattern->parts->next->next;
        break;
    default:
        return true;
    }
    return !pending.pattern || read_pattern(survey, progress, pending);
}

static void read_on(Survey *survey, Progress progress)
{
    while (progress.next < progress.pending_count && progress.predicate_count < MOST_PREDICATES)
        if (!read_pattern(survey, &progress, survey->pending[progress.next++]))
            return;
    for (uint32_t index = 0; index < progress.guarded_count; index++)
        read_clauses(survey, &progress, survey->guarded[index]);
    survey->visit(survey->context, survey->predicates, progress.predicate_count);
}

void rule_predicates(const Rule *rule, PredicatesVisitor visit, void *context)
{
    Survey survey; /* its arrays are large, and written before they are read */
    survey.visit = visit;
    survey.context = context;

    Progress progress = {.ways = MOST_WAYS};
    note_name(&survey, &progress, (Named){ROOT_SLOT});
    read_later(&survey, &progress, rule->pattern, (Path){0});
    read_on(&survey, progress);
}
