/* Fusion groups by op class, as TVM's FuseOps makes them: a node joins its immediate
 * post-dominator, with all that lies between them, if the classes on the way allow it.
 *
 * A group is small, so the post-dominator is found by following readers until their ways meet, and
 * the search gives up where a group would be too large. That bounds the work for each node. */
#include "optimizer/partition/claims.h"

enum { LARGEST_GROUP = 256 };

/* A group has the highest class of its nodes. */
typedef enum FusionClass { ELEMENTWISE, INJECTIVE, REDUCTION, ANCHOR, OPAQUE } FusionClass;

typedef struct Member {
    Value next;    /* a later node of its group; the last one points to itself */
    uint32_t size; /* of the group, in its last node */
    FusionClass own, group;
} Member;

typedef struct Fusion {
    Claims *claims;
    Member *members;
} Fusion;

/* The nodes after a start, up to and including its post-dominator, ascending. */
typedef struct Way {
    Value nodes[LARGEST_GROUP];
    uint32_t count;
} Way;

static FusionClass class_of(const Claims *claims, Value value)
{
    if (!can_outline(claims->graph, value) || claims->taken_by[value])
        return OPAQUE;
    const Call *call = claims->graph->nodes[value].call;
    if (call->output_count != 1 || !call->pure)
        return OPAQUE;
    if (call_has(call, OP_CONTRACTS))
        return ANCHOR;
    if (call_has(call, OP_UNARY | OP_BROADCASTS | OP_PER_CHANNEL))
        return ELEMENTWISE;
    if (call_has(call, OP_REDUCES))
        return REDUCTION;
    return call_has(call, OP_RESHAPES | OP_MOVES) ? INJECTIVE : OPAQUE;
}

static Value group_of(const Fusion *fusion, Value value)
{
    Member *members = fusion->members;
    while (members[value].next != value)
        value = members[value].next = members[members[value].next].next;
    return value;
}

/* Adds the value's readers in their places. False if one of them rules fusion out. */
static bool follow_readers(const Fusion *fusion, Value value, Way *way)
{
    const Claims *claims = fusion->claims;
    uint32_t first = claims->readers.first[value];
    uint32_t end = claims->readers.first[value + 1];
    for (uint32_t at = first; at < end; at++) {
        Value reader = claims->readers.at[at];
        if (at - first == LARGEST_GROUP || way->count == LARGEST_GROUP ||
            fusion->members[reader].own >= ANCHOR ||
            claims->targets[reader] != claims->targets[value] ||
            claims->graph->nodes[reader].scope != claims->graph->nodes[value].scope)
            return false;
        uint32_t place = way->count;
        while (place > 0 && way->nodes[place - 1] > reader)
            place--;
        if (place > 0 && way->nodes[place - 1] == reader)
            continue;
        memmove(&way->nodes[place + 1], &way->nodes[place], (way->count++ - place) * sizeof(Value));
        way->nodes[place] = reader;
    }
    return first < end;
}

static bool find_way(const Fusion *fusion, Value start, Way *way)
{
    way->count = 0;
    if (!follow_readers(fusion, start, way))
        return false;
    for (uint32_t done = 0; done + 1 < way->count; done++)
        if (!follow_readers(fusion, way->nodes[done], way))
            return false;
    return true;
}

/* An anchor's elements would be computed again for each place that they are broadcast to. */
static bool is_broadcast_to(const Type *from, const Type *to)
{
    if (from->rank == UNKNOWN_RANK || to->rank == UNKNOWN_RANK)
        return false;
    bool grows = from->rank != to->rank;
    for (int32_t axis = 0; !grows && axis < from->rank; axis++)
        grows = dim_is(from->dims[axis], 1) && !dim_is(to->dims[axis], 1);
    return grows;
}

static bool way_allows(const Fusion *fusion, Value start, FusionClass class_, const Way *way)
{
    const Node *nodes = fusion->claims->graph->nodes;
    Value sink = way->nodes[way->count - 1];
    if (class_ == ANCHOR && is_broadcast_to(nodes[start].type, nodes[sink].type))
        return false;
    FusionClass most = class_ == ANCHOR ? ELEMENTWISE : INJECTIVE;
    uint32_t size = fusion->members[group_of(fusion, start)].size;
    Value sink_group = group_of(fusion, sink);
    for (uint32_t at = 0; at < way->count; at++) {
        Value group = group_of(fusion, way->nodes[at]);
        bool ends_in_any = class_ == ELEMENTWISE && group == sink_group;
        if (fusion->members[group].group > most && !ends_in_any)
            return false;
        if (group == way->nodes[at] || way->nodes[at] == sink)
            size += fusion->members[group].size;
    }
    return size <= LARGEST_GROUP;
}

static void join(const Fusion *fusion, Value value, Value last)
{
    Value group = group_of(fusion, value);
    Member *from = &fusion->members[group];
    Member *into = &fusion->members[last];
    if (group == last)
        return;
    from->next = last;
    into->size += from->size;
    into->group = from->group > into->group ? from->group : into->group;
}

/* Injective ops wait for a second pass, so that they do not keep anchors from their consumers. */
static void fuse_pass(const Fusion *fusion, bool injective)
{
    Way way;
    for (Value start = 0; start < fusion->claims->graph->count; start++) {
        FusionClass class_ = fusion->members[start].group;
        bool due = injective ? class_ == INJECTIVE : class_ == ELEMENTWISE || class_ == ANCHOR;
        if (!due || fusion->members[start].next != start || !find_way(fusion, start, &way) ||
            !way_allows(fusion, start, class_, &way))
            continue;
        Value last = group_of(fusion, way.nodes[way.count - 1]);
        join(fusion, start, last);
        for (uint32_t at = 0; at < way.count; at++)
            join(fusion, way.nodes[at], last);
    }
}

void claim_fusion_groups(Worker *worker, Claims *claims)
{
    uint32_t count = claims->graph->count;
    Fusion fusion = {claims, BLOCK(worker, Member, count)};
    for (Value value = 0; value < count; value++) {
        FusionClass class_ = class_of(claims, value);
        fusion.members[value] = (Member){value, 1, class_, class_};
    }
    fuse_pass(&fusion, false);
    fuse_pass(&fusion, true);

    uint32_t taker = claims->composites.count;
    for (Value value = count; value-- > 0;) {
        Value last = group_of(&fusion, value);
        if (fusion.members[last].size > 1)
            claims->taken_by[value] = last == value ? ++taker : claims->taken_by[last];
    }
    for (Value value = count; value-- > 0;)
        if (fusion.members[value].next == value && fusion.members[value].size > 1)
            claims_add(worker, claims, FUSION_GROUP, value, fusion.members[value].size);
    block_free(fusion.members);
}
