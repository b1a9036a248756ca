/* Long packed lists of varints, which is how typed data holds weights of 8 and 16 bits. */
#ifndef REGRAFT_IO_ONNX_VARINTS_H
#define REGRAFT_IO_ONNX_VARINTS_H

#include "io/onnx/schema.h"

enum { LONGEST_VARINT = 10 };

/* Decodes the bytes of `packed` on all threads, for a field of one or two bytes. The result is laid
 * out as raw_data. It is absent unless each number fits and is in its shortest form. */
Str varints_unpack(Worker *worker, const Tensor *packed, NumberField field);

#endif
