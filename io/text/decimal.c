/* Most weights convert with one multiplication or division of exact doubles, which rounds
 * correctly. The rest go through the C library, spelled without a decimal point so that the locale
 * has no say. */
#include "io/text/decimal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/text/syntax.h"
#include "optimizer/ops/arrays/convert.h"

typedef struct Decimal {
    uint64_t digits;
    int exponent;
} Decimal;

enum { EXACT_POWER = 22 };
static const double powers[EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                               1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                               1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static double scaled(double number, int exponent)
{
    return exponent < 0 ? number / powers[-exponent] : number * powers[exponent];
}

/* Only such a double can round to another float than the number that it stands for. */
static bool lies_between_floats(double number)
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return (bits & 0x1FFFFFFF) == 0x10000000;
}

static double library_value(const char *text, bool wide)
{
    return wide ? strtod(text, NULL) : strtof(text, NULL);
}

static double value_of(Decimal decimal, bool wide)
{
    if (decimal.digits >> DBL_MANT_DIG == 0 && abs(decimal.exponent) <= EXACT_POWER) {
        double number = scaled((double)decimal.digits, decimal.exponent);
        if (wide || !lies_between_floats(number))
            return wide ? number : (float)number;
    }
    char text[2 * LONGEST_NUMBER];
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return library_value(text, wide);
}

static double long_value(Worker *worker, Str digits, int64_t exponent, bool wide)
{
    ScratchMark mark = scratch_mark(worker);
    char *text = SCRATCH(worker, char, digits.size + LONGEST_NUMBER);
    char *next = text;
    for (size_t at = 0; at < digits.size; at++)
        if (digits.at[at] != '.')
            *next++ = digits.at[at];
    (void)snprintf(next, LONGEST_NUMBER, "e%" PRId64, exponent);
    double number = library_value(text, wide);
    scratch_reset(worker, mark);
    return number;
}

double decimal_value(Worker *worker, const Digits *digits, int64_t exponent, bool wide)
{
    exponent -= (int64_t)digits->decimals;
    if (digits->text.size > 19 || exponent != (int16_t)exponent)
        return long_value(worker, digits->text, exponent, wide);
    return value_of((Decimal){digits->whole, (int)exponent}, wide);
}

#define EACH_BYTE 0x0101010101010101U

static const char *take_each_digit(const char *at, const char *end, uint64_t *whole)
{
    for (; at < end && is_digit(*at); at++)
        *whole = *whole * 10 + (uint64_t)(*at - '0');
    return at;
}

/* Takes the first eight digits at once, since a loop over them would mispredict its end. */
static const char *take_digits(const char *at, const char *end, uint64_t *whole)
{
    if (end - at >= 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= '0' * EACH_BYTE;
        uint64_t others = (word | (word + 0x76 * EACH_BYTE)) & 0x80 * EACH_BYTE;
        int count = others ? __builtin_ctzll(others) / 8 : 8;
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFU;
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFU;
        *whole = *whole * (uint32_t)powers[count] + (uint32_t)(word * 10000 + (word >> 32));
        at += count;
    }
    return take_each_digit(at, end, whole);
}

void decimal_digits(Digits *digits, const char *begin, const char *end)
{
    uint64_t whole = 0;
    const char *at = take_each_digit(begin, end, &whole), *decimals = at;
    if (at < end && *at == '.')
        at = take_digits(++decimals, end, &whole);
    *digits = (Digits){{begin, (size_t)(at - begin)}, whole, (size_t)(at - decimals)};
}

/* A byte for each of the number's eight digits, the first in the lowest. */
static inline uint64_t eight_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007FU;
    uint64_t twos = (fours - 100 * hundreds) << 16 | hundreds;
    uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000FU;
    return (twos - 10 * tens) << 8 | tens;
}

char *decimal_write_integer(char *into, uint64_t number)
{
    if (number >= 100000000) {
        char room[NUMBER_TEXT_SIZE];
        Str digits = str_of_number(room, number);
        return (char *)memcpy(into, digits.at, digits.size) + digits.size;
    }
    uint64_t digits = eight_digits((uint32_t)number);
    int zeros = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    digits = (digits >> 8 * zeros) + '0' * EACH_BYTE;
    return (char *)memcpy(into, &digits, sizeof digits) + 8 - zeros;
}

/* `number`, whose first digit is worth ten to the `leading`, to `precision` digits. */
static Decimal rounded(double number, int leading, int precision)
{
    Decimal decimal = {0, leading - precision + 1};
    if (precision <= FLT_DECIMAL_DIG && abs(decimal.exponent) <= EXACT_POWER) {
        decimal.digits = (uint64_t)llrint(scaled(number, -decimal.exponent));
        return decimal;
    }
    char text[2 * LONGEST_NUMBER];
    (void)snprintf(text, sizeof text, "%.*e", precision - 1, number);
    const char *next = text;
    for (; *next != 'e'; next++)
        if (*next >= '0' && *next <= '9')
            decimal.digits = decimal.digits * 10 + (uint64_t)(*next - '0');
    decimal.exponent = (int)strtol(next + 1, NULL, 10) - precision + 1;
    return decimal;
}

/* Any shorter spelling shows as trailing zeros at the first precision that is tried. */
static Decimal shortest(double number, bool wide)
{
    int leading = (int)floor(log10(number));
    int precision = wide ? DBL_DIG : FLT_DIG;
    Decimal decimal = rounded(number, leading, precision);
    while (value_of(decimal, wide) != number)
        decimal = rounded(number, leading, ++precision);
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    return decimal;
}

/* A number's significant digits, with zeros after them. */
typedef struct Spelled {
    char digits[40];
    int count;
    int leading; /* the first is worth ten to this */
} Spelled;

static void spell(Spelled *spelled, double number, bool wide)
{
    Decimal decimal = number == 0 ? (Decimal){0, 0} : shortest(number, wide);
    spelled->count =
        (int)(decimal_write_integer(spelled->digits, decimal.digits) - spelled->digits);
    spelled->leading = decimal.exponent + spelled->count - 1;
}

/* Floats of ordinary size need no search. Each is scaled to nine digits, and rounded to as few as
 * stay within half its step. A row goes through each stage together. */
typedef struct Row {
    double exact[FLOAT_ROW], reach[FLOAT_ROW];
    uint32_t first[FLOAT_ROW]; /* digit; over 9 for a close call, or a float that is not ordinary */
    uint64_t rest[FLOAT_ROW];  /* as `eight_digits` has them */
    int leading[FLOAT_ROW];
} Row;

enum { NO_DIGITS = 1000000000 };

static void scale_float(Row *row, size_t at, uint32_t bits)
{
    int exponent = (int)(bits >> 23) - 127, leading = (exponent + 4096) * 1233 / 4096 - 1233;
    if (leading < 8 - EXACT_POWER || leading > 7 || bits << 9 == 0) { /* steps differ at 2^n */
        row->exact[at] = row->reach[at] = 0;
        row->leading[at] = 0;
        return;
    }
    float number, half_step;
    memcpy(&number, &bits, sizeof bits);
    bits = (bits & 0x7F800000) - (24 << 23);
    memcpy(&half_step, &bits, sizeof bits);
    leading += number * powers[8 - leading] >= 1e9;
    row->exact[at] = number * powers[8 - leading];
    row->reach[at] = half_step * powers[8 - leading];
    row->leading[at] = leading;
}

/* There are no branches or early ends, so that it vectorizes. */
__attribute__((always_inline)) static inline void round_row(Row *row)
{
    const double close = 1e-5, integral = 0x1p52;
    for (size_t at = 0; at < FLOAT_ROW; at++) {
        double exact = row->exact[at], reach = row->reach[at];
        int32_t best = NO_DIGITS, doubt = 0;
#pragma GCC unroll 4
        for (int dropped = 0; dropped < 4; dropped++) {
            double unit = powers[dropped];
            double nearest = (exact * (1 / unit) + integral - integral) * unit;
            double error = fabs(nearest - exact);
            int32_t within = -(error < reach);
            doubt |= (fabs(error - reach) < close) | (error > unit / 2 - close);
            best = ((int32_t)nearest & within) | (best & ~within);
        }
        uint32_t digits = (uint32_t)best;
        row->first[at] = digits / 100000000 + 10 * (uint32_t)doubt;
        row->rest[at] = eight_digits(digits % 100000000);
    }
}

WIDE_VECTORS static void round_row_wide(Row *row)
{
    round_row(row);
}

/* Writes the digits with a point after the first `whole` of them, which is -3 to 9. */
static char *write_positional(char *into, const Spelled *spelled, int whole)
{
    if (whole <= 0) {
        memcpy(into, (char[]){'0', '.', '0', '0', '0'}, 5);
        memcpy(into + 2 - whole, spelled->digits, DBL_DECIMAL_DIG);
        return into + 2 - whole + spelled->count;
    }
    memcpy(into, spelled->digits, FLT_DECIMAL_DIG);
    into[whole] = '.';
    memcpy(into + whole + 1, spelled->digits + whole, DBL_DECIMAL_DIG - 1);
    return into + (spelled->count > whole ? spelled->count + 1 : whole);
}

static char *write_spelled(char *into, const Spelled *spelled)
{
    int leading = spelled->leading;
    if (leading >= -4 && leading < FLT_DECIMAL_DIG)
        return write_positional(into, spelled, leading + 1);
    into = write_positional(into, spelled, 1);
    *into++ = 'e';
    *into++ = leading < 0 ? '-' : '+';
    if (abs(leading) < 10)
        *into++ = '0';
    return decimal_write_integer(into, (uint64_t)abs(leading));
}

char *decimal_write_real(char *into, double number, bool wide)
{
    Spelled spelled;
    memset(spelled.digits, '0', sizeof spelled.digits);
    spell(&spelled, number, wide);
    return write_spelled(into, &spelled);
}

static char *write_nine_digits(char *into, char first, uint64_t rest, int leading)
{
    int count = rest ? 9 - __builtin_clzll(rest) / 8 : 1;
    rest += '0' * EACH_BYTE;
    if (leading >= -4 && leading < 0) { /* most weights: to read their digits back would stall */
        memcpy(into, (char[]){'0', '.', '0', '0', '0', '0', '0', '0'}, 8);
        into[1 - leading] = first;
        memcpy(into + 2 - leading, &rest, sizeof rest);
        return into + 1 - leading + count;
    }
    Spelled spelled = {.count = count, .leading = leading};
    memset(spelled.digits, '0', sizeof spelled.digits);
    spelled.digits[0] = first;
    memcpy(spelled.digits + 1, &rest, sizeof rest);
    return write_spelled(into, &spelled);
}

char *decimal_write_floats(char *into, const float *numbers, size_t count)
{
    Row row;
    uint32_t bits[FLOAT_ROW] = {0};
    memcpy(bits, numbers, count * sizeof *numbers);
    for (size_t at = 0; at < FLOAT_ROW; at++)
        scale_float(&row, at, bits[at] & INT32_MAX);
    if (has_wide_vectors())
        round_row_wide(&row);
    else
        round_row(&row);
    for (size_t at = 0; at < count; at++) {
        *into = '-'; /* without a branch, since the signs of weights cannot be foreseen */
        into += bits[at] >> 31;
        into = row.first[at] <= 9 ? write_nine_digits(into, (char)('0' + row.first[at]),
                                                      row.rest[at], row.leading[at])
                                  : decimal_write_real(into, fabsf(numbers[at]), false);
        *into++ = ',';
    }
    return into - 1;
}
