/* Folds that make the model larger: fills, tiles, copies of a shared weight.
 *
 * Calls on constants form groups, linked by the large constants and results that they share. A
 * group's growth is what the rest of the graph reads of it, less the constants that it starts from.
 * Groups are taken by classes of size, smallest first, and a class whole or not at all. The cut is
 * made only before a class that no budget would cover, so optimizing again finds nothing to add. */
#include "optimizer/ops/fold/fold.h"
#include "optimizer/ops/infer/infer.h"
#include "optimizer/passes/quantize/weights.h"
#include "optimizer/rewrite/folding.h"
#include "parallel/regions.h"

enum {
    DEFAULT_BUDGET = 1 << 20,
    CREDIT_BUDGETS = 2,         /* bytes saved elsewhere add at most this many budgets */
    LARGEST_INTERIM = 16 << 20, /* a result on the way may be this large, or as large as operands */
    SIZE_CLASSES = 33,
    WORTH_A_THREAD = 256 << 10, /* bytes of results */
};

typedef struct Member {
    Value group; /* towards the member that stands for its group, plus one; 0 if none */
    uint32_t inner_uses;
    Value first, next; /* plus one: the group's first call that is chosen, and the one after this */
    int64_t growth;    /* of the group, in the member that stands for it */
    const Constant **results;
} Member;

typedef struct Growth {
    Worker *worker;
    Driver *driver;
    const Graph *graph;
    Member *members;
    LIST(Value) values; /* the members, in order */
    int64_t budget, allowance;
} Growth;

static Value group_of(const Growth *growth, Value value)
{
    Member *members = growth->members;
    while (members[value].group != value + 1) {
        members[value].group = members[members[value].group - 1].group;
        value = members[value].group - 1;
    }
    return value;
}

static size_t size_of(const Node *node)
{
    size_t size = 0;
    return result_size(node->type, &size) ? size : 0;
}

static size_t size_limit(const Growth *growth, const Node *node)
{
    size_t limit = LARGEST_INTERIM + (size_t)growth->budget;
    for (uint32_t index = 0; index < node->operand_count; index++)
        if (node->operands[index] != NO_VALUE)
            limit += size_of(&growth->graph->nodes[node->operands[index]]);
    return limit;
}

static bool is_computable(const Growth *growth, const Node *node)
{
    if (node->kind != NODE_OUTPUT && node->kind != NODE_CALL)
        return false;
    if (growth->driver->options->quantize && copies_tied_weight(growth->graph, node))
        return false;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        if (operand != NO_VALUE && !growth->members[operand].group &&
            growth->graph->nodes[operand].kind != NODE_CONSTANT)
            return false;
    }
    size_t size;
    return node->kind == NODE_OUTPUT ||
           (may_fold(growth->driver, (Value)(node - growth->graph->nodes)) &&
            result_size(node->type, &size) && size <= size_limit(growth, node));
}

static void add_member(Growth *growth, Value value)
{
    growth->members[value].group = value + 1;
    LIST_PUSH(growth->worker, growth->values, value);
}

static void find_groups(Growth *growth)
{
    for (Value value = 0; value < growth->graph->count; value++) {
        const Node *node = &growth->graph->nodes[value];
        if (node->uses == 0 || !is_computable(growth, node))
            continue;
        for (uint32_t index = 0; index < node->operand_count; index++) {
            Value operand = node->operands[index];
            if (operand != NO_VALUE && !growth->members[operand].group &&
                !growth->graph->nodes[operand].type->constant)
                add_member(growth, operand);
        }
        add_member(growth, value);
        for (uint32_t index = 0; index < node->operand_count; index++)
            if (node->operands[index] != NO_VALUE && growth->members[node->operands[index]].group)
                growth->members[group_of(growth, node->operands[index])].group = value + 1;
    }
}

/* Sums each group's growth, as if all its calls fold or, if `evaluated`, those with results. */
static void measure(const Growth *growth, bool evaluated)
{
    Member *members = growth->members;
    for (uint32_t index = 0; index < growth->values.count; index++) {
        members[growth->values.at[index]].growth = 0;
        members[growth->values.at[index]].inner_uses = 0;
    }
    for (uint32_t index = growth->values.count; index-- > 0;) {
        Value value = growth->values.at[index];
        const Node *node = &growth->graph->nodes[value];
        bool is_constant = node->kind == NODE_CONSTANT;
        if (!is_constant && evaluated && !members[value].results)
            continue;
        bool is_read = members[value].inner_uses < node->uses;
        members[group_of(growth, value)].growth += (is_read - is_constant) * (int64_t)size_of(node);
        for (uint32_t at = 0; at < node->operand_count; at++)
            if (node->operands[at] != NO_VALUE && members[node->operands[at]].group)
                members[node->operands[at]].inner_uses++;
    }
}

/* Classes are powers of four apart. */
static uint32_t size_class(int64_t bytes)
{
    return bytes <= 0 ? 0 : (uint32_t)(65 - __builtin_clzll((uint64_t)bytes)) / 2;
}

/* The largest growth that a group may have and be folded. */
static int64_t choose_cut(const Growth *growth)
{
    int64_t totals[SIZE_CLASSES] = {0}, largest[SIZE_CLASSES] = {0};
    for (uint32_t index = 0; index < growth->values.count; index++) {
        int64_t bytes = growth->members[growth->values.at[index]].growth;
        if (bytes <= 0 ||
            bytes > (growth->allowance > growth->budget ? growth->allowance : growth->budget))
            continue;
        uint32_t class_ = size_class(bytes);
        totals[class_] += bytes;
        largest[class_] = bytes > largest[class_] ? bytes : largest[class_];
    }
    int64_t cut = 0, reached = 0, sum = 0;
    for (uint32_t class_ = 1; class_ < SIZE_CLASSES; class_++) {
        if (totals[class_] > growth->budget)
            cut = reached;
        sum += totals[class_];
        if (sum > growth->allowance)
            return cut;
        reached = totals[class_] > 0 ? largest[class_] : reached;
    }
    return reached;
}

static const Constant *const *results_of(const Growth *growth, Value value)
{
    const Node *node = &growth->graph->nodes[value];
    return node->kind == NODE_CONSTANT ? &node->constant : growth->members[value].results;
}

/* Returns the bytes that it has put in memory. */
static size_t evaluate(Worker *worker, const Growth *growth, Value value)
{
    const Node *node = &growth->graph->nodes[value];
    const Constant **inputs = SCRATCH(worker, const Constant *, node->operand_count);
    for (uint32_t index = 0; index < node->operand_count; index++) {
        if (node->operands[index] == NO_VALUE)
            continue;
        const Constant *const *results = results_of(growth, node->operands[index]);
        if (!results)
            return 0;
        inputs[index] = results[node->kind == NODE_OUTPUT ? node->position : 0];
    }
    uint32_t count = node->kind == NODE_OUTPUT ? 1 : node->call->output_count;
    const Constant **results = NEW(worker, const Constant *, count);
    if (node->kind == NODE_OUTPUT)
        results[0] = inputs[0];
    else if (!fold_call(worker, node->call, inputs, node->operand_count, size_limit(growth, node),
                        results))
        return 0;
    growth->members[value].results = results;
    return results[0]->tensor.deferred ? 0 : size_of(node);
}

static bool is_chosen(const Growth *growth, Value value, int64_t cut)
{
    return growth->graph->nodes[value].kind != NODE_CONSTANT &&
           growth->members[group_of(growth, value)].growth <= cut;
}

/* Groups that are evaluated at once. All their results fit in the room that folds have left, unless
 * there is just one group, so timing never decides what is folded. */
typedef struct Wave {
    const Growth *growth;
    LIST(Value) firsts;
    uint64_t room;
    _Atomic(uint64_t) bytes;
} Wave;

static void evaluate_groups(Worker *worker, void *context, Region region)
{
    Wave *wave = context;
    const Member *members = wave->growth->members;
    ScratchMark mark = scratch_mark(worker);
    uint64_t bytes = 0;
    for (size_t group = region.begin; group < region.end; group++) {
        for (Value next = wave->firsts.at[group]; next && bytes < wave->room;
             next = members[next - 1].next) {
            bytes += evaluate(worker, wave->growth, next - 1);
            scratch_reset(worker, mark);
        }
    }
    wave->bytes += bytes;
}

static void evaluate_wave(Wave *wave, uint64_t size)
{
    Driver *driver = wave->growth->driver;
    size_t count = wave->firsts.count;
    for_each_region(wave->growth->worker, count, 1 + count * WORTH_A_THREAD / (size + 1),
                    evaluate_groups, wave);
    driver->folded_bytes += atomic_exchange(&wave->bytes, 0);
    wave->room = room_to_fold(driver);
    wave->firsts.count = 0;
}

static void evaluate_chosen(const Growth *growth, int64_t cut)
{
    Member *members = growth->members;
    for (uint32_t index = growth->values.count; index-- > 0;) {
        Value value = growth->values.at[index];
        if (is_chosen(growth, value, cut)) {
            members[value].next = members[group_of(growth, value)].first;
            members[group_of(growth, value)].first = value + 1;
        }
    }
    Wave wave = {growth, .room = room_to_fold(growth->driver)};
    uint64_t total = 0;
    for (uint32_t index = 0; index < growth->values.count; index++) {
        Value first = members[growth->values.at[index]].first;
        uint64_t size = 0;
        for (Value next = first; next; next = members[next - 1].next)
            size += size_of(&growth->graph->nodes[next - 1]);
        if (first && total + size > wave.room) {
            evaluate_wave(&wave, total);
            total = 0;
        }
        if (first)
            LIST_PUSH(growth->worker, wave.firsts, first);
        total += size;
    }
    evaluate_wave(&wave, total);
}

static bool replace(const Growth *growth, Value value)
{
    const Member *member = &growth->members[value];
    const Node *node = &growth->graph->nodes[value];
    if (!member->results || member->inner_uses == node->uses)
        return false;
    Builder builder = {.worker = growth->worker, .graph = growth->graph, .scope = node->scope};
    Value replacement = build_constant(&builder, member->results[0]);
    Rewrite rewrite = {PASS_FOLD, 1, &value, &replacement};
    return carry_out(growth->worker, growth->driver,
                     patch_new(&builder, &rewrite, &growth->worker->scratch));
}

/* The budget, plus some of what has been saved so far, or less what has been spent. */
static int64_t allowance_left(const Growth *growth)
{
    int64_t saved = (int64_t)growth->driver->input_bytes;
    for (Value value = 0; value < growth->graph->count; value++) {
        const Node *node = &growth->graph->nodes[value];
        if (node->uses > 0 && node->kind == NODE_CONSTANT)
            saved -= (int64_t)node->constant->tensor.size;
    }
    return growth->budget +
           (saved < CREDIT_BUDGETS * growth->budget ? saved : CREDIT_BUDGETS * growth->budget);
}

bool fold_growing(Worker *worker, Driver *driver)
{
    if (room_to_fold(driver) == 0)
        return false;
    const uint64_t most = (uint64_t)1 << 50, asked = driver->options->max_growth;
    Growth growth = {worker, driver, driver->graph, BLOCK(worker, Member, driver->graph->count),
                     .budget =
                         asked == 0 ? DEFAULT_BUDGET : (int64_t)(asked < most ? asked : most)};
    find_groups(&growth);
    growth.allowance = growth.values.count > 0 ? allowance_left(&growth) : 0;

    /* An evaluation may refuse, so the groups are measured again by what came of them. */
    ScratchMark mark = scratch_mark(worker);
    measure(&growth, false);
    evaluate_chosen(&growth, choose_cut(&growth));
    measure(&growth, true);
    int64_t cut = choose_cut(&growth);
    bool changed = false;
    for (uint32_t index = 0; index < growth.values.count; index++) {
        changed |= is_chosen(&growth, growth.values.at[index], cut) &&
                   replace(&growth, growth.values.at[index]);
        scratch_reset(worker, mark);
    }
    block_free(growth.members);
    return changed;
}
