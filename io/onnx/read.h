/* The decoders that the files of the ONNX reader share. Each reads one whole message. */
#ifndef REGRAFT_IO_ONNX_READ_H
#define REGRAFT_IO_ONNX_READ_H

#include "io/onnx/message.h"

void decode_tensor(Reader *reader, void *record);
void decode_sparse(Reader *reader, void *record);

/* If the external_data `keys` name a span of the caller's memory, points the tensor at it. */
bool external_span_load(Reader *reader, TensorRecord *record, const Property *keys, uint32_t count);

/* Points the tensor at the bytes that its external_data `keys` name. */
void external_data_load(Reader *reader, TensorRecord *record, const Property *keys, uint32_t count);

#endif
