/* gpu-check's kernels. Each tries one thing that the engine's kernels rely on. */
#include "kernels/nvidia/probes.h"

#include "kernels/nvidia/device/warp.h"

#define IN  AT(const uint32_t, p.in)
#define OUT AT(uint32_t, p.out)

DEVICE uint32_t global_index(void)
{
    return block_x() * thread_count() + thread_index();
}

void k_probe_store(ProbeParameters p)
{
    OUT[0] = p.value;
}

void k_probe_grid(LongProbeParameters p)
{
    uint32_t row = block_z() * (uint32_t)__nvvm_read_ptx_sreg_nctaid_y() + block_y();
    uint32_t i = row * (uint32_t)__nvvm_read_ptx_sreg_nctaid_x() * thread_count() + global_index();
    OUT[i] = probe_mix(i + p.first) + p.last;
}

/* Each thread reads what a thread of another warp wrote. */
DEVICE void exchange(LOCAL uint32_t *words, uint32_t count, ProbeParameters p)
{
    for (uint32_t i = thread_index(); i < count; i += PROBE_THREADS)
        words[i] = probe_mix(block_x() * count + i + p.value);
    block_barrier();
    uint32_t sum = 0;
    for (uint32_t i = thread_index(); i < count; i += PROBE_THREADS)
        sum = 3 * sum + words[count - 1 - i];
    OUT[global_index()] = sum;
}

void k_probe_small_shared(ProbeParameters p)
{
    SHARED uint32_t words[PROBE_SMALL_WORDS];
    exchange(words, PROBE_SMALL_WORDS, p);
}

void k_probe_large_shared(ProbeParameters p)
{
    SHARED uint32_t words[PROBE_LARGE_WORDS];
    exchange(words, PROBE_LARGE_WORDS, p);
}

void k_probe_atomic(ProbeParameters p)
{
    SHARED int64_t sum;
    if (thread_index() == 0)
        sum = 0;
    block_barrier();
    add_atomically(&sum, (int64_t)(int32_t)IN[thread_index()] * p.count);
    block_barrier();
    if (thread_index() == 0)
        AT(int64_t, p.out)[0] = sum;
}

void k_probe_shuffle(ProbeParameters p)
{
    uint32_t word = IN[thread_index()], mixed = from_lane(word, word % WARP);
    for (int mask = 1; mask < WARP; mask *= 2)
        mixed = 3 * mixed + from_lane_xor(word, mask);
    OUT[thread_index()] = mixed;
}

void k_probe_dot(ProbeParameters p)
{
    GLOBAL const uint32_t *in = IN + 4 * (size_t)thread_index();
    uint32_t picked = pick_bytes(in[0], in[1], in[2] & 0x7777);
    int32_t sum = dot_bytes(picked, in[3], (int32_t)in[0] / 2);
    SplitDot pair = dot_pair(in[1], in[2], (SplitDot){ sum, 0 });
    OUT[thread_index()] = (uint32_t)(pair.low + 3 * pair.high);
}

/* The input is 16 rows and then 8 columns, each of 32 bytes; `count` of those are multiplied. The
 * output is 16 rows of 8 sums, each begun at `value`. */
void k_probe_tile(ProbeParameters p)
{
    uint32_t g = lane_index() / 4, t = lane_index() % 4;
    GLOBAL const uint32_t *in = IN + 8 * (size_t)g + t;
    uint32_t upper[2] = { in[0], in[4] }, lower[2] = { in[64], in[68] };
    uint32_t column[2] = { in[128], in[132] };
    int32_t start = (int32_t)p.value;
    Tile tile = { { start, start, start, start } };
    tile = p.count == 16 ? tile_dot_16(upper[0], lower[0], column[0], tile)
                         : tile_dot_32(upper, lower, column, tile);
    GLOBAL int32_t *out = AT(int32_t, p.out) + 8 * (size_t)g + 2 * (size_t)t;
    out[0] = tile.sum[0];
    out[1] = tile.sum[1];
    out[64] = tile.sum[2];
    out[65] = tile.sum[3];
}

/* `count` is a power of two. A word comes from another block each time, and so from another
 * multiprocessor. */
void k_probe_step(ProbeParameters p)
{
    uint32_t i = global_index();
    OUT[i] = probe_mix(IN[(i + p.value) & (p.count - 1)] + p.value);
}

/* One sum for each warp. */
void k_probe_read(ProbeParameters p)
{
    GLOBAL const FourWords *in = AT(const FourWords, p.in + (uint64_t)block_x() * PROBE_READ_BYTES);
    in += thread_index();
    prefetch(in);
    FourWords sums = { 0 };
#pragma unroll 8
    for (size_t i = 0; i < PROBE_READ_BYTES / sizeof(FourWords); i += PROBE_THREADS)
        sums += in[i];
    uint32_t sum = sums[0] + sums[1] + sums[2] + sums[3];
    for (int mask = 1; mask < WARP; mask *= 2)
        sum += from_lane_xor(sum, mask);
    if (lane_index() == 0)
        OUT[global_index() / WARP] = sum;
}
