/* The hash of a JSON value that no reformatting changes. docs/receipts.md defines the form. */
#ifndef INT_AUDIT_CANONICAL_H
#define INT_AUDIT_CANONICAL_H

#include "rt/json.h"
#include "rt/sha256.h"

/* Hashes the object without its member `left_out`, which may be NULL. Fails for a number that is
 * not an integer below 2^53, or if mem is full. What it takes from mem is given back. */
MUST_USE bool canonical_hash(const Json *object, const char *left_out, Arena *mem,
                             uint8_t hash[SHA256_BYTES], Error *err);

/* Arena bytes that are enough for a tree parsed from this much text. */
size_t canonical_bound(size_t text_len);

#endif
