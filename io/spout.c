/* Writes end at round offsets. The kernel then caches the file in a few large pieces, which is over
 * twice as fast as in single pages. Filling a mapping of the file is no faster, and much slower
 * where a virtual machine has handed free memory back to its host. */
#include "io/spout.h"

enum { ROUND = 64 << 10 };

void spout_start(Spout *spout, size_t offset)
{
    spout->offset = offset;
    spout->unwritten = spout->next = spout->buffer;
}

static size_t held(const Spout *spout)
{
    return spout->buffer ? (size_t)(spout->next - spout->unwritten) : 0;
}

/* Writes all but the last `kept` bytes. */
static void drain(Spout *spout, size_t kept)
{
    size_t size = held(spout);
    if (size <= kept)
        return;
    output_write(spout->worker, spout->output, (Str){spout->unwritten, size - kept},
                 spout->offset - size);
    spout->unwritten += size - kept;
}

/* Moves what is left to the front, so that `size` bytes fit after it, from a line's start. */
static void make_room(Spout *spout, size_t size)
{
    size_t kept = held(spout), front = kept + -kept % CACHE_LINE;
    size_t needed = ROUND + (size > SPOUT_FILL ? size : SPOUT_FILL);
    char *old = spout->buffer;
    if (!old || (size_t)(spout->end - old) < needed) {
        spout->buffer = BLOCK(spout->worker, char, needed);
        spout->end = spout->buffer + needed;
    }
    spout->next = spout->buffer + front;
    if (kept > 0)
        memmove(spout->next - kept, spout->unwritten, kept);
    spout->unwritten = spout->next - kept;
    if (old != spout->buffer)
        block_free(old);
}

char *spout_room(Spout *spout, size_t size)
{
    if (!spout->output) {
        spout->offset += size;
        return spout->memory + spout->offset - size;
    }
    bool is_full = held(spout) > 0 && spout->offset % SPOUT_FILL == 0;
    if (!spout->buffer || is_full || size >= SPOUT_FILL ||
        size > (size_t)(spout->end - spout->next)) {
        drain(spout, spout->offset % ROUND);
        make_room(spout, size);
    }
    spout->offset += size;
    spout->next += size;
    return spout->next - size;
}

size_t spout_wants(const Spout *spout, size_t size)
{
    size_t room = SPOUT_FILL - spout->offset % SPOUT_FILL;
    return size < room ? size : room;
}

void spout_finish(Spout *spout)
{
    drain(spout, 0);
}
