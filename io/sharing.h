/* Which models use which weights files, so that a save harms no model but the one that it replaces.
 *
 * Every file of a folder is looked into, whatever its name, and only once, when a question
 * first needs that folder. Ask one `Usages` about many outputs before writing any of them: that
 * stays linear, and the answers do not depend on the order of the writes. It serves one thread. */
#ifndef REGRAFT_IO_SHARING_H
#define REGRAFT_IO_SHARING_H

#include "io/peek.h"
#include "regraft/files.h"

typedef struct Usages Usages;

/* The `models` count too, wherever they lie. */
Usages *usages_new(Worker *worker, regraft_strings models);

/* The weights files of the model at `output` take the names OUT.data, OUT.1.data and so on. */
const char *weights_path(Worker *worker, const char *output, unsigned number);

/* The files of such names that the model at `output` uses now. */
Paths earlier_weights(Worker *worker, const char *output);

/* Whether another model than `output` uses any of its `earlier` weights. Fails if the file at
 * `output` is itself a model's weights. */
regraft_sharing sharing_of(Worker *worker, Usages *usages, const char *output, Paths earlier);

/* Removes those of the files that no model uses. */
void remove_unused_weights(Worker *worker, Usages *usages, Paths weights);

/* Fails unless a report or a manifest may take the place of what is at `path`. */
void check_side_output(Worker *worker, const char *path);

#endif
