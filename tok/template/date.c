/* The fixed date that stands in for the clock, and strftime in the C locale. */
#include "tok/template/builtins.h"

static int days_in_month(int year, int month)
{
    static const int days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && leap);
}

static bool is_valid(ChatDate date)
{
    return date.year >= 1000 && date.year <= 9999 && date.month >= 1 && date.month <= 12 &&
           date.day >= 1 && date.day <= days_in_month(date.year, date.month);
}

/* 0 if these bytes are not all digits. */
static int field(Str text, size_t begin, size_t end)
{
    uint64_t number;
    return str_parse_u64(str_slice(text, begin, end), &number) ? (int)number : 0;
}

bool chat_date_parse(Str text, ChatDate *out, Error *err)
{
    ChatDate date = { 0 };
    if (text.len == 10 && text.ptr[4] == '-' && text.ptr[7] == '-')
        date = (ChatDate){ field(text, 0, 4), field(text, 5, 7), field(text, 8, 10) };
    if (!is_valid(date))
        return fail(err, "'%.*s' is not a date of the form YYYY-MM-DD", STR_ARG(text));
    *out = date;
    return true;
}

static int day_of_year(ChatDate date)
{
    int day = date.day;
    for (int month = 1; month < date.month; month++)
        day += days_in_month(date.year, month);
    return day;
}

/* Sunday is 0. The first day of year 1 was a Monday. */
static int day_of_week(ChatDate date)
{
    int years = date.year - 1;
    return (years * 365 + years / 4 - years / 100 + years / 400 + day_of_year(date)) % 7;
}

/* False if the directive is unknown. */
static bool write_directive(Buffer *out, ChatDate date, uint8_t directive, bool padded)
{
    static const char *const months[] = { "January",   "February", "March",    "April",
                                          "May",       "June",     "July",     "August",
                                          "September", "October",  "November", "December" };
    static const char *const days[] = { "Sunday",   "Monday", "Tuesday", "Wednesday",
                                        "Thursday", "Friday", "Saturday" };
    const char *month = months[date.month - 1], *day = days[day_of_week(date)];
    const struct {
        uint8_t directive;
        int number; /* printed if there is no text */
        int width;  /* of the number; or of the text, where 0 means all */
        const char *text;
    } table[] = {
        { 'Y', date.year, 4, NULL },
        { 'y', date.year % 100, 2, NULL },
        { 'm', date.month, 2, NULL },
        { 'd', date.day, 2, NULL },
        { 'j', day_of_year(date), 3, NULL },
        { 'w', day_of_week(date), 1, NULL },
        { 'H', 0, 2, NULL },
        { 'I', 12, 2, NULL },
        { 'M', 0, 2, NULL },
        { 'S', 0, 2, NULL },
        { 'B', 0, 0, month },
        { 'b', 0, 3, month },
        { 'A', 0, 0, day },
        { 'a', 0, 3, day },
        { 'p', 0, 0, "AM" },
        { 'T', 0, 0, "00:00:00" },
        { 'z', 0, 0, "" },
        { 'Z', 0, 0, "" },
        { '%', 0, 0, "%" },
    };
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (table[i].directive != directive)
            continue;
        if (!table[i].text)
            buffer_printf(out, "%0*d", padded ? table[i].width : 1, table[i].number);
        else if (table[i].width)
            buffer_append(out, str_make(table[i].text, (size_t)table[i].width));
        else
            buffer_append_c(out, table[i].text);
        return true;
    }
    if (directive == 'F')
        buffer_printf(out, "%d-%02d-%02d", date.year, date.month, date.day);
    if (directive == 'e')
        buffer_printf(out, "%*d", padded ? 2 : 1, date.day);
    return directive == 'F' || directive == 'e';
}

Value builtin_strftime_now(const BuiltinCall *call)
{
    Render *r = call->r;
    ChatDate date = chat_date_or_default(r->date);
    ASSERT(is_valid(date));
    Text format = value_need_string(r, call->arg[0]);
    TextBuilder out = text_builder(r);
    for (size_t at; (at = text_find(r, format, STR("%"), 0)) != STR_NOT_FOUND;) {
        text_append(r, &out, text_slice(format, 0, at));
        bool padded = !str_starts_with(str_skip(format.str, at), STR("%-"));
        size_t letter = at + (padded ? 1 : 2);
        uint8_t storage[16];
        Buffer piece = buffer_fixed(storage, sizeof storage);
        if (letter >= format.str.len ||
            !write_directive(&piece, date, format.str.ptr[letter], padded))
            return value_fail(r, "the date format '%.*s' is unsupported",
                              STR_ARG(call->arg[0].text.str));
        text_append_str(r, &out, buffer_str(&piece), text_is_own(format, at));
        format = text_skip(format, letter + 1);
    }
    text_append(r, &out, format);
    return value_string(text_built(&out));
}
