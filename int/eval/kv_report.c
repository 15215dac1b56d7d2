/* A row for each length and type of KV cache, and whether it passes. */
#include "int/eval/kv_types.h"
#include "int/eval/report.h"
#include "rt/json_put.h"

static bool passes(const KvPlan *plan, const Json *record, const Json *reference)
{
    int64_t mean;
    Str text = json_text(json_get(json_get(record, "kl"), "mean"));
    return decimal_to_fixed(text, STATISTIC_BITS, &mean) == DECIMAL_OK && mean <= plan->max_kl &&
           record_count(json_get(record, "recall"), "count") >=
               record_count(json_get(reference, "recall"), "count");
}

void kv_report(const KvPlan *plan, const Ledger *ledger, JsonWriter *w)
{
    static const char *const copied[] = { "length",   "kv_type", "kl",
                                          "same_top", "recall",  "measured" };
    size_t needles = ledger->count * needles_per_length(&plan->needles);
    put_count(w, "n", needles);
    DecimalText max_kl = decimal_from_fixed_shortest(plan->max_kl, STATISTIC_BITS);
    json_write_key(w, "max_kl");
    json_write_raw(w, decimal_str(&max_kl));
    open_array(w, "rows");
    for (size_t i = 0; i < ledger->count; i++) {
        const Json *record = &ledger->records[i];
        json_begin_object(w);
        for (size_t k = 0; k < COUNT_OF(copied); k++) {
            const Json *value = json_get(record, copied[k]);
            json_write_key(w, copied[k]);
            json_write_tree(w, value ? value : &(Json){ 0 });
        }
        put_bool(w, "passes", passes(plan, record, record - i % plan->type_count));
        json_end_object(w);
    }
    json_end_array(w);
    needle_put_baseline(w);
    put_token_use(w, records_sum(ledger->records, ledger->count, "output_tokens"), needles,
                  plan->needles.token_cap);
}

static void write_label(const Json *row, Buffer *out)
{
    buffer_printf(out, "%8zu  %-4.*s", (size_t)record_count(row, "length"),
                  STR_ARG(json_text(json_get(row, "kv_type"))));
}

static void write_accuracy(const Json *row, Buffer *out)
{
    const Json *kl = json_get(row, "kl");
    write_label(row, out);
    buffer_printf(
        out, "  %s (%s to %s), n %-5zu %-36s %s\n", cell_number(json_get(kl, "mean"), 1, 6).text,
        cell_number(json_get(kl, "low"), 1, 6).text, cell_number(json_get(kl, "high"), 1, 6).text,
        (size_t)record_count(kl, "n"), cell_share(json_get(row, "recall")).text,
        record_count(row, "passes") ? "yes" : "no");
}

static void write_costs(const Json *row, Buffer *out)
{
    const Json *measured = json_get(row, "measured");
    write_label(row, out);
    buffer_printf(
        out, "%13s%12s%16s%14s%14s\n", cell_number(json_get(measured, "prefill_tps"), 1, 1).text,
        cell_number(json_get(measured, "decode_tps"), 1, 1).text,
        cell_number(json_get(measured, "first_token_ms"), 1, 0).text,
        decimal_from_fixed((int64_t)record_count(measured, "declared_bytes"), 20, 2).text,
        decimal_from_fixed((int64_t)record_count(measured, "realized_bytes"), 20, 2).text);
}

void kv_write_table(const Json *report, Buffer *out)
{
    const Json *rows = json_get(report, "rows");
    buffer_printf(out, "  tokens  type  %-40s %-36s passes\n", "mean KL from i16", "needle recall");
    for (size_t i = 0; i < json_count(rows); i++)
        write_accuracy(json_at(rows, i), out);
    buffer_append_c(out, "\n  tokens  type  prefill t/s  decode t/s  first token ms  declared MiB"
                         "  realized MiB\n");
    for (size_t i = 0; i < json_count(rows); i++)
        write_costs(json_at(rows, i), out);
    buffer_append_byte(out, '\n');
    table_line(out, STR("to pass"), "mean KL at most %.*s, and no fewer needles than i16",
               STR_ARG(json_text(json_get(report, "max_kl"))));
    table_line(out, STR("chance"), "1 in %d", NEEDLE_KINDS);
}
