/* Loads, stores and atomics. */
#include "tests/nvidia/ptx/addresses.h"
#include "tests/nvidia/ptx/forms.h"

#define INLINE static inline __attribute__((always_inline))

/* The host is little-endian, as the GPU is. */
INLINE uint64_t element_at(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

INLINE uint64_t extended(const uint8_t *bytes, size_t size, uint64_t sign, uint64_t kept)
{
    return ((element_at(bytes, size) ^ sign) - sign) & kept;
}

INLINE void load_elements(Machine *m, const Instruction *i, const Places *places, size_t size)
{
    const Detail *d = &i->detail;
    bool extends = d->is_signed && d->out_bits > d->bits;
    uint64_t sign = (uint64_t)extends << (d->bits - 1), kept = low_bits(d->out_bits);
    for (size_t element = 0, at = 0; element < d->count; element++, at += size) {
        uint32_t *restrict narrow = output(m, i, element);
        uint64_t *restrict wide = output(m, i, element);
        uint64_t first = extended(places->bytes[0] + at, size, sign, kept);
        if (d->out_bits == 64 && places->uniform) {
            for (size_t lane = 0; lane < LANES; lane++)
                wide[lane] = first;
        } else if (places->uniform) {
            for (size_t lane = 0; lane < LANES; lane++)
                narrow[lane] = (uint32_t)first;
        } else if (d->out_bits == 64) {
            for (size_t lane = 0; lane < LANES; lane++)
                wide[lane] = extended(places->bytes[lane] + at, size, sign, UINT64_MAX);
        } else if (extends) {
            for (size_t lane = 0; lane < LANES; lane++)
                narrow[lane] = (uint32_t)extended(places->bytes[lane] + at, size, sign, kept);
        } else {
            for (size_t lane = 0; lane < LANES; lane++)
                narrow[lane] = (uint32_t)element_at(places->bytes[lane] + at, size);
        }
    }
}

bool ptx_load_memory(Machine *m, const Instruction *i)
{
    Places places;
    if (!m->active)
        return true;
    if (!ptx_locate(m, i, ACCESS_READ, &places))
        return false;
    if (i->detail.bits == 8)
        load_elements(m, i, &places, 1);
    else if (i->detail.bits == 16)
        load_elements(m, i, &places, 2);
    else if (i->detail.bits == 32)
        load_elements(m, i, &places, 4);
    else
        load_elements(m, i, &places, 8);
    return true;
}

static uint64_t lane_value(const void *lanes, unsigned bits, uint32_t lane)
{
    return bits == 64 ? ((const uint64_t *)lanes)[lane] : ((const uint32_t *)lanes)[lane];
}

INLINE bool store_elements(Machine *m, const Instruction *i, const Places *places, size_t size)
{
    for (size_t element = 0; element < i->detail.count; element++) {
        const void *values = input(m, i, 1 + element);
        for (uint32_t turn = 0; turn < LANES; turn++) {
            uint32_t lane = turn ^ m->twist;
            if (!(m->active >> lane & 1))
                continue;
            uint8_t *to = places->bytes[lane] + element * size;
            uint64_t value = lane_value(values, i->detail.in_bits, lane) & low_bits(i->detail.bits);
            if (!(places->shared >> lane & 1))
                value ^= m->launch->flip_stores;
            else if (!ptx_check_race(m, i->line, lane, ACCESS_WRITE, (size_t)(to - m->shared), size,
                                     element_at(to, size) == value))
                return false;
            memcpy(to, &value, size);
        }
    }
    return true;
}

bool ptx_store_memory(Machine *m, const Instruction *i)
{
    Places places;
    if (!m->active)
        return true;
    if (!ptx_locate(m, i, ACCESS_WRITE, &places))
        return false;
    return i->detail.bits == 8    ? store_elements(m, i, &places, 1)
           : i->detail.bits == 16 ? store_elements(m, i, &places, 2)
           : i->detail.bits == 32 ? store_elements(m, i, &places, 4)
                                  : store_elements(m, i, &places, 8);
}

bool ptx_atomic(Machine *m, const Instruction *i)
{
    Places places;
    if (!m->active)
        return true;
    if (!ptx_locate(m, i, ACCESS_ATOMIC, &places))
        return false;
    unsigned bits = i->detail.bits;
    for (uint32_t turn = 0; turn < LANES; turn++) {
        uint32_t lane = turn ^ m->twist;
        if (!(m->active >> lane & 1))
            continue;
        uint64_t old = element_at(places.bytes[lane], bits / 8);
        uint64_t value = lane_value(input(m, i, 1), bits, lane);
        if (i->detail.mode == COMBINE_SWAP_IF_EQUAL)
            value = old == value ? lane_value(input(m, i, 2), bits, lane) : old;
        value = ptx_combine(&i->detail, old, value);
        memcpy(places.bytes[lane], &value, bits / 8);
        memcpy((uint8_t *)output(m, i, 0) + lane * bits / 8, &old, bits / 8);
    }
    return true;
}

/* A hint, which no address can make a fault. */
bool ptx_prefetch(Machine *m, const Instruction *i)
{
    (void)m;
    (void)i;
    return true;
}
