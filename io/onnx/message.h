/* Reads protobuf's wire format in place.
 *
 * `message_open` notes where each field occurs, so that a decoder can take fields by number, in any
 * order. Whatever it did not take is unknown, and `message_extras` keeps that. As in protobuf, the
 * last of a scalar wins, messages merge, and a field of the wrong wire type is an unknown one. */
#ifndef REGRAFT_IO_ONNX_MESSAGE_H
#define REGRAFT_IO_ONNX_MESSAGE_H

#include "io/onnx/schema.h"
#include "io/read/reader.h"

typedef struct Field {
    uint32_t tag;
    uint64_t number; /* the value of a varint */
    Str bytes;       /* the payload of any other field */
} Field;

Field field_next_slowly(Reader *reader);

/* Takes the next field, of which there must be one. Most are short strings. */
static inline Field field_next(Reader *reader)
{
    const unsigned char *at = (const unsigned char *)reader->at;
    ptrdiff_t room = reader->end - reader->at - 2;
    if (room < 0 || (at[0] & 0x87) != WIRE_BYTES || at[0] < 8 || at[1] >= 0x80 || at[1] > room)
        return field_next_slowly(reader);
    reader->at += 2 + at[1];
    return (Field){at[0], 0, {(const char *)at + 2, at[1]}};
}

/* Where the fields of one number and wire type lie, as offsets into the message. */
typedef struct Slot {
    uint32_t first, last, count;
} Slot;

typedef unsigned __int128 SlotSet;

typedef struct Message {
    Reader reader;          /* of the whole message */
    SlotSet present, taken; /* only the slots that are present are initialized */
    uint32_t omitted;       /* for Extras */
    Runs *runs;             /* by field number, if any list is long */
    Slot slots[FIELD_LIMIT * 4];
} Message;

/* Opens the message that is all of the reader's bytes. */
void message_open(Message *message, const Reader *reader);

bool message_has(const Message *message, uint32_t number, WireType wire_type);

/* Of two fields of a oneof, whether the first occurs, and after any of the second. */
bool message_prefers(const Message *message, uint32_t tag, uint32_t other_tag);

/* Counts the field as taken, or as not taken. */
void message_drop(Message *message, uint32_t number, WireType wire_type);
void message_put_back(Message *message, uint32_t number, WireType wire_type);

/* Absent if the field is. */
Str message_string(Message *message, uint32_t number);

/* A field that writers always write. If it is absent, this notes that and gives zero. */
Field message_expected(Message *message, uint32_t number, WireType wire_type);

/* The bytes of a singular message, merged if it occurs more than once. Absent if the field is. */
Str message_part(Message *message, uint32_t number);

/* Decodes a singular message, if it is present. */
bool message_record(Message *message, uint32_t number, Decode decode, void *record);

/* Decodes a repeated field, in parallel if it is long. `decode` gets a reader of one payload. */
void *message_list(Message *message, uint32_t number, Decode decode, size_t size, uint32_t *count);
const Str *message_strings(Message *message, uint32_t number, uint32_t *count);

/* The bytes of a repeated varint, if it is packed in one piece. The field is not taken. */
Str message_packed(Message *message, uint32_t number);

/* A repeated number, packed or not. `exact`, if not NULL, is cleared if one does not fit the width.
 * Fixed-width numbers that lie in one piece stay in place, at any alignment. */
Str message_numbers(Message *message, NumberField field, bool *exact);
Ints message_ints(Message *message, uint32_t number);

/* Takes every field whose number is in the set, in its encoding. */
Str message_verbatim(Message *message, uint32_t numbers);

/* Takes the doc string, the metadata and all that is left. */
const Extras *message_extras(Message *message, uint32_t doc, uint32_t metadata);

void decode_property(Reader *reader, void *record);

#endif
