#include "int/model/rope.h"

#include <math.h>
#include <string.h>

#include "tests/harness.h"

static uint32_t f32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

TEST(rope_is_accurate_at_position_one_million)
{
    static const Architecture halves = { .positions = POSITIONS_ROTATE_HALVES };
    static ModelSpec spec = { &halves, .head_size = 128, .rotated = 96 };
    CHECK(log2_of_f32(f32_bits(500000), 0, 40, &spec.rope.log2_base_q56));
    CHECK(log2_of_f32(f32_bits(2.5f), -1, 20, &spec.rope.log2_scale_q56));
    uint32_t factors[48];
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        factors[i] = f32_bits(1 + (float)i / 8);
    Rope rope;
    Error err;
    CHECK_OK(rope_plan(&spec, &spec.rope, factors, &rope, &err), err);
    CHECK(rope.order[47] == 47 && rope.order[64 + 47] == 95);
    CHECK(rope.order[48] == 96 && rope.order[64 + 48] == 97);

    for (uint32_t position = 0; position <= 1000000; position += 31250) {
        RopeTurns turns;
        rope_turns(&rope, spec.head_size, position, &turns);
        for (size_t i = 0; i < 64; i++) {
            long double angle =
                i < 48 ? position * powl(500000, -(long double)i / 48) / 2.5L / (1 + i / 8.0L) : 0;
            CHECK(fabsl(turns.key.cosine[i] - ldexpl(cosl(angle), 30)) <= 1);
            CHECK(fabsl(turns.key.sine[i] - ldexpl(sinl(angle), 30)) <= 1);
            CHECK(fabsl(turns.query.sine[i] - ldexpl(sinl(angle), 30) * M_LOG2El / sqrtl(128)) <=
                  2);
        }
    }
}
