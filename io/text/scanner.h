/* The tokens of ONNX text. A scanner always rests on the start of a token or at the end.
 *
 * `accept_` functions take a token if it is there; `scan_` and `expect` fail if it is not. */
#ifndef REGRAFT_IO_TEXT_SCANNER_H
#define REGRAFT_IO_TEXT_SCANNER_H

#include "io/text/syntax.h"

typedef struct Scanner {
    Worker *worker;
    Str text; /* the whole file */
    const char *at, *end;
    const char *notes; /* the first note between the last token and `at`, or NULL */
} Scanner;

Scanner scanner_new(Worker *worker, Str text);

/* Moves to the first token at or after `at`. */
void scanner_move(Scanner *scanner, const char *at);

_Noreturn void fail_at(const Scanner *scanner, const char *at, regraft_status status,
                       const char *format, ...) PRINTF_LIKE(4);
_Noreturn void fail_expected(const Scanner *scanner, const char *what);

/* The next byte, or 0 at the end. */
static inline char peek(const Scanner *scanner)
{
    return (char)(scanner->at < scanner->end ? *scanner->at : 0);
}

static inline Str peek_word(const Scanner *scanner)
{
    return leading_word((Str){scanner->at, (size_t)(scanner->end - scanner->at)});
}

static inline bool accept(Scanner *scanner, char mark)
{
    if (peek(scanner) != mark)
        return false;
    scanner_move(scanner, scanner->at + 1);
    return true;
}

void expect(Scanner *scanner, char mark);

/* Steps through a list whose opening bracket is behind: true before each item, of which `count`
 * have been read, and false once `close` is taken. A comma may follow the last item. */
bool more_items(Scanner *scanner, size_t count, char close);

bool accept_word(Scanner *scanner, const char *word);

/* Takes `key:`. */
bool accept_key(Scanner *scanner, const char *key);

/* A name is an identifier or a string. */
static inline bool at_name(const Scanner *scanner)
{
    return peek(scanner) == '"' || starts_word(peek(scanner));
}

Str scan_name(Scanner *scanner, const char *what);
Str scan_string(Scanner *scanner);

/* Names joined by dots: sets `last` to the last one, and returns all before its dot. */
Str scan_dotted(Scanner *scanner, const char *what, Str *last);

/* The bits of an integer that fits in so many, with or without a sign. */
uint64_t scan_integer(Scanner *scanner, unsigned bits, bool is_signed);
int64_t scan_int64(Scanner *scanner);

/* The bits of a float, or with `wide` of a double. */
uint64_t scan_real(Scanner *scanner, bool wide);

/* Whether the number that comes next has a point or an exponent. */
bool at_real(const Scanner *scanner);

/* Sets `note` to scan the note about `target` that stands before the next token, if any. */
bool find_note(const Scanner *scanner, const char *target, Scanner *note);

#endif
