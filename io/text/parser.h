/* The parser's state, and the parts of the grammar that describe values: types and tensors. */
#ifndef REGRAFT_IO_TEXT_PARSER_H
#define REGRAFT_IO_TEXT_PARSER_H

#include "io/text/scanner.h"
#include "io/text/text.h"
#include "parallel/table.h"

typedef struct Parser {
    Scanner scanner;
    Worker *worker;
    LocateData locate;
    void *context;
    uint32_t graph_depth;
    LIST(Str) names; /* a stack: the outputs and inputs of the nodes that are being read */
    Table *ops;      /* ops that have been read, by their spelling */
} Parser;

typedef LIST(Property) Properties;

/* `["key": "value", ...]` */
Properties parse_properties(Scanner *scanner);

/* What a note says; all empty if there is none. */
typedef struct Note {
    bool present;
    const Extras *extras;
    Str name, denotation;
} Note;

/* The note about `target` that stands before the next token. */
Note parse_note(const Scanner *scanner, const char *target);

bool at_type(const Scanner *scanner);
TypeRecord parse_type(Parser *parser);

/* A name, with or without a type before it. */
ValueRecord parse_value(Parser *parser);

/* `{1, 2, 3}`, for a tensor that has all but its data. */
void parse_entries(Scanner *scanner, Tensor *tensor);

/* The part of a tensor that follows its type and name. */
TensorRecord parse_tensor_data(Parser *parser, const TypeRecord *type, Str name);
SparseRecord parse_sparse_data(Parser *parser, const TypeRecord *type);

/* A whole tensor, whose name may be left out. */
TensorRecord parse_tensor(Parser *parser);

#endif
