/* Borrowed spans of bytes and of integers. */
#ifndef REGRAFT_MODEL_STR_H
#define REGRAFT_MODEL_STR_H

#include <string.h>

#include "parallel/hash.h"
#include "parallel/memory.h"

/* Any bytes, with no NUL after them. A null `at` is an absent string, which equals an empty one. */
typedef struct Str {
    const char *at;
    size_t size;
} Str;

#define STR(literal) ((Str){"" literal, sizeof(literal) - 1})

static inline Str str_of(const char *text)
{
    return (Str){text, strlen(text)};
}

static inline bool str_equal(Str a, Str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.at, b.at, a.size) == 0);
}

static inline bool str_is(Str a, const char *text)
{
    return str_equal(a, str_of(text));
}

/* A copy in lasting memory. */
static inline Str str_copy(Worker *worker, Str text)
{
    return (Str){lasting_copy(worker, text.at, text.size, 1), text.size};
}

static inline Hash hash_join_str(Hash first, Str text)
{
    return hash_join(first, hash_bytes(text.at, text.size));
}

/* Byte order, as strcmp gives it. */
int str_compare(Str a, Str b);

bool str_is_utf8(Str text);

/* Formats into lasting memory. A NUL follows the result. */
Str str_format(Worker *worker, const char *format, ...) PRINTF_LIKE(2);

enum { NUMBER_TEXT_SIZE = 20 };

/* The number's decimal digits, which end where `room` does. It is far quicker than printf. */
static inline Str str_of_number(char room[NUMBER_TEXT_SIZE], uint64_t number)
{
    char *end = room + NUMBER_TEXT_SIZE, *at = end;
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    return (Str){at, (size_t)(end - at)};
}

/* The length of the UTF-8 character that `text` starts with, or 0 if there is none. For the second,
 * a control character counts as none. */
size_t character_length(const char *text, size_t size);
size_t printable_length(const char *text, size_t size);

/* A name as it is shown to people, in lasting memory: valid UTF-8 on one line, with control
 * characters and stray bytes spelled \xNN. Every name in a message goes through it. */
const char *str_shown(Worker *worker, Str name);

/* The same, into `shown_size` bytes of the caller's, which it returns. */
char *str_show(char *shown, Str name);

static inline size_t shown_size(Str name)
{
    return 4 * name.size + 1;
}

/* Finds the candidate nearest to a mistyped name. Set `typed`, offer each candidate, then read
 * `nearest`, which stays absent if none came close. */
typedef struct Suggestion {
    Str typed, nearest;
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, Str candidate);

/* "; did you mean 'NAME'?", or "". */
const char *suggestion_text(Worker *worker, const Suggestion *suggestion);

typedef struct Ints {
    const int64_t *at;
    uint32_t count;
} Ints;

static inline bool ints_equal(Ints a, Ints b)
{
    return a.count == b.count && (a.count == 0 || !memcmp(a.at, b.at, a.count * sizeof *a.at));
}

/* For `qsort`. */
static inline int compare_ints(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

#endif
