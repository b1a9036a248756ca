/* Each lane of the root is written as a sum of products of a lane of some data and a lane of some
 * table. It is a rotation if those sums have the right form, and the lanes of the tables that must
 * be equal provably are. */
#include "optimizer/passes/attention/rotation.h"

#include <math.h>

#include "optimizer/passes/attention/lanes.h"

typedef struct Lane {
    Tail tail;
    int32_t index;
} Lane;

typedef struct Term {
    Lane data, table; /* the table's value is NO_VALUE if the data stands alone */
    double factor;
} Term;

typedef struct Sum {
    Term terms[2];
    bool has_two;
} Sum;

enum { MOST_RUNS = 16, MOST_TABLES = 4 };

/* A value that is consecutive lanes of the data. */
typedef struct Run {
    Tail tail;
    Lane first;
} Run;

typedef struct Reading {
    Tracer tracer; /* first, so that a `Trace` finds the rest */
    Tail root;
    Run runs[MOST_RUNS];
    uint32_t run_count;
    Tail tables[MOST_TABLES];
    const Mark *marks[MOST_TABLES];
} Reading;

static bool same_tail(Tail a, Tail b)
{
    return a.value == b.value && a.rank == b.rank;
}

static bool is_lane(Lane lane, Lane first, int32_t offset)
{
    return same_tail(lane.tail, first.tail) && lane.index == first.index + offset;
}

static const void *trace_data(Tracer *tracer, Tail tail);

/* The lanes of one operand of an elementwise op, as its result has them. */
static Term *operand_terms(Tracer *tracer, Value operand, Tail result)
{
    const int32_t *lanes = lanes_broadcast(tracer->builder, operand, result);
    const Term *own = lanes ? trace_data(tracer, (Tail){operand, result.rank}) : NULL;
    int32_t count = lane_count(tracer->builder, result);
    Term *terms = own ? SCRATCH(tracer->builder->worker, Term, count) : NULL;
    for (int32_t lane = 0; terms && lane < count; lane++)
        terms[lane] = own[lanes[lane]];
    return terms;
}

/* If the node only changes the signs of some lanes. */
static const Term *signed_terms(Tracer *tracer, Tail tail)
{
    Builder *builder = tracer->builder;
    const Node *negation = local_op(builder, tail.value, "Neg");
    const Node *node = negation ? negation : local_op(builder, tail.value, "Mul");
    int32_t count = lane_count(builder, tail);
    for (uint32_t side = 0; node && side < node->operand_count && tracer->steps < 128; side++) {
        const double *signs =
            negation ? NULL : lanes_of_constant(builder, node->operands[!side], tail);
        bool holds = negation || signs;
        for (int32_t lane = 0; signs && lane < count; lane++)
            holds &= fabs(signs[lane]) == 1;
        Term *terms = holds ? operand_terms(tracer, node->operands[side], tail) : NULL;
        for (int32_t lane = 0; terms && lane < count; lane++)
            terms[lane].factor *= signs ? signs[lane] : -1;
        if (terms)
            return terms;
    }
    return NULL;
}

static void note_run(Reading *reading, Tail tail, const Term *terms)
{
    for (int32_t lane = lane_count(reading->tracer.builder, tail); lane-- > 0;)
        if (terms[lane].factor != 1 || !is_lane(terms[lane].data, terms[0].data, lane))
            return;
    if (reading->run_count < MOST_RUNS)
        reading->runs[reading->run_count++] = (Run){tail, terms[0].data};
}

static const void *trace_data(Tracer *tracer, Tail tail)
{
    const Term *found = lanes_moved(tracer, tail, trace_data, sizeof(Term), NULL);
    found = found ? found : signed_terms(tracer, tail);
    if (found) {
        note_run((Reading *)tracer, tail, found);
        return found;
    }
    int32_t count = lane_count(tracer->builder, tail);
    Term *terms = SCRATCH(tracer->builder->worker, Term, count);
    for (int32_t lane = 0; lane < count; lane++)
        terms[lane] = (Term){{tail, lane}, {{NO_VALUE}}, 1};
    return terms;
}

/* Whether it comes from constants or from angles, by way of first operands. */
static bool looks_like_table(const Builder *builder, Value value)
{
    for (int depth = 0; depth < 12; depth++) {
        const Node *node = builder_node(builder, value);
        if (node_constant(node) || node_is(node, "Cos") || node_is(node, "Sin"))
            return true;
        node = node_producer(builder, node);
        if (!node || node_input(node, 0) == NO_VALUE ||
            !(call_has(node->call, OP_MOVES | OP_RESHAPES) || node_is(node, "Cast") ||
              node_is(node, "Neg") || node_is(node, "Mul")))
            return false;
        bool is_scaled = node_is(node, "Mul") && node->operand_count == 2 &&
                         node_constant(builder_node(builder, node->operands[0]));
        value = node->operands[is_scaled];
    }
    return false;
}

static const void *trace_products(Tracer *tracer, Tail tail)
{
    Builder *builder = tracer->builder;
    const Node *node = local_op(builder, tail.value, "Mul");
    if (!node)
        return lanes_moved(tracer, tail, trace_products, sizeof(Term), NULL);
    Tail root = ((Reading *)tracer)->root;
    uint32_t side = !same_front(builder, (Tail){node->operands[0], tail.rank}, root) ||
                    (same_front(builder, (Tail){node->operands[1], tail.rank}, root) &&
                     looks_like_table(builder, node->operands[0]) &&
                     !looks_like_table(builder, node->operands[1]));
    Tail table = {node->operands[!side], tail.rank};
    const int32_t *lanes = lanes_broadcast(builder, table.value, tail);
    Term *terms = lanes ? operand_terms(tracer, node->operands[side], tail) : NULL;
    for (int32_t lane = terms ? lane_count(builder, tail) : 0; lane-- > 0;)
        terms[lane].table = (Lane){table, lanes[lane]};
    return terms;
}

static bool add_products(Tracer *tracer, Tail tail, Sum *sums)
{
    Builder *builder = tracer->builder;
    const Node *difference = local_op(builder, tail.value, "Sub");
    const Node *node = difference ? difference : local_op(builder, tail.value, "Add");
    for (uint32_t side = 0; node && side < 2; side++) {
        const int32_t *lanes = lanes_broadcast(builder, node->operands[side], tail);
        const Term *terms =
            lanes ? trace_products(tracer, (Tail){node->operands[side], tail.rank}) : NULL;
        if (!terms)
            return false;
        for (int32_t lane = lane_count(builder, tail); lane-- > 0;) {
            sums[lane].terms[side] = terms[lanes[lane]];
            sums[lane].terms[side].factor *= side == 1 && difference ? -1 : 1;
            sums[lane].has_two = true;
        }
    }
    return node;
}

static const void *trace_sums(Tracer *tracer, Tail tail)
{
    const Sum *moved = lanes_moved(tracer, tail, trace_sums, sizeof(Sum), NULL);
    if (moved)
        return moved;
    int32_t count = lane_count(tracer->builder, tail);
    Sum *sums = SCRATCH(tracer->builder->worker, Sum, count);
    if (add_products(tracer, tail, sums))
        return sums;
    const Term *terms = trace_data(tracer, tail);
    for (int32_t lane = 0; lane < count; lane++)
        sums[lane] = (Sum){{terms[lane]}};
    return sums;
}

static bool mark_of(Reading *reading, const Term *term, Mark *mark)
{
    for (uint32_t at = 0; at < MOST_TABLES; at++) {
        if (!reading->marks[at]) {
            reading->tables[at] = term->table.tail;
            reading->marks[at] = lanes_marked(reading->tracer.builder, term->table.tail);
        }
        if (reading->marks[at] && same_tail(reading->tables[at], term->table.tail)) {
            *mark = reading->marks[at][term->table.index];
            mark->factor *= term->factor;
            return true;
        }
    }
    return false;
}

static bool tables_agree(Reading *reading, const Term *a, const Term *b, double sign)
{
    if (is_lane(a->table, b->table, 0))
        return a->factor == sign * b->factor;
    Mark first, second;
    return mark_of(reading, a, &first) && mark_of(reading, b, &second) && first.id == second.id &&
           first.factor == sign * second.factor;
}

/* The rotation as the lanes show it. */
typedef struct Form {
    const Sum *sums;
    int32_t count, pairs;
    Lane first;                    /* of the data */
    int64_t *inputs;               /* the lane of the data that each lane of the input is */
    bool is_shuffled;              /* those do not follow each other */
    const Term **cosines, **sines; /* one of each for a pair */
} Form;

/* Puts the term of `sum` that reads lane `own` first, and the one that reads `other` second. */
static bool split_sum(const Form *form, int32_t own, int32_t other, const Term **terms)
{
    const Sum *sum = &form->sums[own];
    Lane start = {form->first.tail};
    int side = !is_lane(sum->terms[0].data, start, (int32_t)form->inputs[own]);
    terms[0] = &sum->terms[side];
    terms[1] = &sum->terms[!side];
    return is_lane(terms[0]->data, start, (int32_t)form->inputs[own]) &&
           is_lane(terms[1]->data, start, (int32_t)form->inputs[other]);
}

static bool pairs_turn(Reading *reading, Form *form, bool interleaved)
{
    for (int32_t pair = 0; pair < form->pairs; pair++) {
        int32_t a = interleaved ? 2 * pair : pair, b = a + (interleaved ? 1 : form->pairs);
        const Term *of_a[2], *of_b[2];
        if (!split_sum(form, a, b, of_a) || !split_sum(form, b, a, of_b) ||
            !tables_agree(reading, of_a[0], of_b[0], 1) ||
            !tables_agree(reading, of_a[1], of_b[1], -1))
            return false;
        form->cosines[pair] = of_a[0];
        form->sines[pair] = of_b[1];
        if (!same_tail(of_a[0]->table.tail, form->cosines[0]->table.tail) ||
            !same_tail(of_b[1]->table.tail, form->sines[0]->table.tail))
            return false;
    }
    return true;
}

/* Whether the result is in halves, for pairs that lie elsewhere in the data. */
static bool shuffled_pairs_turn(Reading *reading, Form *form)
{
    form->is_shuffled = true;
    for (int side = 0; side < 2; side++) {
        for (int32_t pair = 0; pair < form->pairs; pair++) {
            form->inputs[pair] = form->sums[pair].terms[side].data.index;
            form->inputs[pair + form->pairs] = form->sums[pair].terms[!side].data.index;
        }
        if (pairs_turn(reading, form, false))
            return true;
    }
    return false;
}

static bool read_form(Reading *reading, Form *form, Rotation *rotation)
{
    Builder *builder = reading->tracer.builder;
    *form = (Form){.count = lane_count(builder, reading->root)};
    if (form->count < 2)
        return false;
    const Sum *sums = form->sums = trace_sums(&reading->tracer, reading->root);
    int32_t turned = 0;
    while (turned < form->count && sums[turned].has_two)
        turned++;
    if (turned == 0 || turned % 2 != 0)
        return false;
    form->first = sums[0].terms[sums[0].terms[1].data.index < sums[0].terms[0].data.index].data;
    for (int32_t lane = turned; lane < form->count; lane++)
        if (sums[lane].has_two || sums[lane].terms[0].factor != 1 ||
            !is_lane(sums[lane].terms[0].data, form->first, lane))
            return false;
    form->pairs = turned / 2;
    form->cosines = SCRATCH(builder->worker, const Term *, form->pairs);
    form->sines = SCRATCH(builder->worker, const Term *, form->pairs);
    *rotation = (Rotation){.turned = turned, .width = form->count};
    form->inputs = SCRATCH(builder->worker, int64_t, form->count);
    for (int32_t lane = 0; lane < form->count; lane++)
        form->inputs[lane] = form->first.index + lane;
    if (!same_front(builder, form->first.tail, reading->root))
        return false;
    if (pairs_turn(reading, form, false))
        return true;
    rotation->interleaved = pairs_turn(reading, form, true);
    return rotation->interleaved || shuffled_pairs_turn(reading, form);
}

/* The front in three axes, and then all lanes. One of two axes has the 1 at `unit`. */
static Shape in_four_axes(const Builder *builder, Tail tail, int32_t front_rank, int32_t unit)
{
    const Type *type = builder_type(builder, tail.value);
    Shape shape = {4, {dim_of(1), dim_of(1), dim_of(1), dim_of(lane_count(builder, tail))}};
    for (int32_t back = 1; back <= front_rank && back + tail.rank <= type->rank; back++)
        shape.dims[back == 2 && front_rank == 2 ? 1 - unit : 3 - back] =
            dim_at(type, -back - tail.rank);
    return shape;
}

static Value build_lanes(Builder *builder, Value value, const int64_t *lanes, int32_t count)
{
    int64_t step = count > 1 ? lanes[1] - lanes[0] : 1;
    for (int32_t at = 1; at < count; at++)
        step = lanes[at] - lanes[at - 1] == step ? step : 0;
    if (value == REFUSED || (step == 1 && dim_is(dim_at(builder_type(builder, value), -1), count)))
        return value;
    if (step != 1) {
        Value operands[] = {value, build_ints(builder, lanes, (uint32_t)count)};
        return build_with_int(builder, "Gather", operands, 2, "axis",
                              builder_type(builder, value)->rank - 1);
    }
    return BUILD(builder, "Slice", value, build_ints(builder, lanes, 1),
                 build_ints(builder, &(int64_t){lanes[0] + count}, 1),
                 build_ints(builder, &(int64_t){builder_type(builder, value)->rank - 1}, 1));
}

/* `own` is the table's shape in four axes, and `wanted` has the batch and the length. */
static Value build_table(const Shaper *shaper, const Term *const *terms, int32_t count,
                         const Shape *own, int32_t length_axis, const Shape *wanted)
{
    Builder *builder = shaper->builder;
    Value table = terms[0]->table.tail.value;
    Dtype dtype = builder_type(builder, table)->dtype;
    int64_t *lanes = SCRATCH(builder->worker, int64_t, count), length = count;
    void *factors = SCRATCH(builder->worker, double, count);
    bool has_factors = false;
    for (int32_t pair = 0; pair < count; pair++) {
        lanes[pair] = terms[pair]->table.index;
        element_set_double(dtype, factors, (size_t)pair, terms[pair]->factor);
        has_factors |= terms[pair]->factor != 1;
    }
    table = build_shaped(shaper, table, SHAPE(own->dims[0], own->dims[length_axis], own->dims[3]));
    table = build_lanes(builder, table, lanes, count);
    Tensor signs = {dtype, 1, &length, factors, (size_t)count * dtype_size(dtype)};
    if (has_factors)
        table = BUILD(builder, "Mul", table,
                      build_constant(builder, constant_copy(builder->worker, &signs)));
    /* ONNX Runtime does not broadcast the tables. */
    return build_expanded(shaper, table,
                          SHAPE(wanted->dims[0], wanted->dims[length_axis], dim_of(1)));
}

/* A value that holds just the lanes of the input: one that is there if there is any. */
static Value build_input(Reading *reading, const Form *form, int32_t unit)
{
    Builder *builder = reading->tracer.builder;
    if (!form->is_shuffled && lane_count(builder, form->first.tail) == form->count)
        return form->first.tail.value;
    for (const Run *run = reading->runs; run < reading->runs + reading->run_count; run++)
        if (!form->is_shuffled && is_lane(run->first, form->first, 0) &&
            lane_count(builder, run->tail) == form->count &&
            same_front(builder, run->tail, reading->root))
            return run->tail.value;
    int32_t front_rank = builder_type(builder, reading->root.value)->rank - reading->root.rank;
    Shape shape = in_four_axes(builder, form->first.tail, front_rank, unit);
    Shaper shaper = {builder, {NO_VALUE, NO_VALUE}};
    return build_lanes(builder, build_shaped(&shaper, form->first.tail.value, &shape), form->inputs,
                       form->count);
}

/* The heads are an axis along which the tables do not vary. */
static bool build_parts(Reading *reading, const Form *form, Rotation *rotation)
{
    Builder *builder = reading->tracer.builder;
    int32_t front_rank = builder_type(builder, reading->root.value)->rank - reading->root.rank;
    for (int32_t turn = 0; turn < 3; turn++) {
        int32_t unit = turn == 2, head_axis = turn == 1 ? 2 : 1;
        Shape shape = in_four_axes(builder, reading->root, front_rank, unit);
        Shape cosines = in_four_axes(builder, form->cosines[0]->table.tail, front_rank, unit);
        Shape sines = in_four_axes(builder, form->sines[0]->table.tail, front_rank, unit);
        Dim heads = shape.dims[head_axis];
        if (!dim_is(cosines.dims[head_axis], 1) || !dim_is(sines.dims[head_axis], 1) ||
            (head_axis == 2 && !dim_is_number(heads)) ||
            dim_is(dims_count(builder->worker, shape.dims, 3), 0))
            continue;
        Shaper shaper = {builder, {form->first.tail.value, NO_VALUE}};
        Shape packed = {3, {shape.dims[0], shape.dims[1], dim_of(heads.number * form->count)}};
        rotation->heads = dim_is_number(heads) ? heads.number : 0;
        rotation->input = build_shaped(&shaper, build_input(reading, form, unit),
                                       head_axis == 1 ? &shape : &packed);
        rotation->cosines =
            build_table(&shaper, form->cosines, form->pairs, &cosines, 3 - head_axis, &shape);
        rotation->sines =
            build_table(&shaper, form->sines, form->pairs, &sines, 3 - head_axis, &shape);
        return rotation->input != REFUSED && rotation->cosines != REFUSED &&
               rotation->sines != REFUSED;
    }
    return false;
}

/* A head is the last axis, or the last two where pairs or halves have an axis of their own. */
static bool read_whole(Builder *builder, Value root, Rotation *rotation)
{
    const Type *type = builder_type(builder, root);
    bool has_pairs = dim_is(dim_at(type, -1), 2);
    for (int32_t turn = 0; turn < 2 && dtype_is_float(type->dtype); turn++) {
        int32_t tail_rank = 1 + (turn != has_pairs);
        Reading reading = {{builder}, {root, tail_rank}};
        Form form;
        if (type->rank > tail_rank && type->rank <= tail_rank + 3 &&
            (tail_rank == 1 || has_pairs || dim_is(dim_at(type, -2), 2)) &&
            read_form(&reading, &form, rotation) && build_parts(&reading, &form, rotation))
            return true;
    }
    return false;
}

bool rotation_read(Builder *builder, Value root, Rotation *rotation)
{
    const Graph *graph = builder->graph;
    const Node *reader = value_is_draft(root) ? NULL : graph_last_reader(graph, root);
    if (reader && only_reshapes(builder, reader))
        reader = graph_last_reader(graph, (Value)(reader - graph->nodes));
    if (reader && node_is(reader, "Concat") && reader->scope == builder->scope &&
        graph->nodes[root].uses == 1 &&
        read_whole(builder, (Value)(reader - graph->nodes), rotation))
        return false;
    return read_whole(builder, root, rotation);
}
