/* The state of one optimization, and the engine that its stages run on. */
#ifndef REGRAFT_REWRITE_DRIVER_H
#define REGRAFT_REWRITE_DRIVER_H

#include "optimizer/graph/retarget.h"
#include "optimizer/rewrite/exactness.h"
#include "optimizer/rules/builtin.h"
#include "regraft/optimize.h"

/* A rule or a core pass, and what it has done. */
typedef struct DriverRule {
    const Rule *rule; /* NULL for a core pass */
    const RuleFacts *facts;
    bool enabled;
    uint64_t fired;
    uint32_t last_round; /* in which it fired */
} DriverRule;

typedef struct Compiled {
    const Matcher *matcher; /* NULL if `count` is 0 */
    const uint32_t *rules;  /* from the matcher's indexes to the driver's */
    uint32_t count;
} Compiled;

/* The enabled rules of one stage. The user's are tried first. */
typedef struct StageRules {
    Compiled own, builtin;
    Compiled unrounded; /* the built-in ones that may replace a value that must be exact */
    bool needs_readers;
} StageRules;

/* What termination.c knows of the rewrites so far. */
typedef struct Termination {
    int64_t rewrites_left; /* before rules are taken never to end */
    bool is_over;          /* built-in rules ran on, so the stage ends where it is */

    /* The graph after an earlier round, which gives way to a later one after `patience` rounds. */
    Hash fingerprint;
    uint32_t round, patience;

    uint8_t *repeats;           /* by origin: how often users' rules recomputed its constants */
    const DriverRule *repeater; /* the last rule that did so twice in one place, or NULL */
} Termination;

typedef struct Driver {
    const regraft_options *options;
    const Model *model; /* what is to be linked, and in the end what was emitted */
    Graph *graph;       /* from linking on */
    bool resized;       /* see GraphOptions */

    DriverRule *rules; /* the core passes, the user's rules, the built-in ones */
    uint32_t rule_count;
    StageRules stages[STAGE_COUNT];
    bool *claimed;        /* by origin: what a once rule put there; NULL if there is no such rule */
    bool *spared_names;   /* for each of `options->keep_float`: whether it has matched */
    Exactness *exactness; /* as of this round */

    uint32_t round;        /* counts through all stages */
    uint64_t fired;        /* by all rules */
    uint64_t input_bytes;  /* of the input's constants */
    uint64_t folded_bytes; /* that folds have put in memory */
    Termination termination;
    ForeignCount foreign; /* at most so many nodes are not of the opset that was asked for */
    bool lowers_only_stranded;

    /* If set, it runs once when the unmarked rules have first come to rest, and so shares the round
     * that follows the sibling rules. It returns whether it changed the graph. */
    bool (*waiting_pass)(Worker *worker, struct Driver *driver);
    LIST(const char *) notes; /* for the report, in lasting memory */
} Driver;

/* selection.c */

/* Gathers the core passes and all rules, decides which are enabled, and compiles those. */
void select_rules(Worker *worker, Driver *driver);

/* Brings `driver->stages` up to date with which rules are enabled. */
void compile_rules(Worker *worker, Driver *driver);

static inline bool has_rules(const Driver *driver, RuleStage stage)
{
    return driver->stages[stage].own.count + driver->stages[stage].builtin.count > 0;
}

/* rounds.c. Each takes a graph without edits and leaves one, or fails if users' rules never end. */

/* One round, in which every match fires, even if another has replaced what it read. */
void run_once_rules(Worker *worker, Driver *driver);

/* Folds and applies the unmarked rules until nothing changes. */
void simplify(Worker *worker, Driver *driver);

/* Applies the rules of a later stage to a simplified graph, and simplifies what they build, until
 * none of them matches. */
void run_stage_rules(Worker *worker, Driver *driver, RuleStage stage);

/* One round of such rules, and no more. Returns whether any fired. */
bool run_round(Worker *worker, Driver *driver, RuleStage stage);

/* firing.c */

/* The first fold or rule of the stage that fires at `root`, or NULL. Any thread may call it. The
 * patch is in the `passing` arena. */
Patch *propose(Worker *worker, const Driver *driver, RuleStage stage, const Readers *readers,
               Value root);

/* Checks the patch's types, carries it out and counts it. False if it was dropped. */
bool carry_out(Worker *worker, Driver *driver, const Patch *patch);

/* Tells the user's trace, which is set, of what happened at a node. */
void trace_at(Worker *worker, const Driver *driver, const char *what, const Node *node);

/* Traces where a built-in rule of the stage stops at its step limit, in a graph without edits. */
void trace_given_up(Worker *worker, const Driver *driver, RuleStage stage);

/* cascade.c: follows up on the edits since the last merge, in order, on this thread. It tries the
 * rules at nodes fewer than `reach` operands above an edit. */
void cascade(Worker *worker, Driver *driver, RuleStage stage, uint32_t reach);

/* termination.c */

/* Starts watching for rules that never end, from the graph as it is. */
void termination_start(Driver *driver);

/* Takes note of a patch that is about to be carried out. Fails if its rule does not end. */
void termination_count(Worker *worker, Driver *driver, const Patch *patch);

/* After a merge: fails if users' rules do not end, and sets `is_over` if built-in ones do not. */
void termination_check(Worker *worker, Driver *driver);

#endif
