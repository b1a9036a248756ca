/* Data, values and tensors as people read them. The texts are in lasting memory. */
#ifndef REGRAFT_PATTERN_SPELL_H
#define REGRAFT_PATTERN_SPELL_H

#include "optimizer/pattern/data/datum.h"

/* As a rule would write it. A value goes by its name, or else by its elements or its op. Long lists
 * are cut short. */
const char *spell_datum(const Builder *builder, Datum datum);

/* As in "float[2] {1, nan}". The tensor has data. */
const char *spell_tensor(const Builder *builder, const Tensor *tensor);

/* With its domain, unless that is the standard one. */
const char *spell_op(Worker *worker, const Call *call);

/* A piece of a rule on one line, without its comments, and cut short if it is long. */
const char *spell_source(Worker *worker, Str text);

/* `list`, a comma unless that is empty, and `item`. */
const char *spell_more(Worker *worker, const char *list, const char *item);

#endif
