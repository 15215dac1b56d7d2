/* Bytes kept under their sequence numbers. The size is a power of two, so a byte's place does not
 * jump when the numbers wrap. Whoever owns the ring knows which part of it is in use. */
#ifndef RT_METAL_NET_RING_H
#define RT_METAL_NET_RING_H

#include "rt/base.h"

typedef struct {
    uint8_t *bytes;
    uint32_t size;
} SequenceRing;

static inline void ring_put(SequenceRing ring, uint32_t seq, const uint8_t *from, size_t len)
{
    ASSERT(len <= ring.size);
    size_t at = seq & (ring.size - 1), first = MIN(len, ring.size - at);
    copy_bytes(ring.bytes + at, from, first);
    if (first < len)
        memcpy(ring.bytes, from + first, len - first);
}

static inline void ring_get(SequenceRing ring, uint32_t seq, uint8_t *to, size_t len)
{
    ASSERT(len <= ring.size);
    size_t at = seq & (ring.size - 1), first = MIN(len, ring.size - at);
    copy_bytes(to, ring.bytes + at, first);
    if (first < len)
        memcpy(to + first, ring.bytes, len - first);
}

#endif
