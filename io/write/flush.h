/* Makes the bytes of a stream, on all threads, in a file or in memory. */
#ifndef REGRAFT_IO_WRITE_FLUSH_H
#define REGRAFT_IO_WRITE_FLUSH_H

#include "io/disk/output.h"
#include "io/write/stream.h"

void flush_to_file(const Stream *stream, const Output *output);

/* `into` has room for `stream_size(stream)` bytes. */
void flush_to_memory(const Stream *stream, char *into);

#endif
