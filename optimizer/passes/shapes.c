/* Rebuilding a symbolic scalar or vector from the values around it.
 *
 * The cost of a value is the size of the tree of shape arithmetic beneath it. A rebuild must lower
 * that cost, so rebuilding ends, and must free as many nodes as it adds, so no model grows. Only a
 * bounded part of the graph is looked at. */
#include "optimizer/passes/building.h"

enum {
    MOST_SOURCES = 96,
    MOST_INPUTS = 48, /* of those sources */
    MOST_DEPTH = 12,
    NODE_COST = 16,
    NO_WAY = 1 << 24,
};

/* A value that exists, with the dims that can be read from it. */
typedef struct Source {
    Value value;
    bool is_tensor; /* the dims are its shape, not its elements */
    int32_t rank;   /* of what holds the dims */
    const Dim *dims;
    uint32_t count, cost;
    uint32_t freed; /* uses that go away with the root */
    bool kept;      /* the new value reads it */
} Source;

typedef struct Stock {
    Builder *builder;
    Source sources[MOST_SOURCES];
    uint32_t count;
    bool shape_slices; /* Shape has `start` and `end` */
} Stock;

static bool is_arithmetic(const Type *type)
{
    return type->is_symbolic && !type->constant;
}

static Source *source_of(Stock *stock, Value value, bool is_tensor)
{
    for (Source *source = stock->sources; source < stock->sources + stock->count; source++)
        if (source->value == value && source->is_tensor == is_tensor)
            return source;
    return NULL;
}

/* What reading a tensor's shape costs beyond the Shape node: an inner value is kept from other
 * rules, or even computed for nothing else. */
static uint32_t shape_surcharge(const Node *tensor)
{
    return tensor->kind == NODE_PARAMETER ? 0 : tensor->uses == 1 ? 2 * NODE_COST + 1 : 1;
}

static void add_tensor(Stock *stock, Value value)
{
    const Node *node = builder_node(stock->builder, value);
    if (node->type->rank > 0 && stock->count < MOST_SOURCES && !source_of(stock, value, true))
        stock->sources[stock->count++] = (Source){value,
                                                  true,
                                                  1,
                                                  node->type->dims,
                                                  (uint32_t)node->type->rank,
                                                  NODE_COST + shape_surcharge(node)};
}

static void add_inputs(Stock *stock)
{
    const Graph *graph = stock->builder->graph;
    const Scope *scope = &graph->scopes[graph->scopes[stock->builder->scope].root];
    for (uint32_t at = 0; at < scope->record->input_count && at < MOST_INPUTS; at++)
        if (scope->parameters[at] != NO_VALUE)
            add_tensor(stock, scope->parameters[at]);
}

/* Adds the arithmetic beneath `value`, and `value` last. Returns its cost. */
static uint32_t add_arithmetic(Stock *stock, Value value, uint32_t depth)
{
    const Node *node = builder_node(stock->builder, value);
    const Source *known = source_of(stock, value, false);
    if (known)
        return known->cost;
    uint32_t cost = node->kind == NODE_CALL ? NODE_COST : 0;
    if (depth == MOST_DEPTH || node->operand_count > MAX_RANK)
        return NO_WAY;
    for (uint32_t at = 0; at < node->operand_count && node->kind != NODE_PARAMETER; at++) {
        Value operand = node->operands[at];
        const Node *below = operand == NO_VALUE ? NULL : builder_node(stock->builder, operand);
        if (!below || below->kind == NODE_CONSTANT)
            continue;
        if (node_is(node, "Shape") || node_is(node, "Size")) {
            add_tensor(stock, operand);
            cost += shape_surcharge(below);
        } else if (below->type->elements || node->kind == NODE_OUTPUT) {
            cost += add_arithmetic(stock, operand, depth + 1);
        }
        cost = cost < NO_WAY ? cost : NO_WAY;
    }
    const Type *type = node->type;
    bool usable = is_arithmetic(type) && type->dtype == DTYPE_INT64 && type->rank <= 1;
    if (stock->count == MOST_SOURCES)
        return NO_WAY;
    stock->sources[stock->count++] =
        (Source){value, false, type->rank, type->elements, usable ? type->element_count : 0, cost};
    return cost;
}

/* A way to get a run of dims: `scale * (source's run, times or plus other's) + shift`. */
typedef struct Way {
    uint32_t cost, length;
    Source *source, *other; /* no source for numbers */
    uint32_t start, other_start;
    const char *joined_by;
    int64_t scale, shift;
} Way;

static uint32_t run_cost(const Stock *stock, const Source *source, uint32_t length, int32_t rank)
{
    bool is_whole = length == source->count || (source->is_tensor && stock->shape_slices);
    return source->cost + (is_whole && source->rank == rank ? 0 : NODE_COST);
}

static void consider(Way *best, Way way)
{
    way.cost += NODE_COST * ((way.scale != 1) + (way.shift != 0) + (way.other != NULL));
    if (way.cost < best->cost)
        *best = way;
}

static Way way_by_reading(Stock *stock, const Dim *dims, uint32_t length, int32_t rank)
{
    Way best = {NO_WAY};
    for (Source *source = stock->sources; source < stock->sources + stock->count; source++)
        for (uint32_t start = 0; start + length <= source->count; start++)
            if (memcmp(source->dims + start, dims, length * sizeof *dims) == 0)
                consider(&best, (Way){run_cost(stock, source, length, rank), length, source,
                                      .start = start, .scale = 1});
    return best;
}

/* False if no dim in stock gives `dim` when it is added to `given`, or else multiplied by it. */
static bool may_complete(const Stock *stock, Dim dim, Dim given, bool adds)
{
    uint64_t whole = dim_sample(dim), part = dim_sample(given);
    for (const Source *source = stock->sources; source < stock->sources + stock->count; source++)
        for (uint32_t at = 0; at < source->count; at++) {
            uint64_t rest = dim_sample(source->dims[at]);
            if ((adds ? part + rest : part * rest) == whole)
                return true;
        }
    return false;
}

/* Considers getting `dim` from the one element that `way` reads. */
static void consider_arithmetic(Stock *stock, Way *best, Way way, Dim dim, int32_t rank)
{
    Worker *worker = stock->builder->worker;
    Dim given = way.source->dims[way.start];
    Dim scale = dim_exact_div(worker, (Dim){0, dim.terms}, (Dim){0, given.terms});
    Dim shift = dim_is_number(scale) ? dim_sub(worker, dim, dim_mul(worker, scale, given)) : scale;
    if (dim_is_number(shift)) {
        way.scale = scale.number;
        way.shift = shift.number;
        consider(best, way);
        return;
    }
    for (int adds = 0; adds < 2; adds++) {
        if (!may_complete(stock, dim, given, adds))
            continue;
        Dim wanted = (adds ? dim_sub : dim_exact_div)(worker, dim, given);
        Way rest = way_by_reading(stock, &wanted, 1, rank);
        consider(best, (Way){way.cost + rest.cost, 1, way.source, rest.source, way.start,
                             rest.start, adds ? "Add" : "Mul", .scale = 1});
    }
}

static Way way_for_run(Stock *stock, const Dim *dims, uint32_t length, int32_t rank)
{
    uint32_t numbers = 0;
    while (numbers < length && dim_is_number(dims[numbers]))
        numbers++;
    if (numbers == length)
        return (Way){0, length};
    Way best = way_by_reading(stock, dims, length, rank);
    for (Source *source = stock->sources; length == 1 && source < stock->sources + stock->count;
         source++) {
        uint32_t cost = run_cost(stock, source, 1, rank);
        for (uint32_t at = 0; at < source->count && cost + NODE_COST < best.cost; at++)
            if (!dim_is_number(source->dims[at]))
                consider_arithmetic(stock, &best, (Way){cost, 1, source, .start = at}, *dims, rank);
    }
    return best;
}

/* A value beneath the root that equals the new one, if there is one; else the new one. */
static Value reused(Stock *stock, Value value)
{
    if (value == REFUSED)
        return value;
    const Type *type = builder_type(stock->builder, value);
    for (Source *source = stock->sources; source < stock->sources + stock->count; source++) {
        if (!source->is_tensor && builder_type(stock->builder, source->value) == type) {
            source->kept = true;
            stock->builder->count -= value == FIRST_DRAFT + stock->builder->count - 1;
            return source->value;
        }
    }
    return value;
}

static Value build_gathered(Stock *stock, Value vector, Value indices)
{
    return reused(stock,
                  build_op(stock->builder, "Gather", (Value[]){vector, indices}, 2, NULL, 0));
}

static Value build_whole(Stock *stock, Source *source)
{
    source->kept = true;
    return source->is_tensor
               ? reused(stock, build_op(stock->builder, "Shape", &source->value, 1, NULL, 0))
               : source->value;
}

static Value build_run(Stock *stock, Source *source, int64_t start, uint32_t length, int32_t rank)
{
    Builder *builder = stock->builder;
    int64_t end = start + length;
    if (source->is_tensor && stock->shape_slices && rank == 1 && length < source->count) {
        Attribute range[] = {{STR("start"), ATTRIBUTE_INT, 1, .ints = &start},
                             {STR("end"), ATTRIBUTE_INT, 1, .ints = &end}};
        return reused(stock, build_op(builder, "Shape", &source->value, 1, range, 2));
    }
    Value whole = build_whole(stock, source);
    if (length == source->count && rank == source->rank)
        return whole;
    Value first = build_ints(builder, &start, 1);
    if (source->rank == 0)
        return reused(stock, build_op(builder, "Unsqueeze", (Value[]){whole, first}, 2, NULL, 0));
    if (rank == 0)
        return build_gathered(
            stock, whole,
            build_constant(builder, constant_of_int(builder->worker, DTYPE_INT64, start)));
    Value operands[] = {whole, first, build_ints(builder, &end, 1)};
    return reused(stock, build_op(builder, "Slice", operands, 3, NULL, 0));
}

static Value build_arithmetic(Stock *stock, const char *name, Value left, Value right)
{
    return reused(stock, build_op(stock->builder, name, (Value[]){left, right}, 2, NULL, 0));
}

static Value build_way(Stock *stock, const Way *way, const Dim *dims, int32_t rank)
{
    Builder *builder = stock->builder;
    if (!way->source) {
        int64_t numbers[MAX_RANK];
        for (uint32_t at = 0; at < way->length; at++)
            numbers[at] = dims[at].number;
        return build_ints(builder, numbers, way->length);
    }
    Value value = build_run(stock, way->source, way->start, way->length, rank);
    if (way->other)
        return build_arithmetic(stock, way->joined_by, value,
                                build_run(stock, way->other, way->other_start, 1, rank));
    const int64_t numbers[] = {way->scale, way->shift};
    for (int step = 0; step < 2; step++)
        if (numbers[step] != (step ? 0 : 1))
            value = build_arithmetic(
                stock, step ? "Add" : "Mul", value,
                build_constant(builder,
                               constant_of_int(builder->worker, DTYPE_INT64, numbers[step])));
    return value;
}

/* The cheapest source that has every one of the dims, with their places in it. */
static Source *source_of_all(Stock *stock, const Dim *dims, uint32_t count, int64_t *places)
{
    Source *best = NULL;
    for (Source *source = stock->sources; source < stock->sources + stock->count; source++) {
        int64_t found[MAX_RANK];
        uint32_t done = 0;
        for (uint32_t at = 0; source->rank == 1 && done < count && at < source->count; at++) {
            if (dim_equal(source->dims[at], dims[done])) {
                found[done++] = at;
                at = UINT32_MAX; /* the search for the next one starts over */
            }
        }
        if (done == count && (!best || source->cost < best->cost)) {
            best = source;
            memcpy(places, found, count * sizeof *found);
        }
    }
    return best;
}

/* Cuts the vector into the runs that are cheapest together, and builds it if that beats `cost`. */
static Value build_cheaper(Stock *stock, const Type *type, uint32_t cost)
{
    const Dim *dims = type->elements;
    uint32_t count = type->element_count;
    Way ways[MAX_RANK + 1];       /* the first run of the best cut from each place on */
    uint32_t costs[MAX_RANK + 1]; /* of that cut, with its Concat */
    costs[count] = NODE_COST;
    for (uint32_t start = count; start-- > 0;) {
        costs[start] = NO_WAY;
        for (uint32_t length = count - start; length > 0; length--) {
            Way way = way_for_run(stock, dims + start, length, type->rank);
            uint32_t total = way.cost + (length == count ? 0 : costs[start + length]);
            if (total < costs[start]) {
                costs[start] = total;
                ways[start] = way;
            }
        }
    }
    int64_t places[MAX_RANK];
    Source *all = count > 1 ? source_of_all(stock, dims, count, places) : NULL;
    if (all && all->cost + NODE_COST < costs[0] && all->cost + NODE_COST < cost) {
        Value whole = build_whole(stock, all);
        return build_gathered(stock, whole, build_ints(stock->builder, places, count));
    }
    if (costs[0] >= cost)
        return REFUSED;
    Value runs[MAX_RANK];
    uint32_t run_count = 0;
    for (uint32_t start = 0; start < count; start += ways[start].length)
        runs[run_count++] = build_way(stock, &ways[start], dims + start, type->rank);
    return run_count == 1 ? runs[0]
                          : build_with_int(stock->builder, "Concat", runs, run_count, "axis", 0);
}

/* How many nodes die with `node`, itself included. Readers come later in the stock than what they
 * read, so one pass backwards finds them all. */
static uint32_t dying_nodes(Stock *stock, const Node *node)
{
    uint32_t dying = 0;
    for (uint32_t next = stock->count; node;) {
        dying += node->kind == NODE_CALL;
        for (uint32_t at = 0; at < node->operand_count; at++) {
            Source *below = source_of(stock, node->operands[at], false);
            below = below ? below : source_of(stock, node->operands[at], true);
            if (below)
                below->freed++;
        }
        for (node = NULL; !node && next > 0;) {
            const Source *source = &stock->sources[--next];
            const Node *candidate = builder_node(stock->builder, source->value);
            if (!source->kept && source->freed > 0 && source->freed == candidate->uses)
                node = candidate;
        }
    }
    return dying;
}

/* Computes the root anew, if that costs less. */
static Datum rebuild_shape(Builder *builder, const Argument *arguments)
{
    const Type *type = arguments[0].type;
    if (!is_arithmetic(type) || type->dtype != DTYPE_INT64 || type->rank > 1)
        return UNDEFINED;
    Stock *stock = SCRATCH(builder->worker, Stock, 1);
    stock->builder = builder;
    stock->shape_slices = arguments[0].call->opset >= 15;
    add_inputs(stock);
    uint32_t cost = add_arithmetic(stock, arguments[0].value, 0);
    if (stock->count > 0 && stock->sources[stock->count - 1].value == arguments[0].value)
        stock->count--;
    uint32_t first = builder->count;
    /* Arithmetic that is too deep to weigh is rebuilt where it ends, rather than link by link. */
    const Node *reader = graph_last_reader(builder->graph, arguments[0].value);
    bool is_link = cost == NO_WAY && reader && reader->type->is_symbolic;
    Value value = is_link ? REFUSED : build_cheaper(stock, type, cost);
    bool pays =
        value != REFUSED && drafted_nodes(builder, first) <= dying_nodes(stock, arguments[0].node);
    /* A part that was reused may cost more than the plan had for it. */
    pays = pays && add_arithmetic(stock, value, 0) < cost;
    return pays ? datum_value(value) : UNDEFINED;
}

const Helper shapes_helpers[] = {{"rebuild_shape", rebuild_shape, {AS_CALL}}, {0}};
