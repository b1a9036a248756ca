/* Matching an op pattern: the op, the output, the attributes, and the operands in each order and
 * grouping that is allowed. */
#include "optimizer/pattern/match/search.h"

/* The operands from `position` on, against the patterns from `wanted` on. */
typedef struct Operands {
    Goal goal;
    const Pattern *pattern; /* of the call */
    Value call;
    const Value *values;
    uint32_t position, count;
    const Pattern *wanted;
} Operands;

/* Whether the pattern need not list this operand, since it is an attribute too. */
static bool may_go_unlisted(const Search *search, const Operands *operands, uint32_t position)
{
    const Call *call = search_node(search, operands->call)->call;
    if (operands->values[position] == NO_VALUE ||
        (!search->rule->facts.builtin && call->first_implied && position >= call->first_implied))
        return true;
    for (const Capture *named = operands->pattern->call->attributes; call->op && named;
         named = named->next) {
        const AttributeSpec *spec = op_attribute(call->op, named->name, call->opset);
        if (spec && spec->operand && spec->operand == position)
            return true;
    }
    return false;
}

static bool match_operands(Search *search, const Goal *goal);

/* The fewest operands first; at the end of the list, all that are left. */
static bool match_rest(Search *search, const Operands *operands)
{
    Operands rest = *operands;
    rest.wanted = operands->wanted->next;
    uint32_t from = operands->position < operands->count ? operands->position : operands->count;
    uint32_t bound_count = search->bound_count;
    bool found = false;
    search->frame.depth++;
    for (rest.position = rest.wanted ? from : operands->count;
         !found && rest.position <= operands->count && !search->cut &&
         frame_spend(&search->frame, 1);
         rest.position++) {
        Datum taken = {DATUM_OPERANDS, .operands = operands->values + from,
                       .count = rest.position - from};
        found = search_bind(search, operands->wanted->slot, taken) &&
                match_operands(search, &rest.goal);
        if (!found)
            unbind_since(search, bound_count);
    }
    search->frame.depth--;
    return found;
}

static bool match_from(Search *search, const Operands *operands)
{
    if (!operands->wanted) {
        for (uint32_t position = operands->position; position < operands->count; position++)
            if (!may_go_unlisted(search, operands, position))
                return missed(search, MISS_OPERANDS, operands->pattern, operands->call, (Str){0});
        return proceed(search, operands->goal.next);
    }
    if (operands->wanted->kind == PATTERN_REST)
        return match_rest(search, operands);
    Operands rest = *operands;
    rest.position++;
    rest.wanted = operands->wanted->next;
    bool given = operands->position < operands->count;
    return search_match(search, operands->wanted,
                        given ? operands->values[operands->position] : NO_VALUE, &rest.goal);
}

/* Whether the next operand is a wildcard, a new name or the rest, and so cannot fail. Most are, and
 * taking them here spares each a step of its own. */
static bool take_freely(Search *search, Operands *operands)
{
    const Pattern *wanted = operands->wanted;
    uint32_t position = operands->position;
    bool is_rest = wanted->kind == PATTERN_REST && !wanted->next && position <= operands->count;
    if (!is_rest &&
        ((wanted->kind != PATTERN_ANY && (wanted->kind != PATTERN_NAME || wanted->parts)) ||
         position >= operands->count || operands->values[position] == NO_VALUE))
        return false;
    if (wanted->slot != NO_SLOT) {
        Datum *slot = &search->frame.slots[wanted->slot];
        if (slot->kind != DATUM_UNDEFINED)
            return false;
        *slot = is_rest ? (Datum){DATUM_OPERANDS, .operands = operands->values + position,
                                  .count = operands->count - position}
                        : (Datum){DATUM_VALUE, .value = operands->values[position]};
        search->trail[search->bound_count++] = wanted->slot;
    }
    operands->position = is_rest ? operands->count : position + 1;
    operands->wanted = wanted->next;
    return true;
}

static bool match_operands(Search *search, const Goal *goal)
{
    Operands operands = *(const Operands *)goal;
    uint32_t bound_count = search->bound_count, depth = search->frame.depth;
    while (operands.wanted && take_freely(search, &operands))
        search->frame.depth++;
    bool found = match_from(search, &operands);
    search->frame.depth = depth;
    if (!found)
        unbind_since(search, bound_count);
    return found;
}

/* The operands of a tree of one op. First the tree is cut into as many as there are patterns, then
 * each pattern in turn picks one. */
typedef struct Regrouping {
    Goal goal;
    const Pattern *pattern;
    const Call *call;
    Value values[MAX_REGROUPED];
    uint32_t count;
    const Pattern *wanted;
} Regrouping;

static bool pick_operand(Search *search, const Goal *goal)
{
    const Regrouping *regrouping = (const Regrouping *)goal;
    if (!regrouping->wanted)
        return proceed(search, goal->next);
    for (uint32_t index = 0; index < regrouping->count; index++) {
        Regrouping rest = *regrouping;
        rest.wanted = regrouping->wanted->next;
        rest.values[index] = rest.values[--rest.count];
        if (search_match(search, regrouping->wanted, regrouping->values[index], &rest.goal))
            return true;
    }
    return false;
}

static bool joins_tree(const Search *search, const Regrouping *regrouping, Value value)
{
    const Node *node = value == NO_VALUE ? NULL : search_node(search, value);
    return node && node_commutes(node) && node->scope == search->scope &&
           call_same(node->call, regrouping->call) &&
           (node->uses == 1 || !regrouping->pattern->call->single_use);
}

/* Opens `missing` more inner nodes, among the values from `first` on. */
static bool cut_tree(Search *search, const Regrouping *regrouping, uint32_t first, uint32_t missing)
{
    if (missing == 0)
        return pick_operand(search, &regrouping->goal);
    const Visit *visits = search->visits;
    for (uint32_t index = first; index < regrouping->count; index++) {
        if (!joins_tree(search, regrouping, regrouping->values[index]))
            continue;
        Visit visit = {regrouping->values[index], visits};
        Regrouping opened = *regrouping;
        opened.values[index] = search_node(search, visit.value)->operands[0];
        opened.values[opened.count++] = search_node(search, visit.value)->operands[1];
        search->visits = &visit;
        bool found = cut_tree(search, &opened, index, missing - 1);
        search->visits = visits;
        if (found)
            return true;
    }
    return false;
}

static bool match_regrouped(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    const Node *node = search_node(search, value);
    if (node_commutes(node)) {
        Regrouping regrouping = {
            {pick_operand, next}, pattern, node->call, {node->operands[0], node->operands[1]}, 2,
            pattern->parts};
        uint32_t count = 0;
        for (const Pattern *operand = pattern->parts; operand; operand = operand->next)
            count++;
        if (cut_tree(search, &regrouping, 0, count - 2))
            return true;
    }
    return missed(search, MISS_OPERANDS, pattern, value, (Str){0});
}

static bool order_matters(const Pattern *first)
{
    for (const Pattern *operand = first; operand; operand = operand->next)
        if (operand->kind != PATTERN_ANY && (operand->kind != PATTERN_REST || first->next))
            return true;
    return false;
}

static bool match_inputs(Search *search, const Pattern *pattern, Value call, const Goal *next)
{
    if (pattern->call->regroups)
        return match_regrouped(search, pattern, call, next);
    const Node *node = search_node(search, call);
    Operands operands = {{match_operands, next}, pattern,       call, node->operands, 0,
                         node_input_count(node), pattern->parts};
    if (match_operands(search, &operands.goal))
        return true;
    if (!node_commutes(node) || node->operands[0] == node->operands[1] ||
        !order_matters(pattern->parts))
        return false;
    operands.values = (Value[]){node->operands[1], node->operands[0]};
    return match_operands(search, &operands.goal);
}

static bool is_root(const Search *search, Value value)
{
    return search->frame.roots[search->frame.root_count - 1] == value;
}

static bool output_matches(Search *search, const CallPattern *wanted, Value value, const Call *call)
{
    const Node *node = search_node(search, value);
    bool is_one_of_several = node->kind == NODE_OUTPUT;
    if (wanted->output == OUTPUT_ALL)
        return !is_one_of_several || !is_root(search, value);
    if (!is_one_of_several && call->output_count != 1)
        return false;
    uint32_t position = is_one_of_several ? node->position : 0;
    if (wanted->output == OUTPUT_SELECTED)
        return search_capture(search, wanted->position, datum_int(position));
    return !is_one_of_several || (position == 0 && !search->rule->facts.builtin);
}

bool match_call(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    const CallPattern *wanted = pattern->call;
    Builder *builder = search->frame.builder;
    const Node *node = search_node(search, value), *call = node_producer(builder, node);
    if (!call || !class_has(&wanted->ops, call->call) ||
        (!call->call->op && search->rule->facts.builtin) ||
        (call->call->stranded && search->rule->facts.stage != STAGE_LOWER))
        return missed(search, MISS_VALUE, pattern, value, (Str){0});
    if (call->scope != search->scope)
        return missed(search, MISS_SCOPE, pattern, value, (Str){0});
    if (wanted->single_use && node->uses != 1 && !is_root(search, value))
        return missed(search, MISS_USES, pattern, value, (Str){0});
    if (!output_matches(search, wanted, value, call->call))
        return missed(search, MISS_OUTPUT, pattern, value, (Str){0});
    for (const Capture *named = wanted->attributes; named; named = named->next)
        if (!search_capture(search, named, datum_attribute(builder, call, named->name)))
            return missed(search, MISS_ATTRIBUTE, pattern, value, named->name);

    Visit of_value = {value, search->visits};
    Visit of_call = {call == node ? value : node->operands[0], &of_value};
    search->visits = call == node ? &of_value : &of_call;
    return match_inputs(search, pattern, of_call.value, next);
}
