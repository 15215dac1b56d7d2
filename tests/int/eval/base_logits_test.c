#include "int/eval/base_logits.h"

#include <math.h>

#include "rt/str.h"
#include "tests/harness.h"

enum { VOCAB = 4001, ROW_BYTES = 8 + 2 * (VOCAB + 1) };

typedef struct {
    float scale, offset;
    uint16_t codes[VOCAB + 1];
} FileRow;

static double log_total(const double *logits)
{
    double sum = 0;
    for (size_t id = 0; id < VOCAB; id++)
        sum += exp(logits[id]);
    return log(sum);
}

static FileRow encode_row(const double *logits)
{
    double best = logits[0];
    for (size_t id = 0; id < VOCAB; id++)
        best = fmax(best, logits[id]);
    FileRow row = { 16.0F / 65535, (float)(best - 16 - log_total(logits)), { 0 } };
    for (size_t id = 0; id < VOCAB; id++)
        row.codes[id] = (uint16_t)lround(fmax(logits[id] - best + 16, 0) * 65535 / 16);
    return row;
}

typedef struct {
    ExpTable table;
    double base[VOCAB];
    int32_t ours[VOCAB];
    FileRow row;
} Case;

/* Our logits are the base's, each off by up to `noise` units. */
static Case *random_case(int64_t noise)
{
    Case *c = test_alloc(sizeof *c);
    exp_table_init(&c->table);
    for (size_t id = 0; id < VOCAB; id++) {
        int64_t logit = test_random_range(-8 * 65536, (id % 500 ? 0 : 14) * INT64_C(65536));
        c->base[id] = (double)logit / 65536;
        c->ours[id] = (int32_t)(logit + test_random_range(-noise, noise));
    }
    c->row = encode_row(c->base);
    return c;
}

static bool compare(const Case *c, int32_t next, Comparison *out)
{
    LogSoftmax ours = log_softmax(&c->table, c->ours, VOCAB);
    return base_row_compare(&c->table, test_exact(&c->row, ROW_BYTES).ptr, c->ours, VOCAB, &ours,
                            next, out);
}

static double nats(int64_t value)
{
    return ldexp((double)value, -LOG_TOTAL_BITS);
}

TEST(base_logits_kl_matches_double_precision)
{
    for (int round = 0; round < 60; round++) {
        const Case *c = random_case(INT64_C(1) << round % 18);
        int32_t next = (int32_t)(test_random() % VOCAB);
        Comparison got;
        CHECK(compare(c, next, &got));
        double ours[VOCAB];
        for (size_t id = 0; id < VOCAB; id++)
            ours[id] = c->ours[id] / 65536.0;
        double total = log_total(ours);
        double kl = 0;
        size_t top = 0;
        for (size_t id = 0; id < VOCAB; id++) {
            double logprob = (double)c->row.scale * c->row.codes[id] + c->row.offset;
            kl += logprob > -16 ? exp(logprob) * (logprob - ours[id] + total) : 0;
            top = ours[id] > ours[top] ? id : top;
        }
        CHECK_MSG(fabs(nats(got.kl) - kl) < 1e-10, "%.12f, not %.12f", nats(got.kl), kl);
        double loss = -((double)c->row.scale * c->row.codes[next] + c->row.offset);
        CHECK(fabs(nats(got.base_loss) - loss) < 1e-10);
        CHECK_EQ(got.base_clipped, c->row.codes[next] == 0);
        CHECK_EQ(got.same_top, c->row.codes[top] == 65535);
    }
}

TEST(base_logits_corrected_kl_of_equal_logits_is_under_1e_8)
{
    for (int round = 0; round < 40; round++) {
        Comparison got;
        CHECK(compare(random_case(0), 0, &got));
        CHECK_MSG(fabs(nats(got.corrected_kl)) < 1e-8, "%g", nats(got.corrected_kl));
    }
}

TEST(base_logits_refuses_rows_that_are_not_probabilities)
{
    Case *c = random_case(0);
    const FileRow good = c->row;
    const float headers[][2] = {
        { NAN, good.offset },
        { good.scale, -INFINITY },
        { -good.scale, good.offset },
        { 1, good.offset },
        { good.scale, good.offset + 1 },
        { good.scale, good.offset - 1 },
        { good.scale, 1e30F },
        { 0, 0 },
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        c->row.scale = headers[i][0];
        c->row.offset = headers[i][1];
        Comparison got;
        CHECK_MSG(!compare(c, 0, &got), "case %zu passed", i);
    }
}

static bool parse(uint32_t context, uint32_t vocab, uint32_t chunks, uint64_t size, BaseLayout *out,
                  Error *err)
{
    const struct {
        char magic[8];
        uint32_t fields[3];
    } header = { { '_', 'l', 'o', 'g', 'i', 't', 's', '_' }, { context, vocab, chunks } };
    return base_layout_parse(test_exact(&header, MIN(size, sizeof header)), size, out, err);
}

TEST(base_logits_header_must_match_the_size)
{
    const uint64_t size = 20 + 2 * 7 * 4 + 2 * 3 * (8 + 6 * 2);
    BaseLayout layout;
    Error err;
    CHECK_OK(parse(7, 5, 2, size, &layout, &err), err);
    CHECK(layout.rows_offset == 76 && layout.row_bytes == 20);
    CHECK(!parse(7, 5, 2, size - 1, &layout, &err));
    CHECK_CONTAINS(err.text, "cut short: 195 bytes, where its header implies 196");
    CHECK(!parse(7, 5, 2, size + 1, &layout, &err));
    CHECK_CONTAINS(err.text, "too long");
    CHECK(!parse(7, 5, 2, 19, &layout, &err));
    CHECK_CONTAINS(err.text, "inside its header");
    CHECK(!parse(7, 5, 2, 0, &layout, &err));
    CHECK_CONTAINS(err.text, "not a file written by llama-perplexity");
    CHECK(!parse(2, 5, 2, size, &layout, &err));
    CHECK_CONTAINS(err.text, "impossible");
    CHECK(!parse(INT32_MAX, VOCAB_MAX, UINT32_MAX, size, &layout, &err));
    CHECK_CONTAINS(err.text, "impossible");
}
