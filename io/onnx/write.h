/* Writes protobuf's wire format, and what the files of the ONNX writer share. */
#ifndef REGRAFT_IO_ONNX_WRITE_H
#define REGRAFT_IO_ONNX_WRITE_H

#include "io/onnx/schema.h"
#include "io/write/stream.h"
#include "parallel/table.h"

/* Where tensors go that do not stay inline. It is the `format` of the model's stream, if any do. */
typedef struct ExternalData {
    Stream *weights;
    Str location;
    const Table *inferred; /* see `inferred_tensors` */
    bool keeps_embedded;   /* what the input held inline stays so */
    const Table *spans;    /* set if the weights go to memory; see `spans_by_address` */
    const Str *first_span;
} ExternalData;

/* Finds the model's spans by where they start. */
Table *spans_by_address(Worker *worker, const Model *model);

/* The tensors of the model that shape inference may read, however large they are. */
Table *inferred_tensors(Worker *worker, const Model *model);
bool is_inferred_tensor(const Table *tensors, const TensorRecord *record);

void encode_model(Stream *stream, const void *record);
void encode_tensor(Stream *stream, const void *record);
void encode_sparse(Stream *stream, const void *record);
void encode_property(Stream *stream, const void *record);

static inline size_t varint_size(uint64_t number)
{
    return (size_t)(70 - __builtin_clzll(number | 1)) / 7;
}

static inline char *varint_store(char *into, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *into++ = (char)(number | 0x80);
    *into = (char)number;
    return into + 1;
}

/* A tag and a varint: an integer field, or the head of a field of bytes. */
static inline void put_head(Stream *stream, uint32_t tag, uint64_t number)
{
    char *into = stream_extend(stream, varint_size(tag) + varint_size(number));
    if (into)
        varint_store(varint_store(into, tag), number);
}

static inline void put_int(Stream *stream, uint32_t field, int64_t number)
{
    put_head(stream, TAG(field, WIRE_VARINT), (uint64_t)number);
}

static inline void put_bytes(Stream *stream, uint32_t field, Str bytes)
{
    put_head(stream, TAG(field, WIRE_BYTES), bytes.size);
    stream_put(stream, bytes);
}

/* Writes nothing for an absent string. */
static inline void put_string(Stream *stream, uint32_t field, Str string)
{
    if (string.at)
        put_bytes(stream, field, string);
}

static inline void put_strings(Stream *stream, uint32_t field, const Str *strings, size_t count)
{
    for (size_t index = 0; index < count; index++)
        put_bytes(stream, field, strings[index]);
}

/* Writes the field, unless it is zero and the input left it out. */
void put_expected(Stream *stream, uint32_t field, int64_t number, const Extras *extras);
void put_ints(Stream *stream, uint32_t field, Ints ints);
void put_message(Stream *stream, uint32_t field, Encode encode, const void *record);
void put_messages(Stream *stream, uint32_t field, Encode encode, const void *records, size_t count,
                  size_t size);

/* Fields go in the order of their numbers, as protobuf writes them, so extras come in two parts. */
void put_doc(Stream *stream, uint32_t field, const Extras *extras);
void put_rest(Stream *stream, uint32_t metadata_field, const Extras *extras);

#endif
