#include "rt/checksum.h"

#include "tests/harness.h"

TEST(checksum_notices_any_bit_the_length_and_the_order_of_blocks)
{
    const size_t block = sizeof(ChecksumKey), len = 2 * block + 13;
    const ChecksumKey *key = test_random_bytes(block);
    uint8_t *bytes = test_random_bytes(len), *swapped = test_alloc(len);
    bytes[len - 1] = 0;
    uint64_t sum = checksum(key, (Str){ bytes, len });
    for (size_t at = 0; at < len; at++) {
        uint8_t bit = (uint8_t)(1 << test_random() % 8);
        bytes[at] ^= bit;
        CHECK(checksum(key, (Str){ bytes, len }) != sum);
        bytes[at] ^= bit;
    }
    CHECK_EQ(checksum(key, test_exact(bytes, len)), sum);
    CHECK(checksum(key, (Str){ bytes, len - 1 }) != sum);
    CHECK(checksum(test_random_bytes(block), (Str){ bytes, len }) != sum);
    memcpy(swapped, bytes, len);
    memcpy(swapped, bytes + block, block);
    memcpy(swapped + block, bytes, block);
    CHECK(checksum(key, (Str){ swapped, len }) != sum);
}
