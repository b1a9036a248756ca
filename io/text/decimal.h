/* Decimal numbers to binary floats and back, exactly and in any locale. */
#ifndef REGRAFT_IO_TEXT_DECIMAL_H
#define REGRAFT_IO_TEXT_DECIMAL_H

#include "optimizer/model/str.h"

enum { LONGEST_NUMBER = 32, FLOAT_ROW = 16 };

/* A run of digits that may hold one point. */
typedef struct Digits {
    Str text;
    uint64_t whole;  /* without the point, modulo 2^64 */
    size_t decimals; /* how many follow the point */
} Digits;

/* Those at `begin`, which may be none. */
void decimal_digits(Digits *digits, const char *begin, const char *end);

/* The float, or with `wide` the double, nearest to `digits` times ten to the `exponent`. */
double decimal_value(Worker *worker, const Digits *digits, int64_t exponent, bool wide);

/* Each writes at most LONGEST_NUMBER bytes and returns their end. */
char *decimal_write_integer(char *into, uint64_t number);

/* The fewest digits that read back as `number`, a float or with `wide` a double. It is finite and
 * not negative. */
char *decimal_write_real(char *into, double number, bool wide);

/* The same, but much faster, for 1 to FLOAT_ROW finite floats of any sign, with commas between
 * them. It writes at most LONGEST_NUMBER bytes for each. */
char *decimal_write_floats(char *into, const float *numbers, size_t count);

#endif
