/* The stages that optimize.c lists, and what they ask of each other. From linking to emitting, each
 * takes a graph without edits and leaves one. */
#ifndef REGRAFT_STAGES_STAGES_H
#define REGRAFT_STAGES_STAGES_H

#include "optimizer/passes/quantize/weights.h"
#include "optimizer/rewrite/driver.h"

/* linking.c */

void prepare(Worker *worker, Driver *driver);
bool wants_once_rules(const Driver *driver);
GraphOptions graph_options(Worker *worker, const Driver *driver);
void link_model(Worker *worker, Driver *driver);
bool has_bodies(const Driver *driver);
void tidy(Worker *worker, Driver *driver);

/* Emits the graph so that it can be linked again; `emit` does it for the last time. */
void emit_model(Worker *worker, Driver *driver);
void emit(Worker *worker, Driver *driver);

/* functions.c */

bool wants_signatures(const Driver *driver);
void sign(Worker *worker, Driver *driver);
void unsign(Worker *worker, Driver *driver);
bool hides_weights(const Driver *driver);
void inline_functions(Worker *worker, Driver *driver);
bool may_learn_from_functions(const Driver *driver);
void relink(Worker *worker, Driver *driver);

/* fusing.c */

/* Notes how many attention blocks it fused, and traces why not. */
void fuse(Worker *worker, Driver *driver);

/* The same without a word, for later stages. */
void run_fusions(Worker *worker, Driver *driver);

/* Whether the opset, a profile or the user's rules may make one op of attention. */
bool may_fuse_attention(const Driver *driver);

bool has_branches(const Driver *driver);
void make_ifs(Worker *worker, Driver *driver);

/* guards.c */

/* Whether there is one, and the pass is enabled. */
bool has_nan_guards(const Driver *driver);
void unguard(Worker *worker, Driver *driver);

/* `simplify`. Where no fusion can take the guards, it drops them on the way, and saves a round. */
void simplify_and_unguard(Worker *worker, Driver *driver);

/* sparing.c */

bool spares_any(const Driver *driver);

/* Sets `Node.spared` on what `keep_float` names in a graph that was just linked. */
void mark_spared(Worker *worker, Driver *driver);

/* Also marks the kinds of op that rewrites have built. Fails if a name has matched nothing. */
void settle_spared(Worker *worker, Driver *driver);

/* precision.c */

static inline bool wants_dtype(const Driver *driver)
{
    return driver->options->dtype != NULL;
}

/* Fails on a name that is no dtype to convert to. DTYPE_UNKNOWN if the option is not given. */
Dtype asked_dtype(Worker *worker, const regraft_options *options);
void precision(Worker *worker, Driver *driver);

/* quantizing.c */

static inline bool wants_quantizing(const Driver *driver)
{
    return driver->options->quantize != NULL;
}

/* Fails if the options `quantize` and `block_size` make no sense. */
QuantizeSettings quantize_settings(Worker *worker, const Driver *driver);
void quantize(Worker *worker, Driver *driver);

/* lowering.c */

static inline bool wants_opset(const Driver *driver)
{
    return driver->options->opset > 0;
}

/* Relabels the graph, and lowers what cannot wait. */
void convert(Worker *worker, Driver *driver);

/* Lowers every node that can be, and simplifies. Returns whether the graph may now be emitted. */
bool lower_what_can_be(Worker *worker, Driver *driver);

/* The same, but fails if a node is in the way. Then it settles the IR version. */
void lower(Worker *worker, Driver *driver);

/* tying.c */

bool wants_tied_weights(const Driver *driver);
void tie_weights(Worker *worker, Driver *driver);

/* dim_names.c */

bool dim_names_would_cost(const Graph *graph);

/* The emitted model, with no names of dims in its main graph's value_info. */
const Model *model_without_dim_names(Worker *worker, const Model *model);

#endif
