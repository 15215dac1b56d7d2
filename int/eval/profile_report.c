#include "int/eval/profile_report.h"

#include "rt/decimal.h"
#include "rt/fixed/precise.h"
#include "rt/format.h"
#include "rt/platform.h"

enum { TOTAL = STEP_COUNT, LINE_COUNT, QUOTIENT_BITS = 20 };

static const struct {
    const char *key, *label;
} names[LINE_COUNT] = {
    [STEP_EMBEDDING] = { "embedding", "embedding" },
    [STEP_INPUT] = { "norm_quantize", "norm, quantize" },
    [STEP_QKV] = { "qkv", "QKV product" },
    [STEP_STORE] = { "store", "key store" },
    [STEP_ATTENTION] = { "attention", "attention" },
    [STEP_OUTPUT] = { "output", "output product" },
    [STEP_GATE_UP] = { "gate_up", "gate, up product" },
    [STEP_DOWN] = { "down", "down product" },
    [STEP_HEAD] = { "head", "head" },
    [TOTAL] = { "total", "total" },
};

typedef struct {
    uint64_t ns, ceiling_ns, bytes, multiply_adds;
} Line;

/* Steps run one after another, so the total's ceiling is the sum of theirs. */
static void make_lines(const Profile *profile, size_t runs, const Ceilings *ceilings,
                       Line lines[LINE_COUNT])
{
    Line total = { 0 };
    for (size_t i = 0; i < STEP_COUNT; i++) {
        StepCost cost = profile->steps[i];
        Line line = { cost.ns / runs, 0, cost.bytes / runs, cost.multiply_adds / runs };
        line.ceiling_ns = ceilings_least_ns(ceilings, line.bytes, line.multiply_adds);
        lines[i] = line;
        total.ns += line.ns;
        total.ceiling_ns += line.ceiling_ns;
        total.bytes += line.bytes;
        total.multiply_adds += line.multiply_adds;
    }
    lines[TOTAL] = total;
}

/* For a quotient under 2^43. */
static DecimalText quotient(uint64_t dividend, uint64_t divisor, unsigned decimals)
{
    uint64_t fixed = divide_wide((Uint128)dividend << QUOTIENT_BITS, MAX(divisor, 1));
    return decimal_from_fixed((int64_t)fixed, QUOTIENT_BITS, decimals);
}

/* A dash where a step has no such work. */
static DecimalText cell(uint64_t dividend, uint64_t divisor, unsigned decimals)
{
    return dividend ? quotient(dividend, divisor, decimals) : (DecimalText){ "-", 1 };
}

void ceilings_print(const Ceilings *ceilings)
{
    print_out("reads    %s GB/s at best: streams per thread %zu, bytes prefetched ahead %zu\n",
              quotient(ceilings->bytes_per_second, NS_PER_SECOND, 1).text,
              ceilings->pattern.streams, ceilings->pattern.ahead);
    print_out("peak     %s GMAC/s\n",
              quotient(ceilings->multiply_adds_per_second, NS_PER_SECOND, 1).text);
}

void profile_print(const char *title, const Profile *profile, size_t runs, const Ceilings *ceilings)
{
    Line lines[LINE_COUNT];
    make_lines(profile, runs, ceilings, lines);
    print_out("\n%-16s %10s %7s %11s %10s %7s %8s\n", title, "ms", "% time", "ceiling ms",
              "% reached", "GB/s", "GMAC/s");
    for (size_t i = 0; i < LINE_COUNT; i++) {
        Line line = lines[i];
        print_out(
            "%-16s %10s %7s %11s %10s %7s %8s\n", names[i].label,
            quotient(line.ns, NS_PER_MS, 2).text, quotient(100 * line.ns, lines[TOTAL].ns, 1).text,
            cell(line.ceiling_ns, NS_PER_MS, 2).text, cell(100 * line.ceiling_ns, line.ns, 1).text,
            cell(line.bytes, line.ns, 1).text, cell(line.multiply_adds, line.ns, 1).text);
    }
}

static void write_count(JsonWriter *w, const char *key, uint64_t count)
{
    json_write_key(w, key);
    json_write_u64(w, count);
}

static void write_quotient(JsonWriter *w, const char *key, uint64_t dividend, uint64_t divisor)
{
    DecimalText text = quotient(dividend, divisor, 4);
    json_write_key(w, key);
    json_write_raw(w, decimal_str(&text));
}

void ceilings_write_json(JsonWriter *w, const Ceilings *ceilings)
{
    json_begin_object(w);
    write_count(w, "bytes_per_second", ceilings->bytes_per_second);
    write_count(w, "multiply_adds_per_second", ceilings->multiply_adds_per_second);
    write_count(w, "streams", ceilings->pattern.streams);
    write_count(w, "prefetch_bytes", ceilings->pattern.ahead);
    write_count(w, "buffer_bytes", ceilings->buffer_bytes);
    json_end_object(w);
}

void profile_write_json(JsonWriter *w, const Profile *profile, size_t runs,
                        const Ceilings *ceilings)
{
    Line lines[LINE_COUNT];
    make_lines(profile, runs, ceilings, lines);
    json_begin_object(w);
    for (size_t i = 0; i < LINE_COUNT; i++) {
        Line line = lines[i];
        json_write_key(w, names[i].key);
        json_begin_object(w);
        write_count(w, "ns", line.ns);
        write_count(w, "ceiling_ns", line.ceiling_ns);
        write_count(w, "bytes", line.bytes);
        write_count(w, "multiply_adds", line.multiply_adds);
        write_quotient(w, "gb_per_second", line.bytes, line.ns);
        write_quotient(w, "gmac_per_second", line.multiply_adds, line.ns);
        write_quotient(w, "share_of_ceiling", line.ceiling_ns, line.ns);
        json_end_object(w);
    }
    json_end_object(w);
}
