/* Patterns that walk the graph: dominators, downwards, and further roots, upwards. */
#include "optimizer/pattern/match/search.h"

/* A value that the walk has reached, and by how many operands. */
typedef struct Reached {
    Value value;
    uint32_t edges;
    struct Reached *next; /* an earlier value */
} Reached;

/* Adds the node's operands to a frontier that is sorted with the latest value first. False if the
 * route ends here, since they are all inputs and constants. */
static bool reach_operands(Search *search, Reached **frontier, const Node *node)
{
    bool goes_on = false;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value value = node->operands[index];
        if (value == NO_VALUE || !node_producer(search->frame.builder, search_node(search, value)))
            continue;
        Reached **link = frontier;
        while (*link && (*link)->value > value && frame_spend(&search->frame, 1))
            link = &(*link)->next;
        if (!*link || (*link)->value != value) {
            Reached *reached = SCRATCH(search->frame.builder->worker, Reached, 1);
            *reached = (Reached){value, 0, *link};
            *link = reached;
        }
        (*link)->edges++;
        goes_on = true;
    }
    return goes_on;
}

static void visit_lasting(Search *search, Value value)
{
    Visit *visit = SCRATCH(search->frame.builder->worker, Visit, 1);
    *visit = (Visit){value, search->visits};
    search->visits = visit;
}

typedef struct Domination {
    Goal goal;
    const Pattern *pattern;
    Value child;
} Domination;

/* Goes back from the child in reverse order, so that all the readers of a value inside the match
 * come before it. Wherever the routes have met in one value, that may be the parent. */
static bool walk_to_parent(Search *search, const Domination *domination)
{
    const Builder *builder = search->frame.builder;
    const Pattern *parent = domination->pattern->parts, *path = parent->next;
    const Node *child = node_producer(builder, search_node(search, domination->child));
    Reached *frontier = NULL;
    Value value = domination->child;
    bool goes_on = child && reach_operands(search, &frontier, child);
    while (goes_on && !search->cut) {
        value = frontier->value;
        const Node *node = search_node(search, value), *call = node_producer(builder, node);
        if (node->uses != frontier->edges)
            return missed(search, MISS_USES, domination->pattern, value, (Str){0});
        frontier = frontier->next;
        if (!frontier && search_match(search, parent, value, domination->goal.next))
            return true;
        if (search->cut || call->scope != search->scope || (call != node && call->uses != 1) ||
            !search_probe(search, path, value))
            break;
        visit_lasting(search, value);
        if (call != node)
            visit_lasting(search, node->operands[0]);
        goes_on = reach_operands(search, &frontier, call);
    }
    search->frame.depth += 2; /* this says more than that some value was not the parent */
    missed(search, MISS_PATH, domination->pattern, value, (Str){0});
    search->frame.depth -= 2;
    return false;
}

static bool find_parent(Search *search, const Goal *goal)
{
    const Visit *visits = search->visits;
    bool found = walk_to_parent(search, (const Domination *)goal);
    search->visits = visits;
    return found;
}

bool match_dominator(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    Domination domination = {{find_parent, next}, pattern, value};
    return search_match(search, pattern->parts->next->next, value, &domination.goal);
}

static bool try_root(Search *search, const Pattern *pattern, Value value, const Goal *next)
{
    Frame *frame = &search->frame;
    const Node *node = search_node(search, value);
    if (node->scope != search->scope || node->type->kind == TYPE_TUPLE)
        return false;
    for (uint32_t root = 0; root < frame->root_count; root++)
        if (frame->roots[root] == value)
            return false;
    frame->copies[frame->root_count] = 0;
    frame->roots[frame->root_count++] = value;
    if (search_match(search, pattern->parts, value, next))
        return true;
    frame->root_count--;
    return false;
}

/* Tries the values that lie exactly `height` calls above `value`, in the graph's order. */
static bool try_above(Search *search, const Pattern *pattern, Value value, uint32_t height,
                      const Goal *next)
{
    const Node *node = search_node(search, value);
    bool is_value = node->type->kind != TYPE_TUPLE;
    if (height == 0 && is_value)
        return try_root(search, pattern, value, next);
    const Readers *readers = search->readers;
    bool found = false;
    search->frame.depth++;
    for (uint32_t at = readers->first[value];
         !found && at < readers->first[value + 1] && !search->cut && frame_spend(&search->frame, 1);
         at++) {
        Value reader = readers->at[at];
        bool repeated = at > readers->first[value] && readers->at[at - 1] == reader;
        if (!repeated && node_producer(search->frame.builder, search_node(search, reader)))
            found = try_above(search, pattern, reader, height - is_value, next);
    }
    search->frame.depth--;
    return found;
}

bool match_further_root(Search *search, const Pattern *pattern, const Goal *next)
{
    Datum anchor = search->frame.slots[pattern->slot];
    if (anchor.kind == DATUM_VALUE && !value_is_draft(anchor.value))
        for (uint32_t heights = pattern->heights; heights; heights &= heights - 1)
            if (try_above(search, pattern, anchor.value, (uint32_t)__builtin_ctz(heights), next))
                return true;
    if (search->miss && !search->cut)
        *search->miss = (Miss){MISS_ROOT, pattern, search->frame.roots[0], .depth = UINT32_MAX};
    return false;
}
