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

typedef struct regraft_span {
    const void *at;
    size_t size;
} regraft_span;

typedef struct regraft_spans {
    const regraft_span *at;
    size_t count;
} regraft_spans;

/* The same for ONNX whose weights lie elsewhere in memory. A tensor whose `external_data` has the
 * location "#span:N" takes its bytes from span N, and counts as inline. The model borrows the
 * spans' bytes too. */
REGRAFT_API regraft_status regraft_model_parse_apart(regraft_model **model, const void *bytes,
                                                     size_t size, regraft_spans weights,
                                                     const char *folder,
                                                     const regraft_runtime *runtime,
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

/* Returns `size` bytes that stay the caller's, or NULL. It runs on the calling thread. */
typedef void *(*regraft_allocate)(void *user, size_t size);

/* Encodes ONNX without its large weights, so that they may pass 2 GiB. One that is still a span
 * of `regraft_model_parse_apart` gets the location "#span:N" again. The others go to one block from
 * `allocate`, and get the location "#span:new", an offset and a length. No `data_location` says
 * that they are external. */
REGRAFT_API regraft_status regraft_model_serialize_apart(void **bytes, size_t *size,
                                                         const regraft_model *model,
                                                         regraft_allocate allocate, void *user,
                                                         const regraft_runtime *runtime,
                                                         regraft_error *error);

REGRAFT_API void regraft_model_free(regraft_model *model);

#endif
