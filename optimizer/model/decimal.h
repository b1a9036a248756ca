/* Decimal text to floats and back: the C library's calls, whatever the host program's locale. */
#ifndef REGRAFT_MODEL_DECIMAL_H
#define REGRAFT_MODEL_DECIMAL_H

#include "optimizer/model/str.h"

enum { DECIMAL_TEXT_SIZE = 32 };

/* As `strtod`, or unless `wide` as `strtof`. */
double decimal_read(const char *text, char **end, bool wide);

/* The fewest digits that read back as `number`, a finite float or with `wide` a double. From 1e-4
 * up to 1e9 they have no exponent. */
Str decimal_text(char room[DECIMAL_TEXT_SIZE], double number, bool wide);

#endif
