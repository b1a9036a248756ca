/* Loading and saving models. */
#ifndef REGRAFT_MODEL_H
#define REGRAFT_MODEL_H

#include "base.h"

typedef enum regraft_format {
    REGRAFT_FORMAT_ONNX,    /* .onnx, .pb */
    REGRAFT_FORMAT_MSGPACK, /* .msgpack */
    REGRAFT_FORMAT_TEXT     /* .onnxtxt */
} regraft_format;

/* The format that the extension names, in any letter case. False if it names none. */
REGRAFT_API bool regraft_format_of_path(regraft_format *format, const char *path);

/* Maps the file, whose extension gives the format. Weights stay on disk. */
REGRAFT_API regraft_status regraft_model_load(regraft_model **model, const char *path,
                                              const regraft_runtime *runtime, regraft_error *error);

/* Reads a model from memory. The model borrows `bytes` until it is freed. `folder` is where
 * external data lies, or NULL. */
REGRAFT_API regraft_status regraft_model_parse(regraft_model **model, const void *bytes,
                                               size_t size, regraft_format format,
                                               const char *folder, const regraft_runtime *runtime,
                                               regraft_error *error);

typedef enum regraft_weights {
    REGRAFT_WEIGHTS_AUTO, /* external if the input's were, or if the size demands it */
    REGRAFT_WEIGHTS_EXTERNAL,
    REGRAFT_WEIGHTS_INLINE
} regraft_weights;

/* Writes the model whole or not at all. `path` may be the file that it was loaded from. */
REGRAFT_API regraft_status regraft_model_save(const regraft_model *model, const char *path,
                                              regraft_weights weights,
                                              const regraft_runtime *runtime, regraft_error *error);

/* Encodes the model with its weights inline. Free `bytes` with regraft_free. */
REGRAFT_API regraft_status regraft_model_serialize(void **bytes, size_t *size,
                                                   const regraft_model *model,
                                                   regraft_format format,
                                                   const regraft_runtime *runtime,
                                                   regraft_error *error);

REGRAFT_API void regraft_model_free(regraft_model *model);

#endif
