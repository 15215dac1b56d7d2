/* Control flow, and each rule of strictness beside a kernel that keeps it. */
#include "tests/nvidia/ptx/sample_kernel.h"

static void expect_fault_as(const char *body, const PtxLaunch *launch, const char *part)
{
    CHECK_MSG(!ptx_run(sample_load(body), launch, &sample.err), "no fault in: %s", body);
    CHECK_CONTAINS(sample.err.text, part);
}

static void expect_fault(const char *body, uint32_t threads, const char *part)
{
    for (int order = 0; order < 4; order++) {
        PtxLaunch launch = sample_launch(1, threads);
        expect_fault_as(body, &launch, part);
    }
}

/* The blocks are out of order, as compilers leave them. */
TEST(ptx_lanes_part_in_loops_and_meet_for_a_shuffle)
{
    sample_run("add.u32 %r8, %n, 1; bra.uni test;"
               "done: cvt.u32.u64 %r9, %rd4; shfl.sync.bfly.b32 %r9, %r9, 1, 31, -1;"
               "  cvt.u64.u32 %rd5, %r9; bra.uni out;"
               "latch: add.u64 %rd4, %rd4, 1;"
               "test: setp.eq.u32 %p8, %r8, 1; @%p8 bra done;"
               "  and.b32 %r9, %r8, 1; setp.eq.u32 %p8, %r9, 0; @!%p8 bra odd;"
               "  shr.u32 %r8, %r8, 1; bra latch;"
               "odd: mad.lo.u32 %r8, %r8, 3, 1; bra latch;"
               "out:",
               3, 64);
    for (uint32_t n = 0; n < 3 * 64; n++) {
        uint64_t steps = 0;
        for (uint32_t x = n + 1; x != 1; steps++)
            x = x % 2 ? 3 * x + 1 : x / 2;
        CHECK_EQ(sample.out[n][0], steps);
        CHECK_EQ(sample.out[n ^ 1][1], steps);
    }
}

static uint64_t steps_of(const char *body)
{
    uint64_t steps = 0;
    PtxLaunch launch = sample_launch(1, 32);
    launch.steps = &steps;
    sample_run_as(body, &launch);
    return steps;
}

TEST(ptx_lanes_that_part_run_what_follows_once)
{
    sample.in[5][0] = 1;
    CHECK_EQ(steps_of("@%p0 bra cold; join: not.b64 %rd4, %rd4; bra out; cold: bra join; out:"),
             steps_of("") + 4);
}

TEST(ptx_guards_leave_the_other_lanes_alone)
{
    sample.in[1][0] = 1;
    sample_run(
        "mov.u64 %rd4, 5; @%p0 add.u64 %rd4, %rd4, 1; @!%p0 mov.u64 %rd5, 9;"
        "selp.b64 %rd8, %memory, 3, %p0; @%p0 st.global.u8 [%rd8], 7; @%p1 ld.global.u8 %rd6, "
        "[%rd8];"
        "@%p0 not.pred %p0, %p0; selp.u64 %rd7, 1, 2, %p0; setp.eq.u32 %p8, %n, 2; @%p8 ret;",
        1, 3);
    const uint64_t wanted[] = { 5, 9, 0, 2, 6, 0, 0, 2, 0, 0, 0, 0 };
    CHECK_BYTES(sample.out, wanted, sizeof wanted);
    CHECK_EQ(sample.memory[0], 7);
}

TEST(ptx_every_thread_of_a_grid_in_three_dimensions_runs_once)
{
    PtxLaunch launch = sample_launch(3, 5);
    memcpy(launch.blocks, (uint32_t[]){ 3, 2, 5 }, 12);
    memcpy(launch.threads, (uint32_t[]){ 5, 3, 2 }, 12);
    sample_run_as("mad.lo.u32 %r8, %ctaid.z, 2, %ctaid.y; mad.lo.u32 %r8, %r8, 3, %ctaid.x;"
                  "mad.lo.u32 %r8, %r8, 2, %tid.z; mad.lo.u32 %r8, %r8, 3, %tid.y;"
                  "mad.lo.u32 %r8, %r8, 5, %tid.x; mad.wide.u32 %rd8, %r8, 4, %memory;"
                  "add.u32 %r9, %laneid, 1; red.global.add.u32 [%rd8], %r9;",
                  &launch);
    for (size_t n = 0; n < SAMPLE_BYTES / 4; n++)
        CHECK_EQ(sample.memory[4 * n], n < 900 ? n % 30 + 1 : 0);
}

/* Whether the first thread's result differs among some seeds. Each seed gives the same twice. */
static bool depends_on_seed(const char *body, uint32_t blocks, uint32_t threads)
{
    uint64_t results[2][16];
    for (size_t run = 0; run < 32; run++) {
        PtxLaunch launch = sample_launch(blocks, threads);
        launch.seed = run % 16;
        memset(sample.memory, 0, 8);
        sample_run_as(body, &launch);
        results[run / 16][run % 16] = sample.out[0][0];
    }
    CHECK_BYTES(results[0], results[1], sizeof results[0]);
    return memcmp(results[0], results[0] + 1, 15 * sizeof results[0][0]) != 0;
}

TEST(ptx_order_of_blocks_warps_and_lanes_is_seeded)
{
    const char *ticket = "atom.global.add.u64 %rd4, [%memory], 1;";
    CHECK(!depends_on_seed(ticket, 1, 1));
    CHECK(depends_on_seed(ticket, 2, 1));
    CHECK(depends_on_seed(ticket, 1, 2));
    CHECK(depends_on_seed("atom.global.add.u64 %rd4, [%memory], 1; shr.u64 %rd4, %rd4, 5;", 1, 64));
}

TEST(ptx_registers_and_shared_memory_start_poisoned)
{
    CHECK(depends_on_seed("mov.u64 %rd4, %rd9;", 1, 1));
    CHECK(depends_on_seed("selp.u64 %rd4, 1, 0, %p9;", 1, 1));
    CHECK(depends_on_seed("@%p0 mov.u16 %h9, 1; cvt.u64.u16 %rd4, %h9;", 1, 1));
    CHECK(depends_on_seed("@!%p0 bra on; mov.u64 %rd9, 1; on: mov.u64 %rd4, %rd9;", 1, 1));
    CHECK(!depends_on_seed("@%p0 bra on; mov.u64 %rd9, 1; on: mov.u64 %rd4, %rd9;", 1, 1));
    CHECK(depends_on_seed("ld.shared.u64 %rd4, [first+248]; st.shared.u64 [first+248], 0;", 1, 1));
}

TEST(ptx_bad_addresses_fault)
{
    sample_run("ld.global.u32 %r8, [%memory+4092]; ld.shared.u32 %r8, [second+252];"
               "ld.param.u32 %r8, [given+12];",
               1, 32);
    expect_fault(
        "ld.global.u32 %r8, [%memory+2];", 1,
        "k, line 2, block (0, 0, 0), thread 0: a load of 4 bytes at 0x600000002 is misaligned");
    expect_fault("ld.global.v4.u32 {%r8, %r9, %r10, %r11}, [%memory+8];", 1, "misaligned");
    expect_fault("ld.shared.u64 %rd8, [second];", 1, "misaligned");
    expect_fault("mad.wide.u32 %rd8, %n, 1, %memory; st.global.u16 [%rd8], 0;", 2,
                 "thread 1: a store");
    expect_fault("ld.global.u8 %h8, [%memory+4096];", 1, "outside mapped memory");
    expect_fault("mad.wide.u32 %rd8, %n, 128, %memory; ld.u8 %h8, [%rd8+128];", 32,
                 "thread 31: a load");
    expect_fault("mad.wide.s32 %rd8, %n, -1, %memory; ld.u8 %h8, [%rd8+4];", 32,
                 "thread 5: a load");
    expect_fault("ld.shared.u8 %h8, [second]; ld.shared.u8 %h8, [second+256];", 1,
                 "its shared variable");
    expect_fault("ld.shared.u8 %h8, [first+-1];", 1, "outside its shared variable");
    expect_fault("ld.shared.u8 %h8, [%memory];", 1, "outside its shared variable");
    expect_fault("ld.u8 %h8, [first];", 1, "outside mapped memory");
    expect_fault("ld.param.u8 %h8, [given+16];", 1, "outside the parameters");
    expect_fault("st.global.u8 [%own], 0;", 1, "read-only");
    expect_fault("red.global.add.u32 [%own], 0;", 1, "read-only");
}

#define OWN_WORD  "mad.lo.u32 %r8, %t, 4, first;"
#define WRITE_OWN "st.shared.u32 [%r8], %t;"
#define READ(mask)                                                                                 \
    "xor.b32 %r9, %t, " #mask "; mad.lo.u32 %r9, %r9, 4, first; ld.shared.u32 %rd4, [%r9];"

TEST(ptx_races_on_shared_memory_fault_in_any_order)
{
    sample_run(OWN_WORD WRITE_OWN READ(0) "bar.sync 0;" READ(32)
                   READ(1) "bar.sync 0;" WRITE_OWN "bar.warp.sync -1;" READ(1),
               3, 64);
    CHECK_EQ(sample.out[70][0], 7);
    sample_run("add.u32 %r8, %t, first; st.shared.u8 [%r8], %t; st.shared.u32 [second], 5;", 1, 64);

    expect_fault(OWN_WORD WRITE_OWN READ(32), 64, "a race on shared memory");
    expect_fault(OWN_WORD WRITE_OWN READ(1), 32, "this read and another thread's write");
    expect_fault(OWN_WORD READ(1) WRITE_OWN, 32, "this write and another thread's read");
    expect_fault(OWN_WORD READ(32) READ(0) WRITE_OWN, 64, "a race");
    expect_fault(OWN_WORD WRITE_OWN "bar.warp.sync -1;" READ(32), 64, "a race");
    expect_fault("st.shared.u32 [first], %t;", 2, "this write and another thread's write");
    expect_fault("st.shared.u32 [first], 1; ld.shared.u32 %r8, [first];", 2, "a race");
    expect_fault("red.shared.add.u32 [first], 1; ld.shared.u8 %h8, [first+3];", 2,
                 "thread's atomic");
    expect_fault(
        "ld.shared.u64 %rd8, [first]; setp.eq.u32 %p8, %t, 0; @%p8 st.shared.u8 [first+7], 0;", 32,
        "a race");
}

TEST(ptx_a_later_reader_does_not_hide_an_earlier_one)
{
    expect_fault("ld.shared.u8 %h8, [first]; setp.eq.u32 %p8, %t, 1; @%p8 st.shared.u8 [first], 0;",
                 2, "a race");
    for (int order = 0; order < 4; order++)
        expect_fault("ld.shared.u8 %h8, [first]; bar.warp.sync -1; setp.eq.u32 %p8, %t, 33; @%p8 "
                     "st.shared.u8 [first], 0;",
                     64, "a race");
}

#define BUT_THREAD_40 "setp.eq.u32 %p8, %t, 40;"
#define SHUFFLE       "shfl.sync.idx.b32 %r8, %r0, 0, 31, -1;"
#define TILE                                                                                       \
    "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%r8, %r9, %r10, %r11}, {%r0, %r1}, {%r2},"   \
    "{0, 0, 0, 0};"

TEST(ptx_what_a_whole_warp_must_reach_faults_without_one_lane)
{
    sample_run("setp.lt.u32 %p8, %t, 32; @%p8 bra on;" SHUFFLE TILE "on: @%p8 " SHUFFLE, 1, 64);
    expect_fault(BUT_THREAD_40 "@%p8 bra on;" SHUFFLE "on:", 64, "thread 40: never reaches");
    expect_fault(BUT_THREAD_40 "@%p8 ret;" TILE, 64, "thread 40: never reaches");
    expect_fault(BUT_THREAD_40 "@%p8 bra b;" SHUFFLE "bra on; b:" SHUFFLE "on:", 64,
                 "never reaches");
    expect_fault(BUT_THREAD_40 "@!%p8 " SHUFFLE, 64, "thread 40: takes no part");
    expect_fault(TILE, 31, "thread 31: takes no part");
}

TEST(ptx_a_barrier_faults_unless_every_thread_reaches_it)
{
    sample_run("bar.sync 0; bar.sync 0;", 2, 70);
    expect_fault(BUT_THREAD_40 "@%p8 ret; bar.sync 0;", 64, "thread 40: never reaches");
    expect_fault("setp.lt.u32 %p8, %t, 32; @%p8 ret; bar.sync 0;", 64,
                 "thread 0: never reaches the barrier");
    expect_fault("setp.lt.u32 %p8, %t, 32; @!%p8 ret; bar.sync 0;", 64,
                 "thread 32: never reaches the barrier");
    expect_fault("setp.lt.u32 %p8, %t, 32; @%p8 bra b; bar.sync 0; bra on; b: bar.sync 0; on:", 64,
                 "never reaches the barrier");
}

TEST(ptx_traps_endless_loops_and_bad_launches_fault)
{
    expect_fault(BUT_THREAD_40 "@%p8 trap;", 64, "thread 40: traps");
    expect_fault("", 0, "is 0, or too large");
    expect_fault("", 1025, "is 0, or too large");
    PtxLaunch launch = sample_launch(1, 32);
    launch.max_steps = 1000;
    expect_fault_as("again: bra again;", &launch, "runs for too long");
    launch.shared_bytes = PTX_RESERVED_SHARED + 255;
    expect_fault_as("ld.shared.u8 %h8, [first];", &launch, "too little shared memory");
    launch.constants.len--;
    expect_fault_as("", &launch, "ends before the parameters");
    launch = sample_launch(1, 32);
    launch.threads[1] = 33;
    expect_fault_as("", &launch, "over 1,024 threads");
}
