/* As quantize_small_block, where the warp holds one block. */
#ifndef KERNELS_NVIDIA_DEVICE_SMALL_CODES_H
#define KERNELS_NVIDIA_DEVICE_SMALL_CODES_H

#include "kernels/nvidia/device/reduce.h"

typedef struct {
    int32_t scale, byte;
} SmallCode;

DEVICE int32_t best_i4_scale(int32_t x, int32_t peak)
{
    int32_t best = 0;
    uint64_t least = over_warp(SUM, (uint64_t)((int64_t)x * x));
#pragma nounroll
    for (int trial = 0; trial < I4_TRIALS; trial++) {
        int32_t scale = i4_scale(peak, trial);
        uint64_t error = over_warp(SUM, (uint64_t)i4_error(x, scale));
        best = error < least ? scale : best;
        least = MIN(least, error);
    }
    return best;
}

DEVICE SmallCode small_code(KvType type, int32_t x)
{
    int32_t peak = block_peak(-(int32_t)over_warp(LARGEST_WORD, (uint64_t)MAX(-x, 0)),
                              (int32_t)over_warp(LARGEST_WORD, (uint64_t)MAX(x, 0)));
    if (type == KV_I8)
        return (SmallCode){ i8_scale(peak), i8_level(x, i8_scale(peak)) };
    int32_t scale = best_i4_scale(x, peak), index = i4_code(x, scale).index;
    return (SmallCode){ scale, index | (int32_t)from_lane_xor((uint32_t)index, HALF_COLUMNS) << 4 };
}

#endif
