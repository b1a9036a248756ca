/* PyTorch follows attention's Softmax with Where(IsNaN(p), 0, p), for rows that are masked whole.
 * Those two passes over the largest tensor of a layer can take a quarter of attention's time.
 *
 * Where the scores are provably finite, only the mask can make a NaN. A finite mask never does, and
 * the guard goes. One with -infinity does in rows that it alone decides, so those are found once
 * for all layers: they are left unmasked, and zeroed in the smaller product with the values. */
#include <math.h>

#include "optimizer/graph/merge.h"
#include "optimizer/passes/bounds.h"
#include "optimizer/passes/building.h"
#include "optimizer/stages/stages.h"

/* product = MatMul(guarded = Where(IsNaN(softmax), 0, softmax = Softmax(masked)), values) */
typedef struct Guard {
    const Node *product, *guarded, *softmax, *masked;
} Guard;

static const Node *operand(const Graph *graph, const Node *node, uint32_t position)
{
    return &graph->nodes[node->operands[position]];
}

static bool is_number(const Node *node, double number)
{
    const Constant *constant = node->type->constant;
    return constant && tensor_count(&constant->tensor) == 1 &&
           tensor_double_at(&constant->tensor, 0) == number;
}

static bool is_call(const Node *node, const char *op, uint32_t scope)
{
    return node_is(node, op) && !node->call->stranded && node->scope == scope;
}

/* In a wider model the weights take nearly all of the time, and the proof would read them all. */
static bool is_narrow(const Type *heads)
{
    enum { WIDEST = 1024 };
    if (heads->rank < 2 || !dim_is_number(heads->dims[heads->rank - 1]))
        return false;
    Dim count = heads->rank > 3 ? heads->dims[heads->rank - 3] : dim_of(1);
    return (double)heads->dims[heads->rank - 1].number *
               (dim_is_number(count) ? (double)count.number : 1) <=
           WIDEST;
}

static bool find_guard(const Graph *graph, const Node *product, Guard *guard)
{
    uint32_t scope = product->scope;
    if (product->uses == 0 || product->operand_count != 2 || !is_call(product, "MatMul", scope))
        return false;
    const Node *guarded = operand(graph, product, 0);
    if (!is_call(guarded, "Where", scope) || guarded->type->dtype != DTYPE_FLOAT)
        return false;
    const Node *test = operand(graph, guarded, 0), *softmax = operand(graph, guarded, 2);
    if (!is_call(test, "IsNaN", scope) || !is_call(softmax, "Softmax", scope) ||
        operand(graph, test, 0) != softmax || !is_number(operand(graph, guarded, 1), 0) ||
        softmax->type->rank < 2 || guarded->type != softmax->type || !is_narrow(product->type))
        return false;
    *guard = (Guard){product, guarded, softmax, operand(graph, softmax, 0)};
    return true;
}

static Value build_cast(Builder *builder, Value value, Dtype dtype)
{
    return build_with_int(builder, "Cast", &value, 1, "to", dtype);
}

/* The product, with `mask` = Where(allowed, 0, -infinity) as operand `side` of the sum. */
static Value build_with_live_rows(Builder *builder, const Guard *guard, uint32_t side)
{
    const Node *mask = operand(builder->graph, guard->masked, side);
    Value allowed = mask->operands[0];
    Value counted[] = {build_cast(builder, allowed, DTYPE_FLOAT),
                       build_ints(builder, &(int64_t){-1}, 1)};
    Value count = build_op(builder, "ReduceSum", counted, 2, NULL, 0);
    Value live = build_cast(builder, count, DTYPE_BOOL);
    Value dead = build_op(builder, "Not", &live, 1, NULL, 0);
    Value opened[] = {build_op(builder, "Or", (Value[]){allowed, dead}, 2, NULL, 0),
                      mask->operands[1], mask->operands[2]};
    Value terms[2] = {guard->masked->operands[0], guard->masked->operands[1]};
    terms[side] = build_call(builder, mask->call, opened, 3);
    Value masked = build_call(builder, guard->masked->call, terms, 2);
    Value factors[] = {build_call(builder, guard->softmax->call, &masked, 1),
                       guard->product->operands[1]};
    Value rows[] = {build_call(builder, guard->product->call, factors, 2),
                    build_cast(builder, live, DTYPE_FLOAT)};
    return build_op(builder, "Mul", rows, 2, NULL, 0);
}

/* That costs six nodes for all layers and saves one in each, so the mask must be shared. */
static bool has_infinite_mask(const Graph *graph, const float *bounds, const Guard *guard,
                              uint32_t side)
{
    const Node *mask = operand(graph, guard->masked, side), *softmax = guard->softmax;
    int64_t axis = call_int(softmax->call, "axis");
    return is_call(mask, "Where", softmax->scope) && mask->uses > 1 &&
           bounds[guard->masked->operands[!side]] < INFINITY &&
           is_number(operand(graph, mask, 1), 0) && is_number(operand(graph, mask, 2), -INFINITY) &&
           operand(graph, mask, 0)->type->rank > 0 && softmax->uses == 2 &&
           guard->guarded->uses == 1 && (axis == -1 || axis == softmax->type->rank - 1) &&
           operand(graph, guard->product, 1)->type->rank >= 2;
}

/* What replaces the product, or REFUSED. */
static Value build_unguarded(Builder *builder, const float *bounds, const Guard *guard)
{
    if (bounds[guard->softmax->operands[0]] < INFINITY) {
        Value factors[] = {guard->guarded->operands[2], guard->product->operands[1]};
        return build_call(builder, guard->product->call, factors, 2);
    }
    for (uint32_t side = 0; side < 2 && is_call(guard->masked, "Add", builder->scope); side++)
        if (has_infinite_mask(builder->graph, bounds, guard, side))
            return build_with_live_rows(builder, guard, side);
    return REFUSED;
}

/* The patches for all guards that can go, in order, in the `passing` arena. A trial that does not
 * read the weights ends with the first. */
static Patch *propose_patches(Worker *worker, const Graph *graph, bool reads_weights)
{
    FloatBounds bounds = bounds_start(worker, graph, reads_weights);
    Patch *patches = NULL, **tail = &patches;
    for (Value root = 0; root < graph->count && (reads_weights || !patches); root++) {
        Guard guard;
        if (!find_guard(graph, &graph->nodes[root], &guard))
            continue;
        bounds_extend(worker, graph, &bounds, root);
        ScratchMark mark = scratch_mark(worker);
        Builder builder = {.worker = worker, .graph = graph, .scope = guard.product->scope};
        Value replacement = build_unguarded(&builder, bounds.at, &guard);
        if (replacement != REFUSED) {
            Rewrite rewrite = {PASS_NAN_GUARDS, 1, &root, &replacement};
            *tail = patch_new(&builder, &rewrite, &worker->passing);
            tail = &(*tail)->next;
        }
        scratch_reset(worker, mark);
    }
    bounds_free(&bounds);
    return patches;
}

bool has_nan_guards(const Driver *driver)
{
    const Graph *graph = driver->graph;
    for (Value value = 0; driver->rules[PASS_NAN_GUARDS].enabled && value < graph->count; value++)
        if (find_guard(graph, &graph->nodes[value], &(Guard){0}))
            return true;
    return false;
}

static bool drop_nan_guards(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    bool is_worth_reading = propose_patches(worker, graph, false) != NULL;
    const Patch *patches = is_worth_reading ? propose_patches(worker, graph, true) : NULL;
    for (const Patch *patch = patches; patch; patch = patch->next)
        carry_out(worker, driver, patch);
    passing_reset(worker);
    if (patches)
        graph_merge(worker, graph);
    return patches != NULL;
}

static bool drop_any_nan_guards(Worker *worker, Driver *driver)
{
    return has_nan_guards(driver) && drop_nan_guards(worker, driver);
}

void simplify_and_unguard(Worker *worker, Driver *driver)
{
    driver->waiting_pass = may_fuse_attention(driver) ? NULL : drop_any_nan_guards;
    simplify(worker, driver);
}

void unguard(Worker *worker, Driver *driver)
{
    if (!drop_nan_guards(worker, driver))
        return;
    simplify(worker, driver);
    run_fusions(worker, driver);
}
