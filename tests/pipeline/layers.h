/* A model for tests of the public API, which needs no file. */
#ifndef REGRAFT_TESTS_LAYERS_H
#define REGRAFT_TESTS_LAYERS_H

#include "regraft.h"

/* Each layer shrinks to a Relu and an Add. */
enum { LAYER_NODES = 8, LAYER_NODES_AFTER = 2 };

typedef struct Bytes {
    void *at; /* free it with regraft_free */
    size_t size;
} Bytes;

/* The model as ONNX text. */
Bytes layers_text(unsigned layers);

/* The text's model, through ONNX and the optimizer, as ONNX. `at` is NULL after a failure. */
Bytes optimized_bytes(Bytes text, const regraft_options *options, const regraft_runtime *runtime,
                      regraft_error *error);

bool bytes_equal(Bytes a, Bytes b);

#endif
