/* What the files of this folder share: the state of one optimization. */
#ifndef REGRAFT_REWRITE_DRIVER_H
#define REGRAFT_REWRITE_DRIVER_H

#include "optimizer/graph/edit.h"
#include "optimizer/rules/builtin.h"
#include "regraft/optimize.h"

typedef enum Phase {
    PHASE_PREPARE,
    PHASE_LINK,
    PHASE_MATCH,
    PHASE_APPLY,
    PHASE_MERGE,
    PHASE_EMIT,
    PHASE_COUNT
} Phase;

typedef struct DriverRule {
    const Rule *rule; /* NULL for a step */
    const RuleFacts *facts;
    bool enabled;
    uint64_t fired;
    uint32_t last_round; /* in which it fired */
} DriverRule;

typedef struct Compiled {
    const Matcher *matcher;
    const uint32_t *rules; /* from the matcher's indexes to the driver's */
    uint32_t count;
} Compiled;

typedef enum PassKind {
    PASS_ONCE,    /* the once rules */
    PASS_MAIN,    /* the steps, and the rules that no other pass has */
    PASS_SIBLINGS /* built-in rules with several roots, which would hide each from the others */
} PassKind;

/* The enabled rules of one kind. */
typedef struct Pass {
    Compiled own, builtin;
    PassKind kind;
    bool needs_readers;
} Pass;

/* What termination.c knows of the rewrites so far. */
typedef struct Termination {
    int64_t rewrites_left; /* before rules are taken never to end */

    /* The graph after an earlier round, which gives way to a later one after `patience` rounds. */
    Hash fingerprint;
    uint32_t round, patience;

    uint8_t *repeats; /* by origin: how often users' rules have recomputed its constants */
    const DriverRule *repeater; /* the last rule that did so twice in one place, or NULL */
} Termination;

typedef struct Driver {
    const regraft_options *options;
    Graph *graph;
    DriverRule *rules; /* the steps come first */
    uint32_t rule_count;
    Pass pass, siblings; /* the one that is running, and the one for when it has nothing to do */
    bool *claimed;       /* by origin: what a once rule put there; NULL if there is no such rule */
    uint32_t round;
    uint64_t fired; /* by all rules */
    Termination termination;
    uint64_t input_bytes;  /* of the input's constants */
    uint64_t folded_bytes; /* that folds have put in memory */
    Phase phase;
    double phase_start, seconds[PHASE_COUNT];
} Driver;

/* Books the time so far to the phase that ends, and starts `phase`. */
void driver_enter(Worker *worker, Driver *driver, Phase phase);

/* Gathers the steps, the user's rules and the built-in ones, and disables what the options skip. */
void select_rules(Worker *worker, Driver *driver);
Pass compile_pass(Worker *worker, const Driver *driver, PassKind kind);

/* The first step or rule that fires at `root`, or NULL. Any thread may call it. The patch is in
 * the `passing` arena. */
Patch *propose(Worker *worker, const Driver *driver, const Readers *readers, Value root);

/* Checks the patch's types, carries it out and counts it. False if it was dropped. */
bool carry_out(Worker *worker, Driver *driver, const Patch *patch);

/* Starts watching for rules that never end, from the graph as it is. */
void termination_start(Driver *driver);

/* Takes note of a patch that is about to be carried out. Fails if its rule does not end. */
void termination_count(Worker *worker, Driver *driver, const Patch *patch);

/* After a merge: whether there is a point in another round. Fails if users' rules do not end. */
bool termination_allows(Worker *worker, Driver *driver);

/* Follows up on the edits since the last merge, in order, on this thread. */
void cascade(Worker *worker, Driver *driver);

/* Makes the folds that grow the model, if they fit its budget. Returns whether it made any. */
bool fold_growing(Worker *worker, Driver *driver);

/* Runs `driver->pass`, which holds the once rules, and then the others until nothing changes.
 * Fails if the user's rules never end. */
void run_rounds(Worker *worker, Driver *driver);

#endif
