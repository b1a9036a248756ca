/* One thread's output buffer: in front of a file, or else straight onto a stretch of memory. A
 * stretch is written as `buffer_start`, any number of `buffer_room`, and `buffer_finish`. */
#ifndef REGRAFT_IO_WRITE_BUFFER_H
#define REGRAFT_IO_WRITE_BUFFER_H

#include "io/disk/output.h"

/* So many bytes stay in the cache between being made and being written. */
enum { BUFFER_FILL = 256 << 10 };

/* Set the first two, or `worker` and `memory`, and leave the rest zero. */
typedef struct OutputBuffer {
    Worker *worker;
    const Output *output;
    char *memory;
    size_t offset;          /* in the output, of the next byte */
    char *begin, *end;      /* of its memory; NULL until it is needed */
    char *unwritten, *next; /* the bytes between them go just before `offset` */
} OutputBuffer;

void buffer_start(OutputBuffer *buffer, size_t offset);

/* Where the next `size` bytes go. Fill them before the next call. */
char *buffer_room(OutputBuffer *buffer, size_t size);

/* How many of `size` bytes are best given at once. */
size_t buffer_wants(const OutputBuffer *buffer, size_t size);

void buffer_finish(OutputBuffer *buffer);

#endif
