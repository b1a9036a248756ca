#include "io/onnx/message.h"

/* Slot 0 would be that of field 0, so it stands for all the fields that have no slot. */
enum { STRAY_SLOT = 0 };

/* The end of the varint at `at`, or NULL. */
static const char *parse_varint(const char *at, const char *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && at < end; shift += 7) {
        unsigned char byte = (unsigned char)*at++;
        *number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return at;
    }
    return NULL;
}

static _Noreturn void fail_at(const Reader *reader, const char *at, bool too_short)
{
    Str file = reader->input->source.bytes;
    size_t offset = (uintptr_t)at - (uintptr_t)file.at;
    if (too_short && reader->at >= file.at && reader->end == file.at + file.size)
        fail(reader->worker, REGRAFT_ERROR_FORMAT,
             "is cut off (truncated), or is not an ONNX model: the field at byte %zu runs past "
             "the end of the file",
             offset);
    if (offset > file.size)
        fail(reader->worker, REGRAFT_ERROR_FORMAT, "is not a valid ONNX model: bad protobuf");
    fail(reader->worker, REGRAFT_ERROR_FORMAT,
         "is not a valid ONNX model: bad protobuf at byte %zu", offset);
}

static uint64_t take_varint(Reader *reader)
{
    uint64_t number;
    const char *next = parse_varint(reader->at, reader->end, &number);
    if (!next)
        fail_at(reader, reader->at, reader->end - reader->at < 10);
    reader->at = next;
    return number;
}

/* A tag and its payload. The start and the end of a group each count as a field here. */
static Field take_token(Reader *reader)
{
    const char *begin = reader->at;
    uint64_t tag = take_varint(reader);
    if (tag < TAG(1, 0) || tag > UINT32_MAX || (tag & 7) > WIRE_FIXED32)
        fail_at(reader, begin, false);
    Field field = {(uint32_t)tag};
    uint64_t size = 0;
    if ((tag & 7) == WIRE_VARINT)
        field.number = take_varint(reader);
    else if ((tag & 7) == WIRE_BYTES)
        size = take_varint(reader);
    else if ((tag & 7) == WIRE_FIXED32 || (tag & 7) == WIRE_FIXED64)
        size = (tag & 7) == WIRE_FIXED32 ? 4 : 8;
    if (size > (size_t)(reader->end - reader->at))
        fail_at(reader, begin, true);
    field.bytes = (Str){reader->at, size};
    reader->at += size;
    return field;
}

Field field_next_slowly(Reader *reader)
{
    const char *begin = reader->at;
    Field field = take_token(reader);
    if ((field.tag & 7) == WIRE_GROUP_END)
        fail_at(reader, begin, false);
    for (size_t open = (field.tag & 7) == WIRE_GROUP; open > 0;) {
        uint32_t wire_type = take_token(reader).tag & 7;
        open += wire_type == WIRE_GROUP;
        open -= wire_type == WIRE_GROUP_END;
    }
    return field;
}

static uint32_t slot_of(uint32_t tag)
{
    static const int8_t columns[8] = {0, 1, 2, -1, -1, 3, -1, -1};
    if (tag >> 3 >= FIELD_LIMIT || columns[tag & 7] < 0)
        return STRAY_SLOT;
    return (tag >> 3) * 4 + (uint32_t)columns[tag & 7];
}

static SlotSet slot_bit(uint32_t tag)
{
    return (SlotSet)1 << slot_of(tag);
}

static const char *skip_field(const char *at, const char *end, uint32_t tag)
{
    uint64_t number;
    at = parse_varint(at, end, &number);
    if (!at || number != tag)
        return NULL;
    at = parse_varint(at, end, &number);
    return at && number <= (size_t)(end - at) ? at + number : NULL;
}

/* Passes the rest of a long list, and notes its runs. */
static void pass_long_list(Message *message, Reader *cursor, uint32_t tag)
{
    Slot *slot = &message->slots[slot_of(tag)];
    if (!message->runs)
        message->runs = NEW(cursor->worker, Runs, FIELD_LIMIT);
    Runs *runs = &message->runs[tag >> 3];
    if (runs->count == 0)
        LIST_PUSH(cursor->worker, *runs, (Run){message->reader.at + slot->first, 0});
    Sequence sequence = {cursor->at, cursor->end, slot->count, SIZE_MAX, skip_field, tag};
    runs_find(cursor->worker, &sequence, runs);
    if (sequence.count == slot->count)
        return;
    Run last = runs->at[runs->count - 1];
    for (; last.first + 1 < sequence.count; last.first++)
        last.at = skip_field(last.at, cursor->end, tag);
    slot->last = (uint32_t)(last.at - message->reader.at);
    slot->count = (uint32_t)sequence.count;
    cursor->at = sequence.at;
}

void message_open(Message *message, const Reader *reader)
{
    message->reader = *reader;
    message->present = message->taken = 0;
    message->omitted = 0;
    message->runs = NULL;
    for (Reader cursor = *reader; cursor.at < cursor.end;) {
        uint32_t offset = (uint32_t)(cursor.at - reader->at);
        uint32_t tag = field_next(&cursor).tag;
        Slot *slot = &message->slots[slot_of(tag)];
        if (!(message->present & slot_bit(tag)))
            *slot = (Slot){offset};
        message->present |= slot_bit(tag);
        slot->last = offset;
        if (++slot->count % SHORT_LIST == 0 && slot_of(tag) != STRAY_SLOT &&
            (tag & 7) == WIRE_BYTES)
            pass_long_list(message, &cursor, tag);
    }
}

bool message_has(const Message *message, uint32_t number, WireType wire_type)
{
    return number != NO_FIELD && message->present & slot_bit(TAG(number, wire_type));
}

bool message_prefers(const Message *message, uint32_t tag, uint32_t other_tag)
{
    return message_has(message, tag >> 3, tag & 7) &&
           (!message_has(message, other_tag >> 3, other_tag & 7) ||
            message->slots[slot_of(tag)].last > message->slots[slot_of(other_tag)].last);
}

void message_drop(Message *message, uint32_t number, WireType wire_type)
{
    if (number != NO_FIELD)
        message->taken |= slot_bit(TAG(number, wire_type));
}

void message_put_back(Message *message, uint32_t number, WireType wire_type)
{
    message->taken &= ~slot_bit(TAG(number, wire_type));
}

static Slot take_slot(Message *message, uint32_t number, WireType wire_type)
{
    if (!message_has(message, number, wire_type))
        return (Slot){UINT32_MAX};
    message_drop(message, number, wire_type);
    return message->slots[slot_of(TAG(number, wire_type))];
}

static Reader reader_from(const Message *message, uint32_t offset)
{
    Reader cursor = message->reader;
    cursor.at += offset;
    return cursor;
}

static Field take_last(Message *message, uint32_t number, WireType wire_type)
{
    Slot slot = take_slot(message, number, wire_type);
    if (slot.count == 0)
        return (Field){0};
    Reader cursor = reader_from(message, slot.last);
    return field_next(&cursor);
}

/* The payload of the next field with this tag, of which there must be one. */
static Str next_payload(Reader *cursor, uint32_t tag)
{
    for (;;) {
        Field field = field_next(cursor);
        if (field.tag == tag)
            return field.bytes;
    }
}

Str message_string(Message *message, uint32_t number)
{
    return take_last(message, number, WIRE_BYTES).bytes;
}

Field message_expected(Message *message, uint32_t number, WireType wire_type)
{
    if (number != NO_FIELD && !message_has(message, number, wire_type))
        message->omitted |= 1U << number;
    return take_last(message, number, wire_type);
}

/* To merge messages is to join their bytes. */
Str message_part(Message *message, uint32_t number)
{
    Slot slot = take_slot(message, number, WIRE_BYTES);
    if (slot.count <= 1)
        return message_string(message, number);
    size_t size = 0;
    Reader cursor = reader_from(message, slot.first);
    for (uint32_t index = 0; index < slot.count; index++)
        size += next_payload(&cursor, TAG(number, WIRE_BYTES)).size;
    char *joined = NEW(cursor.worker, char, size);
    cursor = reader_from(message, slot.first);
    for (char *into = joined; into < joined + size;) {
        Str part = next_payload(&cursor, TAG(number, WIRE_BYTES));
        into = mempcpy(into, part.at, part.size);
    }
    return (Str){joined, size};
}

bool message_record(Message *message, uint32_t number, Decode decode, void *record)
{
    Reader inner = reader_within(&message->reader, message_part(message, number));
    if (inner.at)
        decode(&inner, record);
    return inner.at;
}

typedef struct Item {
    uint32_t tag;
    Decode decode;
} Item;

static void decode_item(Reader *cursor, void *record, const void *context)
{
    const Item *item = context;
    Reader inner = reader_within(cursor, next_payload(cursor, item->tag));
    item->decode(&inner, record);
}

void *message_list(Message *message, uint32_t number, Decode decode, size_t size, uint32_t *count)
{
    Slot slot = take_slot(message, number, WIRE_BYTES);
    *count = slot.count;
    if (slot.count == 0)
        return NULL;
    Reader cursor = reader_from(message, slot.first);
    Records records = records_new(&cursor, slot.count, size);
    Item item = {TAG(number, WIRE_BYTES), decode};
    if (slot.count >= SHORT_LIST)
        reader_decode_runs(&cursor, message->runs[number], records, decode_item, &item);
    else
        for (size_t index = 0; index < slot.count; index++)
            decode_item(&cursor, (char *)records.at + index * size, &item);
    return records.at;
}

static void decode_string(Reader *reader, void *record)
{
    *(Str *)record = (Str){reader->at, (size_t)(reader->end - reader->at)};
}

const Str *message_strings(Message *message, uint32_t number, uint32_t *count)
{
    return message_list(message, number, decode_string, sizeof(Str), count);
}

/* Numbers on their way into memory. Without `at`, they are only measured. */
typedef struct Numbers {
    NumberField field;
    char *at;
    size_t size;
    bool exact;
} Numbers;

static void add_number(Numbers *numbers, uint64_t number)
{
    if (numbers->at) {
        size_t width = numbers->field.width;
        if (width == sizeof number) {
            memcpy(numbers->at + numbers->size, &number, sizeof number);
        } else {
            memcpy(numbers->at + numbers->size, &number, width);
            numbers->exact &= number_widened(&number, numbers->field) == number;
        }
    }
    numbers->size += numbers->field.width;
}

static void add_field(Numbers *numbers, const Reader *reader, Field field)
{
    if ((field.tag & 7) == WIRE_VARINT) {
        add_number(numbers, field.number);
    } else if (numbers->field.wire_type == WIRE_VARINT) {
        for (Reader packed = reader_within(reader, field.bytes); packed.at < packed.end;)
            add_number(numbers, take_varint(&packed));
    } else {
        if (field.bytes.size % numbers->field.width != 0)
            fail_at(reader, field.bytes.at, false);
        if (numbers->at)
            memcpy(numbers->at + numbers->size, field.bytes.at, field.bytes.size);
        numbers->size += field.bytes.size;
    }
}

static void add_fields(Numbers *numbers, Reader cursor, size_t count)
{
    uint32_t number = numbers->field.number;
    while (count > 0) {
        Field field = field_next(&cursor);
        if (field.tag == TAG(number, WIRE_BYTES) ||
            field.tag == TAG(number, numbers->field.wire_type)) {
            add_field(numbers, &cursor, field);
            count--;
        }
    }
}

Str message_packed(Message *message, uint32_t number)
{
    if (!message_has(message, number, WIRE_BYTES) || message_has(message, number, WIRE_VARINT))
        return (Str){0};
    Slot slot = message->slots[slot_of(TAG(number, WIRE_BYTES))];
    Reader cursor = reader_from(message, slot.first);
    return slot.count == 1 ? field_next(&cursor).bytes : (Str){0};
}

Str message_numbers(Message *message, NumberField field, bool *exact)
{
    Slot packed = take_slot(message, field.number, WIRE_BYTES);
    Slot single = take_slot(message, field.number, field.wire_type);
    size_t count = (size_t)packed.count + single.count;
    if (count == 0)
        return (Str){0};
    Reader cursor = reader_from(message, packed.first < single.first ? packed.first : single.first);
    Numbers numbers = {field, .size = packed.count ? 0 : count * field.width};
    if (packed.count)
        add_fields(&numbers, cursor, count);
    if (count == 1 && field.wire_type != WIRE_VARINT)
        return field_next(&cursor).bytes;
    numbers = (Numbers){field, NEW(cursor.worker, char, numbers.size), 0, true};
    add_fields(&numbers, cursor, count);
    if (exact && !numbers.exact)
        *exact = false;
    return (Str){numbers.at, numbers.size};
}

Ints message_ints(Message *message, uint32_t number)
{
    Str ints = message_numbers(message, (NumberField){number, WIRE_VARINT, sizeof(int64_t)}, NULL);
    return (Ints){(const int64_t *)ints.at, (uint32_t)(ints.size / sizeof(int64_t))};
}

/* Copies the fields of these slots to `into`, unless that is NULL. Returns the span from the first
 * of them, as long as they are in all, and whether that span is just those fields. */
static Str copy_fields(const Message *message, SlotSet slots, char *into, bool *adjacent)
{
    Str found = {0};
    for (Reader cursor = message->reader; cursor.at < cursor.end;) {
        const char *begin = cursor.at;
        if (!(slots & slot_bit(field_next(&cursor).tag)))
            continue;
        if (into)
            memcpy(into + found.size, begin, (size_t)(cursor.at - begin));
        found.at = found.at ? found.at : begin;
        *adjacent = begin == found.at + found.size;
        found.size += (size_t)(cursor.at - begin);
    }
    return found;
}

static Str take_slots(Message *message, SlotSet slots)
{
    message->taken |= slots;
    if (!(message->present & slots))
        return (Str){0};
    bool adjacent = false;
    Str fields = copy_fields(message, slots, NULL, &adjacent);
    if (adjacent)
        return fields;
    char *copy = NEW(message->reader.worker, char, fields.size);
    return (Str){copy, copy_fields(message, slots, copy, &adjacent).size};
}

Str message_verbatim(Message *message, uint32_t numbers)
{
    SlotSet slots = 0;
    for (uint32_t number = 1; number < FIELD_LIMIT; number++)
        if (numbers >> number & 1)
            slots |= (SlotSet)0xF << (number * 4);
    return take_slots(message, slots);
}

void decode_property(Reader *reader, void *record)
{
    Property *property = record;
    Reader cursor = *reader; /* exporters give each node several, so the usual form goes first */
    Field key = cursor.at < cursor.end ? field_next(&cursor) : (Field){0};
    Field value = cursor.at < cursor.end ? field_next(&cursor) : (Field){0};
    if (key.tag == TAG(PROPERTY_KEY, WIRE_BYTES) && value.tag == TAG(PROPERTY_VALUE, WIRE_BYTES) &&
        cursor.at == cursor.end) {
        *property = (Property){key.bytes, value.bytes};
        return;
    }
    Message message;
    message_open(&message, reader);
    property->key = message_string(&message, PROPERTY_KEY);
    property->value = message_string(&message, PROPERTY_VALUE);
    property->unknown = take_slots(&message, ~message.taken);
}

const Extras *message_extras(Message *message, uint32_t doc, uint32_t metadata)
{
    if (!(message->present & ~message->taken) && !message->omitted)
        return NULL;
    Extras extras = {message_string(message, doc), .omitted = message->omitted};
    extras.metadata =
        message_list(message, metadata, decode_property, sizeof(Property), &extras.metadata_count);
    extras.unknown = take_slots(message, ~message->taken);
    return reader_keep_extras(&message->reader, &extras);
}
