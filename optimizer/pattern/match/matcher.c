/* Tries the tree's candidates at a root, and turns a match into a rewrite or a description. */
#include "optimizer/pattern/match/matcher.h"

#include <stdlib.h>

#include "optimizer/pattern/data/operators.h"
#include "optimizer/pattern/index/tree.h"
#include "optimizer/pattern/match/search.h"
#include "optimizer/pattern/syntax/library.h"

struct Matcher {
    _Atomic(const Rule *) *rules; /* a heading gives way to the whole rule when it is first tried */
    LIST(Tree) trees;
};

static Tree *tree_with(Worker *worker, Matcher *matcher, const char *bytes, uint32_t rule_count)
{
    for (uint32_t index = 0; index < matcher->trees.count; index++)
        if (matcher->trees.at[index].bytes == bytes)
            return &matcher->trees.at[index];
    uint32_t *indexes = NEW(worker, uint32_t, rule_count);
    memset(indexes, 0xFF, rule_count * sizeof *indexes);
    LIST_PUSH(worker, matcher->trees, (Tree){bytes, indexes});
    return &matcher->trees.at[matcher->trees.count - 1];
}

/* A heading comes with a tree, and the other rules get one here. */
const Matcher *matcher_compile(Worker *worker, const Rule *const *rules, uint32_t count)
{
    Matcher *matcher = NEW(worker, Matcher, 1);
    matcher->rules = NEW(worker, _Atomic(const Rule *), count);
    const Rule **whole = NEW(worker, const Rule *, count);
    const char *compiled = NULL;
    for (uint32_t index = 0; index < count; index++)
        whole[index] = rules[index]->heading.library ? NULL : rules[index];
    for (uint32_t index = 0; index < count; index++) {
        const Heading *heading = &rules[index]->heading;
        atomic_init(&matcher->rules[index], rules[index]);
        if (!whole[index]) {
            Tree *tree = tree_with(worker, matcher, heading->tree, heading->library->rules.count);
            tree->indexes[heading->index] = index;
            continue;
        }
        compiled = compiled ? compiled : tree_compile(worker, whole, count).at;
        tree_with(worker, matcher, compiled, count)->indexes[index] = index;
    }
    return matcher;
}

/* Threads that race here read the same rule twice, which does no harm. */
static const Rule *whole_rule(const Matcher *matcher, Worker *worker, uint32_t index)
{
    const Rule *rule = atomic_load_explicit(&matcher->rules[index], memory_order_acquire);
    if (rule->heading.library) {
        rule = rule_completed(worker, rule);
        atomic_store_explicit(&matcher->rules[index], rule, memory_order_release);
    }
    return rule;
}

/* Runs `last` on the matches at `root` until it succeeds, and sets `rule` to that one's. */
static bool try_candidates(const Matcher *matcher, Builder *builder, const Readers *readers,
                           Value root, const Goal *last, uint32_t *rule)
{
    if (builder->graph->nodes[root].kind == NODE_TUPLE)
        return false;
    ScratchMark mark = scratch_mark(builder->worker);
    Candidates candidates;
    trees_offer(matcher->trees.at, matcher->trees.count, builder, root, &candidates);
    Search search; /* `search_run` sets the rest */
    search.frame.builder = builder;
    search.readers = readers;
    search.miss = NULL;
    for (uint32_t index = 0; index < candidates.count; index++) {
        *rule = candidates.at[index];
        search.rule = whole_rule(matcher, builder->worker, *rule);
        builder->portable_root = search.rule->facts.builtin ? &builder->graph->nodes[root] : NULL;
        if ((readers || !search.rule->facts.several_roots) && search_run(&search, root, last))
            return true;
    }
    if (builder->worker->scratch.next != mark.next)
        scratch_reset(builder->worker, mark);
    return false;
}

static Value *copy_roots(const Frame *frame)
{
    Value *roots = SCRATCH(frame->builder->worker, Value, frame->root_count);
    return memcpy(roots, frame->roots, frame->root_count * sizeof *roots);
}

/* The visited constants, or else the other visited nodes; distinct and ascending. */
static Value *visited(const Search *search, bool constants, uint32_t *count)
{
    uint32_t total = 0;
    for (const Visit *visit = search->visits; visit; visit = visit->earlier)
        total++;
    Value *values = SCRATCH(search->frame.builder->worker, Value, total);
    total = 0;
    for (const Visit *visit = search->visits; visit; visit = visit->earlier)
        if ((search_node(search, visit->value)->kind == NODE_CONSTANT) == constants)
            values[total++] = visit->value;
    *count = sort_distinct(values, total);
    return values;
}

/* What stands for one root. Numbers take its dtype, and a list stands for several outputs. */
static Value replacement_value(Builder *builder, Datum datum, const Type *type)
{
    if (type->kind == TYPE_TUPLE && datum.kind == DATUM_LIST) {
        if ((int32_t)datum.count != type->length)
            return REFUSED;
        Value *outputs = SCRATCH(builder->worker, Value, datum.count);
        for (uint32_t index = 0; index < datum.count; index++)
            outputs[index] = replacement_value(builder, datum.items[index], type->items[index]);
        return build_tuple(builder, outputs, datum.count);
    }
    if (datum.kind == DATUM_LIST && datum.count == 1 && datum.items[0].kind == DATUM_VALUE)
        datum = datum.items[0];
    if (datum.kind != DATUM_VALUE) {
        Ints dims;
        bool is_static =
            type->rank >= 0 &&
            datum_as_ints(builder, datum_dims(builder->worker, type->dims, (uint32_t)type->rank),
                          &dims);
        datum = datum_constant(builder, datum, type->dtype, is_static ? &dims : NULL);
    }
    return datum.kind == DATUM_VALUE ? datum.value : REFUSED;
}

/* Whether `built` spells out the graph's value again. */
static bool is_there(Frame *frame, Value built, Value value)
{
    if (built == NO_VALUE || value == NO_VALUE)
        return built == value;
    if (values_same(frame->builder, built, value))
        return true;
    const Node *draft = builder_node(frame->builder, built);
    const Node *node = builder_node(frame->builder, value);
    if (!value_is_draft(built) || draft->kind != node->kind || draft->kind == NODE_CONSTANT ||
        draft->operand_count != node->operand_count || !frame_spend(frame, 1) ||
        (node->kind == NODE_CALL
             ? !call_same(draft->call, node->call) || draft->call->opset != node->call->opset
             : draft->position != node->position))
        return false;
    bool same = true;
    frame->depth++;
    for (uint32_t index = 0; same && index < node->operand_count; index++)
        same = is_there(frame, draft->operands[index], node->operands[index]);
    frame->depth--;
    return same;
}

/* A walk down from replacements, as far as the earliest root. */
typedef struct Ancestry {
    Frame *frame;
    Value earliest;
    bool *cleared; /* for the `span` values from `earliest` on */
    uint32_t span;
} Ancestry;

static bool reads_a_root(const Ancestry *ancestry, Value value)
{
    Frame *frame = ancestry->frame;
    if (value == NO_VALUE || value < ancestry->earliest)
        return false;
    for (uint32_t root = 0; root < frame->root_count; root++)
        if (frame->roots[root] == value)
            return true;
    uint32_t index = value - ancestry->earliest;
    if (index < ancestry->span && ancestry->cleared[index])
        return false;
    const Node *node = builder_node(frame->builder, value);
    bool reads = !frame_spend(frame, 1);
    frame->depth++;
    for (uint32_t operand = 0; !reads && operand < node->operand_count; operand++)
        reads = reads_a_root(ancestry, node->operands[operand]);
    frame->depth--;
    if (index < ancestry->span)
        ancestry->cleared[index] = true;
    return reads;
}

/* With several roots, one's replacement may be built on what another root feeds. */
static bool would_loop(Frame *frame, const Value *replacements)
{
    Value earliest = NO_VALUE, latest = 0;
    for (uint32_t root = 0; root < frame->root_count; root++) {
        earliest = frame->roots[root] < earliest ? frame->roots[root] : earliest;
        latest = frame->roots[root] > latest ? frame->roots[root] : latest;
    }
    Frame trial = *frame; /* too long a walk counts as a loop, and is no error */
    ScratchMark mark = scratch_mark(frame->builder->worker);
    uint32_t span = latest - earliest < MAX_MATCH_STEPS ? latest - earliest + 1 : MAX_MATCH_STEPS;
    Ancestry ancestry = {&trial, earliest, SCRATCH(frame->builder->worker, bool, span), span};
    bool loops = false;
    for (uint32_t root = 0; root < frame->root_count && !loops; root++)
        loops =
            replacements[root] != frame->roots[root] && reads_a_root(&ancestry, replacements[root]);
    scratch_reset(frame->builder->worker, mark);
    return loops;
}

typedef struct Replacing {
    Goal goal;
    Rewrite *rewrite;
} Replacing;

static bool build_replacements(Search *search, Value *replacements)
{
    Frame *frame = &search->frame;
    const Expression *expression = search->rule->replacements;
    bool changes = false;
    for (uint32_t root = 0; root < frame->root_count; root++, expression = expression->next) {
        replacements[root] =
            replacement_value(frame->builder, expression_evaluate(frame, expression),
                              search_node(search, frame->roots[root])->type);
        if (replacements[root] == REFUSED)
            return false;
        changes |= !is_there(frame, replacements[root], frame->roots[root]);
    }
    /* A rule that puts operands in order is content, and must not try them the other way. */
    search->cut = !changes;
    return changes && frame_spend(frame, 0) &&
           (frame->root_count == 1 || !would_loop(frame, replacements));
}

/* Roots that are replaced by themselves are left out. */
static void describe_rewrite(const Search *search, Value *replacements, Rewrite *rewrite)
{
    const Frame *frame = &search->frame;
    Value *roots = copy_roots(frame);
    uint32_t count = 0, matched_count = 0, visited_count;
    Value *matched = visited(search, false, &visited_count);
    for (uint32_t root = 0; root < frame->root_count; root++)
        if (replacements[root] != roots[root]) {
            roots[count] = roots[root];
            replacements[count++] = replacements[root];
        }
    for (uint32_t index = 0; index < visited_count; index++) {
        bool is_root = false;
        for (uint32_t root = 0; root < count; root++)
            is_root |= roots[root] == matched[index];
        if (!is_root)
            matched[matched_count++] = matched[index];
    }
    *rewrite = (Rewrite){rewrite->rule, count, roots, replacements, matched_count, matched};
}

static bool replace(Search *search, const Goal *goal)
{
    if (search->rule->kind == RULE_HOLD) {
        ((const Replacing *)goal)->rewrite->count = 0;
        return true;
    }
    Frame *frame = &search->frame;
    Checkpoint checkpoint = frame_checkpoint(frame);
    Value *replacements = SCRATCH(frame->builder->worker, Value, frame->root_count);
    if (!build_replacements(search, replacements)) {
        frame_restore(frame, &checkpoint);
        return false;
    }
    describe_rewrite(search, replacements, ((const Replacing *)goal)->rewrite);
    return true;
}

bool matcher_rewrite(const Matcher *matcher, Builder *builder, const Readers *readers, Value root,
                     Rewrite *rewrite)
{
    Replacing replacing = {{replace}, rewrite};
    return try_candidates(matcher, builder, readers, root, &replacing.goal, &rewrite->rule) &&
           rewrite->count > 0;
}

static const Value *find_value(const Value *sorted, uint32_t count, Value value)
{
    return bsearch(&value, sorted, count, sizeof value, compare_indexes);
}

static void describe_leaves(const Search *search, Match *match)
{
    Worker *worker = search->frame.builder->worker;
    size_t edge_count = 0;
    for (uint32_t index = 0; index < match->node_count; index++)
        edge_count += search_node(search, match->nodes[index])->operand_count;
    Value *edges = SCRATCH(worker, Value, edge_count);
    uint32_t count = 0, constant_count;
    for (uint32_t index = 0; index < match->node_count; index++) {
        const Node *node = search_node(search, match->nodes[index]);
        for (uint32_t position = 0; position < node_input_count(node); position++) {
            Value operand = node->operands[position];
            if (operand != NO_VALUE && !find_value(match->nodes, match->node_count, operand))
                edges[count++] = operand;
        }
    }
    Value *distinct = memcpy(SCRATCH(worker, Value, count), edges, count * sizeof *edges);
    uint32_t distinct_count = sort_distinct(distinct, count);
    bool *listed = SCRATCH(worker, bool, distinct_count);
    const Value *constants = visited(search, true, &constant_count);
    Leaf *leaves = SCRATCH(worker, Leaf, distinct_count);
    match->leaves = leaves;
    match->leaf_count = 0;
    for (uint32_t index = 0; index < count; index++) {
        bool *seen = &listed[find_value(distinct, distinct_count, edges[index]) - distinct];
        if (!*seen)
            leaves[match->leaf_count++] =
                (Leaf){edges[index], find_value(constants, constant_count, edges[index]) != NULL};
        *seen = true;
    }
}

typedef struct Finding {
    Goal goal;
    MatchFilter filter;
    void *context;
    Match *match;
} Finding;

static bool describe(Search *search, const Goal *goal)
{
    const Finding *finding = (const Finding *)goal;
    Checkpoint checkpoint = frame_checkpoint(&search->frame);
    Match *match = finding->match;
    match->roots = copy_roots(&search->frame);
    match->root_count = search->frame.root_count;
    match->nodes = visited(search, false, &match->node_count);
    describe_leaves(search, match);
    if (!finding->filter || finding->filter(finding->context, match))
        return true;
    frame_restore(&search->frame, &checkpoint);
    return false;
}

bool matcher_find(const Matcher *matcher, Builder *builder, const Readers *readers, Value root,
                  MatchFilter filter, void *context, Match *match)
{
    Builder drafts = *builder; /* what guards build is not the caller's concern */
    Finding finding = {{describe}, filter, context, match};
    return try_candidates(matcher, &drafts, readers, root, &finding.goal, &match->rule);
}
