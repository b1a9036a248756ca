/* Makes the bytes of a stream, on all threads, in a file or in memory. */
#ifndef REGRAFT_IO_FLUSH_H
#define REGRAFT_IO_FLUSH_H

#include "io/output.h"
#include "io/stream.h"

void flush_to_file(const Stream *stream, const Output *output);

/* `into` has room for `stream_size(stream)` bytes. */
void flush_to_memory(const Stream *stream, char *into);

#endif
