/* The stage `fuse`, and what it tells of attention. */
#include "optimizer/passes/attention/block.h"
#include "optimizer/passes/attention/chain.h"
#include "optimizer/passes/attention/heads.h"
#include "optimizer/passes/branches.h"
#include "optimizer/stages/stages.h"

enum { ATTENTION_SINCE = 23 };

static bool has_standard_attention(const Graph *graph, uint32_t scope)
{
    return opsets_version(graph->scopes[scope].dialect->opsets, STR("")) >= ATTENTION_SINCE;
}

bool may_fuse_attention(const Driver *driver)
{
    return has_standard_attention(driver->graph, 0) || driver->options->profile ||
           driver->options->rules;
}

/* Whether the rule `regroup_heads` may fire at the node. */
static bool may_regroup(Worker *worker, const Graph *graph, const Node *node)
{
    if (node->uses == 0 || node->type->rank != 4 || !node_is(node, "MatMul") ||
        node_input(node, 0) == NO_VALUE || node_input(node, 1) == NO_VALUE)
        return false;
    Dim length = node->type->dims[2];
    const Type *copies = graph->nodes[node->operands[1]].type;
    if (dim_equal(length, dim_at(copies, 2)) || dim_equal(length, dim_at(copies, 3)))
        return false;
    ScratchMark mark = scratch_mark(worker);
    Builder builder = {.worker = worker, .graph = graph, .scope = node->scope};
    bool repeats = build_unrepeated(&builder, node->operands[1], 1) != REFUSED;
    scratch_reset(worker, mark);
    return repeats;
}

/* Before the standard has Attention, the rules of that topic only regroup. Most models are spared
 * a round for them. */
static bool may_fuse(Worker *worker, const Driver *driver)
{
    const Graph *graph = driver->graph;
    const StageRules *rules = &driver->stages[STAGE_FUSE];
    bool may = rules->own.count > 0;
    for (uint32_t at = 0; !may && at < rules->builtin.count; at++)
        may = has_standard_attention(graph, 0) ||
              !str_is(driver->rules[rules->builtin.rules[at]].facts->topic, "attention");
    for (Value value = 0; !may && rules->builtin.count > 0 && value < graph->count; value++)
        may = may_regroup(worker, graph, &graph->nodes[value]);
    return may;
}

void run_fusions(Worker *worker, Driver *driver)
{
    if (may_fuse(worker, driver))
        run_stage_rules(worker, driver, STAGE_FUSE);
}

static void explain(Worker *worker, const Driver *driver, Builder *builder, Value root,
                    const Node *softmax)
{
    Block block;
    const char *obstacle = block_read(builder, root, &block);
    if (!obstacle && !has_standard_attention(driver->graph, builder->scope))
        obstacle = "the standard has Attention from opset 23 on";
    else if (!obstacle && block.has_where && driver->graph->scopes[builder->scope].depth > 0)
        obstacle = "it lies in a body, and a Where may hide a NaN among its scores";
    else if (!obstacle && driver->exactness && must_be_exact(driver->exactness, root))
        obstacle = "its result is rounded or compared, and must keep every bit";
    else if (!obstacle)
        obstacle = "the rule is off, or runtimes lack Attention for its dtype";
    trace_at(worker, driver, str_format(worker, "attention is not fused, since %s,", obstacle).at,
             softmax);
}

typedef struct Tally {
    uint32_t blocks, rotations; /* spelled out, and as one op */
} Tally;

static Tally take_tally(Worker *worker, const Driver *driver, bool explains)
{
    const Graph *graph = driver->graph;
    Tally tally = {0};
    for (Value value = 0; value < graph->count; value++) {
        const Node *node = &graph->nodes[value], *softmax;
        if (node->uses == 0 || node->kind != NODE_CALL || !node->call->op)
            continue;
        tally.rotations += str_is(node->call->record.type, "RotaryEmbedding");
        Builder builder = {.worker = worker, .graph = graph, .scope = node->scope};
        if (!call_has(node->call, OP_CONTRACTS) ||
            !resembles_attention(&builder, value, &softmax) ||
            may_be_side_of_branch(&builder, value))
            continue;
        tally.blocks++;
        ScratchMark mark = scratch_mark(worker);
        if (explains)
            explain(worker, driver, &builder, value, softmax);
        scratch_reset(worker, mark);
    }
    return tally;
}

void fuse(Worker *worker, Driver *driver)
{
    bool was_asked = has_standard_attention(driver->graph, 0) || driver->options->profile;
    if (!may_fuse_attention(driver) && !driver->options->trace) {
        run_fusions(worker, driver);
        return;
    }
    Tally before = take_tally(worker, driver, false);
    run_fusions(worker, driver);
    Tally after = take_tally(worker, driver, driver->options->trace);
    uint32_t fused = before.blocks > after.blocks ? before.blocks - after.blocks : 0;
    for (RuleStage stage = 0; driver->options->trace && stage < STAGE_COUNT; stage++)
        if (stage == STAGE_SIMPLIFY || stage == STAGE_SIBLINGS || stage == STAGE_FUSE)
            trace_given_up(worker, driver, stage);
    if (fused > 0 || (was_asked && before.blocks > 0))
        LIST_PUSH(worker, driver->notes,
                  str_format(worker, "fused %u of %u attention blocks%s", fused, before.blocks,
                             after.blocks > 0 ? "; --trace says why not the others" : "")
                      .at);
    if (after.rotations > before.rotations)
        LIST_PUSH(
            worker, driver->notes,
            str_format(worker, "fused %u rotary embeddings", after.rotations - before.rotations)
                .at);
}

bool has_branches(const Driver *driver)
{
    return may_fuse_attention(driver) && graph_has_branches(driver->graph);
}

/* What once rules have claimed is forgotten in the second graph, so then no rule runs there. */
void make_ifs(Worker *worker, Driver *driver)
{
    GraphOptions options = driver->graph->options;
    emit_model(worker, driver);
    driver->model = model_with_ifs(worker, driver->model, options.keep, options.keep_count);
    link_model(worker, driver);
    if (!driver->claimed)
        simplify(worker, driver);
}
