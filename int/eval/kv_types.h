/* What each type of KV cache costs in accuracy, and gains in memory and speed, by length. */
#ifndef INT_EVAL_KV_TYPES_H
#define INT_EVAL_KV_TYPES_H

#include "int/eval/kv_probe.h"
#include "int/eval/needle.h"

enum { KV_TYPE_COUNT = KV_I4 + 1 };

/* A record is one length and one type. Types change fastest. */
typedef struct {
    NeedlePlan needles;
    KvType types[KV_TYPE_COUNT]; /* the default first */
    size_t type_count, positions;
    int64_t max_kl; /* that passes, with STATISTIC_BITS fraction bits */
} KvPlan;

DecimalText kv_type_word(KvType type);

/* ---- kv_types.c ---- */

void kv_plan_put_settings(const KvPlan *plan, JsonWriter *w);

/* Hunts the needles of the model's context length, and records them with the probe's reading. */
MUST_USE bool kv_record(const KvPlan *plan, const TextModel *model, const KvReading *reading,
                        Ledger *ledger, Error *err);

/* ---- kv_report.c ---- */

void kv_report(const KvPlan *plan, const Ledger *ledger, JsonWriter *w);
void kv_write_table(const Json *report, Buffer *out);

#endif
