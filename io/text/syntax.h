/* What the parser and the printer must agree on: words, and how a tensor's bytes become numbers. */
#ifndef REGRAFT_IO_TEXT_SYNTAX_H
#define REGRAFT_IO_TEXT_SYNTAX_H

#include "optimizer/model/model.h"

/* A note is a comment that carries what ONNX's syntax has no place for. It stands just before the
 * thing that it describes, as in `#@node doc_string: "..."`, and ends with its line. */
#define NOTE_MARK "#@"

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool starts_word(char byte)
{
    return (unsigned)((byte | ' ') - 'a') < 26 || byte == '_';
}

/* The identifier that `text` starts with, which may be empty. */
static inline Str leading_word(Str text)
{
    size_t size = 0;
    while (size < text.size && (starts_word(text.at[size]) || (size && is_digit(text.at[size]))))
        size++;
    return (Str){text.at, size};
}

static inline bool is_word(Str text)
{
    return text.size > 0 && leading_word(text).size == text.size;
}

/* Whether the word starts a type. A value of that name must be quoted. */
bool is_type_word(Str word);

/* Whether the word is nan, inf or infinity, in any letter case. */
bool is_float_word(Str word);

/* "seq", "map", "optional" or "sparse_tensor"; NULL for the other kinds. */
const char *type_kind_word(TypeRecordKind kind);

/* A model keeps an opaque type among the unknown fields of a type that declares nothing. */
typedef struct OpaqueType {
    Str domain, name;
} OpaqueType;

Str opaque_type_encode(Worker *worker, OpaqueType type);

/* False if the fields hold anything else, or names too long to be worth spelling out. */
bool opaque_type_decode(Str fields, OpaqueType *type);

typedef struct AttributeSyntax {
    const char *word;
    AttributeKind item, list; /* the kinds of one such value and of many */
    size_t item_size;
} AttributeSyntax;

const AttributeSyntax *attribute_syntax(AttributeKind kind);

/* A tensor is spelled as the entries of ONNX's typed fields: a complex number takes two, a float of
 * 16 bits or fewer is its bit pattern, and 2-bit and 4-bit elements are packed into bytes. */
typedef struct Entries {
    Dtype dtype; /* float, double, string, or an integer type that gives the sign */
    unsigned bits;
    size_t count;
} Entries;

/* The tensor's dtype is a known one, and its size is set. */
Entries tensor_entries(const Tensor *tensor);

#endif
