#include "rt/format.h"
#include "tests/nvidia/ptx/sample_kernel.h"

/* As CUDA's __shfl_*_sync are described, for groups of `width` lanes; -1 for no source. */
static int source_lane(size_t mode, int lane, int operand, int width)
{
    int first = lane / width * width;
    int source = mode == 0   ? lane - operand
                 : mode == 1 ? lane + operand
                 : mode == 2 ? lane ^ operand
                             : first + operand % width;
    return source >= first + width || (mode == 0 && source < first) ? -1 : source;
}

/* The bounds are packed as CUDA's sm_30_intrinsics.hpp packs them. */
TEST(ptx_shuffles_take_from_the_right_lane)
{
    static const char *const modes[] = { "up", "down", "bfly", "idx" };
    test_random_fill(sample.in, 256 * sizeof sample.in[0]);
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        for (int width = 1; width <= 32; width *= 2) {
            char body[160];
            format_text(body, sizeof body,
                        "shfl.sync.%s.b32 %%r0|%%p4, %%r0, %%r1, %d, -1; cvt.u64.u32 %%rd4, %%r0;"
                        "selp.u64 %%rd5, 1, 0, %%p4;",
                        modes[mode], (32 - width) << 8 | (mode ? 31 : 0));
            sample_run(body, 2, 128);
            for (int n = 0; n < 256; n++) {
                int source = source_lane(mode, n % 32, (int)(sample.in[n][1] % 32), width);
                CHECK_EQ(sample.out[n][0],
                         (uint32_t)sample.in[source < 0 ? n : n / 32 * 32 + source][0]);
                CHECK_EQ(sample.out[n][1], source >= 0);
            }
        }
    }
}

TEST(ptx_votes_see_every_lane)
{
    static const uint32_t ballots[] = { 0, 1, 1u << 31, 0x12345678, UINT32_MAX - 1, UINT32_MAX };
    for (size_t n = 0; n < 32 * COUNT_OF(ballots); n++)
        sample.in[n][0] = ballots[n / 32] >> n % 32;
    sample_run("vote.sync.ballot.b32 %r8, %p0, -1; cvt.u64.u32 %rd4, %r8;"
               "vote.sync.all.pred %p8, %p0, -1; selp.u64 %rd5, 1, 0, %p8;"
               "vote.sync.any.pred %p8, %p0, -1; selp.u64 %rd6, 1, 0, %p8;"
               "vote.sync.uni.pred %p8, %p0, -1; selp.u64 %rd7, 1, 0, %p8;",
               COUNT_OF(ballots), 32);
    for (size_t n = 0; n < 32 * COUNT_OF(ballots); n++) {
        uint32_t ballot = ballots[n / 32];
        const uint64_t wanted[] = { ballot, !~ballot, ballot != 0, !ballot || !~ballot };
        CHECK_BYTES(sample.out[n], wanted, sizeof wanted);
    }
}

TEST(ptx_reductions_combine_every_lane)
{
    test_random_fill(sample.in, 32 * sizeof sample.in[0]);
    sample_run("redux.sync.add.s32 %r8, %r0, -1; redux.sync.xor.b32 %r9, %r0, -1;"
               "redux.sync.min.s32 %r10, %r0, -1; redux.sync.max.u32 %r11, %r0, -1;"
               "mov.b64 %rd4, {%r8, %r9}; mov.b64 %rd5, {%r10, %r11};",
               1, 32);
    uint32_t wanted[] = { 0, 0, INT32_MAX, 0 };
    for (size_t n = 0; n < 32; n++) {
        uint32_t x = (uint32_t)sample.in[n][0];
        wanted[0] += x;
        wanted[1] ^= x;
        wanted[2] = (uint32_t)MIN((int32_t)wanted[2], (int32_t)x);
        wanted[3] = MAX(wanted[3], x);
    }
    for (size_t n = 0; n < 32; n++)
        CHECK_BYTES(sample.out[n], wanted, sizeof wanted);
}

/* A fragment as CUTLASS describes it, in cute/atom/mma_traits_sm80.hpp: the digits of the lane and
 * then of the value, each with a stride into a matrix whose row or column is the lowest digit. */
typedef struct {
    unsigned sizes[5], strides[5];
} Fragment;

static const Fragment a_fragment = { { 4, 8, 4, 2, 2 }, { 64, 1, 16, 8, 256 } };
static const Fragment b_fragment = { { 4, 8, 4, 2, 1 }, { 32, 1, 8, 128, 0 } };
static const Fragment c_fragment = { { 4, 8, 2, 2, 1 }, { 32, 1, 16, 8, 0 } };

static unsigned place(const Fragment *fragment, unsigned lane, unsigned value)
{
    unsigned index = 0, rest = lane + 32 * value;
    for (size_t digit = 0; digit < 5; rest /= fragment->sizes[digit++])
        index += rest % fragment->sizes[digit] * fragment->strides[digit];
    return index;
}

/* A lane's input is 16 bytes of A and 8 of B, and its C is in sample.memory. */
static void check_tile(unsigned depth, bool a_signed, bool b_signed, bool extreme)
{
    uint8_t a[16 * 32], b[8 * 32];
    uint32_t c[16 * 8];
    test_random_fill(a, sizeof a);
    test_random_fill(b, sizeof b);
    test_random_fill(c, sizeof c);
    if (extreme) {
        memset(a, a_signed ? 0x80 : 0xFF, sizeof a);
        memset(b, b_signed ? 0x80 : 0xFF, sizeof b);
    }
    for (unsigned lane = 0; lane < 32; lane++) {
        uint8_t *in = (uint8_t *)sample.in[lane];
        for (unsigned value = 0; value < 16; value++) {
            in[value] = a[place(&a_fragment, lane, value)];
            in[16 + value % 8] = b[place(&b_fragment, lane, value % 8)];
            memcpy(sample.memory + 16 * lane + value % 4 * 4,
                   &c[place(&c_fragment, lane, value % 4)], 4);
        }
    }

    char body[512];
    format_text(
        body, sizeof body,
        "ld.global.v4.u32 {%%r0, %%r1, %%r2, %%r3}, [%%own]; mov.b64 {%%r4, %%r5}, %%rd2;"
        "mad.wide.u32 %%rd8, %%n, 16, %%memory; ld.v4.u32 {%%r6, %%r7, %%r8, %%r9}, [%%rd8];"
        "mma.sync.aligned.m16n8k%u.row.col.s32.%c8.%c8.s32 {%%r6, %%r7, %%r8, %%r9}, %s,"
        "{%%r6, %%r7, %%r8, %%r9}; mov.b64 %%rd4, {%%r6, %%r7}; mov.b64 %%rd5, {%%r8, %%r9};",
        depth, "us"[a_signed], "us"[b_signed],
        depth == 16 ? "{%r0, %r1}, {%r4}" : "{%r0, %r1, %r2, %r3}, {%r4, %r5}");
    sample_run(body, 1, 32);

    for (unsigned i = 0; i < 16 * 8 * depth; i++) {
        unsigned row = i % 16, column = i / 16 % 8, k = i / 128;
        uint8_t x = a[row + 16 * k], y = b[column + 8 * k];
        c[row + 16 * column] += (uint32_t)((a_signed ? (int8_t)x : x) * (b_signed ? (int8_t)y : y));
    }
    for (unsigned lane = 0; lane < 32; lane++) {
        for (unsigned value = 0; value < 4; value++)
            CHECK_EQ((uint32_t)(sample.out[lane][value / 2] >> value % 2 * 32),
                     c[place(&c_fragment, lane, value)]);
    }
}

TEST(ptx_tiles_multiply_matrices_laid_out_as_in_cutlass)
{
    for (unsigned choice = 0; choice < 16; choice++)
        check_tile(choice & 1 ? 32 : 16, choice & 2, choice & 4, choice & 8);
}
