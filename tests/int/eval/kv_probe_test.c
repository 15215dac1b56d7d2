#include "int/eval/kv_probe.h"

#include <math.h>

#include "tests/harness.h"

enum { VOCAB = 50 };

static void plain_log_softmax(const int32_t *logits, long double *out)
{
    int32_t top = logits[0];
    long double total = 0;
    for (size_t i = 0; i < VOCAB; i++)
        top = MAX(top, logits[i]);
    for (size_t i = 0; i < VOCAB; i++)
        total += expl(out[i] = ldexpl((long double)logits[i] - top, -LOGIT_FRACTION_BITS));
    for (size_t i = 0; i < VOCAB; i++)
        out[i] -= logl(total);
}

TEST(logits_divergence_matches_long_double_at_every_scale)
{
    ExpTable *table = test_alloc(sizeof *table);
    exp_table_init(table);
    for (int bits = 1; bits <= 31; bits++) {
        int64_t most = (INT64_C(1) << bits) - 1;
        int32_t p[VOCAB], q[VOCAB];
        long double log_p[VOCAB], log_q[VOCAB], expected = 0;
        for (size_t i = 0; i < VOCAB; i++) {
            p[i] = (int32_t)test_random_range(-most, most);
            q[i] = (int32_t)test_random_range(-most, most);
        }
        plain_log_softmax(p, log_p);
        plain_log_softmax(q, log_q);
        for (size_t i = 0; i < VOCAB; i++)
            expected += expl(log_p[i]) * (log_p[i] - log_q[i]);
        bool same;
        long double got = ldexpl(logits_divergence(table, p, q, VOCAB, &same), -STATISTIC_BITS);
        CHECK_MSG(fabsl(got - expected) < 1e-9L * (1 + expected), "%Lg for %Lg", got, expected);
        CHECK(logits_divergence(table, p, p, VOCAB, &same) == 0 && same);
    }
}
