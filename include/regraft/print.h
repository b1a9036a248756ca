/* Showing a model to people. */
#ifndef REGRAFT_PRINT_H
#define REGRAFT_PRINT_H

#include "base.h"

/* Receives text piece by piece, on the calling thread. Return false if it could not be written. */
typedef bool (*regraft_write)(void *user, const char *text, size_t size);

/* ONNX text for reading. Unlike a saved file, it leaves out the docs and metadata of nodes and
 * values, and it escapes the control characters that a terminal would act on. */
REGRAFT_API regraft_status regraft_model_print(const regraft_model *model, regraft_write write,
                                               void *user, const regraft_runtime *runtime,
                                               regraft_error *error);

#endif
