/* Prints notes, types and tensors. */
#ifndef REGRAFT_IO_TEXT_PRINT_VALUES_H
#define REGRAFT_IO_TEXT_PRINT_VALUES_H

#include "io/text/printer.h"

/* `["key": "value", ...]` */
void print_properties(Printer *printer, const Extras *extras);

/* What a note can say. Absent strings are left out. */
typedef struct NoteFields {
    const Extras *extras;
    Str name, denotation;
} NoteFields;

/* Prints nothing if there is nothing to say. */
void print_note(Printer *printer, const char *target, NoteFields fields);

void print_type(Printer *printer, const TypeRecord *type);
void print_value(Printer *printer, const ValueRecord *value);

/* An initializer is `type name = {values}`; an attribute's tensor has no equals sign. */
void print_tensor(Printer *printer, const TensorRecord *record, bool initializer);
void print_sparse(Printer *printer, const SparseRecord *sparse, bool initializer);

#endif
