/* One thread's way into an output: a stretch of memory, or a buffer in front of a file. */
#ifndef REGRAFT_IO_SPOUT_H
#define REGRAFT_IO_SPOUT_H

#include "io/output.h"

/* So many bytes stay in the cache between being made and being written. */
enum { SPOUT_FILL = 256 << 10 };

/* Set the first two, or `worker` and `memory`, and leave the rest zero. */
typedef struct Spout {
    Worker *worker;
    const Output *output;
    char *memory;
    size_t offset; /* in the output, of the next byte */
    char *buffer, *end;
    char *unwritten, *next;
} Spout;

void spout_start(Spout *spout, size_t offset);

/* Where the next `size` bytes go. Fill them before the next call. */
char *spout_room(Spout *spout, size_t size);

/* How many of `size` bytes are best given at once. */
size_t spout_wants(const Spout *spout, size_t size);

void spout_finish(Spout *spout);

#endif
