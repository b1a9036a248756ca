#include "io/msgpack/cursor.h"

typedef struct Token {
    TokenKind kind;
    uint64_t number; /* the value or its bits; or the number of bytes, items or pairs */
    const char *end; /* of the token and its bytes; NULL if it runs past the input's */
} Token;

/* The formats from 0xc0 to 0xdf. */
typedef struct Format {
    uint8_t kind;
    uint8_t width;   /* of the big-endian number that follows */
    uint8_t payload; /* bytes beyond those that the number counts */
    bool counts_bytes, is_signed;
} Format;

enum { FIRST_FORMAT = 0xc0, TRUE_FORMAT = 0xc3, FLOAT32_FORMAT = 0xca, UINT64_FORMAT = 0xcf };

static const Format formats[32] = {
    {TOKEN_NIL},
    {TOKEN_OTHER},
    {TOKEN_BOOL},
    {TOKEN_BOOL},
    {TOKEN_BYTES, 1, 0, true},
    {TOKEN_BYTES, 2, 0, true},
    {TOKEN_BYTES, 4, 0, true},
    {TOKEN_OTHER, 1, 1, true},
    {TOKEN_OTHER, 2, 1, true},
    {TOKEN_OTHER, 4, 1, true},
    {TOKEN_FLOAT, 4},
    {TOKEN_FLOAT, 8},
    {TOKEN_INT, 1},
    {TOKEN_INT, 2},
    {TOKEN_INT, 4},
    {TOKEN_INT, 8},
    {TOKEN_INT, 1, .is_signed = true},
    {TOKEN_INT, 2, .is_signed = true},
    {TOKEN_INT, 4, .is_signed = true},
    {TOKEN_INT, 8, .is_signed = true},
    {TOKEN_OTHER, 0, 2},
    {TOKEN_OTHER, 0, 3},
    {TOKEN_OTHER, 0, 5},
    {TOKEN_OTHER, 0, 9},
    {TOKEN_OTHER, 0, 17},
    {TOKEN_BYTES, 1, 0, true},
    {TOKEN_BYTES, 2, 0, true},
    {TOKEN_BYTES, 4, 0, true},
    {TOKEN_ARRAY, 2},
    {TOKEN_ARRAY, 4},
    {TOKEN_MAP, 2},
    {TOKEN_MAP, 4},
};

static inline const char *passed(const char *at, uint64_t size, const char *end)
{
    return size <= (size_t)(end - at) ? at + size : NULL;
}

static Token long_token(const char *at, const char *end)
{
    unsigned char first = (unsigned char)*at++;
    Format format = formats[first - FIRST_FORMAT];
    Token token = {format.kind, first == TRUE_FORMAT};
    if (format.width > end - at)
        return token;
    if (format.is_signed && (signed char)*at < 0)
        token.number = UINT64_MAX;
    for (unsigned index = 0; index < format.width; index++)
        token.number = token.number << 8 | (unsigned char)*at++;
    if (first == UINT64_FORMAT && token.number > INT64_MAX)
        token.kind = TOKEN_OTHER;
    token.end = passed(at, format.payload + (format.counts_bytes ? token.number : 0), end);
    return token;
}

static inline Token token_at(const char *at, const char *end)
{
    if (at >= end)
        return (Token){TOKEN_OTHER};
    unsigned char first = (unsigned char)*at;
    if (first == 0xd9 && end - at > 1)
        return (Token){TOKEN_BYTES, (unsigned char)at[1],
                       passed(at + 2, (unsigned char)at[1], end)};
    if (first >> 5 == 5)
        return (Token){TOKEN_BYTES, first & 31, passed(at + 1, first & 31, end)};
    if (first >> 5 == 4)
        return (Token){first & 16 ? TOKEN_ARRAY : TOKEN_MAP, first & 15, at + 1};
    if (first >> 5 == 6)
        return long_token(at, end);
    return (Token){TOKEN_INT, (uint64_t)(int64_t)(signed char)first, at + 1};
}

/* The end of `count` values, or NULL. Nesting only adds to the number that is owed. */
static const char *skip_values(const char *at, const char *end, uint32_t count)
{
    for (uint64_t owed = count; owed > 0; owed--) {
        Token token = token_at(at, end);
        if (!token.end || owed > (size_t)(end - at))
            return NULL;
        if (token.kind == TOKEN_ARRAY || token.kind == TOKEN_MAP)
            owed += token.number << (token.kind == TOKEN_MAP);
        at = token.end;
    }
    return at;
}

static _Noreturn void fail_cut_off(const Reader *reader)
{
    fail(reader->worker, REGRAFT_ERROR_FORMAT,
         "is cut off (truncated): the value at byte %td runs past the end of the file",
         reader->at - reader->input->source.bytes.at);
}

void fail_here(const Reader *reader, const char *problem)
{
    fail(reader->worker, REGRAFT_ERROR_FORMAT, "%s, at byte %td", problem,
         reader->at - reader->input->source.bytes.at);
}

static inline Token peek(const Reader *reader)
{
    Token token = token_at(reader->at, reader->end);
    if (!token.end)
        fail_cut_off(reader);
    return token;
}

TokenKind peek_kind(const Reader *reader)
{
    return peek(reader).kind;
}

static _Noreturn void fail_kind(const Reader *reader, TokenKind expected)
{
    static const char *const names[] = {"nil",      "a boolean", "an integer", "a float",
                                        "a string", "an array",  "a map",      "another kind"};
    Str problem = str_format(reader->worker, "expected %s but found %s", names[expected],
                             names[peek_kind(reader)]);
    fail_here(reader, problem.at);
}

static inline uint64_t take(Reader *reader, TokenKind kind)
{
    Token token = peek(reader);
    if (token.kind != kind)
        fail_kind(reader, kind);
    reader->at = token.end;
    return token.number;
}

bool take_nil(Reader *reader)
{
    bool is_nil = reader->at < reader->end && (unsigned char)*reader->at == FIRST_FORMAT;
    reader->at += is_nil;
    return is_nil;
}

bool take_bool(Reader *reader)
{
    return take(reader, TOKEN_BOOL);
}

int64_t take_int(Reader *reader)
{
    return (int64_t)take(reader, peek_kind(reader) == TOKEN_BOOL ? TOKEN_BOOL : TOKEN_INT);
}

float take_float(Reader *reader)
{
    if (peek_kind(reader) == TOKEN_INT)
        return (float)take_int(reader);
    bool is_single = (unsigned char)*reader->at == FLOAT32_FORMAT;
    union {
        uint64_t bits;
        float single;
        double wide;
    } number = {take(reader, TOKEN_FLOAT)};
    return is_single ? number.single : (float)number.wide;
}

Str take_string(Reader *reader)
{
    if (take_nil(reader))
        return (Str){0};
    size_t size = take(reader, TOKEN_BYTES);
    return (Str){reader->at - size, size};
}

uint32_t take_array(Reader *reader)
{
    return (uint32_t)take(reader, TOKEN_ARRAY);
}

Str take_values(Reader *reader, size_t count)
{
    const char *begin = reader->at;
    const char *end = count <= UINT32_MAX ? skip_values(begin, reader->end, (uint32_t)count) : NULL;
    if (!end)
        fail_cut_off(reader);
    reader->at = end;
    return (Str){begin, (size_t)(end - begin)};
}

static void decode_next(Reader *reader, void *record, const void *context)
{
    (*(const Decode *)context)(reader, record);
}

void *take_list(Reader *reader, Decode decode, size_t size, uint32_t *count)
{
    *count = take_array(reader);
    if (*count <= SHORT_LIST) {
        char *records = records_new(reader, *count, size).at;
        for (size_t index = 0; index < *count; index++)
            decode(reader, records + index * size);
        return records;
    }
    Runs runs = {0};
    Sequence sequence = {reader->at, reader->end, 0, *count, skip_values, 1};
    runs_find(reader->worker, &sequence, &runs);
    reader->at = sequence.at;
    if (sequence.count < *count)
        fail_cut_off(reader);
    Records records = records_new(reader, *count, size);
    reader_decode_runs(reader, runs, records, decode_next, &decode);
    return records.at;
}

void unpack_string(Reader *reader, void *record)
{
    *(Str *)record = take_string(reader);
}

const Str *take_strings(Reader *reader, uint32_t *count)
{
    return take_list(reader, unpack_string, sizeof(Str), count);
}

void unpack_int(Reader *reader, void *record)
{
    *(int64_t *)record = take_int(reader);
}

Ints take_ints(Reader *reader)
{
    Ints ints;
    ints.at = take_list(reader, unpack_int, sizeof(int64_t), &ints.count);
    return ints;
}

Map take_map(Reader *reader)
{
    return (Map){reader, (uint32_t)take(reader, TOKEN_MAP)};
}

bool map_next(Map *map)
{
    if (map->left == 0)
        return false;
    map->left--;
    map->key_at = map->reader->at;
    map->key = take_string(map->reader);
    return true;
}

static void decode_property(Reader *reader, void *record)
{
    Property *property = record;
    uint32_t count = take_array(reader);
    if (count != 2 && count != 3)
        fail_here(reader, "an entry of metadata is not [key, value]");
    property->key = take_string(reader);
    property->value = take_string(reader);
    if (count == 3)
        property->unknown = take_string(reader);
}

static uint32_t take_omitted(Reader *reader)
{
    uint32_t omitted = 0;
    for (uint32_t left = take_array(reader); left > 0; left--) {
        int64_t field = take_int(reader);
        if (field < 1 || field > 31)
            fail_here(reader, "'omitted' holds a number that is no ONNX field");
        omitted |= 1U << field;
    }
    return omitted;
}

void map_take_extra(Map *map)
{
    Reader *reader = map->reader;
    Extras *extras = &map->extras;
    if (key_is(map, "doc")) {
        extras->doc = take_string(reader);
    } else if (key_is(map, "metadata")) {
        extras->metadata =
            take_list(reader, decode_property, sizeof(Property), &extras->metadata_count);
    } else if (key_is(map, "omitted")) {
        extras->omitted = take_omitted(reader);
    } else if (key_is(map, "unknown")) {
        extras->unknown = take_string(reader);
    } else {
        Worker *worker = reader->worker;
        reader->at = map->key_at;
        fail_here(reader,
                  str_format(worker, "unknown key '%.200s'", str_shown(worker, map->key)).at);
    }
}

const Extras *map_extras(const Map *map)
{
    return reader_keep_extras(map->reader, &map->extras);
}
