/* The GPU's own instructions. Only files in this folder, which Clang compiles to PTX, include this.
 *
 * A kernel is a function named k_..., with one struct as its parameter. It may have no stack, no
 * call, no static data but SHARED arrays, and no division by a variable. */
#ifndef KERNELS_NVIDIA_DEVICE_WARP_H
#define KERNELS_NVIDIA_DEVICE_WARP_H

#include "rt/base.h"

#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __attribute__((address_space(1)))
#define LOCAL  __attribute__((address_space(3)))
/* Declares an array that a block's threads share. LOCAL qualifies a pointer into one. */
#define SHARED static LOCAL __attribute__((loader_uninitialized))

/* A GpuAddress as a pointer. */
#define AT(type, address) ((GLOBAL type *)(uintptr_t)(address))

enum { WARP = 32 };

/* One load or store each. */
typedef uint32_t TwoWords __attribute__((vector_size(8)));
typedef uint32_t FourWords __attribute__((vector_size(16)));

DEVICE uint32_t thread_index(void)
{
    return (uint32_t)__nvvm_read_ptx_sreg_tid_x();
}

DEVICE uint32_t thread_count(void)
{
    return (uint32_t)__nvvm_read_ptx_sreg_ntid_x();
}

DEVICE uint32_t lane_index(void)
{
    return thread_index() % WARP;
}

DEVICE uint32_t warp_index(void)
{
    return thread_index() / WARP;
}

DEVICE uint32_t warp_count(void)
{
    return thread_count() / WARP;
}

DEVICE uint32_t block_x(void)
{
    return (uint32_t)__nvvm_read_ptx_sreg_ctaid_x();
}

DEVICE uint32_t block_y(void)
{
    return (uint32_t)__nvvm_read_ptx_sreg_ctaid_y();
}

DEVICE uint32_t block_z(void)
{
    return (uint32_t)__nvvm_read_ptx_sreg_ctaid_z();
}

/* Every thread of the block must reach the same one. Not __syncthreads: Clang 14 moves loads of a
 * static array across that. */
DEVICE void block_barrier(void)
{
    __asm__ volatile("bar.sync 0;" : : : "memory");
}

/* All 32 lanes must reach each of the shuffles and tiles below together. */

DEVICE uint32_t from_lane_xor(uint32_t value, int mask)
{
    return (uint32_t)__nvvm_shfl_sync_bfly_i32(~0u, (int)value, mask, WARP - 1);
}

DEVICE uint32_t from_lane(uint32_t value, uint32_t lane)
{
    return (uint32_t)__nvvm_shfl_sync_idx_i32(~0u, (int)value, (int)lane, WARP - 1);
}

/* Nibble i of the selector, from 0 to 7, picks byte i of the result out of `low` and then `high`.
 */
DEVICE uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t selector)
{
    return __nvvm_prmt(low, high, selector);
}

/* sum + the dot of two sets of four signed bytes. */
DEVICE int32_t dot_bytes(uint32_t a, uint32_t b, int32_t sum)
{
    __asm__("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return sum;
}

/* Two 16-bit codes times two numbers that are split into signed bytes: `split` has both low bytes,
 * and then both high ones. */
typedef struct {
    int32_t low, high;
} SplitDot;

DEVICE SplitDot dot_pair(uint32_t codes, uint32_t split, SplitDot dot)
{
    __asm__("dp2a.lo.s32.s32 %0, %1, %2, %0;" : "+r"(dot.low) : "r"(codes), "r"(split));
    __asm__("dp2a.hi.s32.s32 %0, %1, %2, %0;" : "+r"(dot.high) : "r"(codes), "r"(split));
    return dot;
}

/* A lane's part of 16 rows by 8 columns. With g = lane / 4 and t = lane % 4, it is columns 2 t and
 * 2 t + 1 of row g, and then of row g + 8. */
typedef struct {
    int32_t sum[4];
} Tile;

/* Adds a product of signed bytes, 16 deep. The lane gives depths 4 t to 4 t + 3 of row g, of row
 * g + 8, and of column g. */
DEVICE Tile tile_dot_16(uint32_t upper, uint32_t lower, uint32_t column, Tile tile)
{
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 "
                     "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+r"(tile.sum[0]), "+r"(tile.sum[1]), "+r"(tile.sum[2]), "+r"(tile.sum[3])
                     : "r"(upper), "r"(lower), "r"(column));
    return tile;
}

/* The same, 32 deep. The second word of each operand is for depths from 16 + 4 t. */
DEVICE Tile tile_dot_32(const uint32_t upper[2], const uint32_t lower[2], const uint32_t column[2],
                        Tile tile)
{
    __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(tile.sum[0]), "+r"(tile.sum[1]), "+r"(tile.sum[2]), "+r"(tile.sum[3])
                     : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(column[0]),
                       "r"(column[1]));
    return tile;
}

/* Of memory that the kernel never writes. The compiler would split a plain load into four. */
DEVICE FourWords read_four(GLOBAL const uint32_t *words)
{
    uint32_t a, b, c, d;
    __asm__("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
            : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
            : "l"((uintptr_t)words));
    return (FourWords){ a, b, c, d };
}

DEVICE void prefetch(GLOBAL const void *address)
{
    __asm__ volatile("prefetch.global.L2 [%0];" : : "l"((uintptr_t)address));
}

/* Integer sums do not depend on their order, so neither does the result of many of these. */
DEVICE void add_atomically(LOCAL int64_t *sum, int64_t value)
{
    __asm__ volatile("red.shared.add.u64 [%0], %1;" : : "l"((uintptr_t)sum), "l"(value) : "memory");
}

#endif
