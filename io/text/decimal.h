/* Decimal numbers to binary floats and back, exactly and in any locale. */
#ifndef REGRAFT_IO_TEXT_DECIMAL_H
#define REGRAFT_IO_TEXT_DECIMAL_H

#include "optimizer/model/str.h"

enum { LONGEST_NUMBER = 32 };

/* The float, or with `wide` the double, nearest to `digits` times ten to the `exponent`. `digits`
 * may hold one decimal point. */
double decimal_value(Worker *worker, Str digits, int64_t exponent, bool wide);

/* Each writes at most LONGEST_NUMBER bytes and returns their end. */
char *decimal_write_integer(char *into, uint64_t number);

/* The fewest digits that read back as `number`, a float or with `wide` a double. It is finite and
 * not negative. */
char *decimal_write_real(char *into, double number, bool wide);

#endif
