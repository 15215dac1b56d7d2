/* The file that `llama-perplexity --kl-divergence-base` writes. All little-endian:
 *
 *     "_logits_", then context, vocabulary and chunks as u32
 *     chunks * context token ids, as i32
 *     for each scored position: f32 scale, f32 offset, and a u16 code per token (padded to even)
 *
 * A log-probability is scale * code + offset; those more than 16 below the best share code 0.
 * Input: untrusted. Nothing here does I/O. */
#ifndef INT_EVAL_BASE_LOGITS_H
#define INT_EVAL_BASE_LOGITS_H

#include "int/decode/softmax.h"

enum { BASE_HEADER_BYTES = 20, CHUNK_MIN_TOKENS = 3 };

/* In a chunk, the positions from context / 2 on are scored, but for the last. */
static inline size_t scored_per_chunk(size_t context)
{
    return context - 1 - context / 2;
}

typedef struct {
    size_t context, vocab, chunks;
    size_t row_bytes;
    uint64_t rows_offset; /* the ids lie between the header and this */
} BaseLayout;

/* header is the file's first BASE_HEADER_BYTES, or all of a shorter one. The file's size must be
 * what the header implies. */
MUST_USE bool base_layout_parse(Str header, uint64_t file_size, BaseLayout *out, Error *err);

/* Logarithms have LOG_TOTAL_BITS fraction bits. */
typedef struct {
    int64_t kl;           /* the sum of p ln(p / q) over the base's ln p > -16 */
    int64_t corrected_kl; /* plus the sum of q - p, which cancels the file's rounding of p */
    int64_t base_loss;    /* -ln p of the next token */
    bool base_clipped;    /* its code is 0, so that the true loss may be greater */
    bool same_top;
} Comparison;

/* Compares one row of the file, p, with our logits, q. next is below vocab.
 * False if the row does not hold a probability distribution. */
MUST_USE bool base_row_compare(const ExpTable *table, const uint8_t *row, const int32_t *logits,
                               size_t vocab, const LogSoftmax *ours, int32_t next, Comparison *out);

#endif
