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

typedef enum regraft_dot_regions {
    REGRAFT_DOT_AUTO, /* expanded in a small model or a neighbourhood, else collapsed */
    REGRAFT_DOT_COLLAPSED,
    REGRAFT_DOT_EXPANDED
} regraft_dot_regions;

#define REGRAFT_DOT_OPTIONS_VERSION 1

/* Start from REGRAFT_DOT_OPTIONS_INIT: zero is every field's default. */
typedef struct regraft_dot_options {
    uint32_t version;
    regraft_dot_regions regions;
    const char *around; /* draw only the neighbourhood of the node or value of this name */
    uint32_t depth;     /* of the neighbourhood, in edges; 0 is 3 */
    uint32_t max_nodes; /* the rest become one note; 0 is 2,000 */
} regraft_dot_options;

#define REGRAFT_DOT_OPTIONS_INIT                                                                   \
    {                                                                                              \
        .version = REGRAFT_DOT_OPTIONS_VERSION                                                     \
    }

/* The model in Graphviz's language, with a colour for each target. `options` may be NULL. */
REGRAFT_API regraft_status regraft_model_dot(const regraft_model *model,
                                             const regraft_dot_options *options,
                                             regraft_write write, void *user,
                                             const regraft_runtime *runtime, regraft_error *error);

#endif
