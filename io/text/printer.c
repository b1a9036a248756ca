#include "io/text/printer.h"

#include <math.h>

#include "optimizer/model/decimal.h"
#include "parallel/regions.h"

enum { FIRST_CAPACITY = 64 << 10, RUNS_PER_THREAD = 4 };

void sink_to_callback(Worker *worker, void *callback, Str piece)
{
    const Callback *to = callback;
    if (!to->write(to->user, piece.at, piece.size))
        fail(worker, REGRAFT_ERROR_IO, "the text could not be written");
}

static Str buffered(const Printer *printer)
{
    return (Str){printer->begin, (size_t)(printer->next - printer->begin)};
}

void printer_flush(Printer *printer)
{
    if (printer->next != printer->begin)
        printer->sink(printer->worker, printer->context, buffered(printer));
    printer->next = printer->begin;
}

void printer_make_room(Printer *printer, size_t size)
{
    if (printer->sink)
        printer_flush(printer);
    if ((size_t)(printer->end - printer->next) > size)
        return;
    Str kept = buffered(printer);
    size_t capacity = 2 * (kept.size + size) + FIRST_CAPACITY;
    char *larger = BLOCK(printer->worker, char, capacity);
    if (kept.size > 0)
        memcpy(larger, kept.at, kept.size);
    block_free(printer->begin);
    printer->begin = larger;
    printer->next = larger + kept.size;
    printer->end = larger + capacity;
}

void put_line(Printer *printer)
{
    put(printer, "\n");
    for (unsigned level = 0; level < printer->depth; level++)
        put(printer, "   ");
}

void put_unsigned(Printer *printer, uint64_t number)
{
    put_str(printer, str_of_number((char[NUMBER_TEXT_SIZE]){0}, number));
}

void put_signed(Printer *printer, int64_t number)
{
    put(printer, number < 0 ? "-" : "");
    put_unsigned(printer, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void put_real(Printer *printer, uint64_t bits, bool wide)
{
    uint64_t sign = (uint64_t)1 << (wide ? 63 : 31);
    uint64_t magnitude = bits & ~sign;
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } element = {magnitude};
    double number = wide ? element.wide : element.narrow;
    uint64_t plain_nan = wide ? 0x7FF8000000000000 : 0x7FC00000;
    if (isnan(number) && magnitude != plain_nan && !printer->for_reading) {
        put(printer, NOTE_MARK "nan bits: ");
        put_unsigned(printer, bits);
        put_line(printer);
    }
    put(printer, bits & sign ? "-" : "");
    if (isfinite(number))
        put_str(printer, decimal_text((char[DECIMAL_TEXT_SIZE]){0}, number, wide));
    else
        put(printer, isnan(number) ? "nan" : "inf");
}

/* The length of the character at `at` if it can stand in a string as it is, else 0. onnx.parser has
 * no escapes for control characters, so a file holds them bare. */
static size_t bare_length(const Printer *printer, const char *at, size_t size)
{
    bool bare_controls = !printer->in_note && (!printer->for_reading || *at == '\n' || *at == '\t');
    return bare_controls ? character_length(at, size) : printable_length(at, size);
}

void put_quoted(Printer *printer, Str text)
{
    static const char hex[] = "0123456789abcdef";
    put(printer, "\"");
    size_t done = 0;
    for (size_t at = 0; at < text.size;) {
        unsigned char byte = (unsigned char)text.at[at];
        bool ascii = byte >= ' ' && byte <= '~';
        size_t length = ascii ? 1 : bare_length(printer, text.at + at, text.size - at);
        if (length == 0 || byte == '"' || byte == '\\' || byte == '\r') {
            put_str(printer, (Str){text.at + done, at - done});
            put(printer, "\\");
            if (length == 0)
                put_str(printer, (Str){(char[]){'x', hex[byte / 16], hex[byte % 16]}, 3});
            done = at + (length == 0);
        }
        at += length ? length : 1;
    }
    if (done < text.size)
        put_str(printer, (Str){text.at + done, text.size - done});
    put(printer, "\"");
}

void put_name(Printer *printer, Str name)
{
    if (is_word(name))
        put_str(printer, name);
    else
        put_quoted(printer, name);
}

/* As many runs as are buffered at once. */
typedef struct Batch {
    const Printer *printer;
    const void *items;
    size_t first;
    PutItem put_item;
} Batch;

static void put_run(Worker *worker, void *context, Region run)
{
    const Batch *batch = context;
    Printer piece = batch->printer->pieces[run.index]; /* a copy shares no cache line */
    piece.worker = worker;
    piece.next = piece.begin;
    piece.for_reading = batch->printer->for_reading;
    piece.depth = batch->printer->depth;
    for (size_t index = run.begin; index < run.end; index++)
        batch->put_item(&piece, batch->items, batch->first + index);
    batch->printer->pieces[run.index] = piece;
}

void put_many(Printer *printer, const void *items, size_t count, size_t run, PutItem put_item)
{
    if (count <= run || !printer->sink) {
        for (size_t index = 0; index < count; index++)
            put_item(printer, items, index);
        return;
    }
    Worker *worker = printer->worker;
    size_t runs = (size_t)worker->job->threads * RUNS_PER_THREAD;
    if (!printer->pieces)
        printer->pieces = NEW(worker, Printer, runs);
    printer_flush(printer);
    for (size_t first = 0; first < count; first += runs * run) {
        size_t size = count - first < runs * run ? count - first : runs * run;
        for_each_region(worker, size, run, put_run, &(Batch){printer, items, first, put_item});
        for (size_t index = 0; index < region_count(size, run); index++)
            printer->sink(worker, printer->context, buffered(&printer->pieces[index]));
    }
}
