/* The digest of a generation: a hash chained over every step's logits. It starts as 32 zero bytes.
 * docs/sampling.md defines it. */
#ifndef INT_AUDIT_DIGEST_H
#define INT_AUDIT_DIGEST_H

#include "rt/pool.h"
#include "rt/sha256.h"

enum { DIGEST_CHUNK = 4096 }; /* logits hashed as one piece */

/* Folds one step into the chain. The result does not depend on the pool, which may be NULL. */
void digest_step(uint8_t chain[SHA256_BYTES], const int32_t *logits, size_t count, Pool *pool);

#endif
