/* MessagePack values on a stream, packed by msgpack-c, and what the files of the writer share. */
#ifndef REGRAFT_IO_MSGPACK_PACK_H
#define REGRAFT_IO_MSGPACK_PACK_H

#include <msgpack.h>

#include "io/write/stream.h"

static inline int append_packed(void *stream, const char *bytes, size_t size)
{
    stream_put(stream, (Str){bytes, size});
    return 0;
}

/* For the calls of msgpack-c. A failure unwinds, so what they return means nothing. */
#define PACKER(stream) (&(msgpack_packer){stream, append_packed})

/* A str if it is UTF-8, which is all that a str may hold; else a bin; nil if absent. */
void pack_string(Stream *stream, Str string);

/* A string for which absent and empty are the same. */
static inline void pack_name(Stream *stream, Str name)
{
    pack_string(stream, name.at ? name : STR(""));
}

static inline void pack_key(Stream *stream, const char *key)
{
    msgpack_pack_str_with_body(PACKER(stream), key, strlen(key));
}

void pack_strings(Stream *stream, const Str *strings, size_t count);
void pack_ints(Stream *stream, Ints ints);
void pack_items(Stream *stream, Items items);
void pack_list(Stream *stream, Encode encode, const void *records, size_t count, size_t size);

/* A map whose keys are counted as they come. It may have up to 15, or up to 255 if `is_wide`. */
typedef struct OpenMap {
    Stream *stream;
    size_t place;
    uint32_t count;
    bool is_wide;
} OpenMap;

OpenMap map_open(Stream *stream);
OpenMap map_open_wide(Stream *stream);

/* Writes the key, and returns the stream for its value. */
static inline Stream *map_key(OpenMap *map, const char *key)
{
    map->count++;
    pack_key(map->stream, key);
    return map->stream;
}

/* These add nothing for an absent string, a false flag or an empty list. */
static inline void map_add_string(OpenMap *map, const char *key, Str string)
{
    if (string.at)
        pack_string(map_key(map, key), string);
}

void map_add_flag(OpenMap *map, const char *key, bool flag);
void map_add_list(OpenMap *map, const char *key, Encode encode, const void *records, size_t count,
                  size_t size);

/* Adds the keys of `extras`, which may be NULL, and ends the map. */
void map_close(OpenMap *map, const Extras *extras);

void pack_tensor(Stream *stream, const void *record);
void pack_sparse(Stream *stream, const void *record);
void pack_type(Stream *stream, const void *record);
void pack_value(Stream *stream, const void *record);

#endif
