#include "int/audit/digest.h"

#include "rt/format.h"
#include "rt/str.h"
#include "tests/harness.h"

/* The expected value was computed with Python's hashlib, from the text of docs/sampling.md. */
TEST(digest_follows_its_definition_on_any_pool)
{
    static const size_t steps[] = { 1, DIGEST_CHUNK, DIGEST_CHUNK + 1, 300000 };
    int32_t *logits = test_alloc(300000 * sizeof *logits);
    for (uint32_t i = 0; i < 300000; i++)
        logits[i] = (int32_t)(i * 2654435761U);
    for (size_t threads = 1; threads <= 3; threads++) {
        Pool *pool = pool_create(threads);
        CHECK(pool);
        uint8_t chain[SHA256_BYTES] = { 0 };
        for (size_t i = 0; i < COUNT_OF(steps); i++)
            digest_step(chain, logits, steps[i], pool);
        pool_destroy(pool);
        char hex[SHA256_HEX_SIZE];
        format_hex(hex, chain, sizeof chain);
        CHECK_STR(str_from_c(hex),
                  "08b7f2eb517f6df0becc4b9bab09051c76c9f90d7598061b1f771cc6acb8d9e5");
    }
}
