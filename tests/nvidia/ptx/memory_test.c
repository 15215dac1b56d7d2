#include "rt/format.h"
#include "tests/nvidia/ptx/sample_kernel.h"

static const char *const register_names[] = { [1] = "%h", [2] = "%r", [4] = "%rd" };

/* The first `count` of the registers from `first`, as an operand. */
static const char *vector_of(unsigned bits, unsigned first, unsigned count)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    for (unsigned i = 0; i < count; i++)
        buffer_printf(&text, "%s%s%u",
                      i           ? ", "
                      : count > 1 ? "{"
                                  : "",
                      register_names[bits / 16], first + i);
    buffer_append_c(&text, count > 1 ? "}" : "");
    return str_to_c(test_arena(), buffer_str(&text));
}

/* Thread n stores at 16 n, and loads from there or, with a stride of 0, what thread 0 stored. */
static void check_round_trip(const char *space, const char *base, unsigned bits, unsigned count,
                             unsigned held, bool is_signed, unsigned stride)
{
    const char *vector = count == 1 ? "" : count == 2 ? ".v2" : ".v4";
    Buffer body = buffer_make(test_arena(), SIZE_MAX);
    buffer_printf(&body,
                  "%s mad.wide.u32 %%rd9, %%n, 16, %%rd12; st%s%s.b%u [%%rd9], %s; bar.sync 0;"
                  "mad.wide.u32 %%rd9, %%n, %u, %%rd12; add.s64 %%rd9, %%rd9, 32; ld%s%s.%c%u %s, "
                  "[%%rd9+-32];",
                  base, space, vector, bits, vector_of(held, 0, count), stride, space, vector,
                  "us"[is_signed], bits, vector_of(held, 8, count));
    for (unsigned i = 0; i < count; i++)
        buffer_printf(&body, "cvt.u64.u%u %%rd%u, %s%u;", held, 4 + i, register_names[held / 16],
                      8 + i);
    const char *text = str_to_c(test_arena(), buffer_str(&body));
    sample_run(text, 1, 16);
    for (size_t n = 0; n < 16 * count; n++) {
        uint64_t top = sample.in[stride ? n / count : 0][n % count] << (64 - bits);
        uint64_t value = is_signed ? (uint64_t)((int64_t)top >> (64 - bits)) : top >> (64 - bits);
        CHECK_MSG(sample.out[n / count][n % count] == value << (64 - held) >> (64 - held), "%s",
                  text);
    }
}

TEST(ptx_loads_and_stores_of_every_shape_in_every_space)
{
    static const char *const spaces[][2] = {
        { ".global", "mov.u64 %rd12, %memory;" },
        { ".shared", "mov.u64 %rd12, first;" },
        { "", "cvta.global.u64 %rd12, %memory;" },
        { ".volatile", "cvta.shared.u64 %rd12, first;" },
    };
    test_random_fill(sample.in, 16 * sizeof sample.in[0]);
    for (unsigned choice = 0; choice < 4 * 4 * 3 * 2 * 2; choice++) {
        const char *const *space = spaces[choice % 4];
        unsigned bits = 8u << choice / 4 % 4, count = 1u << choice / 16 % 3;
        for (unsigned held = MAX(bits, 16u); held <= 64 && bits * count <= 128; held *= 2)
            check_round_trip(space[0], space[1], bits, count, held, choice / 48 % 2,
                             choice / 96 * 16);
    }
}

TEST(ptx_stores_are_little_endian_and_touch_nothing_else)
{
    memset(sample.memory, '.', 16);
    sample_run("st.global.v2.u16 [%memory+4], {0x6261, 0x6463}; st.global.u8 [%memory+9], 0x165;",
               1, 1);
    CHECK_BYTES(sample.memory, "....abcd.e......", 16);
}

TEST(ptx_one_instruction_may_reach_several_spaces)
{
    sample.in[1][0] = 1;
    sample_run("cvta.shared.u64 %rd8, first; selp.b64 %rd8, %rd8, %memory, %p0; add.u32 %r8, %n, 7;"
               "st.u32 [%rd8], %r8; bar.sync 0; mov.u32 %r9, first; ld.shared.u32 %rd4, [%r9];"
               "ld.global.nc.u32 %rd5, [%memory]; ld.u32 %rd6, [%rd8];",
               1, 2);
    const uint64_t wanted[] = { 8, 7, 7, 0, 8, 7, 8, 0 };
    CHECK_BYTES(sample.out, wanted, sizeof wanted);
}

TEST(ptx_parameters_and_sizes_come_from_constant_bank_0)
{
    PtxLaunch launch = sample_launch(1, 4);
    memcpy(sample.bank + PTX_PARAMETERS_AT / 4, (uint32_t[]){ 10, 11, 12, 13 }, 16);
    memcpy(sample.bank + 1, (uint32_t[]){ 21, 22, 23, 24, 25 }, 20);
    sample_run_as("mov.b64 %rd8, given; mad.wide.u32 %rd8, %n, 4, %rd8; ld.param.u32 %rd4, [%rd8];"
                  "ld.param.u32 %rd5, [given+4]; mov.b64 %rd6, {%ntid.y, %ntid.z};"
                  "mov.b64 %rd7, {%nctaid.x, %nctaid.z};",
                  &launch);
    for (uint64_t n = 0; n < 4; n++) {
        const uint64_t wanted[] = { 10 + n, 11, 21 + (22ul << 32), 23 + (25ul << 32) };
        CHECK_BYTES(sample.out[n], wanted, sizeof wanted);
    }
}

TEST(ptx_atomics_combine_and_return_what_was_there)
{
    static const struct {
        const char *operation;
        uint64_t after;
    } cases[] = {
        { "add.u32", 0xFFFFFFFF00000009 },
        { "add.u64", 9 },
        { "min.s32", 0xFFFFFFFFFFFFFFFD },
        { "min.u32", 0xFFFFFFFF0000000C },
        { "max.s32", 0xFFFFFFFF0000000C },
        { "max.u64", 0xFFFFFFFFFFFFFFFD },
        { "max.s64", 12 },
        { "and.b32", 0xFFFFFFFF0000000C },
        { "or.b64", 0xFFFFFFFFFFFFFFFD },
        { "xor.b32", 0xFFFFFFFFFFFFFFF1 },
        { "exch.b64", 12 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool wide = str_ends_with(str_from_c(cases[i].operation), STR("64"));
        char body[200];
        format_text(body, sizeof body,
                    "st.global.u64 [%%memory], -3; atom.global.%s %s, [%%memory], 12;"
                    "ld.global.u64 %%rd5, [%%memory]; %s",
                    cases[i].operation, wide ? "%rd4" : "%r8",
                    wide ? "" : "cvt.s64.s32 %rd4, %r8;");
        sample_run(body, 1, 1);
        CHECK_EQ(sample.out[0][0], -3);
        CHECK_MSG(sample.out[0][1] == cases[i].after, "%s", cases[i].operation);
    }
}

TEST(ptx_atomics_of_many_threads_all_count)
{
    sample_run(
        "add.u32 %r8, %n, 1; atom.global.cas.b32 %r9, [%memory], 0, %r8; cvt.u64.u32 %rd4, %r9;"
        "st.shared.u64 [first], 0; bar.sync 0; cvt.u64.u32 %rd8, %t;"
        "red.shared.add.u64 [first], %rd8; bar.sync 0; ld.shared.u64 %rd5, [first];",
        2, 100);
    size_t winner = sample.memory[0] - 1u;
    for (size_t n = 0; n < 200; n++) {
        CHECK_EQ(sample.out[n][0], n == winner ? 0 : winner + 1);
        CHECK_EQ(sample.out[n][1], 99 * 100 / 2);
    }
}

static void note_access(void *context, uint64_t address, size_t size, bool is_store)
{
    if (address >= 3 * SAMPLE_SPACING)
        buffer_printf(context, "%s %u+%zu;", is_store ? "store" : "load", (uint32_t)address, size);
}

TEST(ptx_global_accesses_are_observed_and_stores_can_be_spoiled)
{
    Buffer notes = buffer_make(test_arena(), SIZE_MAX);
    PtxLaunch launch = sample_launch(1, 3);
    launch.memory.observe = note_access;
    launch.memory.context = &notes;
    launch.flip_stores = true;
    sample_run_as(
        "mad.wide.u32 %rd8, %n, 4, %memory; st.global.u32 [%rd8+8], %n;"
        "ld.global.u16 %h8, [%rd8]; ld.global.u8 %h8, [%memory+1]; prefetch.global.L2 [%rd0];",
        &launch);
    CHECK_STR(buffer_str(&notes), "store 8+12;load 0+2;load 4+2;load 8+2;load 1+1;");
    CHECK_BYTES(sample.memory + 8, ((uint32_t[]){ 1, 0, 3 }), 12);
}
