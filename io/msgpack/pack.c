#include "io/msgpack/pack.h"

#include <assert.h>

enum { FIXMAP_KEYS = 15, FIXSTR_BYTES = 31 };

void pack_string(Stream *stream, Str string)
{
    if (string.size > UINT32_MAX)
        fail(stream->worker, REGRAFT_ERROR_LIMIT, "a string is past the limit of 4 GiB");

    /* Longer strs and bins have heads of one size, so measuring need not read them. */
    bool size_is_known = stream->mode == STREAM_MEASURING && string.size > FIXSTR_BYTES;
    if (!string.at)
        msgpack_pack_nil(PACKER(stream));
    else if (size_is_known || str_is_utf8(string))
        msgpack_pack_str(PACKER(stream), string.size);
    else
        msgpack_pack_bin(PACKER(stream), string.size);
    stream_put(stream, string);
}

void pack_strings(Stream *stream, const Str *strings, size_t count)
{
    msgpack_pack_array(PACKER(stream), count);
    for (size_t index = 0; index < count; index++)
        pack_name(stream, strings[index]);
}

void pack_ints(Stream *stream, Ints ints)
{
    msgpack_pack_array(PACKER(stream), ints.count);
    for (uint32_t index = 0; index < ints.count; index++)
        msgpack_pack_int64(PACKER(stream), ints.at[index]);
}

void pack_items(Stream *stream, Items items)
{
    msgpack_pack_array(PACKER(stream), items.count);
    stream_put_items(stream, items);
}

void pack_list(Stream *stream, Encode encode, const void *records, size_t count, size_t size)
{
    pack_items(stream, (Items){records, count, size, encode});
}

OpenMap map_open(Stream *stream)
{
    msgpack_pack_map(PACKER(stream), 0);
    return (OpenMap){stream, stream->used - 1};
}

OpenMap map_open_wide(Stream *stream)
{
    msgpack_pack_map(PACKER(stream), FIXMAP_KEYS + 1);
    return (OpenMap){stream, stream->used - 1, .is_wide = true};
}

void map_add_flag(OpenMap *map, const char *key, bool flag)
{
    if (flag)
        msgpack_pack_true(PACKER(map_key(map, key)));
}

void map_add_list(OpenMap *map, const char *key, Encode encode, const void *records, size_t count,
                  size_t size)
{
    if (count > 0)
        pack_list(map_key(map, key), encode, records, count, size);
}

static void pack_bin(Stream *stream, Str bytes)
{
    msgpack_pack_bin_with_body(PACKER(stream), bytes.at, bytes.size);
}

static void pack_property(Stream *stream, const void *record)
{
    const Property *property = record;
    msgpack_pack_array(PACKER(stream), property->unknown.size ? 3 : 2);
    pack_string(stream, property->key);
    pack_string(stream, property->value);
    if (property->unknown.size)
        pack_bin(stream, property->unknown);
}

static void add_extras(OpenMap *map, const Extras *extras)
{
    map_add_string(map, "doc", extras->doc);
    map_add_list(map, "metadata", pack_property, extras->metadata, extras->metadata_count,
                 sizeof(Property));
    if (extras->omitted) {
        msgpack_pack_array(PACKER(map_key(map, "omitted")),
                           (size_t)__builtin_popcount(extras->omitted));
        for (uint32_t fields = extras->omitted; fields; fields &= fields - 1)
            msgpack_pack_int(PACKER(map->stream), __builtin_ctz(fields));
    }
    if (extras->unknown.size)
        pack_bin(map_key(map, "unknown"), extras->unknown);
}

/* Either head ends with the count's low bits. */
void map_close(OpenMap *map, const Extras *extras)
{
    if (extras)
        add_extras(map, extras);
    assert(map->is_wide || map->count <= FIXMAP_KEYS);
    if (map->stream->mode == STREAM_MEASURING)
        return;
    unsigned char *low = (unsigned char *)map->stream->bytes + map->place;
    *low = (unsigned char)((map->is_wide ? 0 : *low) | map->count);
}
