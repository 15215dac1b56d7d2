/* The vector vocabulary on NEON. */
#ifndef KERNELS_NEON_LANES_H
#define KERNELS_NEON_LANES_H

#include <arm_neon.h>

#define VECTOR_BYTES 16
#include "kernels/vector/lanes.h"

enum { TILE_TOKENS = 4, CROSS_PRODUCTS = false };

/* An index past the 16 bytes gives zero. */
SPECIALIZED Lanes reorder_bytes(Lanes v, Lanes indexes)
{
    return (Lanes)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)indexes);
}

/* The low int16 of the four lanes, and then the high ones. */
SPECIALIZED int16x8_t unzip_words(Lanes v)
{
    return (int16x8_t)reorder_bytes(v, (Lanes){ 0x05040100, 0x0d0c0908, 0x07060302, 0x0f0e0b0a });
}

/* A tile uses each factor several times, and the compiler unzips it once for all of them. The asm
 * keeps Clang from moving the high halves down first. */
SPECIALIZED Lanes add_pair_dot(Lanes sum, Lanes a, Lanes b)
{
    int16x8_t left = unzip_words(a), right = unzip_words(b);
    int32x4_t dot = vmlal_s16((int32x4_t)sum, vget_low_s16(left), vget_low_s16(right));
    __asm__("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(dot) : "w"(left), "w"(right));
    return (Lanes)dot;
}

SPECIALIZED Lanes pair_dot(Lanes a, Lanes b)
{
    return add_pair_dot(splat(0), a, b);
}

SPECIALIZED Wide multiply_even(Lanes a, Lanes b)
{
    return (Wide)vmull_s32(vmovn_s64((int64x2_t)a), vmovn_s64((int64x2_t)b));
}

SPECIALIZED Lanes pick_bytes(Lanes v, uint32_t pattern)
{
    return reorder_bytes(v, (Lanes){ 0, 4, 8, 12 } * 0x01010101u + pattern);
}

SPECIALIZED Lanes look_up(const int32_t table[8], Lanes index)
{
    uint8x16x2_t bytes = { { (uint8x16_t)load(table), (uint8x16_t)load(table + LANES) } };
    return (Lanes)vqtbl2q_u8(bytes, (uint8x16_t)(index * 0x04040404u + 0x03020100u));
}

SPECIALIZED Lanes look_up_bytes(const uint8_t table[16], Lanes indexes)
{
    return reorder_bytes(load(table), indexes);
}

SPECIALIZED Lanes load_int16(const void *from)
{
    return (Lanes)vmovl_s16((int16x4_t)vld1_u8(from));
}

SPECIALIZED Lanes load_uint8(const void *from)
{
    return reorder_bytes(load_splat(from),
                         (Lanes){ 0, 1, 2, 3 } + byte_pattern(0, NO_BYTE, NO_BYTE, NO_BYTE));
}

SPECIALIZED void store_int16(int16_t *to, Lanes v)
{
    vst1_s16(to, vmovn_s32((int32x4_t)v));
}

SPECIALIZED Lanes min_unsigned(Lanes a, Lanes b)
{
    return (Lanes)vminq_u32((uint32x4_t)a, (uint32x4_t)b);
}

SPECIALIZED Lanes max_signed(Lanes a, Lanes b)
{
    return (Lanes)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

SPECIALIZED int32_t largest_lane(Lanes v)
{
    return vmaxvq_s32((int32x4_t)v);
}

SPECIALIZED uint32_t sum_of_lanes(Lanes v)
{
    return vaddvq_u32((uint32x4_t)v);
}

SPECIALIZED uint64_t sum_of_wide_lanes(UnsignedWide v)
{
    return vaddvq_u64((uint64x2_t)v);
}

#endif
