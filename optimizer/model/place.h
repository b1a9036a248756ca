/* Places in a text that people wrote, for error messages. */
#ifndef REGRAFT_MODEL_PLACE_H
#define REGRAFT_MODEL_PLACE_H

#include "optimizer/model/str.h"

typedef struct Place {
    size_t line, column; /* from 1; a column is a character */
    const char *excerpt; /* two indented lines: the text around the place, and a caret under it */
} Place;

/* `at` points into `text` or just past it. Lines end with LF, CRLF or CR. */
Place place_in(Worker *worker, Str text, const char *at);

#endif
