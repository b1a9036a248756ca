#include "optimizer/model/decimal.h"

#include <assert.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* For this thread alone. Returns what `leave_c_locale` restores. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void leave_c_locale(locale_t earlier)
{
    freelocale(uselocale(earlier));
}

double decimal_read(const char *text, char **end, bool wide)
{
    locale_t earlier = enter_c_locale();
    double number = wide ? strtod(text, end) : strtof(text, end);
    leave_c_locale(earlier);
    return number;
}

Str decimal_text(char room[DECIMAL_TEXT_SIZE], double number, bool wide)
{
    assert(isfinite(number));
    locale_t earlier = enter_c_locale();
    bool is_large = fabs(number) >= 1e9;
    int precision = is_large ? 0 : wide ? DBL_DIG : FLT_DIG; /* %g drops the zeros at the end */
    do
        (void)snprintf(room, DECIMAL_TEXT_SIZE, is_large ? "%.*e" : "%.*g", precision++, number);
    while ((wide ? strtod(room, NULL) : strtof(room, NULL)) != number);
    if (!is_large && strchr(room, '+'))
        (void)snprintf(room, DECIMAL_TEXT_SIZE, "%.0f", strtod(room, NULL));
    leave_c_locale(earlier);
    return str_of(room);
}
