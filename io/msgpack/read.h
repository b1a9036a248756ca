/* The decoders that the files of the native reader share. Each takes one value. */
#ifndef REGRAFT_IO_MSGPACK_READ_H
#define REGRAFT_IO_MSGPACK_READ_H

#include "io/msgpack/cursor.h"

void unpack_tensor(Reader *reader, void *record);
void unpack_sparse(Reader *reader, void *record);
void unpack_type(Reader *reader, void *record);
void unpack_value(Reader *reader, void *record);

#endif
