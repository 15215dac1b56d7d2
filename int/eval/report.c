#include "int/eval/report.h"

#include "int/eval/statistics.h"
#include "rt/fixed/precise.h"
#include "rt/json_put.h"
#include "rt/str.h"
#include "rt/utf8.h"

enum { LABEL_COLUMNS = 26, CELL_BITS = 24 };

void report_begin(const Ledger *ledger, JsonWriter *w)
{
    json_begin_object(w);
    for (size_t i = 0; i < json_count(&ledger->setup); i++) {
        json_write_key_str(w, ledger->setup.members[i].key);
        json_write_tree(w, &ledger->setup.members[i].value);
    }
    put_sha256(w, "digest", ledger->digest);
}

static void put_fraction(JsonWriter *w, const char *key, uint64_t value)
{
    json_write_key(w, key);
    json_write_fixed(w, (int64_t)MIN(value, (uint64_t)INT64_MAX), SHARE_BITS, REPORT_DECIMALS);
}

void put_ratio(JsonWriter *w, const char *key, uint64_t dividend, uint64_t divisor)
{
    if (divisor && dividend / divisor <= INT32_MAX)
        put_fraction(w, key, divide_wide((Uint128)dividend << SHARE_BITS, divisor));
    else
        put_text(w, key, NULL);
}

void put_share(JsonWriter *w, const char *key, size_t count, size_t n)
{
    Interval interval = statistics_share_interval(MIN(count, n), n);
    open_object(w, key);
    put_count(w, "count", count);
    put_count(w, "n", n);
    put_ratio(w, "value", count, n);
    put_fraction(w, "low", interval.low);
    put_fraction(w, "high", interval.high);
    json_end_object(w);
}

void put_token_use(JsonWriter *w, uint64_t output_tokens, size_t tasks, size_t token_cap)
{
    put_ratio(w, "output_tokens_per_task", output_tokens, tasks);
    if (token_cap)
        put_count(w, "token_cap", token_cap);
    else
        put_text(w, "token_cap", NULL);
}

/* Bound: 2^22 records of 2^40. */
uint64_t records_sum(const Json *records, size_t count, const char *key)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += record_count(&records[i], key);
    return sum;
}

Cell cell_number(const Json *number, int64_t factor, unsigned decimals)
{
    Cell cell = { "-" };
    int64_t value;
    if (json_is(number, JSON_NUMBER) &&
        decimal_to_fixed(json_text(number), CELL_BITS, &value) == DECIMAL_OK &&
        !__builtin_mul_overflow(value, factor, &value))
        format_text(cell.text, sizeof cell.text, "%s",
                    decimal_from_fixed(value, CELL_BITS, decimals).text);
    return cell;
}

Cell cell_share(const Json *share)
{
    Cell cell;
    format_text(cell.text, sizeof cell.text, "%s%% (%s to %s), %.*s of %.*s",
                cell_number(json_get(share, "value"), 100, 1).text,
                cell_number(json_get(share, "low"), 100, 1).text,
                cell_number(json_get(share, "high"), 100, 1).text,
                STR_ARG(json_text(json_get(share, "count"))),
                STR_ARG(json_text(json_get(share, "n"))));
    return cell;
}

/* A label may come from the data, so it must not drive the terminal. */
static void write_label(Buffer *out, Str label)
{
    for (size_t i = 0; i < label.len; i++)
        buffer_append_byte(out, label.ptr[i] < ' ' ? '?' : label.ptr[i]);
    size_t width = MIN(utf8_count(label), (size_t)LABEL_COLUMNS - 1);
    buffer_printf(out, "%*s", (int)(LABEL_COLUMNS - width), "");
}

void table_line(Buffer *out, Str label, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_label(out, label);
    buffer_vprintf(out, format, args);
    buffer_append_byte(out, '\n');
    va_end(args);
}

static void write_modes(const Json *report, Buffer *out)
{
    const Json *model = json_get(report, "model");
    write_label(out, STR("modes"));
    buffer_printf(out, "arithmetic %.*s", STR_ARG(json_text(json_get(report, "arithmetic"))));
    for (size_t i = 0; i < json_count(model); i++) {
        const JsonMember *mode = &model->members[i];
        if (str_equal_c(mode->key, "sha256") || str_equal_c(mode->key, "date"))
            continue;
        buffer_printf(out, ", %.*s ", STR_ARG(mode->key));
        if (str_equal_c(mode->key, "template"))
            buffer_append_c(out, "replaced");
        else
            json_write_tree(&(JsonWriter){ .out = out }, &mode->value);
    }
    buffer_append_byte(out, '\n');
}

void table_footer(const Json *report, Buffer *out)
{
    Str cap = json_text(json_get(report, "token_cap"));
    table_line(out, STR("output tokens per task"), "%s%s%.*s",
               cell_number(json_get(report, "output_tokens_per_task"), 1, 1).text,
               cap.len ? ", capped at " : "; nothing is generated", STR_ARG(cap));
    table_line(out, STR("model sha256"), "%.*s",
               STR_ARG(json_text(json_get(json_get(report, "model"), "sha256"))));
    write_modes(report, out);
    table_line(out, STR("digest"), "%.*s", STR_ARG(json_text(json_get(report, "digest"))));
}
