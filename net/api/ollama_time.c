/* Times and durations, as Ollama's clients write them. */
#include "net/api/ollama.h"
#include "net/api/put.h"
#include "rt/decimal.h"
#include "rt/format.h"
#include "rt/str.h"

enum { SECONDS_PER_DAY = 86400, FIRST_YEAR = 1970 };
#define LAST_SECOND_OF_9999 INT64_C(253402300799)

static int leap_days(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

void ollama_put_time(JsonWriter *w, const char *key, int64_t seconds)
{
    seconds = MIN(MAX(seconds, 0), LAST_SECOND_OF_9999);
    int day = (int)(seconds / SECONDS_PER_DAY), second = (int)(seconds % SECONDS_PER_DAY);
    int year = FIRST_YEAR, month = 0;
    for (; day >= 365 + leap_days(year); year++)
        day -= 365 + leap_days(year);
    const int lengths[] = { 31, 28 + leap_days(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
    for (; month < 11 && day >= lengths[month]; month++)
        day -= lengths[month];

    char text[sizeof "9999-12-31T23:59:59Z"];
    format_text(text, sizeof text, "%d-%02d-%02dT%02d:%02d:%02dZ", year, month + 1, day + 1,
                second / 3600, second / 60 % 60, second % 60);
    put_text(w, key, text);
}

static bool is_number(Str text)
{
    uint64_t bits;
    return decimal_to_f64(text, &bits) != DECIMAL_MALFORMED;
}

/* Takes the longest run of digits and points, or of anything else. */
static Str take_run(Str *text, bool numeric)
{
    size_t len = 0;
    while (len < text->len && (ascii_is_digit(text->ptr[len]) || text->ptr[len] == '.') == numeric)
        len++;
    Str run = str_slice(*text, 0, len);
    *text = str_skip(*text, len);
    return run;
}

bool ollama_duration_is_zero(Str text, bool *is_zero)
{
    /* Go takes both the micro sign and the Greek letter. */
    static const Str units[] = { STR_INIT("ns"),        STR_INIT("us"), STR_INIT("\xc2\xb5s"),
                                 STR_INIT("\xce\xbcs"), STR_INIT("ms"), STR_INIT("s"),
                                 STR_INIT("m"),         STR_INIT("h") };
    *is_zero = decimal_sign(text) == 0;
    if (is_number(text))
        return true;
    if (str_starts_with(text, STR("-")) || str_starts_with(text, STR("+")))
        text = str_skip(text, 1);
    do {
        Str number = take_run(&text, true);
        if (!is_number(number) || !str_is_among(take_run(&text, false), units, COUNT_OF(units)))
            return false;
        *is_zero &= decimal_sign(number) == 0;
    } while (text.len);
    return true;
}
