/* The names that a model's interface gives to dims, and which of them stand for one size.
 *
 * ONNX takes dims of one name to be equal, but exporters also write a name where they mean "any
 * size". Such a placeholder is one of a few usual words, or shows itself by repeating within one
 * input's shape. It proves nothing anywhere in the model. */
#ifndef REGRAFT_MODEL_DIMS_NAMES_H
#define REGRAFT_MODEL_DIMS_NAMES_H

#include "optimizer/model/model.h"
#include "parallel/table.h"

/* The names in the shapes of the graph's inputs. */
Table *dim_names_new(Worker *worker, const GraphRecord *graph);

/* Adds a name that is in use elsewhere. */
void dim_names_add(Worker *worker, Table *names, Str name);

bool dim_names_have(const Table *names, Str name);

/* `names` may be NULL, to ask about the usual words alone. */
bool dim_name_is_placeholder(const Table *names, Str name);

#endif
