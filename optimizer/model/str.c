#include "optimizer/model/str.h"

#include <stdarg.h>
#include <stdio.h>

int str_compare(Str a, Str b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.at, b.at, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

Str str_format(Worker *worker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = NEW(worker, char, size + 1);
    va_start(arguments, format);
    (void)vsnprintf(text, size + 1, format, arguments);
    va_end(arguments);
    return (Str){text, size};
}

size_t character_length(const char *text, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4 || length > size)
        return 0;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t at = 1; at < length; at++) {
        if (bytes[at] >> 6 != 2)
            return 0;
        code = code << 6 | (bytes[at] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

size_t printable_length(const char *text, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = character_length(text, size);
    bool is_control =
        bytes[0] < ' ' || bytes[0] == 0x7F || (length == 2 && bytes[0] == 0xC2 && bytes[1] < 0xA0);
    return is_control ? 0 : length;
}

static bool is_ascii(Str text)
{
    uint64_t bits = 0;
    uint64_t word = 0;
    for (size_t at = 0; text.size < sizeof word && at < text.size; at++)
        bits |= (unsigned char)text.at[at];
    for (size_t at = 0; text.size >= sizeof word && at < text.size; at += sizeof word) {
        size_t last = text.size - sizeof word;
        memcpy(&word, text.at + (at < last ? at : last), sizeof word);
        bits |= word;
    }
    return !(bits & 0x8080808080808080U);
}

bool str_is_utf8(Str text)
{
    for (size_t at = is_ascii(text) ? text.size : 0; at < text.size;) {
        size_t length = character_length(text.at + at, text.size - at);
        if (length == 0)
            return false;
        at += length;
    }
    return true;
}

char *str_show(char *shown, Str name)
{
    const unsigned char *bytes = (const unsigned char *)name.at;
    size_t size = 0;
    for (size_t at = 0; at < name.size;) {
        size_t length = printable_length(name.at + at, name.size - at);
        if (length == 0) {
            size += (size_t)sprintf(shown + size, "\\x%02x", bytes[at++]);
            continue;
        }
        memcpy(shown + size, bytes + at, length);
        size += length;
        at += length;
    }
    shown[size] = 0;
    return shown;
}

const char *str_shown(Worker *worker, Str name)
{
    ScratchMark mark = scratch_mark(worker);
    const char *shown = str_show(SCRATCH(worker, char, shown_size(name)), name);
    shown = lasting_copy(worker, shown, strlen(shown) + 1, 1);
    scratch_reset(worker, mark);
    return shown;
}

enum { LONGEST_SUGGESTION = 128 };

static size_t least_of(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein distance, blind to letter case. */
static size_t edit_distance(Str a, Str b)
{
    size_t row[LONGEST_SUGGESTION + 1];
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            size_t changed = diagonal + ((a.at[i] | ' ') != (b.at[j] | ' '));
            diagonal = row[j + 1];
            row[j + 1] = least_of(changed, least_of(row[j], row[j + 1]) + 1);
        }
    }
    return row[b.size];
}

void suggestion_offer(Suggestion *suggestion, Str candidate)
{
    Str typed = suggestion->typed;
    if (typed.size > LONGEST_SUGGESTION || candidate.size > LONGEST_SUGGESTION)
        return;
    size_t distance = edit_distance(typed, candidate);
    bool close = distance <= 1 + typed.size / 4 && distance < typed.size;
    bool is_likelier = distance == suggestion->distance && candidate.size == typed.size &&
                       suggestion->nearest.size != typed.size; /* two letters changed places */
    if (close && (!suggestion->nearest.at || distance < suggestion->distance || is_likelier)) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(Worker *worker, const Suggestion *suggestion)
{
    if (!suggestion->nearest.at)
        return "";
    return str_format(worker, "; did you mean '%s'?", str_shown(worker, suggestion->nearest)).at;
}
