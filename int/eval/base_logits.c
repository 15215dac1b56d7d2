#include "int/eval/base_logits.h"

#include "rt/fixed/ieee.h"
#include "rt/str.h"

enum { ROW_HEADER_BYTES = 8, SCALE_BITS = 56 };

#define LOG_ONE (INT64_C(1) << LOG_TOTAL_BITS)

bool base_layout_parse(Str header, uint64_t file_size, BaseLayout *out, Error *err)
{
    uint32_t context = 0;
    uint32_t vocab = 0;
    uint32_t chunks = 0;
    if (!str_take_prefix(&header, STR("_logits_")))
        return fail(err, "not a file written by llama-perplexity --kl-divergence-base");
    if (!str_take_u32le(&header, &context) || !str_take_u32le(&header, &vocab) ||
        !str_take_u32le(&header, &chunks))
        return fail(err, "cut short inside its header");
    if (context < CHUNK_MIN_TOKENS || context > INT32_MAX || vocab == 0 || vocab > VOCAB_MAX ||
        chunks == 0)
        return fail(err, "impossible header: context %u, vocabulary %u, %u chunks", context, vocab,
                    chunks);
    size_t row_bytes = ROW_HEADER_BYTES + round_up(vocab, 2) * sizeof(uint16_t);
    uint64_t id_bytes = (uint64_t)context * sizeof(int32_t);
    uint64_t chunk_bytes = id_bytes + (uint64_t)scored_per_chunk(context) * row_bytes; /* < 2^55 */
    if (chunks > (uint64_t)INT64_MAX / chunk_bytes)
        return fail(err, "impossible header: %u chunks of %u tokens", chunks, context);
    uint64_t expected = BASE_HEADER_BYTES + chunks * chunk_bytes;
    if (file_size != expected)
        return fail(err, "%s: %llu bytes, where its header implies %llu",
                    file_size < expected ? "cut short" : "too long", (unsigned long long)file_size,
                    (unsigned long long)expected);
    *out = (BaseLayout){ context, vocab, chunks, row_bytes, BASE_HEADER_BYTES + chunks * id_bytes };
    return true;
}

typedef struct {
    int64_t scale; /* SCALE_BITS fraction bits */
    int64_t offset;
    const uint8_t *codes;
} BaseRow;

/* A true row has a scale of at most 16 / 65535 and an offset of -32 to 0. Allowing four times and
 * twice that keeps scale * code under 2^62, and a log-probability within 64. */
static bool read_row(const uint8_t *bytes, BaseRow *row)
{
    Str in = str_make(bytes, ROW_HEADER_BYTES);
    uint32_t scale = 0;
    uint32_t offset = 0;
    if (!str_take_u32le(&in, &scale) || !str_take_u32le(&in, &offset) ||
        !ieee_is_finite(IEEE_F32, scale) || !ieee_is_finite(IEEE_F32, offset))
        return false;
    *row = (BaseRow){ ieee_to_fixed(IEEE_F32, scale, SCALE_BITS, INT64_MAX),
                      ieee_to_fixed(IEEE_F32, offset, LOG_TOTAL_BITS, INT64_MAX),
                      bytes + ROW_HEADER_BYTES };
    return row->scale >= 0 && row->scale <= INT64_C(1) << (SCALE_BITS - 10) &&
           row->offset >= -64 * LOG_ONE && row->offset <= 0;
}

static int64_t code_at(const BaseRow *row, size_t id)
{
    return row->codes[2 * id] | row->codes[2 * id + 1] << 8;
}

static int64_t base_logprob(const BaseRow *row, size_t id)
{
    return round_shift(row->scale * code_at(row, id), SCALE_BITS - LOG_TOTAL_BITS) + row->offset;
}

/* e^logprob in the same format. What the table's step leaves over is applied to first order, and
 * so is the little by which float32 can put a certain token above zero. */
static int64_t probability(const ExpTable *table, int64_t logprob)
{
    enum { SPARE_BITS = LOG_TOTAL_BITS - LOGIT_FRACTION_BITS };
    int64_t gap = round_shift(MAX(-logprob, 0), SPARE_BITS);
    int64_t rest = logprob + (gap << SPARE_BITS);
    int64_t value = (int64_t)exp_of_gap(table, (uint64_t)gap);
    value += (int64_t)((Int128)value * rest >> LOG_TOTAL_BITS);
    return round_shift(value, EXP_BITS - LOG_TOTAL_BITS);
}

bool base_row_compare(const ExpTable *table, const uint8_t *row, const int32_t *logits,
                      size_t vocab, const LogSoftmax *ours, int32_t next, Comparison *out)
{
    BaseRow base;
    if (!read_row(row, &base))
        return false;
    /* Bound: the mass stays within 2^41 and a difference of logarithms within 2^57. */
    Int128 sum = 0;
    int64_t base_mass = 0;
    int64_t our_mass = 0;
    size_t top = 0;
    for (size_t id = 0; id < vocab; id++) {
        if (code_at(&base, id) > code_at(&base, top))
            top = id;
        int64_t logprob = base_logprob(&base, id);
        if (logprob <= -16 * LOG_ONE)
            continue;
        if (logprob > LOG_ONE >> 12)
            return false;
        int64_t p = probability(table, logprob);
        base_mass += p;
        if (base_mass > LOG_ONE + LOG_ONE / 64)
            return false;
        int64_t our_logprob = log_softmax_at(ours, logits[id]);
        our_mass += probability(table, our_logprob);
        sum += (Int128)p * (logprob - our_logprob);
    }
    int64_t kl = (int64_t)((sum + LOG_ONE / 2) >> LOG_TOTAL_BITS);
    *out = (Comparison){ .kl = kl,
                         .corrected_kl = kl + our_mass - base_mass,
                         .base_loss = -base_logprob(&base, (size_t)next),
                         .base_clipped = base.scale && code_at(&base, (size_t)next) == 0,
                         .same_top = top == (size_t)ours->top_id };
    return base_mass >= LOG_ONE / 2;
}
