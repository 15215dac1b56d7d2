/* Any text that we read as a number, libc reads as the same one. */
#include "rt/decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "rt/str.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_f64(Str text, double expected)
{
    uint64_t bits, again, expected_bits;
    memcpy(&expected_bits, &expected, sizeof expected);
    DecimalStatus status = decimal_to_f64(text, &bits);
    ASSERT(status == (isinf(expected) ? DECIMAL_OUT_OF_RANGE : DECIMAL_OK));
    if (status != DECIMAL_OK)
        return;
    DecimalText shortest = decimal_from_f64(bits);
    ASSERT(bits == expected_bits);
    ASSERT(!decimal_to_f64(decimal_str(&shortest), &again) && again == bits);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Str text = str_make(data, size);
    int64_t whole, fixed;
    DecimalStatus status = decimal_to_i64(text, &whole);
    if (status == DECIMAL_MALFORMED)
        return 0;
    char *terminated = strndup((const char *)data, size);
    ASSERT(terminated);
    double wide = strtod(terminated, NULL);
    float narrow = strtof(terminated, NULL);
    free(terminated);

    check_f64(text, wide);
    uint32_t bits, expected_bits;
    memcpy(&expected_bits, &narrow, sizeof narrow);
    ASSERT(decimal_to_f32(text, &bits) ? isinf(narrow) : bits == expected_bits);
    ASSERT(status != DECIMAL_OK || (double)whole == wide);
    int fraction_bits = (int)(size % 65);
    double scaled = ldexp(wide, fraction_bits);
    if (decimal_to_fixed(text, (unsigned)fraction_bits, &fixed) == DECIMAL_OK)
        ASSERT(fabs((double)fixed - scaled) <= 0.5 + ldexp(fabs(scaled), -51));
    else
        ASSERT(fabs(scaled) >= 0x1p63);
    return 0;
}
