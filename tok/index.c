#include "tok/index.h"

#include "rt/str.h"
#include "tok/vocab.h"

/* The table is at most half full, where a probe this long has a chance below 2^-100. */
enum { MAX_PROBE = 512 };

static unsigned slot_bits_for(size_t token_count)
{
    unsigned bits = 1;
    while (((size_t)1 << bits) < 2 * token_count)
        bits++;
    return bits;
}

size_t index_size(size_t token_count)
{
    return sizeof(uint32_t) << slot_bits_for(token_count);
}

TokenIndex index_make(uint32_t *slots, size_t token_count)
{
    ASSERT(token_count <= INDEX_MAX_TOKENS);
    return (TokenIndex){ .slots = slots, .slot_bits = slot_bits_for(token_count) };
}

typedef struct {
    uint32_t *slot; /* the match or the first empty slot; NULL if the limit came first */
    uint32_t tag;
    size_t length;
} Probe;

static int32_t slot_id(uint32_t slot)
{
    return (int32_t)(slot & INDEX_MAX_TOKENS) - 1;
}

static inline Probe probe(const Tokenizer *tok, Str bytes, size_t limit)
{
    const TokenIndex *index = &tok->index;
    /* FNV-1a leaves its top bits poorly mixed for short keys; the product mends that. */
    uint64_t hash = str_hash(bytes) * UINT64_C(0x9E3779B97F4A7C15);
    size_t home = hash >> (64 - index->slot_bits);
    size_t mask = ((size_t)1 << index->slot_bits) - 1;
    uint32_t tag = (uint32_t)hash >> INDEX_ID_BITS;
    for (size_t length = 0; length <= limit; length++) {
        uint32_t *slot = &index->slots[(home + length) & mask];
        if (*slot == 0 ||
            (*slot >> INDEX_ID_BITS == tag && str_equal(token_bytes(tok, slot_id(*slot)), bytes)))
            return (Probe){ slot, tag, length };
    }
    return (Probe){ 0 };
}

int32_t index_add(Tokenizer *tok, int32_t id)
{
    Probe found = probe(tok, token_bytes(tok, id), MAX_PROBE);
    if (!found.slot)
        return TOKEN_NONE;
    if (*found.slot == 0) {
        *found.slot = found.tag << INDEX_ID_BITS | (uint32_t)(id + 1);
        tok->index.longest_probe = MAX(tok->index.longest_probe, found.length);
    }
    return slot_id(*found.slot);
}

int32_t index_find(const Tokenizer *tok, Str bytes)
{
    Probe found = probe(tok, bytes, tok->index.longest_probe);
    return found.slot ? slot_id(*found.slot) : TOKEN_NONE;
}
