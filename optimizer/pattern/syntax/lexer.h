/* The words of rule files, and errors that point at one. */
#ifndef REGRAFT_PATTERN_LEXER_H
#define REGRAFT_PATTERN_LEXER_H

#include "optimizer/pattern/syntax/syntax.h"

/* A mark of one character is its own kind. */
enum {
    TOKEN_END = 0,
    TOKEN_NAME = 128,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_ARROW,
    TOKEN_ELLIPSIS,
    TOKEN_EQUAL,
    TOKEN_UNEQUAL,
    TOKEN_AT_MOST,
    TOKEN_AT_LEAST,
    TOKEN_OTHERWISE
};

/* A place in a source. Copy it to look ahead. */
typedef struct Lexer {
    Worker *worker;
    const RuleSource *source;
    int kind;             /* of the current token */
    Str text;             /* of the current token */
    const char *consumed; /* the end of the token before it */
    const char *ahead;    /* the start of the token after it */
} Lexer;

/* A copy of the text in lasting memory, without a byte order mark. Fails unless it is text. */
const RuleSource *source_new(Worker *worker, const char *name, Str text);

/* The comment lines right above `at`, as one line. */
Str source_comment_above(Worker *worker, const RuleSource *source, const char *at);

Lexer lexer_at(Worker *worker, const RuleSource *source, const char *at);
void lexer_next(Lexer *lexer);

/* The first character of the token after the current one. */
static inline char lexer_peek(const Lexer *lexer)
{
    return *lexer->ahead;
}

/* Lets the current name run on through dashes and dots, as the names of statements may. */
void lexer_widen_name(Lexer *lexer);

/* Moves to the semicolon that ends the statement. */
void lexer_skip_statement(Lexer *lexer);

/* The value of the current token, which is a number or a string. */
Datum lexer_literal(const Lexer *lexer);

/* Fails with the file, line and column of `at`, the message, the line and a caret. */
_Noreturn void lexer_fail(const Lexer *lexer, const char *at, const char *format, ...)
    PRINTF_LIKE(3);

/* "expected WHAT, found ..." at the current token. */
_Noreturn void lexer_expected(const Lexer *lexer, const char *what);

static inline bool is_capital(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool lexer_accept(Lexer *lexer, int kind)
{
    if (lexer->kind != kind)
        return false;
    lexer_next(lexer);
    return true;
}

static inline void lexer_expect(Lexer *lexer, int kind, const char *what)
{
    if (!lexer_accept(lexer, kind))
        lexer_expected(lexer, what);
}

/* Whether the current token is this keyword, in any letter case. */
static inline bool lexer_is_word(const Lexer *lexer, Str word)
{
    if (lexer->text.size != word.size || lexer->kind != TOKEN_NAME)
        return false;
    for (size_t at = 0; at < word.size; at++)
        if ((lexer->text.at[at] | ' ') != word.at[at])
            return false;
    return true;
}

static inline bool lexer_accept_word(Lexer *lexer, Str word)
{
    return lexer_is_word(lexer, word) && lexer_accept(lexer, TOKEN_NAME);
}

/* The text from `start` to the end of the latest token that was consumed. */
static inline Str lexer_since(const Lexer *lexer, const char *start)
{
    return (Str){start, (size_t)(lexer->consumed - start)};
}

#endif
