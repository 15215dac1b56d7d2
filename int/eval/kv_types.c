#include "int/eval/kv_types.h"

#include "int/eval/report.h"
#include "rt/json_put.h"

enum { KL_DECIMALS = 9 };

DecimalText kv_type_word(KvType type)
{
    static const DecimalText unnamed_in_receipts = { "i16", sizeof "i16" - 1 };
    ModelModes modes = { .kv_type = type };
    return type == KV_I16 ? unnamed_in_receipts : mode_text(&modes, MODE_OF(kv_type));
}

void kv_plan_put_settings(const KvPlan *plan, JsonWriter *w)
{
    needle_put_settings(&plan->needles, w);
    open_array(w, "types");
    for (size_t i = 0; i < plan->type_count; i++)
        json_write_cstr(w, kv_type_word(plan->types[i]).text);
    json_end_array(w);
    put_count(w, "positions", plan->positions);
}

typedef struct {
    size_t found, output_tokens;
    Summary first; /* which met an empty cache */
    Sha256 hash;
} Haul;

static bool hunt_all(const NeedlePlan *plan, const TextModel *model, Haul *haul, Error *err)
{
    NeedleHunt hunt;
    bool ok = needle_hunt_start(&hunt, model, plan, err);
    for (size_t i = 0; ok && i < needles_per_length(plan); i++) {
        NeedleSpot spot = needle_spot(plan, i);
        NeedleOutcome outcome;
        spot.length = instance_info(model->instance)->context;
        ok = needle_hunt_try(&hunt, spot, i, needles_per_length(plan), &outcome, err);
        if (!ok)
            break;
        haul->found += outcome.found;
        haul->output_tokens += outcome.summary.completion_tokens;
        haul->first = i ? haul->first : outcome.summary;
        sha256_update(&haul->hash, outcome.summary.digest, SHA256_BYTES);
    }
    needle_hunt_stop(&hunt);
    return ok;
}

static void put_divergence(JsonWriter *w, const KvReading *reading)
{
    Statistics kl = reading->kl;
    int64_t reach = statistics_reach(kl);
    const char *const keys[] = { "mean", "low", "high", "max" };
    const int64_t values[] = { kl.mean, MAX(kl.mean - reach, 0), kl.mean + reach, kl.max };
    open_object(w, "kl");
    put_count(w, "n", reading->positions);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_write_key(w, keys[i]);
        json_write_fixed(w, values[i], STATISTIC_BITS, KL_DECIMALS);
    }
    json_end_object(w);
}

static void put_measured(JsonWriter *w, const InstanceInfo *info, const KvReading *reading,
                         const Summary *first)
{
    open_object(w, "measured");
    put_ratio(w, "first_token_ms", first->prefill_ns, NS_PER_MS);
    put_ratio(w, "prefill_tps", first->prompt_tokens * NS_PER_SECOND, first->prefill_ns);
    put_ratio(w, "decode_tps", reading->decoded * NS_PER_SECOND, reading->decode_ns);
    put_count(w, "declared_bytes", info->cache_bytes);
    put_count(w, "realized_bytes", reading->realized_bytes);
    put_count(w, "threads", info->threads);
    put_text(w, "kernels", info->kernels);
    json_end_object(w);
}

bool kv_record(const KvPlan *plan, const TextModel *model, const KvReading *reading, Ledger *ledger,
               Error *err)
{
    const InstanceInfo *info = instance_info(model->instance);
    Haul haul = { 0 };
    uint8_t digest[SHA256_BYTES];
    sha256_init(&haul.hash);
    sha256_update(&haul.hash, reading->digest, SHA256_BYTES);
    if (!hunt_all(&plan->needles, model, &haul, err))
        return false;
    sha256_final(&haul.hash, digest);

    JsonWriter *w = ledger_begin_record(ledger);
    put_count(w, "length", info->context);
    put_text(w, "kv_type", kv_type_word(model->identity.modes.kv_type).text);
    put_divergence(w, reading);
    put_share(w, "same_top", reading->same_top, reading->positions);
    put_share(w, "recall", haul.found, needles_per_length(&plan->needles));
    put_count(w, "output_tokens", haul.output_tokens);
    put_sha256(w, "logits", digest);
    ledger_seal_record(ledger);
    put_measured(w, info, reading, &haul.first);
    return ledger_end_record(ledger, err);
}
