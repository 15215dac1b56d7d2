#include <math.h>

#include "gguf/mix.h"
#include "gguf/quantize.h"
#include "rt/format.h"
#include "tests/harness.h"

enum { COUNT = 64 * BLOCK_MAX_VALUES };

/* llama.cpp's RMS error on normal weights, relative to their deviation. A sample varies by 1%. */
static const struct {
    GgufType type;
    double bound;
} types[] = {
    { GGUF_Q4_0, 0.0859 }, { GGUF_Q4_1, 0.0782 }, { GGUF_Q5_0, 0.0427 }, { GGUF_Q5_1, 0.0378 },
    { GGUF_Q8_0, 0.0053 }, { GGUF_Q4_K, 0.0713 }, { GGUF_Q5_K, 0.0361 }, { GGUF_Q6_K, 0.0177 },
};

typedef union {
    float values[COUNT];
    uint32_t bits[COUNT];
} Row;

static Row input, output;
static uint8_t packed[4 * COUNT];

static void fill_normal(double mean, double deviation)
{
    for (size_t i = 0; i < COUNT; i++) {
        double radius = sqrt(-2 * log((double)test_random_range(1, 1 << 30) / (1 << 30)));
        input.values[i] =
            (float)(mean + deviation * radius * cos((double)test_random_range(0, 1 << 30)));
    }
}

static double round_trip_error(GgufType type)
{
    CHECK(quantize_row(type, input.bits, COUNT, packed));
    CHECK(dequantize_row(type, packed, COUNT, output.bits));
    double squares = 0;
    for (size_t i = 0; i < COUNT; i++)
        squares += pow((double)input.values[i] - output.values[i], 2);
    return sqrt(squares / COUNT);
}

static void check_error(GgufType type, double limit)
{
    double error = round_trip_error(type);
    CHECK_MSG(error <= limit, "%s: error %g, above %g", gguf_type_info(type)->name, error, limit);
}

TEST(gguf_blocks_pack_what_they_unpacked)
{
    for (GgufType type = 0; type <= GGUF_MXFP4; type++) {
        size_t size = gguf_type_info(type)->block_bytes;
        for (int trial = 0; gguf_type_info(type)->code_bits && trial < 100; trial++) {
            uint8_t *bytes = test_random_bytes(size), *again = test_alloc(size);
            Block block;
            block_unpack(type, bytes, &block);
            block_pack(type, &block, again);
            CHECK_BYTES(again, bytes, size);
        }
    }
}

TEST(gguf_quantizers_meet_their_error_bounds_at_any_scale)
{
    static const double deviations[] = { 0.02, 1, 3000 };
    for (size_t d = 0; d < COUNT_OF(deviations); d++) {
        fill_normal(0, deviations[d]);
        for (size_t t = 0; t < COUNT_OF(types); t++)
            check_error(types[t].type, 1.03 * types[t].bound * deviations[d]);
    }
}

TEST(gguf_quantizers_take_unusual_rows)
{
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        GgufType type = types[t].type;
        fill_normal(0, 0);
        check_error(type, 0);
        fill_normal(0, 1e-40);
        check_error(type, 2e-40);
        fill_normal(0, 1e-6); /* the scales are subnormal */
        check_error(type, 2e-7);
        for (int sign = -1; sign <= 1; sign += 2) {
            fill_normal(sign * 0.37, 0);
            check_error(type, 0.001);
            fill_normal(sign * 5, 0.1);
            double without_min = type == GGUF_Q4_0 ? 5.0 / 16 : 0.11; /* Q4_0: half a step */
            bool has_min = type == GGUF_Q4_1 || type == GGUF_Q5_1;
            check_error(type, has_min ? 0.11 * types[t].bound : without_min);
        }
        fill_normal(0, 0.01);
        for (size_t i = 0; i < COUNT; i += BLOCK_MAX_VALUES)
            input.values[i] = i % 512 ? 50 : -50;
        check_error(type, 0.03);
    }
}

/* With the sanitizers on, this holds the overflow bounds to account. */
TEST(gguf_quantizers_survive_any_finite_bits)
{
    for (int trial = 0; trial < 2000; trial++) {
        int64_t top = test_random_range(0, 150),
                spread = test_random_range(0, MIN(top, trial % 40));
        uint32_t keep = ((uint32_t)test_random() | 0x555555) & 0x807fffff;
        uint32_t force = trial % 3 ? 0 : (uint32_t)test_random() | 0x7ff000;
        for (size_t i = 0; i < BLOCK_MAX_VALUES; i++)
            input.bits[i] = (((uint32_t)test_random() | force) & keep) |
                            (uint32_t)(top - test_random_range(0, spread)) << 23;
        GgufType type = types[test_random() % COUNT_OF(types)].type;
        if (!quantize_row(type, input.bits, BLOCK_MAX_VALUES, packed)) {
            CHECK(top >= 127 + 15);
            continue;
        }
        CHECK(dequantize_row(type, packed, BLOCK_MAX_VALUES, output.bits));
        for (size_t i = 0; i < BLOCK_MAX_VALUES; i++)
            CHECK_MSG(fabs((double)input.values[i] - output.values[i]) <=
                          ldexp(0.5, (int)top - 126) + 0x1p-23,
                      "%s: %a became %a", gguf_type_info(type)->name, input.values[i],
                      output.values[i]);
    }
}

TEST(gguf_quantizers_refuse_what_does_not_fit)
{
    static const uint32_t bad[] = { 0x7fc00000, 0xff800000, 0x7f7fffff };
    for (size_t b = 0; b < COUNT_OF(bad); b++) {
        fill_normal(0, 1);
        input.bits[300] = bad[b];
        for (size_t t = 0; t < COUNT_OF(types); t++)
            CHECK(!quantize_row(types[t].type, input.bits, 512, packed));
        CHECK(!quantize_row(GGUF_F16, input.bits, 512, packed));
        CHECK(!quantize_row(GGUF_BF16, input.bits, 512, packed));
        CHECK_EQ(quantize_row(GGUF_F32, input.bits, 512, packed), bad[b] == 0x7f7fffff);
    }
    uint8_t nan_scale[34] = { 0x00, 0x7e };
    CHECK(!dequantize_row(GGUF_Q8_0, nan_scale, 32, output.bits));
    CHECK(!dequantize_row(GGUF_F16, nan_scale, 1, output.bits));
}

TEST(gguf_mxfp4_refuses_its_nan_and_what_overflows_binary32)
{
    uint8_t block[17] = { MX_NAN };
    CHECK(!dequantize_row(GGUF_MXFP4, block, 32, output.bits));
    block[0] = MX_NAN - 1;
    block[1] = 0xb0;
    CHECK(dequantize_row(GGUF_MXFP4, block, 32, output.bits));
    CHECK(output.values[0] == 0 && output.values[16] == -0x1.8p127);
    block[1] = 0xc0;
    CHECK(!dequantize_row(GGUF_MXFP4, block, 32, output.bits));
}

/* Every finite half survives widening, and each midpoint goes to its even neighbour. */
TEST(gguf_half_floats_round_to_even)
{
    for (uint32_t half = 0; half < 0x10000; half++) {
        if ((half & 0x7fff) >= 0x7bff)
            continue;
        uint16_t pair[] = { (uint16_t)half, (uint16_t)(half + 1) }, narrowed[3];
        CHECK(dequantize_row(GGUF_F16, (uint8_t *)pair, 2, input.bits));
        int field = half >> 10 & 31;
        CHECK(fabs(input.values[0]) ==
              ldexp((half & 1023) + (field ? 1024 : 0), MAX(field, 1) - 25));
        input.values[2] = (input.values[0] + input.values[1]) / 2;
        CHECK(quantize_row(GGUF_F16, input.bits, 3, (uint8_t *)narrowed));
        CHECK(narrowed[0] == half && narrowed[2] == half + half % 2);
    }
}

TEST(gguf_mixes_choose_by_role_layer_and_width)
{
    static const struct {
        const char *mix, *name;
        uint64_t width;
        int64_t layers;
        GgufType type;
    } cases[] = {
        { "q4_k", "token_embd.weight", 256, 32, GGUF_Q6_K },
        { "Q4_0", "output.weight", 576, 32, GGUF_Q8_0 },
        { "Q4_K_M", "blk.3.attn_v.weight", 256, 32, GGUF_Q6_K },
        { "Q4_K_M", "blk.4.attn_v.weight", 256, 32, GGUF_Q4_K },
        { "Q4_K_M", "blk.10.attn_v.weight", 256, 80, GGUF_Q5_K },
        { "Q4_K_M", "blk.6.ffn_down.weight", 256, 32, GGUF_Q6_K },
        { "Q4_K_M", "blk.6.ffn_up.weight", 576, 32, GGUF_Q5_0 },
        { "Q4_K_S", "blk.3.attn_qkv.weight", 576, 12, GGUF_Q5_1 },
        { "Q4_K_S", "blk.3.ffn_down.weight", 256, 12, GGUF_Q4_K },
        { "Q6_K", "blk.0.ffn_up.weight", 100, 12, GGUF_F16 },
        { "mxfp4", "blk.0.ffn_down.weight", 576, 12, GGUF_MXFP4 },
        { "MXFP4", "output.weight", 256, 12, GGUF_Q6_K },
        { "MXFP4", "blk.0.ffn_up.weight", 100, 12, GGUF_F16 },
        { "BF16", "output.weight", 100, 12, GGUF_BF16 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Mix *mix = NULL;
        Error err;
        CHECK_OK(mix_find(cases[i].mix, &mix, &err), err);
        GgufTensor tensor = { .dims = { cases[i].width } };
        format_text(tensor.name, sizeof tensor.name, "%s", cases[i].name);
        MixModel model = { cases[i].layers, 0, true, true };
        CHECK_MSG(mix_choose(mix, &model, &tensor) == cases[i].type, "case %zu", i);
    }
}
