#include "optimizer/graph/retarget.h"

#include "optimizer/graph/imports.h"
#include "optimizer/graph/state.h"
#include "optimizer/ops/infer/function.h"
#include "parallel/regions.h"

static int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The IR version of the release that brought the opset. */
static int64_t ir_version_of(int64_t opset)
{
    static const uint8_t first_opsets[] = {
        [4] = 9,   [5] = 10,  [6] = 11,  [7] = 12,  [8] = 15, [9] = 19,
        [10] = 21, [11] = 23, [12] = 24, [13] = 25, [14] = 28};
    int64_t version = 3;
    while (version + 1 < (int64_t)COUNT_OF(first_opsets) && first_opsets[version + 1] <= opset)
        version++;
    return version;
}

void graph_retarget(Worker *worker, Graph *graph, int64_t opset)
{
    Model *model = lasting_copy(worker, graph->model, 1, sizeof *model);
    FunctionRecord *functions =
        lasting_copy(worker, model->functions, model->function_count, sizeof *functions);
    model->opsets = with_standard_opset(worker, model->opsets, opset);
    model->ir_version = greater(model->ir_version, ir_version_of(opset));
    model->functions = functions;
    graph->model = model;
    /* A function keeps its old dialect too, since the types of its calls come from its record. */
    for (uint32_t index = 0; index < graph->scope_count; index++) {
        Scope *scope = &graph->scopes[index];
        if (index != scope->root) {
            scope->dialect = graph->scopes[scope->root].dialect;
            continue;
        }
        Dialect *dialect = lasting_copy(worker, scope->dialect, 1, sizeof *dialect);
        dialect->opsets = with_standard_opset(worker, dialect->opsets, opset);
        scope->dialect = dialect;
        if (index > 0)
            functions[index - 1].opsets = dialect->opsets;
    }
}

/* Its array is in scratch memory. */
static TypedCall typed_call(Worker *worker, const Graph *graph, const Node *node)
{
    uint32_t count = node_input_count(node);
    const Type **types = SCRATCH(worker, const Type *, count);
    for (uint32_t at = 0; at < count; at++)
        types[at] = node->operands[at] == NO_VALUE ? NULL : graph->nodes[node->operands[at]].type;
    return (TypedCall){node->call, types, count, node->type};
}

static Misfit misfit_on_arrival(const Graph *graph, const Node *node, const Passage *passage,
                                const TypedCall *typed)
{
    const Call *arrival = passage->arrival;
    if (!arrival || !passage->row)
        return passage->misfit;
    for (uint32_t at = arrival->first_implied; at > 0 && at < typed->count; at++)
        if (typed->operands[at] && graph->nodes[node->operands[at]].kind != NODE_CONSTANT)
            return (Misfit){MISFIT_VARIES, false, at};
    if (arrival->op)
        return call_misfit(arrival, arrival->opset, typed->operands, typed->count, typed->result);
    Call covered = {passage->row, .opset = arrival->opset,
                    .schema = op_schema(passage->row, arrival->opset)};
    return call_misfit(&covered, covered.opset, typed->operands, typed->count, typed->result);
}

static const char *dtype_shown(const TypedCall *typed, Misfit misfit)
{
    const Type *type = !misfit.is_result                   ? typed->operands[misfit.position]
                       : typed->result->kind == TYPE_TUPLE ? typed->result->items[misfit.position]
                                                           : typed->result;
    return type->kind == TYPE_TENSOR     ? dtype_facts(type->dtype)->name
           : type->kind == TYPE_SEQUENCE ? "such a sequence"
                                         : "such an optional";
}

static const char *misfit_shown(Worker *worker, const TypedCall *typed, Misfit misfit)
{
    const char *side = misfit.is_result ? "output" : "input";
    uint32_t number = misfit.position + 1;
    switch (misfit.kind) {
    case MISFIT_OP:
        return "the opset lacks it";
    case MISFIT_ATTRIBUTE:
        return str_format(worker, "the opset lacks its attribute '%s'",
                          str_shown(worker, misfit.attribute->name))
            .at;
    case MISFIT_MISSING:
        return str_format(worker, "its %s %u is missing", side, number).at;
    case MISFIT_EXTRA:
        return str_format(worker, "the opset lacks its %s %u", side, number).at;
    case MISFIT_VARIES:
        return str_format(worker, "its input %u cannot become an attribute", number).at;
    case MISFIT_TYPE:
        return str_format(worker, "its %s %u may not be %s", side, number,
                          dtype_shown(typed, misfit))
            .at;
    case MISFIT_UNSHARED:
        return str_format(worker, "its %s %u differs in type from another", side, number).at;
    default:
        return "Regraft does not know this form of it";
    }
}

const char *node_obstacle(Worker *worker, const Graph *graph, const Node *node)
{
    Passage passage = call_passage(worker, node->call, graph->scopes[node->scope].dialect);
    ScratchMark mark = scratch_mark(worker);
    TypedCall typed = typed_call(worker, graph, node);
    Misfit misfit = misfit_on_arrival(graph, node, &passage, &typed);
    const char *obstacle = misfit.kind != FITS || !passage.arrival
                               ? misfit_shown(worker, &typed, misfit)
                               : changes_affecting(passage.changes, &typed);
    scratch_reset(worker, mark);
    return obstacle;
}

bool node_changes_meaning(Worker *worker, const Graph *graph, const Node *node)
{
    Passage passage = call_passage(worker, node->call, graph->scopes[node->scope].dialect);
    ScratchMark mark = scratch_mark(worker);
    TypedCall typed = typed_call(worker, graph, node);
    bool changes = changes_affecting(passage.changes, &typed);
    scratch_reset(worker, mark);
    return changes;
}

bool node_is_doubtful(Worker *worker, const Graph *graph, const Node *node, TypeSet types)
{
    if (!node_is_foreign(graph, node))
        return false;
    Passage passage = call_passage(worker, node->call, graph->scopes[node->scope].dialect);
    ScratchMark mark = scratch_mark(worker);
    TypedCall typed = typed_call(worker, graph, node);
    bool doubtful = passage_is_doubtful(&passage, &typed, types);
    scratch_reset(worker, mark);
    return doubtful;
}

enum { CACHED_PASSAGES = 128 };

typedef struct CachedPassage {
    const Call *call;
    Passage passage;
    const Call *stranded; /* NULL until it is needed */
} CachedPassage;

typedef struct Relabelling {
    Graph *graph;
    int64_t opset;
    CachedPassage *caches; /* CACHED_PASSAGES for each thread */
    atomic_uint all, stranded;
} Relabelling;

/* Its hash is its own, so that it is never taken for the call of the new opset that reads alike. */
static const Call *stranded_call(Worker *worker, const Call *call)
{
    if (call->stranded)
        return call;
    Call *copy = lasting_copy(worker, call, 1, sizeof *copy);
    copy->stranded = true;
    copy->hash = hash_join(call->hash, (Hash){(uint64_t)call->opset});
    return copy;
}

static const Call *relabelled(Worker *worker, const Relabelling *relabelling, const Node *node)
{
    const Graph *graph = relabelling->graph;
    const Call *call = node->call;
    CachedPassage *cached = &relabelling->caches[(size_t)worker->index * CACHED_PASSAGES +
                                                 hash_stir(0, (uintptr_t)call) % CACHED_PASSAGES];
    if (cached->call != call)
        *cached =
            (CachedPassage){call, call_passage(worker, call, graph->scopes[node->scope].dialect)};
    const Passage *passage = &cached->passage;
    TypedCall typed = typed_call(worker, graph, node);
    bool changes = changes_affecting(passage->changes, &typed);
    if (!changes && passage->arrival &&
        misfit_on_arrival(graph, node, passage, &typed).kind == FITS)
        return passage->arrival;
    if (!changes && call->opset > relabelling->opset)
        return call;
    if (!cached->stranded)
        cached->stranded = stranded_call(worker, call);
    return cached->stranded;
}

/* Whether a dim has no more than a symbol of its own, which a newer schema may settle. */
static bool has_open_dim(const Type *type)
{
    for (int32_t index = 0; type->kind == TYPE_TUPLE && index < type->length; index++)
        if (has_open_dim(type->items[index]))
            return true;
    for (int32_t axis = 0; axis < type->rank; axis++)
        if (dim_minted_depth(type->dims[axis]) >= 0)
            return true;
    return false;
}

static void relabel_region(Worker *worker, void *context, Region region)
{
    Relabelling *relabelling = context;
    Graph *graph = relabelling->graph;
    for (size_t value = region.begin; value < region.end; value++) {
        Node *node = &graph->nodes[value];
        if (node->uses == 0 || node->kind != NODE_CALL || node->call->record.domain.size > 0 ||
            node->call->opset == relabelling->opset)
            continue;
        ScratchMark mark = scratch_mark(worker);
        const Call *call = relabelled(worker, relabelling, node);
        scratch_reset(worker, mark);
        if (!hash_equal(call->hash, node->call->hash) && !node_is_unique(node))
            graph->state->hashes[value] = (Hash){0};
        node->stale |= call->schema.since > node->call->schema.since && has_open_dim(node->type);
        node->call = call;
        if (call->opset != relabelling->opset) {
            relabelling->all++;
            relabelling->stranded += call->stranded;
        }
    }
}

ForeignCount graph_relabel(Worker *worker, Graph *graph)
{
    Relabelling relabelling = {
        graph, opsets_version(graph->model->opsets, STR("")),
        BLOCK(worker, CachedPassage, (size_t)worker->job->threads * CACHED_PASSAGES)};
    for_each_region(worker, graph->count, PASS_REGION, relabel_region, &relabelling);
    block_free(relabelling.caches);
    return (ForeignCount){relabelling.all, relabelling.stranded};
}

/* Optionals have no bits of their own. They borrow that of a sequence of no dtype. */
#define OPTIONALS SEQUENCES(1 << DTYPE_UNKNOWN)

static TypeSet types_in(const Type *type)
{
    if (type->kind == TYPE_TENSOR)
        return type->dtype > 0 && type->dtype < DTYPE_COUNT ? (TypeSet)1 << type->dtype : 0;
    TypeSet items = type->item && type->kind != TYPE_TUPLE ? types_in(type->item) : 0;
    return type->kind == TYPE_OPTIONAL ? OPTIONALS | items : SEQUENCES(items);
}

TypeSet graph_types(const Graph *graph)
{
    TypeSet types = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->uses > 0 || node->kind == NODE_PARAMETER)
            types |= types_in(node->type);
    return types;
}

static int64_t ir_version_for_types(TypeSet types)
{
    static const uint8_t since[DTYPE_COUNT] = {
        [DTYPE_BFLOAT16] = 4,   [DTYPE_FLOAT8E4M3FN] = 9,   [DTYPE_FLOAT8E4M3FNUZ] = 9,
        [DTYPE_FLOAT8E5M2] = 9, [DTYPE_FLOAT8E5M2FNUZ] = 9, [DTYPE_UINT4] = 10,
        [DTYPE_INT4] = 10,      [DTYPE_FLOAT4E2M1] = 11,    [DTYPE_FLOAT8E8M0] = 12,
        [DTYPE_UINT2] = 13,     [DTYPE_INT2] = 13,          [DTYPE_FLOAT6E2M3] = 14,
        [DTYPE_FLOAT6E3M2] = 14};
    int64_t version = types & OPTIONALS ? 8 : 0;
    for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if ((types | types >> 32) >> dtype & 1)
            version = greater(version, since[dtype]);
    return version;
}

/* For the main graph and then each function, whether it will be emitted. */
static const bool *reached_roots(Worker *worker, const Graph *graph)
{
    bool *reached = NEW(worker, bool, graph->model->function_count + 1);
    reached[0] = true;
    for (bool more = graph->model->function_count > 0; more;) {
        more = false;
        for (const Node *node = graph->nodes; node < graph->nodes + graph->count; node++)
            if (node->uses > 0 && node->kind == NODE_CALL && node->call->function &&
                reached[graph->scopes[node->scope].root] &&
                !reached[node->call->function->index + 1])
                more = reached[node->call->function->index + 1] = true;
    }
    return reached;
}

static int64_t ir_version_for_model(const Model *model, const bool *reached, int64_t original)
{
    static const uint8_t of_ml[] = {[2] = 6, [3] = 8, [4] = 9, [5] = 10};
    /* From 4 on, an input with an initializer can be overridden. */
    int64_t version = original < 4 ? original : model->graph.sparse_count > 0 ? 6 : 4;
    for (uint32_t index = 0; index < model->function_count; index++) {
        const FunctionRecord *function = &model->functions[index];
        if (reached[index + 1] || model->pinned_count > 0)
            version = greater(version, function->overload.size   ? 10
                                       : function->default_count ? 9
                                                                 : 8);
    }
    uint64_t ml = (uint64_t)opsets_version(model->opsets, STR("ai.onnx.ml"));
    bool has_unread_parts = model->extras && model->extras->unknown.size > 0;
    return greater(version, has_unread_parts || ml >= COUNT_OF(of_ml) ? original : of_ml[ml]);
}

void graph_settle_ir_version(Worker *worker, Graph *graph, int64_t original)
{
    Model *model = lasting_copy(worker, graph->model, 1, sizeof *model);
    model->ir_version =
        greater(ir_version_of(opsets_version(model->opsets, STR(""))),
                greater(ir_version_for_model(model, reached_roots(worker, graph), original),
                        ir_version_for_types(graph_types(graph))));
    graph->model = model;
}
