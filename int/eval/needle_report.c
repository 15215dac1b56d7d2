/* Recall as a grid of lengths and depths. */
#include "int/eval/needle.h"
#include "int/eval/report.h"
#include "rt/json_put.h"

size_t needles_found(const NeedlePlan *plan, const Ledger *ledger, size_t length, size_t depth)
{
    const Json *first = ledger->records + length * needles_per_length(plan) + depth;
    size_t found = 0;
    for (size_t trial = 0; trial < plan->trials; trial++)
        found += record_count(first + trial * plan->depths.count, "correct") > 0;
    return found;
}

void needle_put_baseline(JsonWriter *w)
{
    open_object(w, "baseline");
    put_ratio(w, "chance", 1, NEEDLE_KINDS);
    json_end_object(w);
}

void needle_report(const NeedlePlan *plan, const Ledger *ledger, JsonWriter *w)
{
    size_t n = ledger->count, all = 0;
    open_array(w, "grid");
    for (size_t length = 0; length < plan->lengths.count; length++) {
        size_t row = 0;
        json_begin_object(w);
        put_count(w, "length", plan->lengths.values[length]);
        open_array(w, "found");
        for (size_t depth = 0; depth < plan->depths.count; depth++) {
            size_t found = needles_found(plan, ledger, length, depth);
            json_write_u64(w, found);
            row += found;
        }
        json_end_array(w);
        put_share(w, "recall", row, needles_per_length(plan));
        json_end_object(w);
        all += row;
    }
    json_end_array(w);
    put_count(w, "n", n);
    put_share(w, "recall", all, n);
    needle_put_baseline(w);
    put_token_use(w, records_sum(ledger->records, n, "output_tokens"), n, plan->token_cap);
}

static void write_regressions(const Json *regressions, Buffer *out)
{
    for (size_t i = 0; i < json_count(regressions); i++) {
        const Json *cell = json_at(regressions, i);
        table_line(out, STR("regression"), "%zu tokens, depth %zu%%: %zu found before, %zu now",
                   (size_t)record_count(cell, "length"), (size_t)record_count(cell, "depth"),
                   (size_t)record_count(cell, "before"), (size_t)record_count(cell, "found"));
    }
    if (regressions && !json_count(regressions))
        table_line(out, STR("regression"), "none");
}

void needle_write_table(const Json *report, Buffer *out)
{
    const Json *settings = json_get(report, "settings"), *depths = json_get(settings, "depths");
    const Json *grid = json_get(report, "grid");
    buffer_printf(out, "Needles found, of %zu at each length and depth\n\n%8s",
                  (size_t)record_count(settings, "trials"), "tokens");
    for (size_t i = 0; i < json_count(depths); i++)
        buffer_printf(out, "%5s%%", cell_number(json_at(depths, i), 1, 0).text);
    buffer_append_c(out, "   recall\n");
    for (size_t i = 0; i < json_count(grid); i++) {
        const Json *row = json_at(grid, i);
        buffer_printf(out, "%8zu", (size_t)record_count(row, "length"));
        for (size_t k = 0; k < json_count(depths); k++)
            buffer_printf(out, "%6s", cell_number(json_at(json_get(row, "found"), k), 1, 0).text);
        buffer_printf(out, "   %s\n", cell_share(json_get(row, "recall")).text);
    }
    buffer_append_byte(out, '\n');
    table_line(out, STR("recall"), "%s", cell_share(json_get(report, "recall")).text);
    table_line(out, STR("chance"), "1 in %d", NEEDLE_KINDS);
    write_regressions(json_get(report, "regressions"), out);
}
