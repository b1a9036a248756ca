/* Finishing a round in order. One rewrite often makes way for the next, along a chain as long as
 * the graph, and a round for each link would take quadratic time. The cascade walks the edited
 * graph operands first, tries the rules near each edit, and carries a rewrite out at once, so that
 * its drafts and its readers are seen in the same walk. Whatever it misses, the next round finds.
 */
#include "optimizer/rewrite/driver.h"

/* A node's state is UNSEEN, WAITING, or DONE plus its distance from the nearest edit beneath it. */
enum { UNSEEN, WAITING, DONE };

enum {
    MOST_REACH = 24,
    PROGRESS_EVERY = 1 << 14,
    LEAST_ALLOWANCE = 1024,
};

/* A node that waits for its operands. */
typedef struct Waiting {
    Value value;
    uint32_t next; /* its first operand that may not be done */
} Waiting;

typedef struct Cascade {
    Worker *worker;
    Driver *driver;
    RuleStage stage;
    uint32_t reach;
    uint64_t allowance; /* firings left, so that rules that never end come back to be judged */
    uint8_t *states;    /* by value, in a block */
    size_t capacity;    /* of `states`; at least the graph's count */
    LIST(Waiting) stack;
} Cascade;

static void make_room(Cascade *cascade)
{
    size_t count = cascade->driver->graph->count;
    if (count <= cascade->capacity)
        return;
    uint8_t *states = BLOCK(cascade->worker, uint8_t, 2 * count);
    if (cascade->states)
        memcpy(states, cascade->states, cascade->capacity);
    block_free(cascade->states);
    cascade->states = states;
    cascade->capacity = 2 * count;
}

static Value next_unseen(const Cascade *cascade, Waiting *waiting)
{
    Graph *graph = cascade->driver->graph;
    const Node *node = &graph->nodes[waiting->value];
    for (; waiting->next < node->operand_count; waiting->next++) {
        Value operand = node->operands[waiting->next];
        if (operand != NO_VALUE && graph->nodes[operand].kind == NODE_ALIAS)
            operand = graph_resolve(graph, operand);
        if (operand != NO_VALUE && cascade->states[operand] == UNSEEN)
            return operand;
    }
    return NO_VALUE;
}

static uint32_t distance_from_edit(const Cascade *cascade, const Node *node)
{
    uint32_t nearest = node->touched ? 0 : cascade->reach;
    for (uint32_t index = 0; index < node->operand_count; index++) {
        Value operand = node->operands[index];
        uint32_t state = operand == NO_VALUE ? UNSEEN : cascade->states[operand];
        if (state >= DONE && state - DONE + 1 < nearest)
            nearest = state - DONE + 1;
    }
    return nearest;
}

/* Visits a node whose operands are done. Returns what replaced it, or else the node. */
static Value visit(Cascade *cascade, Value value)
{
    Driver *driver = cascade->driver;
    Graph *graph = driver->graph;
    graph_refresh(cascade->worker, graph, value);
    const Node *node = &graph->nodes[value];
    uint32_t distance = distance_from_edit(cascade, node);
    cascade->states[value] = (uint8_t)(DONE + distance);
    if (distance == cascade->reach || node->uses == 0 || cascade->allowance == 0 ||
        driver->termination.rewrites_left < 0)
        return value;
    const Patch *patch = propose(cascade->worker, driver, cascade->stage, NULL, value);
    if (!patch || !carry_out(cascade->worker, driver, patch))
        return value;
    arena_reset(&cascade->worker->passing);
    make_room(cascade);
    if (--cascade->allowance % PROGRESS_EVERY == 0)
        job_progress(cascade->worker, 0, 0);
    return graph_resolve(graph, value);
}

static void visit_with_operands(Cascade *cascade, Value value)
{
    for (Waiting waiting = {value, 0};;) {
        Value next = next_unseen(cascade, &waiting);
        if (next != NO_VALUE) {
            cascade->states[waiting.value] = WAITING;
            LIST_PUSH(cascade->worker, cascade->stack, waiting);
        } else {
            next = visit(cascade, waiting.value);
        }
        if (cascade->states[next] == UNSEEN)
            waiting = (Waiting){next, 0};
        else if (cascade->stack.count > 0)
            waiting = cascade->stack.at[--cascade->stack.count];
        else
            return;
    }
}

void cascade(Worker *worker, Driver *driver, RuleStage stage, uint32_t reach)
{
    const Graph *graph = driver->graph;
    uint32_t count = graph->count;
    Cascade state = {worker, driver, stage, reach < MOST_REACH ? reach : MOST_REACH,
                     4 * (uint64_t)count + LEAST_ALLOWANCE};
    make_room(&state);
    for (Value value = 0; value < count; value++)
        if (state.states[value] == UNSEEN && graph->nodes[value].uses > 0)
            visit_with_operands(&state, value);
    block_free(state.states);
}
