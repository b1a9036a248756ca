/* The option `opset`: converting the graph to another version of the standard opset.
 *
 * Most nodes are only relabelled, right after linking. The others are replaced by rules with the
 * mark `lower`, at one of two times. One that is older than the target, or that the target would
 * give another meaning, goes at once, since no other rule may look at it. One that the target only
 * cannot spell waits for the stage `lower`, so that folding may remove it and other stages may
 * take it whole. */
#ifndef REGRAFT_REWRITE_LOWERING_H
#define REGRAFT_REWRITE_LOWERING_H

#include "optimizer/rewrite/driver.h"

static inline bool wants_opset(const Driver *driver)
{
    return driver->options->opset > 0;
}

/* Takes the graph as it was linked. Returns NULL, or else the model to link instead: one in which
 * functions are inlined that cannot be converted without knowing their callers. */
const Model *retarget(Worker *worker, Driver *driver);

/* Relabels the graph, and lowers what cannot wait. */
void adapt(Worker *worker, Driver *driver);

/* Lowers every node that can be, and simplifies. Returns whether the graph may now be emitted. */
bool lower_what_can_be(Worker *worker, Driver *driver);

/* The same, but fails if a node is in the way. Then it settles the IR version. */
void lower(Worker *worker, Driver *driver);

#endif
