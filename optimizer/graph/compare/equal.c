/* Structural equality. Both graphs are walked in step from their results. Hashes only say which way
 * round commutative operands pair up; the verdict comes from comparing each pair. Pairs that are
 * taken to be equal are joined in a union-find, which keeps the walk linear. */
#include "optimizer/graph/compare/digest.h"
#include "optimizer/model/attribute.h"
#include "optimizer/model/declared.h"
#include "optimizer/model/handle.h"
#include "optimizer/ops/infer/function.h"
#include "regraft/compare.h"

enum { STEPS_AT_EACH_END = 3 };

/* A value of each model, and the pair whose operands they are. */
typedef struct Pair {
    Value values[2];
    uint32_t reader; /* NO_VALUE at the start of a path */
    uint32_t operands[2];
} Pair;

typedef struct Comparison {
    Worker *worker;
    const regraft_model *models[2];
    unsigned flags;
    Digest digests[2];
    uint32_t *input_numbers[2]; /* by position in the main graph, not counting constants */
    Value *by_origin[2];        /* if order counts */
    Value *partners[2];         /* of impure nodes, plus one */
    uint32_t *classes;          /* the union-find, over the values of both: a parent, plus one */
    LIST(Pair) pairs;           /* the path to the current pair, and what waits beside it */
    uint32_t current;
} Comparison;

static const Graph *graph_of(const Comparison *comparison, int side)
{
    return comparison->digests[side].graph;
}

static const Node *node_of(const Comparison *comparison, const Pair *pair, int side)
{
    return &graph_of(comparison, side)->nodes[pair->values[side]];
}

static const char *step_text(const Comparison *comparison, const Pair *pair, int side)
{
    Worker *worker = comparison->worker;
    const Graph *graph = graph_of(comparison, side);
    if (pair->values[side] == NO_VALUE)
        return "(omitted)";
    const Node *node = node_of(comparison, pair, side);
    const char *name = str_shown(worker, graph_value_name(graph, node));
    if (node->kind == NODE_TUPLE)
        return str_format(worker, "outputs of '%s'",
                          str_shown(worker, graph->scopes[node->scope].record->name))
            .at;
    const char *what = node->kind == NODE_CALL        ? str_shown(worker, node->call->record.type)
                       : node->kind == NODE_PARAMETER ? "input"
                       : node->kind == NODE_OUTPUT    ? "output"
                                                      : "constant";
    return *name ? str_format(worker, "%s '%s'", what, name).at : what;
}

/* As in "outputs of 'g' [0] Add 'y' [1] Relu 't'": each number is the operand that comes next. */
static const char *path_text(const Comparison *comparison, int side)
{
    const Pair *pairs = comparison->pairs.at;
    uint32_t length = 0, step = 0;
    for (uint32_t at = comparison->current; at != NO_VALUE; at = pairs[at].reader)
        length++;
    const char *text = "";
    for (uint32_t at = comparison->current; at != NO_VALUE; at = pairs[at].reader, step++) {
        Worker *worker = comparison->worker;
        if (step > STEPS_AT_EACH_END && length - step > STEPS_AT_EACH_END) {
            if (step == STEPS_AT_EACH_END + 1)
                text =
                    str_format(worker, " (%u more)%s", length - 2 * STEPS_AT_EACH_END - 1, text).at;
        } else if (pairs[at].reader == NO_VALUE) {
            text = str_format(worker, "%.100s%s", step_text(comparison, &pairs[at], side), text).at;
        } else {
            text = str_format(worker, " [%u] %.100s%s", pairs[at].operands[side],
                              step_text(comparison, &pairs[at], side), text)
                       .at;
        }
    }
    return text;
}

static _Noreturn void differ(const Comparison *comparison, const char *what)
{
    const char *first = comparison->models[0]->path, *second = comparison->models[1]->path;
    fail(comparison->worker, REGRAFT_DIFFERENT, "%s\n  %s: %s\n  %s: %s", what,
         first ? first : "first", path_text(comparison, 0), second ? second : "second",
         path_text(comparison, 1));
}

static void same_number(const Comparison *comparison, const char *what, int64_t a, int64_t b)
{
    if (a != b)
        differ(comparison, str_format(comparison->worker, "%s differs: %lld against %lld", what,
                                      (long long)a, (long long)b)
                               .at);
}

static _Noreturn void differ_in(const Comparison *comparison, const char *what, const char *a,
                                const char *b)
{
    differ(comparison,
           str_format(comparison->worker, "%s differs: %.200s against %.200s", what, a, b).at);
}

static void same_text(const Comparison *comparison, const char *what, Str a, Str b)
{
    if (!str_equal(a, b))
        differ_in(comparison, what, str_shown(comparison->worker, a),
                  str_shown(comparison->worker, b));
}

static void same_tensor(const Comparison *comparison, const char *what, const Tensor *a,
                        const Tensor *b)
{
    Worker *worker = comparison->worker;
    const Type *of_a = type_of_tensor(worker, a), *of_b = type_of_tensor(worker, b);
    if (of_a != of_b)
        differ_in(comparison, what, type_shown(worker, of_a), type_shown(worker, of_b));
    if (!tensor_same(a, b))
        differ(comparison, str_format(worker, "%s differs in its values", what).at);
}

static void same_declaration(const Comparison *comparison, const char *kind, uint32_t position,
                             const ValueRecord *a, const ValueRecord *b, bool named)
{
    Worker *worker = comparison->worker;
    if (named && !str_equal(a->name, b->name))
        same_text(comparison, str_format(worker, "the name of %s %u", kind, position).at, a->name,
                  b->name);
    if (!type_record_equal(a->type, b->type))
        differ_in(comparison,
                  str_format(worker, "the type of %s '%s'", kind, str_shown(worker, a->name)).at,
                  type_shown(worker, type_from_record(worker, a->type, TRUST_DIMS)),
                  type_shown(worker, type_from_record(worker, b->type, TRUST_DIMS)));
}

static void same_interface(const Comparison *comparison, const Scope *a, const Scope *b)
{
    bool is_main = a == graph_of(comparison, 0)->scopes;
    bool named = is_main && !(comparison->flags & REGRAFT_COMPARE_IGNORE_NAMES);
    Inputs of_a = {NULL, a->record->input_count}, of_b = {NULL, b->record->input_count};
    if (is_main) {
        of_a = real_inputs(comparison->worker, graph_of(comparison, 0));
        of_b = real_inputs(comparison->worker, graph_of(comparison, 1));
    }
    same_number(comparison, "the number of inputs", of_a.count, of_b.count);
    same_number(comparison, "the number of outputs", a->record->output_count,
                b->record->output_count);
    for (uint32_t index = 0; index < of_a.count; index++) {
        uint32_t in_a = is_main ? of_a.positions[index] : index;
        uint32_t in_b = is_main ? of_b.positions[index] : index;
        if (is_main)
            comparison->input_numbers[0][in_a] = comparison->input_numbers[1][in_b] = index;
        same_declaration(comparison, "input", index, &a->record->inputs[in_a],
                         &b->record->inputs[in_b], named);
        if (!a->defaults[in_a] != !b->defaults[in_b])
            differ(comparison, "an input has a default value in one model only");
        if (a->defaults[in_a] && b->defaults[in_b])
            same_tensor(comparison, "an input's default", &a->defaults[in_a]->tensor,
                        &b->defaults[in_b]->tensor);
    }
    for (uint32_t index = 0; index < a->record->output_count; index++)
        same_declaration(comparison, "output", index, &a->record->outputs[index],
                         &b->record->outputs[index], named);
}

static void same_call(const Comparison *comparison, const Call *a, const Call *b)
{
    if (a == b)
        return;
    same_text(comparison, "the op", a->record.type, b->record.type);
    same_text(comparison, "the domain", a->record.domain, b->record.domain);
    same_text(comparison, "the overload", a->record.overload, b->record.overload);
    same_number(comparison, "the opset", a->opset, b->opset);
    same_number(comparison, "the number of outputs", a->output_count, b->output_count);
    const Attribute *attribute = call_differing_attribute(a, b);
    if (attribute)
        differ(comparison, str_format(comparison->worker, "attribute '%s' differs",
                                      str_shown(comparison->worker, attribute->name))
                               .at);
    if (!a->function != !b->function)
        differ(comparison, "the op is a function of one model only");
}

static void same_defaults(const Comparison *comparison, const FunctionRecord *a,
                          const FunctionRecord *b)
{
    same_number(comparison, "the number of default attributes", a->default_count, b->default_count);
    for (const Attribute *of_a = a->defaults; of_a < a->defaults + a->default_count; of_a++) {
        const Attribute *of_b = attribute_find(b->defaults, b->default_count, of_a->name);
        if (!of_b || !attribute_equal(of_a, of_b))
            differ(comparison, "a default attribute differs");
    }
}

static void same_stored(const Comparison *comparison, const Node *a, const Node *b)
{
    const Graph *first = graph_of(comparison, 0), *second = graph_of(comparison, 1);
    const TensorRecord *of_a = graph_origin_tensor(first, a),
                       *of_b = graph_origin_tensor(second, b);
    if (of_a && of_b)
        same_tensor(comparison, "an initializer", &of_a->tensor, &of_b->tensor);
    else if (of_a || of_b ||
             !sparse_equal(graph_origin_sparse(first, a), graph_origin_sparse(second, b)))
        differ(comparison, "a sparse initializer differs");
}

/* The node's position in its graph, or -1 if it is no node of the file. */
static int64_t position_in_file(const Graph *graph, const Node *node)
{
    const NodeRecord *record = graph->origins[node->origin].record;
    return record ? record - graph->scopes[node->scope].record->nodes : -1;
}

static void same_node(const Comparison *comparison, const Node *a, const Node *b)
{
    Worker *worker = comparison->worker;
    const Graph *first = graph_of(comparison, 0), *second = graph_of(comparison, 1);
    const Scope *of_a = &first->scopes[a->scope], *of_b = &second->scopes[b->scope];
    if (a->kind != b->kind)
        differ(comparison, "the values are of different kinds");
    if (a->kind == NODE_CALL) {
        same_call(comparison, a->call, b->call);
    } else if (a->kind == NODE_CONSTANT && a->constant != b->constant) {
        same_tensor(comparison, "a constant", &constant_computed(worker, a->constant)->tensor,
                    &constant_computed(worker, b->constant)->tensor);
    } else if (a->kind == NODE_PARAMETER && a->scope == 0 && b->scope == 0) {
        same_number(comparison, "the input", comparison->input_numbers[0][a->position],
                    comparison->input_numbers[1][b->position]);
    } else if (a->kind == NODE_PARAMETER || a->kind == NODE_OUTPUT) {
        same_number(comparison, "the position", a->position, b->position);
    } else if (a->kind == NODE_STORED) {
        same_stored(comparison, a, b);
    } else if (a->kind == NODE_TUPLE) {
        same_interface(comparison, of_a, of_b);
        if (of_a->function && of_a->parent == NO_SCOPE)
            same_defaults(comparison, of_a->function, of_b->function);
    }
    if (a->kind != NODE_CONSTANT)
        same_number(comparison, "the depth of nesting", of_a->depth, of_b->depth);
    if (a->kind != NODE_PARAMETER)
        same_number(comparison, "the number of operands", a->operand_count, b->operand_count);
    if (comparison->flags & REGRAFT_COMPARE_ORDERED)
        same_number(comparison, "the node's position in its graph", position_in_file(first, a),
                    position_in_file(second, b));
}

static void push(Comparison *comparison, Value a, Value b, uint32_t operand_a, uint32_t operand_b)
{
    LIST_PUSH(comparison->worker, comparison->pairs,
              (Pair){{a, b}, comparison->current, {operand_a, operand_b}});
}

/* How alike two operands look: 0 if not at all. */
static int likeness(const Comparison *comparison, Value a, Value b)
{
    const Digest *first = &comparison->digests[0], *second = &comparison->digests[1];
    if (a == NO_VALUE || b == NO_VALUE)
        return 0;
    const Node *of_a = &first->graph->nodes[a], *of_b = &second->graph->nodes[b];
    bool same_op = of_a->kind == of_b->kind &&
                   (of_a->kind != NODE_CALL || of_a->call->name_hash == of_b->call->name_hash);
    return same_op + 3 * hash_equal(first->shapes[a], second->shapes[b]) +
           9 * hash_equal(first->hashes[a], second->hashes[b]);
}

static bool is_swapped(const Comparison *comparison, const Node *a, const Node *b)
{
    const Value *of_a = a->operands, *of_b = b->operands;
    return node_commutes(a) && !(comparison->flags & REGRAFT_COMPARE_ORDERED) &&
           likeness(comparison, of_a[0], of_b[1]) + likeness(comparison, of_a[1], of_b[0]) >
               likeness(comparison, of_a[0], of_b[0]) + likeness(comparison, of_a[1], of_b[1]);
}

/* Where order counts, so do the nodes that no result reads. */
static void push_members(Comparison *comparison, const Node *a, const Node *b)
{
    const Graph *first = graph_of(comparison, 0), *second = graph_of(comparison, 1);
    const Scope *of_a = &first->scopes[a->scope], *of_b = &second->scopes[b->scope];
    same_number(comparison, "the number of nodes", of_a->record->node_count,
                of_b->record->node_count);
    uint32_t in_a = of_a->first_origin + of_a->origin_count;
    uint32_t in_b = of_b->first_origin + of_b->origin_count;
    for (uint32_t index = of_a->record->node_count; index-- > 0;) {
        while (!first->origins[--in_a].record)
            continue;
        while (!second->origins[--in_b].record)
            continue;
        push(comparison, comparison->by_origin[0][in_a], comparison->by_origin[1][in_b], index,
             index);
    }
}

/* Last first, so that the first operand is compared first. */
static void push_operands(Comparison *comparison, const Node *a, const Node *b)
{
    if (a->kind == NODE_PARAMETER)
        return;
    if (a->kind == NODE_TUPLE && comparison->flags & REGRAFT_COMPARE_ORDERED)
        push_members(comparison, a, b);
    if (a->kind == NODE_CALL && a->call->function)
        push(comparison, graph_of(comparison, 0)->scopes[a->call->function->index + 1].results,
             graph_of(comparison, 1)->scopes[b->call->function->index + 1].results, 0, 0);
    uint32_t flip = is_swapped(comparison, a, b), input_count = node_input_count(a);
    for (uint32_t index = a->operand_count; index-- > 0;) {
        uint32_t other = index ^ flip, item;
        if (index >= input_count) {
            Str name = call_body_attribute(a->call, index - input_count, &item)->name;
            other = input_count + (uint32_t)call_body_position(b->call, name) + item;
        }
        push(comparison, a->operands[index], b->operands[other], index, other);
    }
}

static uint32_t class_of(uint32_t *classes, uint32_t member)
{
    while (classes[member]) {
        uint32_t parent = classes[member] - 1;
        classes[member] = classes[parent] ? classes[parent] : classes[member];
        member = parent;
    }
    return member;
}

/* Joins the pair's classes. False if they were one already. */
static bool is_new_pair(Comparison *comparison, const Pair *pair)
{
    uint32_t a = class_of(comparison->classes, pair->values[0]);
    uint32_t b = class_of(comparison->classes, graph_of(comparison, 0)->count + pair->values[1]);
    if (a != b)
        comparison->classes[b] = a + 1;
    return a != b;
}

/* Impure nodes must pair one to one: a random value read twice is not two random values. */
static void claim_partner(const Comparison *comparison, const Pair *pair)
{
    const Node *node = node_of(comparison, pair, 0);
    for (int side = 0; side < 2 && node->kind == NODE_CALL && !node->call->pure; side++) {
        Value *partner = &comparison->partners[side][pair->values[side]];
        if (*partner)
            differ(comparison, "one model shares a random or unknown op that the other repeats");
        *partner = pair->values[!side] + 1;
    }
}

/* A pair stays on the stack while its operands are compared, and is then no longer new. */
static void walk(Comparison *comparison)
{
    comparison->current = NO_VALUE;
    push(comparison, graph_of(comparison, 0)->scopes[0].results,
         graph_of(comparison, 1)->scopes[0].results, 0, 0);
    while (comparison->pairs.count > 0) {
        comparison->current = comparison->pairs.count - 1;
        Pair pair = comparison->pairs.at[comparison->current];
        if ((pair.values[0] == NO_VALUE) != (pair.values[1] == NO_VALUE))
            differ(comparison, "an operand is omitted in one model only");
        if (pair.values[0] == NO_VALUE || !is_new_pair(comparison, &pair)) {
            comparison->pairs.count--;
            continue;
        }
        same_node(comparison, node_of(comparison, &pair, 0), node_of(comparison, &pair, 1));
        claim_partner(comparison, &pair);
        push_operands(comparison, node_of(comparison, &pair, 0), node_of(comparison, &pair, 1));
    }
}

static void prepare(Comparison *comparison, int side)
{
    Worker *worker = comparison->worker;
    worker->job->subject = comparison->models[side]->path;
    comparison->digests[side] = digest_model(worker, comparison->models[side]->model, false);
    worker->job->subject = NULL;
    const Graph *graph = graph_of(comparison, side);
    comparison->partners[side] = BLOCK(worker, Value, graph->count);
    comparison->input_numbers[side] = NEW(worker, uint32_t, graph->model->graph.input_count);
    if (!(comparison->flags & REGRAFT_COMPARE_ORDERED))
        return;
    comparison->by_origin[side] = BLOCK(worker, Value, graph_origin_count(graph));
    for (Value value = 0; value < graph->count; value++)
        comparison->by_origin[side][graph->nodes[value].origin] = value;
}

static void compare(Worker *worker, void *context)
{
    Comparison *comparison = context;
    comparison->worker = worker;
    worker->job->phase = "compare";
    prepare(comparison, 0);
    prepare(comparison, 1);
    comparison->classes =
        BLOCK(worker, uint32_t, graph_of(comparison, 0)->count + graph_of(comparison, 1)->count);
    walk(comparison);
}

regraft_status regraft_equal(const regraft_model *a, const regraft_model *b, unsigned flags,
                             const regraft_runtime *runtime, regraft_error *error)
{
    return job_once(runtime, compare, &(Comparison){.models = {a, b}, .flags = flags}, error);
}
