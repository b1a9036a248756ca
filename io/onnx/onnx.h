/* Reading ONNX's protobuf encoding. write.h has the other way. */
#ifndef REGRAFT_IO_ONNX_ONNX_H
#define REGRAFT_IO_ONNX_ONNX_H

#include "io/read/reader.h"

Model *onnx_read(Reader *reader);

/* Fills `model->pinned` from the unknown fields of its records. */
void onnx_find_pinned(Reader *reader, Model *model);

typedef void (*TakeLocation)(Worker *worker, void *context, Str location);

/* Whether the bytes look like a model. Unless `take` is NULL, it gets each tensor's location. */
bool onnx_skim(Worker *worker, Str bytes, TakeLocation take, void *context);

#endif
