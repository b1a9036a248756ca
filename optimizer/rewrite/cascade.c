/* Finishing in order. One rewrite often makes way for the next, along a chain as long as the graph,
 * and a round for each link would take quadratic time. This pass walks the edited graph operands
 * first, tries the rules near each edit, and carries a rewrite out at once, so that its drafts and
 * its readers are seen in the same pass. Whatever it misses, the next round finds. */
#include "optimizer/graph/merge.h"
#include "optimizer/rewrite/driver.h"

/* A node's mark is UNSEEN, WAITING, or DONE plus its distance from the nearest edit beneath it. */
enum { UNSEEN, WAITING, DONE };

enum { PROGRESS_EVERY = 1 << 14, LEAST_ALLOWANCE = 1024 };

typedef struct Frame {
    Value value;
    uint32_t next; /* its first operand that may not be done */
} Frame;

typedef struct Cascade {
    Worker *worker;
    Driver *driver;
    uint64_t allowance; /* firings left, so that rules that never end come back to be judged */
    LIST(Frame) stack;
} Cascade;

static Value next_unseen(Graph *graph, Frame *frame)
{
    const Node *node = &graph->nodes[frame->value];
    for (; frame->next < node->operand_count; frame->next++) {
        Value operand = node->operands[frame->next];
        if (operand != NO_VALUE && graph->nodes[operand].kind == NODE_ALIAS)
            operand = graph_resolve(graph, operand);
        if (operand != NO_VALUE && graph->nodes[operand].mark == UNSEEN)
            return operand;
    }
    return NO_VALUE;
}

static uint32_t distance_from_edit(const Graph *graph, const Node *node)
{
    uint32_t nearest = node->touched ? 0 : REACH;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        uint32_t mark = operand == NO_VALUE ? UNSEEN : graph->nodes[operand].mark;
        if (mark >= DONE && mark - DONE + 1 < nearest)
            nearest = mark - DONE + 1;
    }
    return nearest;
}

/* Visits a node whose operands are done. Returns what replaced it, or else the node. */
static Value visit(Cascade *cascade, Value value)
{
    Driver *driver = cascade->driver;
    Graph *graph = driver->graph;
    graph_refresh(cascade->worker, graph, value);
    Node *node = &graph->nodes[value];
    uint32_t distance = distance_from_edit(graph, node);
    node->mark = DONE + distance;
    if (distance == REACH || node->uses == 0 || cascade->allowance == 0 ||
        driver->rewrites_left < 0)
        return value;
    const Patch *patch = propose(cascade->worker, driver, NULL, value, &(uint32_t){0});
    if (!patch || !carry_out(cascade->worker, driver, patch))
        return value;
    arena_reset(&cascade->worker->passing);
    if (--cascade->allowance % PROGRESS_EVERY == 0)
        job_progress(cascade->worker, 0, 0);
    return graph_resolve(graph, value);
}

static void visit_with_operands(Cascade *cascade, Value value)
{
    Graph *graph = cascade->driver->graph;
    for (Frame frame = {value, 0};;) {
        Value next = next_unseen(graph, &frame);
        if (next != NO_VALUE) {
            graph->nodes[frame.value].mark = WAITING;
            LIST_PUSH(cascade->worker, cascade->stack, frame);
        } else {
            next = visit(cascade, frame.value);
        }
        if (graph->nodes[next].mark == UNSEEN)
            frame = (Frame){next, 0};
        else if (cascade->stack.count > 0)
            frame = cascade->stack.at[--cascade->stack.count];
        else
            return;
    }
}

void cascade(Worker *worker, Driver *driver)
{
    Graph *graph = driver->graph;
    uint32_t count = graph->count;
    Cascade state = {worker, driver, 4 * (uint64_t)count + LEAST_ALLOWANCE};
    for (Value value = 0; value < count; value++) {
        const Node *node = &graph->nodes[value];
        if (node->mark == UNSEEN && node->uses > 0)
            visit_with_operands(&state, value);
    }
}
