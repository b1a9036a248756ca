/* ONNX's protobuf encoding, both ways. */
#ifndef REGRAFT_IO_ONNX_ONNX_H
#define REGRAFT_IO_ONNX_ONNX_H

#include "io/reader.h"
#include "io/save.h"
#include "io/stream.h"
#include "regraft/model.h"

Model *onnx_read(Reader *reader);

/* Fills `model->pinned` from the unknown fields of its records. */
void onnx_find_pinned(Reader *reader, Model *model);

typedef void (*TakeLocation)(Worker *worker, void *context, Str location);

/* Whether the bytes look like a model. Unless `take` is NULL, it gets each tensor's location. */
bool onnx_skim(Worker *worker, Str bytes, TakeLocation take, void *context);

/* The model in one piece. Fails if that is more than protobuf can read. */
Stream *onnx_encode(Worker *worker, const Model *model);

uint64_t onnx_save(Worker *worker, const Model *model, Destination to, regraft_weights weights);

#endif
