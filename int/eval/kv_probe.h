/* Runs a text through a whole context, to compare one type of KV cache with the default. */
#ifndef INT_EVAL_KV_PROBE_H
#define INT_EVAL_KV_PROBE_H

#include "int/decode/softmax.h"
#include "int/eval/statistics.h"
#include "rt/sha256.h"
#include "tok/tokenizer.h"

enum { KV_PROBE_SLICE_ROWS = 32 }; /* logits that it holds beside the default's */

typedef struct {
    Arena mem;
    Tokens text;
    size_t vocab, most_positions;
    ExpTable *exp;
    int32_t *reference; /* the default type's logits, at each compared position */
    int32_t *slice;
    int64_t *divergences;
    Row *rows;
} KvProbe;

typedef struct {
    size_t positions, same_top;
    Statistics kl; /* with STATISTIC_BITS fraction bits */
    uint8_t digest[SHA256_BYTES];
    size_t decoded;
    uint64_t decode_ns, realized_bytes;
} KvReading;

/* The caller destroys probe->mem, whatever the result. The text is copied. */
MUST_USE bool kv_probe_create(KvProbe *probe, Tokens text, size_t vocab, size_t most_positions,
                              Error *err);

/* Fills the context of an instance that has run nothing yet, and leaves its cache empty. The text
 * is at least that long. A reference run keeps its logits for the runs that follow at that length.
 */
MUST_USE bool kv_probe_run(KvProbe *probe, Instance *instance, bool is_reference, KvReading *out,
                           Error *err);

/* KL(p, q) of two rows of logits, with STATISTIC_BITS fraction bits. */
int64_t logits_divergence(const ExpTable *exp, const int32_t *p, const int32_t *q, size_t vocab,
                          bool *same_top);

#endif
