/* Most weights convert with one multiplication or division of exact doubles, which rounds
 * correctly. The rest go through the C library, spelled without a decimal point so that the locale
 * has no say. */
#include "io/text/decimal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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

double decimal_value(Worker *worker, Str digits, int64_t exponent, bool wide)
{
    uint64_t whole = 0;
    for (size_t at = 0; at < digits.size; at++) {
        if (digits.at[at] == '.')
            exponent -= (int64_t)(digits.size - at - 1);
        else
            whole = whole * 10 + (uint64_t)(digits.at[at] - '0');
    }
    if (digits.size > 19 || exponent != (int16_t)exponent)
        return long_value(worker, digits, exponent, wide);
    return value_of((Decimal){whole, (int)exponent}, wide);
}

char *decimal_write_integer(char *into, uint64_t number)
{
    char *end = into + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > into; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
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

/* Writes the digits with a point after the first `whole` of them, padding with zeros. */
static char *write_positional(char *into, const char *digits, int count, int whole)
{
    for (int at = whole > 0 ? 0 : whole - 1; at < count || at < whole; at++) {
        if (at == whole)
            *into++ = '.';
        *into++ = (char)(at >= 0 && at < count ? digits[at] : '0');
    }
    return into;
}

char *decimal_write_real(char *into, double number, bool wide)
{
    Decimal decimal = number == 0 ? (Decimal){0, 0} : shortest(number, wide);
    char digits[LONGEST_NUMBER];
    int count = (int)(decimal_write_integer(digits, decimal.digits) - digits);
    int leading = decimal.exponent + count - 1;
    if (leading >= -4 && leading < FLT_DECIMAL_DIG)
        return write_positional(into, digits, count, leading + 1);
    into = write_positional(into, digits, count, 1);
    *into++ = 'e';
    *into++ = leading < 0 ? '-' : '+';
    if (abs(leading) < 10)
        *into++ = '0';
    return decimal_write_integer(into, (uint64_t)abs(leading));
}
