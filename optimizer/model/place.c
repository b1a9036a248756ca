#include "optimizer/model/place.h"

enum { EXCERPT_REACH = 60 }; /* bytes on each side: a line of weights can be megabytes long */

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r';
}

static bool continues_character(char byte)
{
    return (unsigned char)byte >> 6 == 2;
}

static size_t characters_in(Str text)
{
    size_t count = 0;
    for (size_t at = 0; at < text.size; at++)
        count += !continues_character(text.at[at]);
    return count;
}

/* With a space for each tab, so that the caret lines up. */
static const char *shown_flat(Worker *worker, const char *begin, const char *end)
{
    size_t size = (size_t)(end - begin);
    char *flat = NEW(worker, char, size + 1);
    for (size_t at = 0; at < size; at++)
        flat[at] = (char)(begin[at] == '\t' ? ' ' : begin[at]);
    return str_shown(worker, (Str){flat, size});
}

Place place_in(Worker *worker, Str text, const char *at)
{
    const char *line = text.at;
    const char *end = text.at + text.size;
    Place place = {.line = 1};
    for (const char *byte = text.at; byte < at; byte++) {
        bool starts_crlf = *byte == '\r' && byte + 1 < end && byte[1] == '\n';
        if (ends_line(*byte) && !starts_crlf) {
            place.line++;
            line = byte + 1;
        }
    }
    place.column = characters_in((Str){line, (size_t)(at - line)}) + 1;

    const char *first = at - line > EXCERPT_REACH ? at - EXCERPT_REACH : line;
    while (first < at && continues_character(*first))
        first++;
    const char *last = at;
    while (last < end && last - at < EXCERPT_REACH && !ends_line(*last))
        last++;
    while (last > at && last < end && continues_character(*last))
        last--;
    const char *before = shown_flat(worker, first, at);
    place.excerpt = str_format(worker, "    %s%s\n    %*s^", before, shown_flat(worker, at, last),
                               (int)characters_in(str_of(before)), "")
                        .at;
    return place;
}
