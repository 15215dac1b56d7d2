#include "rt/sha256.h"

#include "rt/cpu.h"
#include "rt/format.h"
#include "rt/sha256_blocks.h"
#include "rt/str.h"
#include "tests/harness.h"

static void check_digest(Str message, const char *expected)
{
    uint8_t digest[SHA256_BYTES];
    char hex[SHA256_HEX_SIZE];
    sha256(message.ptr, message.len, digest);
    format_hex(hex, digest, sizeof digest);
    CHECK_STR(str_from_c(hex), expected);
}

TEST(sha256_gives_the_published_digests)
{
    check_digest((Str){ 0 }, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    check_digest(STR("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    check_digest(STR("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
                 "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
    const size_t million = 1000000;
    check_digest(str_make(memset(test_alloc(million), 'a', million), million),
                 "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST(sha256_ignores_how_the_input_is_split)
{
    for (size_t len = 0; len < 300; len++) {
        const uint8_t *message = test_random_bytes(len);
        uint8_t whole[SHA256_BYTES], pieces[SHA256_BYTES];
        sha256(message, len, whole);
        Sha256 hash;
        sha256_init(&hash);
        for (size_t done = 0, piece; done < len; done += piece) {
            piece = (size_t)test_random_range(0, (int64_t)(len - done));
            sha256_update(&hash, message + done, piece);
        }
        sha256_final(&hash, pieces);
        CHECK_BYTES(pieces, whole, SHA256_BYTES);
    }
}

TEST(sha256_hardware_equals_portable)
{
    if (!cpu_has(CPU_SHA))
        test_skip_unavailable("this CPU has no SHA instructions");
    for (size_t count = 0; count < 20; count++) {
        const uint8_t *blocks = test_random_bytes(count * SHA256_BLOCK);
        uint32_t portable[8], hardware[8];
        test_random_fill(portable, sizeof portable);
        memcpy(hardware, portable, sizeof portable);
        sha256_blocks_portable(portable, blocks, count);
        sha256_blocks_hardware(hardware, blocks, count);
        CHECK_BYTES(hardware, portable, sizeof portable);
    }
}
