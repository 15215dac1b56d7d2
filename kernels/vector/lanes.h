/* The vocabulary of the vector kernels, which are written once for any vector width.
 * A set's own lanes.h defines VECTOR_BYTES, includes this, and defines what is declared below. */
#ifndef KERNELS_VECTOR_LANES_H
#define KERNELS_VECTOR_LANES_H

#include "kernels/kernels.h"

#ifndef VECTOR_BYTES
#error "include a kernel set's lanes.h first"
#endif

enum { LANES = VECTOR_BYTES / 4, WIDE_LANES = VECTOR_BYTES / 8 };

/* Lanes is unsigned because sums may wrap on their way to a total that fits. */
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))
typedef VECTOR_OF(uint32_t) Lanes;
typedef VECTOR_OF(int32_t) SignedLanes;
typedef VECTOR_OF(uint16_t) Words;
typedef VECTOR_OF(int16_t) SignedWords;
typedef VECTOR_OF(int64_t) Wide;
typedef VECTOR_OF(uint64_t) UnsignedWide;

/* sum + a.low * b.low + a.high * b.high, taking each lane as two int16. */
SPECIALIZED Lanes add_pair_dot(Lanes sum, Lanes a, Lanes b);
/* The same with no sum. */
SPECIALIZED Lanes pair_dot(Lanes a, Lanes b);
/* The signed products of the even lanes. */
SPECIALIZED Wide multiply_even(Lanes a, Lanes b);
/* Byte i of each lane becomes the lane's byte number (pattern's byte i), or zero for NO_BYTE. */
SPECIALIZED Lanes pick_bytes(Lanes v, uint32_t pattern);
/* table[index], for indexes under 8. */
SPECIALIZED Lanes look_up(const int32_t table[8], Lanes index);
/* Each byte, which is under 16, becomes its entry in the table. */
SPECIALIZED Lanes look_up_bytes(const uint8_t table[16], Lanes indexes);
/* LANES narrow numbers, each widened to a lane. */
SPECIALIZED Lanes load_int16(const void *from);
SPECIALIZED Lanes load_uint8(const void *from);
/* Writes the low half of each lane, which is at most INT16_MAX. */
SPECIALIZED void store_int16(int16_t *to, Lanes v);
SPECIALIZED Lanes min_unsigned(Lanes a, Lanes b);
SPECIALIZED Lanes max_signed(Lanes a, Lanes b);
SPECIALIZED int32_t largest_lane(Lanes v);
SPECIALIZED uint32_t sum_of_lanes(Lanes v);
SPECIALIZED uint64_t sum_of_wide_lanes(UnsignedWide v);

enum { NO_BYTE = 0x80 };

SPECIALIZED uint32_t byte_pattern(size_t first, size_t second, size_t third, size_t fourth)
{
    return (uint32_t)(first | second << 8 | third << 16 | fourth << 24);
}

/* For memory of any type and alignment. */
typedef struct __attribute__((packed, may_alias)) {
    Lanes lanes;
} LanesInMemory;

SPECIALIZED Lanes load(const void *from)
{
    return ((const LanesInMemory *)from)->lanes;
}

SPECIALIZED void store(void *to, Lanes v)
{
    ((LanesInMemory *)to)->lanes = v;
}

/* The address may lie past any array, which only an integer may do. */
SPECIALIZED void prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* Makes the compiler load memory again, where it would keep what it has loaded and spill. */
SPECIALIZED void forget_loads(void)
{
    __asm__ volatile("" : : : "memory");
}

SPECIALIZED Lanes splat(uint32_t x)
{
    return (Lanes){ 0 } + x;
}

/* Four bytes in every lane. */
SPECIALIZED Lanes load_splat(const void *from)
{
    uint32_t x;
    __builtin_memcpy(&x, from, sizeof x);
    return splat(x);
}

/* Moves the odd lanes to the even places. */
SPECIALIZED Lanes odd_lanes(Lanes v)
{
    return (Lanes)((UnsignedWide)v >> 32);
}

SPECIALIZED Lanes shift_signed(Lanes v, int shift)
{
    return (Lanes)((SignedLanes)v >> shift);
}

SPECIALIZED Lanes signed_low_byte(Lanes v)
{
    return shift_signed(v << 24, 24);
}

/* The low byte of each lane, signed, as both of the lane's int16. */
SPECIALIZED Lanes spread_signed_byte(Lanes v)
{
    return (Lanes)((SignedWords)pick_bytes(v, byte_pattern(NO_BYTE, 0, NO_BYTE, 0)) >> 8);
}

/* 64-bit sums for the even and the odd lanes of one vector. */
typedef struct {
    Wide even, odd;
} WideSums;

SPECIALIZED void add_products(WideSums *sums, Lanes a, Lanes b)
{
    sums->even += multiply_even(a, b);
    sums->odd += multiply_even(odd_lanes(a), odd_lanes(b));
}

/* The bit length of the largest lane. */
SPECIALIZED int widest_lane(UnsignedWide v)
{
    uint64_t all = 0;
    UNROLLED
    for (size_t i = 0; i < WIDE_LANES; i++)
        all |= v[i];
    return bit_length(all);
}

SPECIALIZED UnsignedWide magnitudes(Wide x)
{
    Wide negative = x < 0;
    return (UnsignedWide)((x ^ negative) - negative);
}

/* round_shift, for lanes within +-2^62. Lifted, they are unsigned, as AVX2's one 64-bit shift
 * wants. */
SPECIALIZED Wide round_shift_lanes(Wide x, int shift)
{
    uint64_t lift = UINT64_C(1) << 62, half = UINT64_C(1) << shift >> 1;
    return (Wide)((((UnsignedWide)x + (lift + half)) >> shift) - (lift >> shift));
}

/* round_shift into the even lanes, for results that fit them and a shift of at most 32. */
SPECIALIZED Lanes narrow_lanes(Wide x, int shift)
{
    return (Lanes)(((UnsignedWide)x + (UINT64_C(1) << shift >> 1)) >> shift);
}

/* The sums of the lanes from `lane` on, within an array that lane_of() has ordered. */
SPECIALIZED WideSums load_sums(const int64_t *array, size_t lane)
{
    const int64_t *even = array + lane / 16 * 16 + lane % 16 / 2;
    return (WideSums){ (Wide)load(even), (Wide)load(even + 8) };
}

SPECIALIZED void store_sums(int64_t *array, size_t lane, WideSums sums)
{
    int64_t *even = array + lane / 16 * 16 + lane % 16 / 2;
    store(even, (Lanes)sums.even);
    store(even + 8, (Lanes)sums.odd);
}

#endif
