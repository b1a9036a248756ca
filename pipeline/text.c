/* Lends the library's wording of names to the programs that use it. */
#include "regraft/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "optimizer/model/decimal.h"

char *regraft_printable(const char *bytes, size_t size)
{
    Str name = {bytes, size};
    char *shown = malloc(shown_size(name));
    return shown ? str_show(shown, name) : NULL;
}

const char *regraft_nearest(const char *typed, const char *const *candidates, size_t count)
{
    Suggestion suggestion = {.typed = str_of(typed)};
    for (size_t index = 0; index < count; index++)
        suggestion_offer(&suggestion, str_of(candidates[index]));
    return suggestion.nearest.at;
}

bool regraft_parse_size(uint64_t *bytes, const char *text)
{
    static const char prefixes[] = "KMGT";
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    double size = decimal_read(text, &end, true);
    if (end > text + strspn(text, "0123456789."))
        return false;
    text = end + strspn(end, " ");
    const char *prefix = *text ? strchr(prefixes, toupper((unsigned char)*text)) : NULL;
    if (prefix) {
        size *= (double)(1ULL << 10 * (prefix - prefixes + 1));
        text += tolower((unsigned char)text[1]) == 'i' ? 2 : 1;
    }
    if ((*text && strcasecmp(text, "B") != 0) || !(size < 0x1p63))
        return false;
    *bytes = (uint64_t)size;
    return true;
}
