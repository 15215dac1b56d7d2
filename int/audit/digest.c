#include "int/audit/digest.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "logits are hashed as they lie");

enum { ROUND_CHUNKS = 64 }; /* hashed at once; this bounds the stack and changes no result */

typedef struct {
    const int32_t *logits;
    size_t count;
    uint8_t hashes[ROUND_CHUNKS][SHA256_BYTES];
} Round;

static void hash_chunk(void *context, size_t index, size_t worker)
{
    (void)worker;
    Round *round = context;
    size_t begin = index * DIGEST_CHUNK;
    size_t count = MIN(round->count - begin, (size_t)DIGEST_CHUNK);
    sha256(round->logits + begin, count * sizeof(int32_t), round->hashes[index]);
}

void digest_step(uint8_t chain[SHA256_BYTES], const int32_t *logits, size_t count, Pool *pool)
{
    Sha256 hash;
    sha256_init(&hash);
    sha256_update(&hash, chain, SHA256_BYTES);
    Round round;
    for (size_t done = 0; done < count; done += round.count) {
        round.logits = logits + done;
        round.count = MIN(count - done, (size_t)ROUND_CHUNKS * DIGEST_CHUNK);
        size_t chunks = round_up(round.count, DIGEST_CHUNK) / DIGEST_CHUNK;
        if (pool)
            pool_for(pool, chunks, hash_chunk, &round);
        for (size_t i = 0; !pool && i < chunks; i++)
            hash_chunk(&round, i, 0);
        sha256_update(&hash, round.hashes, chunks * SHA256_BYTES);
    }
    sha256_final(&hash, chain);
}
