/* Reads MessagePack in place, one value at a time.
 *
 * msgpack-c's unpacker would build a tree of 24 bytes a value on one thread, stop at a depth of 32,
 * which eight nested graphs pass, and allocate whatever a count declares. Here a list gets memory
 * only once it is known to be short or its items have been seen. */
#ifndef REGRAFT_IO_MSGPACK_CURSOR_H
#define REGRAFT_IO_MSGPACK_CURSOR_H

#include "io/read/reader.h"

typedef enum TokenKind {
    TOKEN_NIL,
    TOKEN_BOOL,
    TOKEN_INT,
    TOKEN_FLOAT,
    TOKEN_BYTES, /* str or bin */
    TOKEN_ARRAY,
    TOKEN_MAP,
    TOKEN_OTHER /* an extension, or an integer above INT64_MAX */
} TokenKind;

/* The kind of the next value. */
TokenKind peek_kind(const Reader *reader);

/* Each of these takes the next value, or fails if it is of another kind. */
bool take_bool(Reader *reader);
int64_t take_int(Reader *reader); /* or a bool */
float take_float(Reader *reader); /* or an integer */
Str take_string(Reader *reader);  /* nil gives an absent one */
uint32_t take_array(Reader *reader);

/* Takes a nil if one comes next. */
bool take_nil(Reader *reader);

/* Passes over values, and returns their bytes. */
Str take_values(Reader *reader, size_t count);

/* Decodes an array, in parallel if it is long. */
void *take_list(Reader *reader, Decode decode, size_t size, uint32_t *count);
const Str *take_strings(Reader *reader, uint32_t *count);
Ints take_ints(Reader *reader);
void unpack_string(Reader *reader, void *record);
void unpack_int(Reader *reader, void *record);

/* A map that is being read. After `map_next`, the caller takes the value of `key`. */
typedef struct Map {
    Reader *reader;
    uint32_t left;
    Str key;
    const char *key_at;
    Extras extras;
} Map;

Map take_map(Reader *reader);
bool map_next(Map *map);

static inline bool key_is(const Map *map, const char *key)
{
    return str_is(map->key, key);
}

/* Takes the value of a key that any record may have, or fails because the key is unknown. */
void map_take_extra(Map *map);
const Extras *map_extras(const Map *map);

/* Fails with the reader's place in the file. */
_Noreturn void fail_here(const Reader *reader, const char *problem);

#endif
