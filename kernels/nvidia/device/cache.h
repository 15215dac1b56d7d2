/* Finds a row's tiles, and encoded heads. A block of these kernels takes KV head block_y(). */
#ifndef KERNELS_NVIDIA_DEVICE_CACHE_H
#define KERNELS_NVIDIA_DEVICE_CACHE_H

#include "kernels/nvidia/device/scalar.h"

DEVICE GpuRow row_facts(const GpuCache *cache, uint32_t row)
{
    GLOBAL const GpuRow *facts = AT(const GpuRow, cache->rows) + row;
    return (GpuRow){ facts->position, facts->horizon, facts->first_page, facts->first_annex };
}

/* The one that holds the row's sequence's positions from 64 * index. */
DEVICE GLOBAL KvTile *tile_at(const GpuCache *cache, GpuRow row, uint32_t index)
{
    uint32_t entry = (cache->window ? row.first_annex : row.first_page) + index;
    return AT(KvTile, cache->tiles + AT(const uint32_t, cache->tables)[entry] * cache->page_bytes +
                          block_y() * kv_tile_bytes(cache->head_size, (KvType)cache->type));
}

DEVICE GLOBAL GpuHead *query_at(const GpuCache *cache, GpuAddress queries, uint32_t row)
{
    size_t index = ((size_t)row * cache->kv_heads + block_y()) * cache->group + block_x();
    return AT(GpuHead, queries + index * gpu_query_bytes(cache->head_size));
}

DEVICE GLOBAL int32_t *moments_of(const GpuCache *cache, GLOBAL GpuHead *query)
{
    return (GLOBAL int32_t *)&query->codes[padded_head_size(cache->head_size)];
}

DEVICE GLOBAL const int32_t *turns_of_page(const GpuCache *cache, uint32_t page)
{
    return AT(const int32_t, cache->tile_turns) + (size_t)page * cache->head_size;
}

/* As hadamard_blocks, where the warp holds one block. */
DEVICE int32_t hadamard_in_warp(int32_t x)
{
    UNROLLED
    for (int mask = 1; mask < WARP; mask *= 2) {
        int32_t other = (int32_t)from_lane_xor((uint32_t)x, mask);
        x = lane_index() & (uint32_t)mask ? other - x : other + x;
    }
    return x;
}

#endif
