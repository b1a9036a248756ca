/* Writes end at round offsets. The kernel then caches the file in a few large pieces, which is over
 * twice as fast as in single pages. Filling a mapping of the file is no faster, and much slower
 * where a virtual machine has handed free memory back to its host. */
#include "io/write/buffer.h"

#include <assert.h>

enum { ROUND = 64 << 10 };

void buffer_start(OutputBuffer *buffer, size_t offset)
{
    assert(!buffer->begin || buffer->unwritten == buffer->next); /* the last stretch was finished */
    buffer->offset = offset;
    buffer->unwritten = buffer->next = buffer->begin;
}

static size_t held(const OutputBuffer *buffer)
{
    return buffer->begin ? (size_t)(buffer->next - buffer->unwritten) : 0;
}

/* Writes all but the last `kept` bytes. */
static void drain(OutputBuffer *buffer, size_t kept)
{
    size_t size = held(buffer);
    if (size <= kept)
        return;
    output_write(buffer->worker, buffer->output, (Str){buffer->unwritten, size - kept},
                 buffer->offset - size);
    buffer->unwritten += size - kept;
}

/* Moves what is left to the front, so that `size` bytes fit after it, from a line's start. */
static void make_room(OutputBuffer *buffer, size_t size)
{
    size_t kept = held(buffer), front = kept + -kept % CACHE_LINE;
    size_t needed = ROUND + (size > BUFFER_FILL ? size : BUFFER_FILL);
    char *old = buffer->begin;
    if (!old || (size_t)(buffer->end - old) < needed) {
        buffer->begin = BLOCK(buffer->worker, char, needed);
        buffer->end = buffer->begin + needed;
    }
    buffer->next = buffer->begin + front;
    if (kept > 0)
        memmove(buffer->next - kept, buffer->unwritten, kept);
    buffer->unwritten = buffer->next - kept;
    if (old != buffer->begin)
        block_free(old);
}

char *buffer_room(OutputBuffer *buffer, size_t size)
{
    if (!buffer->output) {
        buffer->offset += size;
        return buffer->memory + buffer->offset - size;
    }
    bool is_full = held(buffer) > 0 && buffer->offset % BUFFER_FILL == 0;
    if (!buffer->begin || is_full || size >= BUFFER_FILL ||
        size > (size_t)(buffer->end - buffer->next)) {
        drain(buffer, buffer->offset % ROUND);
        make_room(buffer, size);
    }
    assert(size <= (size_t)(buffer->end - buffer->next));
    buffer->offset += size;
    buffer->next += size;
    return buffer->next - size;
}

size_t buffer_wants(const OutputBuffer *buffer, size_t size)
{
    size_t room = BUFFER_FILL - buffer->offset % BUFFER_FILL;
    return size < room ? size : room;
}

void buffer_finish(OutputBuffer *buffer)
{
    drain(buffer, 0);
}
