/* Text on its way out: a buffer, the tokens of ONNX text, and long lists printed in parallel. */
#ifndef REGRAFT_IO_TEXT_PRINTER_H
#define REGRAFT_IO_TEXT_PRINTER_H

#include "io/text/syntax.h"
#include "io/text/text.h"
#include "regraft/print.h"

typedef struct Printer {
    Worker *worker;
    char *begin, *next, *end;
    TextSink sink; /* empties a full buffer; without one, the buffer grows */
    void *context;
    bool for_reading; /* no notes, and nothing that a terminal would act on */
    bool in_note;
    unsigned depth;         /* of indentation */
    struct Printer *pieces; /* for the threads of `put_many` */
} Printer;

/* A public call's callback, as the context of `sink_to_callback`. */
typedef struct Callback {
    regraft_write write;
    void *user;
} Callback;

void sink_to_callback(Worker *worker, void *callback, Str piece);

void printer_flush(Printer *printer);
void printer_make_room(Printer *printer, size_t size);

static inline void put_str(Printer *printer, Str text)
{
    if ((size_t)(printer->end - printer->next) <= text.size)
        printer_make_room(printer, text.size);
    if (text.size > 0)
        memcpy(printer->next, text.at, text.size);
    printer->next += text.size;
}

static inline void put(Printer *printer, const char *text)
{
    put_str(printer, str_of(text));
}

/* Ends the line and indents the next. */
void put_line(Printer *printer);

void put_unsigned(Printer *printer, uint64_t number);
void put_signed(Printer *printer, int64_t number);

/* A float, or with `wide` a double, from its bits. */
void put_real(Printer *printer, uint64_t bits, bool wide);

void put_quoted(Printer *printer, Str text);

/* Quoted unless it is an identifier. */
void put_name(Printer *printer, Str name);

typedef void (*PutItem)(Printer *printer, const void *items, size_t index);

/* Prints `count` items in order. Threads share them out in runs of `run`. */
void put_many(Printer *printer, const void *items, size_t count, size_t run, PutItem put_item);

#endif
