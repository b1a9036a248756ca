#include "optimizer/pattern/syntax/lexer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "optimizer/model/decimal.h"
#include "optimizer/model/place.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_';
}

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

static bool continues_character(char c)
{
    return (c & 0xC0) == 0x80;
}

static bool starts_with(Str text, Str prefix)
{
    return text.size >= prefix.size && memcmp(text.at, prefix.at, prefix.size) == 0;
}

const RuleSource *source_new(Worker *worker, const char *name, Str text)
{
    name = str_shown(worker, str_of(name));
    if (starts_with(text, STR("\xFF\xFE")) || starts_with(text, STR("\xFE\xFF")))
        fail(worker, REGRAFT_ERROR_RULE, "%s: the file is UTF-16; save it as UTF-8", name);
    if (text.size > 0 && memchr(text.at, 0, text.size))
        fail(worker, REGRAFT_ERROR_RULE,
             "%s: the file holds NUL bytes, so it is binary or UTF-16; rules are UTF-8 text", name);
    if (starts_with(text, STR("\xEF\xBB\xBF")))
        text = (Str){text.at + 3, text.size - 3};
    char *copy = NEW(worker, char, text.size + 1);
    if (text.size > 0)
        memcpy(copy, text.at, text.size);
    RuleSource source = {name, {copy, text.size}};
    return lasting_copy(worker, &source, 1, sizeof source);
}

static const char *line_start(const RuleSource *source, const char *at)
{
    while (at > source->text.at && !ends_line(at[-1]))
        at--;
    return at;
}

/* The start of the line before the one that starts at `line`, or NULL. */
static const char *line_above(const RuleSource *source, const char *line)
{
    if (line == source->text.at)
        return NULL;
    line--;
    return line_start(
        source, line - (line > source->text.at && starts_with((Str){line - 1, 2}, STR("\r\n"))));
}

Str source_comment_above(Worker *worker, const RuleSource *source, const char *at)
{
    const char *end = line_start(source, at), *first = end;
    for (const char *line = line_above(source, end); line && line[strspn(line, " \t")] == '#';
         line = line_above(source, line))
        first = line;
    char *joined = NEW(worker, char, (size_t)(end - first) + 1);
    size_t size = 0;
    for (const char *line = first; line < end; line += strspn(line, "\r\n")) {
        line += strspn(line, " \t#");
        size_t length = strcspn(line, "\r\n");
        if (size > 0)
            joined[size++] = ' ';
        memcpy(joined + size, line, length);
        size += length;
        line += length;
    }
    return (Str){joined, size};
}

void lexer_fail(const Lexer *lexer, const char *at, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    Place place = place_in(lexer->worker, lexer->source->text, at);
    fail(lexer->worker, REGRAFT_ERROR_RULE, "%s:%zu:%zu: %s\n%s", lexer->source->name, place.line,
         place.column, message, place.excerpt);
}

void lexer_expected(const Lexer *lexer, const char *what)
{
    if (lexer->kind == TOKEN_END)
        lexer_fail(lexer, lexer->consumed, "expected %s, but the text ends here", what);
    lexer_fail(lexer, lexer->text.at, "expected %s, found '%.60s'", what,
               str_shown(lexer->worker, lexer->text));
}

static const char *skip_any_blanks(const char *at)
{
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            at++;
        else if (*at == '#')
            at += strcspn(at, "\r\n");
        else if (at[0] == '\xC2' && at[1] == '\xA0') /* a no-break space, pasted from a page */
            at += 2;
        else
            return at;
    }
}

/* Most tokens are followed by one space or none. */
static inline const char *skip_blanks(const char *at)
{
    at += *at == ' ';
    return (signed char)*at > '#' ? at : skip_any_blanks(at);
}

/* Makes the current token end at `end`. */
static inline void end_token(Lexer *lexer, const char *end)
{
    lexer->text.size = (size_t)(end - lexer->text.at);
    lexer->ahead = skip_blanks(end);
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

static const char *number_end(const char *at)
{
    at = skip_digits(at);
    if (at[0] == '.' && at[1] != '.')
        at = skip_digits(at + 1);
    if ((*at | ' ') != 'e')
        return at;
    const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
    return is_digit(*exponent) ? skip_digits(exponent) : at;
}

static const char *string_end(const Lexer *lexer, const char *start)
{
    const char *at = start + 1;
    for (; *at != *start; at++) {
        at += *at == '\\';
        if (!*at || ends_line(*at))
            lexer_fail(lexer, start, "this string does not end on its line");
    }
    return at + 1;
}

static int long_mark(const char *at)
{
    switch (at[0]) {
    case '=':
        return at[1] == '>' ? TOKEN_ARROW : at[1] == '=' ? TOKEN_EQUAL : 0;
    case '!':
        return at[1] == '=' ? TOKEN_UNEQUAL : 0;
    case '<':
        return at[1] == '=' ? TOKEN_AT_MOST : 0;
    case '>':
        return at[1] == '=' ? TOKEN_AT_LEAST : 0;
    case '?':
        return at[1] == '?' ? TOKEN_OTHERWISE : 0;
    case '.':
        return at[1] == '.' && at[2] == '.' ? TOKEN_ELLIPSIS : 0;
    default:
        return 0;
    }
}

static _Noreturn void refuse_character(const Lexer *lexer, const char *at)
{
    size_t size = 1;
    while (size < 4 && continues_character(at[size]))
        size++;
    lexer_fail(lexer, at, "'%s' is not ASCII, as all but strings and comments must be",
               str_shown(lexer->worker, (Str){at, size}));
}

void lexer_next(Lexer *lexer)
{
    lexer->consumed = lexer->text.at + lexer->text.size;
    const char *start = lexer->ahead, *end = start + 1;
    if (is_letter(*start)) {
        while (is_letter(*end) || is_digit(*end))
            end++;
        lexer->kind = TOKEN_NAME;
    } else if (is_digit(*start) || (*start == '.' && is_digit(start[1]))) {
        end = number_end(start);
        lexer->kind = TOKEN_NUMBER;
    } else if (*start == '"' || *start == '\'') {
        end = string_end(lexer, start);
        lexer->kind = TOKEN_STRING;
    } else if (*start & 0x80) {
        refuse_character(lexer, start);
    } else {
        int mark = long_mark(start);
        end = start + (mark == TOKEN_ELLIPSIS ? 3 : mark ? 2 : *start != 0);
        lexer->kind = mark ? mark : *start;
    }
    lexer->text.at = start;
    end_token(lexer, end);
}

Lexer lexer_at(Worker *worker, const RuleSource *source, const char *at)
{
    Lexer lexer = {worker, source, .text = {at, 0}, .ahead = skip_blanks(at)};
    lexer_next(&lexer);
    return lexer;
}

void lexer_widen_name(Lexer *lexer)
{
    const char *end = lexer->text.at + lexer->text.size;
    while (is_letter(*end) || is_digit(*end) || *end == '-' || *end == '.')
        end++;
    end_token(lexer, end);
}

void lexer_skip_statement(Lexer *lexer)
{
    while (lexer->kind != ';' && lexer->kind != TOKEN_END) {
        end_token(lexer, lexer->ahead + strcspn(lexer->ahead, ";#\"'"));
        lexer_next(lexer);
    }
}

static Datum string_literal(const Lexer *lexer)
{
    char *text = NEW(lexer->worker, char, lexer->text.size);
    size_t size = 0;
    for (size_t at = 1; at + 1 < lexer->text.size; at++) {
        at += lexer->text.at[at] == '\\';
        text[size++] = lexer->text.at[at];
    }
    return datum_text((Str){text, size});
}

Datum lexer_literal(const Lexer *lexer)
{
    if (lexer->kind == TOKEN_STRING)
        return string_literal(lexer);
    if (lexer->text.size == 1)
        return datum_int(lexer->text.at[0] - '0');
    if (skip_digits(lexer->text.at) == lexer->text.at + lexer->text.size) {
        errno = 0;
        int64_t number = strtoll(lexer->text.at, NULL, 10);
        if (errno)
            lexer_fail(lexer, lexer->text.at, "this integer does not fit 64 bits");
        return datum_int(number);
    }
    return datum_real(decimal_read(lexer->text.at, NULL, true));
}
