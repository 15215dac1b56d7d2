#include "int/audit/trace_diff.h"

#include "int/audit/trace.h"
#include "rt/str.h"

enum { MAX_LINE_BYTES = 2048 }; /* the first may name every mode and MAX_ADAPTERS */

typedef struct {
    const char *name;
    Str arithmetic, model, adapters_and_modes;
    Str records;                                  /* the lines between the first and the last */
    Str steps, threshold, close_steps, saturated; /* from the last */
} Trace;

typedef struct {
    Str position, layer, operation, value; /* all empty past the last record */
} Record;

static Str take_line(Str *text)
{
    Str line = { 0 };
    while (text->len && !line.len)
        line = str_trim(str_take_until(text, '\n'));
    return line;
}

/* Whatever passes this can be printed. */
static bool is_plain(Str line)
{
    for (size_t i = 0; i < line.len; i++)
        if (line.ptr[i] < ' ' || line.ptr[i] > '~')
            return false;
    return line.len <= MAX_LINE_BYTES;
}

static bool take_field(Str *line, const char *key, Str *value)
{
    bool named = str_equal_c(str_take_until(line, ' '), key);
    *value = str_take_until(line, ' ');
    return named && value->len;
}

static Record split_record(Str line)
{
    Record record;
    record.position = str_take_until(&line, ' ');
    record.layer = str_take_until(&line, ' ');
    record.operation = str_take_until(&line, ' ');
    record.value = line;
    return record;
}

static bool is_record(Str line)
{
    Record record = split_record(line);
    uint64_t number;
    return is_plain(line) && str_parse_u64(record.position, &number) && record.value.len &&
           (str_equal_c(record.layer, "-") || str_parse_u64(record.layer, &number));
}

static bool read_trace(TraceText file, Trace *out, Error *why)
{
    Str rest = file.text, line = take_line(&rest), version;
    out->name = file.name;
    if (!is_plain(line) || !take_field(&line, TRACE_OPENING, &version))
        return fail(why, "%s is not a trace; 'engine trace' writes one", file.name);
    uint64_t number;
    if (!str_parse_u64(version, &number) || number != TRACE_VERSION)
        return fail(why, "%s is a trace of version %.*s, and this engine knows only %d", file.name,
                    STR_ARG(version), TRACE_VERSION);
    if (!take_field(&line, "arithmetic", &out->arithmetic) ||
        !take_field(&line, "model", &out->model))
        return fail(why, "%s: the first line is damaged", file.name);
    out->adapters_and_modes = line.len ? line : STR("none");
    out->records = rest;
    size_t left, count = 0;
    for (; left = rest.len, is_record(line = take_line(&rest)); count++)
        continue;
    out->records.len -= left;
    return (is_plain(line) && str_take_prefix(&line, STR("end ")) &&
            take_field(&line, "steps", &out->steps) &&
            take_field(&line, "threshold", &out->threshold) &&
            take_field(&line, "under", &out->close_steps) &&
            take_field(&line, "saturated", &out->saturated) && !take_line(&rest).len) ||
           fail(why, "%s is cut short or damaged, after %zu records", file.name, count);
}

static void describe_record(Buffer *report, const char *name, Record record, Record shown)
{
    if (!record.position.len)
        buffer_printf(report, "  %s has ended\n", name);
    else if (str_equal(record.position, shown.position) &&
             str_equal(record.operation, shown.operation))
        buffer_printf(report, "  %s: %.*s\n", name, STR_ARG(record.value));
    else
        buffer_printf(report, "  %s goes on to position %.*s, operation %.*s\n", name,
                      STR_ARG(record.position), STR_ARG(record.operation));
}

static bool find_first_difference(const Trace *a, const Trace *b, Buffer *report)
{
    Str rest_a = a->records, rest_b = b->records, line_a, line_b;
    do {
        line_a = take_line(&rest_a);
        line_b = take_line(&rest_b);
    } while (line_a.len && str_equal(line_a, line_b));
    if (!line_a.len && !line_b.len)
        return false;
    Record shown = split_record(line_a.len ? line_a : line_b);
    buffer_printf(report, "first difference: position %.*s, ", STR_ARG(shown.position));
    if (!str_equal_c(shown.layer, "-"))
        buffer_printf(report, "layer %.*s, ", STR_ARG(shown.layer));
    buffer_printf(report, "operation %.*s\n", STR_ARG(shown.operation));
    describe_record(report, a->name, split_record(line_a), shown);
    describe_record(report, b->name, split_record(line_b), shown);
    return true;
}

/* *margin becomes that of the step which chose the token, or empty if it is the prompt's. */
static Record take_token(Str *records, Str *margin)
{
    *margin = (Str){ 0 };
    for (;;) {
        Record record = split_record(take_line(records));
        if (!record.position.len || str_equal_c(record.operation, "token"))
            return record;
        if (str_equal_c(record.operation, "margin"))
            *margin = str_take_until(&record.value, ' ');
    }
}

/* Bits can differ for long before the text does. */
static void find_first_other_token(const Trace *a, const Trace *b, Buffer *report)
{
    Str rest_a = a->records, rest_b = b->records, margin_a, margin_b;
    Record token_a, token_b;
    do {
        token_a = take_token(&rest_a, &margin_a);
        token_b = take_token(&rest_b, &margin_b);
    } while (token_a.value.len && str_equal(token_a.value, token_b.value));
    if (!token_a.value.len || !token_b.value.len) {
        buffer_append_c(report, "tokens: the same, as far as both traces go\n");
        return;
    }
    buffer_printf(report, "tokens: %.*s and %.*s at position %.*s", STR_ARG(token_a.value),
                  STR_ARG(token_b.value), STR_ARG(token_a.position));
    if (margin_a.len && margin_b.len)
        buffer_printf(report, ", chosen where the top-two margins were %.*s and %.*s",
                      STR_ARG(margin_a), STR_ARG(margin_b));
    buffer_append_byte(report, '\n');
}

static void describe_totals(Buffer *report, const Trace *trace)
{
    buffer_printf(report,
                  "%s: %.*s steps, %.*s with a top-two margin under %.*s; %.*s saturated values\n",
                  trace->name, STR_ARG(trace->steps), STR_ARG(trace->close_steps),
                  STR_ARG(trace->threshold), STR_ARG(trace->saturated));
}

Verdict trace_diff(TraceText text_a, TraceText text_b, Buffer *report, Error *why)
{
    Trace a, b;
    if (!read_trace(text_a, &a, why) || !read_trace(text_b, &b, why))
        return VERDICT_UNCHECKED;
    describe_totals(report, &a);
    describe_totals(report, &b);
    if (!str_equal(a.model, b.model))
        buffer_append_c(report, "note: they are of different model files\n");
    if (!str_equal(a.arithmetic, b.arithmetic))
        buffer_append_c(report, "note: they are of different arithmetic versions\n");
    if (!str_equal(a.adapters_and_modes, b.adapters_and_modes))
        buffer_printf(report,
                      "note: they are of different adapters or modes\n  %s: %.*s\n  %s: %.*s\n",
                      a.name, STR_ARG(a.adapters_and_modes), b.name, STR_ARG(b.adapters_and_modes));
    if (!find_first_difference(&a, &b, report)) {
        buffer_append_c(report, "the traces are the same\n");
        return VERDICT_SAME;
    }
    find_first_other_token(&a, &b, report);
    return VERDICT_MISMATCH;
}
