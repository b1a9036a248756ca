#include "io/text/scanner.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "optimizer/model/decimal.h"
#include "optimizer/model/place.h"

static bool starts_with(const char *at, const char *end, Str prefix)
{
    return (size_t)(end - at) >= prefix.size && memcmp(at, prefix.at, prefix.size) == 0;
}

Scanner scanner_new(Worker *worker, Str text)
{
    const Str byte_order_mark = STR("\xEF\xBB\xBF");
    const char *end = text.at + text.size;
    if (starts_with(text.at, end, STR("\xFF\xFE")) || starts_with(text.at, end, STR("\xFE\xFF")))
        fail(worker, REGRAFT_ERROR_FORMAT, "the text is in UTF-16; save it as UTF-8");
    if (starts_with(text.at, end, byte_order_mark))
        text = (Str){text.at + byte_order_mark.size, text.size - byte_order_mark.size};
    Scanner scanner = {worker, text, .end = end};
    scanner_move(&scanner, text.at);
    return scanner;
}

static const char *line_end(const char *at, const char *end)
{
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

void scanner_move(Scanner *scanner, const char *at)
{
    scanner->notes = NULL;
    while (at < scanner->end) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            at++;
        } else if (*at == '#') {
            if (!scanner->notes && starts_with(at, scanner->end, STR(NOTE_MARK)))
                scanner->notes = at;
            at = line_end(at, scanner->end);
        } else {
            break;
        }
    }
    scanner->at = at;
}

bool find_note(const Scanner *scanner, const char *target, Scanner *note)
{
    for (const char *at = scanner->notes; at; at = memchr(at, '#', (size_t)(scanner->at - at))) {
        const char *end = line_end(at, scanner->at);
        if (starts_with(at, end, STR(NOTE_MARK))) {
            *note = (Scanner){scanner->worker, scanner->text, at + strlen(NOTE_MARK), end};
            if (accept_word(note, target))
                return true;
        }
        at = end;
    }
    return false;
}

void fail_at(const Scanner *scanner, const char *at, regraft_status status, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    Place place = place_in(scanner->worker, scanner->text, at);
    fail(scanner->worker, status, "line %zu, column %zu: %s\n%s", place.line, place.column, message,
         place.excerpt);
}

void fail_expected(const Scanner *scanner, const char *what)
{
    bool ended = scanner->at == scanner->text.at + scanner->text.size;
    const char *at = scanner->at;
    while (ended && at > scanner->text.at && (unsigned char)at[-1] <= ' ')
        at--;
    fail_at(scanner, at, REGRAFT_ERROR_FORMAT, "expected %s%s", what,
            ended ? ", but the text ends" : "");
}

void expect(Scanner *scanner, char mark)
{
    if (!accept(scanner, mark))
        fail_expected(scanner, (char[]){'\'', mark, '\'', 0});
}

bool more_items(Scanner *scanner, size_t count, char close)
{
    bool separated = count == 0 || accept(scanner, ',');
    if (accept(scanner, close))
        return false;
    if (!separated)
        fail_expected(scanner, str_format(scanner->worker, "',' or '%c'", close).at);
    return true;
}

bool accept_word(Scanner *scanner, const char *word)
{
    Str next = peek_word(scanner);
    if (!str_is(next, word))
        return false;
    scanner_move(scanner, next.at + next.size);
    return true;
}

bool accept_key(Scanner *scanner, const char *key)
{
    if (!accept_word(scanner, key))
        return false;
    expect(scanner, ':');
    return true;
}

static int hex_digit(char byte)
{
    if (is_digit(byte))
        return byte - '0';
    return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

/* A backslash keeps the byte after it, except in \xNN. A bare CRLF is a line end, so it is LF. */
static Str unescaped(Worker *worker, const char *at, const char *end)
{
    char *bytes = NEW(worker, char, (size_t)(end - at));
    size_t size = 0;
    while (at < end) {
        if (end - at >= 4 && starts_with(at, end, STR("\\x")) && hex_digit(at[2]) >= 0 &&
            hex_digit(at[3]) >= 0) {
            bytes[size++] = (char)(hex_digit(at[2]) * 16 + hex_digit(at[3]));
            at += 4;
            continue;
        }
        if (*at == '\\' || starts_with(at, end, STR("\r\n")))
            at++;
        bytes[size++] = *at++;
    }
    return (Str){bytes, size};
}

Str scan_string(Scanner *scanner)
{
    if (peek(scanner) != '"')
        fail_expected(scanner, "a string in double quotes");
    const char *begin = scanner->at + 1;
    const char *at = begin;
    bool plain = true;
    for (; at < scanner->end && *at != '"'; at++) {
        plain &= *at != '\\' && *at != '\r';
        at += *at == '\\' && at + 1 < scanner->end;
    }
    if (at == scanner->end)
        fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT, "this string has no closing quote");
    scanner_move(scanner, at + 1);
    return plain ? (Str){begin, (size_t)(at - begin)} : unescaped(scanner->worker, begin, at);
}

Str scan_name(Scanner *scanner, const char *what)
{
    if (peek(scanner) == '"')
        return scan_string(scanner);
    Str word = peek_word(scanner);
    if (word.size == 0)
        fail_expected(scanner, what);
    scanner_move(scanner, word.at + word.size);
    return word;
}

Str scan_dotted(Scanner *scanner, const char *what, Str *last)
{
    LIST(char) before = {0};
    *last = scan_name(scanner, what);
    while (accept(scanner, '.')) {
        if (before.count > 0)
            LIST_PUSH(scanner->worker, before, '.');
        for (size_t at = 0; at < last->size; at++)
            LIST_PUSH(scanner->worker, before, last->at[at]);
        *last = scan_name(scanner, what);
    }
    return (Str){before.at, before.count};
}

static char byte_at(const Scanner *scanner, const char *at)
{
    return (char)(at < scanner->end ? *at : 0);
}

static const char *after_sign(const Scanner *scanner, const char *at)
{
    return at + (byte_at(scanner, at) == '-' || byte_at(scanner, at) == '+');
}

static const char *after_digits(const Scanner *scanner, const char *at)
{
    while (is_digit(byte_at(scanner, at)))
        at++;
    return at;
}

bool at_real(const Scanner *scanner)
{
    char next = byte_at(scanner, after_digits(scanner, after_sign(scanner, scanner->at)));
    return next == '.' || starts_word(next);
}

uint64_t scan_integer(Scanner *scanner, unsigned bits, bool is_signed)
{
    bool negative = peek(scanner) == '-';
    const char *at = after_sign(scanner, scanner->at);
    if (!is_digit(byte_at(scanner, at)))
        fail_expected(scanner, "an integer");
    uint64_t magnitude = 0;
    bool overflow = false;
    for (; is_digit(byte_at(scanner, at)); at++) {
        overflow |= __builtin_mul_overflow(magnitude, 10, &magnitude);
        overflow |= __builtin_add_overflow(magnitude, *at - '0', &magnitude);
    }
    if (byte_at(scanner, at) == '.' || starts_word(byte_at(scanner, at)))
        fail_expected(scanner, "an integer");
    uint64_t mask = UINT64_MAX >> (64 - bits);
    uint64_t most = is_signed ? mask / 2 + negative : mask * !negative;
    if (overflow || magnitude > most)
        fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT, "this does not fit in %u %s bits", bits,
                is_signed ? "signed" : "unsigned");
    scanner_move(scanner, at);
    return (negative ? -magnitude : magnitude) & mask;
}

int64_t scan_int64(Scanner *scanner)
{
    return (int64_t)scan_integer(scanner, 64, true);
}

/* The end of the digits, point and exponent at `begin`. */
static const char *after_decimal(const Scanner *scanner, const char *begin)
{
    const char *at = after_digits(scanner, begin);
    if (byte_at(scanner, at) == '.')
        at = after_digits(scanner, at + 1);
    if (at - begin == (byte_at(scanner, begin) == '.'))
        fail_expected(scanner, "a number");
    if ((byte_at(scanner, at) | ' ') != 'e')
        return at;
    at = after_sign(scanner, at + 1);
    if (!is_digit(byte_at(scanner, at)))
        fail_expected(scanner, "a number");
    return after_digits(scanner, at);
}

static double scan_magnitude(Scanner *scanner, bool wide)
{
    const char *begin = after_sign(scanner, scanner->at);
    Str word = leading_word((Str){begin, (size_t)(scanner->end - begin)});
    if (word.size > 0 && is_float_word(word)) {
        scanner_move(scanner, begin + word.size);
        return (*begin | ' ') == 'n' ? NAN : INFINITY;
    }
    const char *at = after_decimal(scanner, begin);
    ScratchMark mark = scratch_mark(scanner->worker);
    char *text = SCRATCH(scanner->worker, char, (size_t)(at - begin) + 1); /* the file has no NUL */
    double number = decimal_read(memcpy(text, begin, (size_t)(at - begin)), NULL, wide);
    scratch_reset(scanner->worker, mark);
    if (isinf(number))
        fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT, "this is too large for a %s",
                wide ? "double" : "float");
    scanner_move(scanner, at);
    return number;
}

uint64_t scan_real(Scanner *scanner, bool wide)
{
    Scanner note;
    bool has_payload = scanner->notes && find_note(scanner, "nan", &note);
    bool negative = peek(scanner) == '-';
    double magnitude = scan_magnitude(scanner, wide);
    if (has_payload && isnan(magnitude) && accept_key(&note, "bits"))
        return scan_integer(&note, wide ? 64 : 32, false);
    uint64_t bits = 0;
    if (wide)
        memcpy(&bits, &magnitude, sizeof(double));
    else
        memcpy(&bits, &(float){(float)magnitude}, sizeof(float));
    return bits | (uint64_t)negative << (wide ? 63 : 31);
}
