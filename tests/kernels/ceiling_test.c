#include "kernels/kernels.h"
#include "tests/harness.h"

/* A probe that skipped words would report a bandwidth that the machine does not have. */
TEST(kernels_probe_reads_every_word_once)
{
    enum { COUNT = 840 * CACHE_LINE / sizeof(uint32_t) }; /* lines that 1 to 8 all divide */
    uint32_t *words = test_alloc(COUNT * sizeof *words + MAX_READ_AHEAD), sum = 0;
    for (size_t i = 0; i < COUNT; i++) {
        words[i] = (uint32_t)test_random_range(0, UINT32_MAX);
        sum += words[i];
    }
    const Kernels *best;
    Error err;
    CHECK(kernels_select(NULL, &best, &err));
    for (size_t streams = 1; streams <= 8; streams++) {
        for (size_t ahead = 0; ahead <= MAX_READ_AHEAD; ahead += MAX_READ_AHEAD) {
            ReadPattern pattern = { streams, ahead };
            CHECK_EQ(kernels_scalar.probe_reads(words, COUNT, pattern), sum);
            CHECK_EQ(best->probe_reads(words, COUNT, pattern), sum);
        }
    }
}
