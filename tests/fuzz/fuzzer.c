/* libFuzzer's entry points. The program's name, such as fuzz-onnx, selects the parser.
 *
 * Few changes of bytes leave a text that parses, so texts are mostly changed a word at a time.
 * That gets inference and the rules odd axes, ranks, dtypes and operands. */
#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#include "optimizer/model/dtype.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

static const char *parser(void)
{
    return strrchr(program_invocation_short_name, '-') + 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_one(parser(), bytes, size);
    return 0;
}

static size_t below(size_t limit, unsigned *seed)
{
    return (size_t)rand_r(seed) % limit;
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '-' || letter == '.';
}

static Str random_word(Str text, unsigned *seed)
{
    const char *begin = text.at + below(text.size, seed);
    while (begin < text.at + text.size && !is_in_word(*begin))
        begin++;
    const char *end = begin;
    while (begin > text.at && is_in_word(begin[-1]))
        begin--;
    while (end < text.at + text.size && is_in_word(*end))
        end++;
    return (Str){begin, (size_t)(end - begin)};
}

static Str word_like(Str word, Str text, unsigned *seed)
{
    static const char *const numbers[] = {"0",
                                          "1",
                                          "-1",
                                          "2",
                                          "-2",
                                          "3",
                                          "4",
                                          "-5",
                                          "7",
                                          "9",
                                          "13",
                                          "18",
                                          "64",
                                          "65",
                                          "N",
                                          "70000",
                                          "2147483648",
                                          "4611686018427387904",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "0.5",
                                          "inf",
                                          "nan",
                                          "1, 1",
                                          "2, 0",
                                          "0, 0"};
    if (isdigit((unsigned char)word.at[0]) || word.at[0] == '-')
        return str_of(numbers[below(COUNT_OF(numbers), seed)]);
    if (dtype_named(word) != DTYPE_UNKNOWN)
        return str_of(dtype_facts(1 + (Dtype)below(DTYPE_COUNT - 1, seed))->name);
    for (int tries = 0; tries < 20; tries++) {
        Str other = random_word(text, seed);
        if (other.size > 0 &&
            !isupper((unsigned char)other.at[0]) == !isupper((unsigned char)word.at[0]))
            return other;
    }
    return STR("");
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    bool is_text = strcmp(parser(), "onnxtxt") == 0 || strcmp(parser(), "rules") == 0;
    Str text = {(const char *)bytes, size};
    Str word = is_text && size > 0 && below(4, &seed) > 0 ? random_word(text, &seed) : STR("");
    if (word.size == 0)
        return LLVMFuzzerMutate(bytes, size, room);

    /* Now and then an item leaves its list. */
    size_t at = (size_t)(word.at - text.at);
    bool drop = at + word.size < size && word.at[word.size] == ',' && below(6, &seed) == 0;
    word.size += drop;
    Str other = drop ? STR("") : word_like(word, text, &seed);
    char copy[64];
    if (other.size > sizeof copy || size - word.size + other.size > room)
        return LLVMFuzzerMutate(bytes, size, room);
    memcpy(copy, other.at, other.size);
    memmove(bytes + at + other.size, bytes + at + word.size, size - at - word.size);
    memcpy(bytes + at, copy, other.size);
    return size - word.size + other.size;
}
