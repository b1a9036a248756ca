/* The field writers of write.h. */
#include "io/onnx/write.h"

void put_expected(Stream *stream, uint32_t field, int64_t number, const Extras *extras)
{
    if (number != 0 || !is_omitted(extras, field))
        put_int(stream, field, number);
}

void put_ints(Stream *stream, uint32_t field, Ints ints)
{
    for (uint32_t index = 0; index < ints.count; index++)
        put_int(stream, field, ints.at[index]);
}

/* The length comes first but is known last. It gets one byte, and the body moves if it needs more.
 */
void put_message(Stream *stream, uint32_t field, Encode encode, const void *record)
{
    put_head(stream, TAG(field, WIRE_BYTES), 0);
    size_t place = stream->used;
    size_t before = stream_size(stream);
    encode(stream, record);
    size_t size = stream_size(stream) - before;
    if (size >= 0x80)
        stream_insert(stream, place, varint_size(size) - 1);
    if (stream->mode != STREAM_MEASURING)
        varint_store(stream->bytes + place - 1, size);
}

void put_messages(Stream *stream, uint32_t field, Encode encode, const void *records, size_t count,
                  size_t size)
{
    if (count > 0)
        stream_put_items(stream, (Items){records, count, size, encode, put_message, field});
}

void encode_property(Stream *stream, const void *record)
{
    const Property *property = record;
    put_string(stream, PROPERTY_KEY, property->key);
    put_string(stream, PROPERTY_VALUE, property->value);
    stream_put(stream, property->unknown);
}

void put_doc(Stream *stream, uint32_t field, const Extras *extras)
{
    if (extras)
        put_string(stream, field, extras->doc);
}

void put_rest(Stream *stream, uint32_t metadata_field, const Extras *extras)
{
    if (!extras)
        return;
    if (metadata_field != NO_FIELD)
        put_messages(stream, metadata_field, encode_property, extras->metadata,
                     extras->metadata_count, sizeof(Property));
    stream_put(stream, extras->unknown);
}
