/* Runs a few lines of PTX for a test. Thread n of the grid finds sample.in[n] in %rd0 to %rd3, with
 * their low parts in %r0 to %r3, %h0 to %h3 and %p0 to %p3, and leaves %rd4 to %rd7 in
 * sample.out[n]. It also has n in %n, %tid.x in %t, the address of sample.memory in %memory, and
 * two shared variables of 256 bytes, `first` and `second`. */
#ifndef TESTS_NVIDIA_PTX_SAMPLE_KERNEL_H
#define TESTS_NVIDIA_PTX_SAMPLE_KERNEL_H

#include "rt/buffer.h"
#include "rt/str.h"
#include "tests/harness.h"
#include "tests/nvidia/ptx/ptx.h"

enum { SAMPLE_THREADS = 4096, SAMPLE_BYTES = 4096 };
/* Region r is at (r + 1) * SAMPLE_SPACING: in, which is read-only; out; and memory. */
#define SAMPLE_SPACING UINT64_C(0x200000000)

static struct {
    uint64_t in[SAMPLE_THREADS][4], out[SAMPLE_THREADS][4];
    _Alignas(16) uint8_t memory[SAMPLE_BYTES];
    uint32_t bank[PTX_PARAMETERS_AT / 4 + 4];
    Error err;
} sample;

static inline bool sample_find(void *context, uint64_t address, PtxRegion *out)
{
    const PtxRegion regions[] = {
        { SAMPLE_SPACING, sizeof sample.in, (uint8_t *)sample.in, true },
        { 2 * SAMPLE_SPACING, sizeof sample.out, (uint8_t *)sample.out, false },
        { 3 * SAMPLE_SPACING, sizeof sample.memory, sample.memory, false },
    };
    (void)context;
    for (size_t r = 0; r < COUNT_OF(regions); r++) {
        *out = regions[r];
        if (address - out->address < out->size)
            return true;
    }
    return false;
}

static inline Str sample_text(const char *body)
{
    Buffer text = buffer_make(test_arena(), SIZE_MAX);
    buffer_append_c(&text, ".version 7.1 .target sm_86 .address_size 64 "
                           ".shared .align 16 .b8 first[256]; "
                           ".visible .entry k(.param .align 8 .b8 given[16]) { "
                           ".shared .align 4 .b8 second[256]; .reg .pred %p<16>; .reg .b16 %h<16>; "
                           ".reg .b32 %r<16>, %n, %t; .reg .b64 %rd<16>, %own, %memory; "
                           "mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; "
                           "mad.lo.u32 %n, %r0, %r1, %t; mad.wide.u32 %own, %n, 32, 0x200000000; "
                           "mov.u64 %memory, 0x600000000; ");
    for (int i = 0; i < 4; i++)
        buffer_printf(&text,
                      "ld.global.u64 %%rd%d, [%%own+%d]; cvt.u32.u64 %%r%d, %%rd%d; "
                      "cvt.u16.u64 %%h%d, %%rd%d; and.b32 %%r4, %%r%d, 1; "
                      "setp.ne.u32 %%p%d, %%r4, 0; mov.b64 %%rd%d, 0; ",
                      i, 8 * i, i, i, i, i, i, i, 4 + i);
    buffer_printf(
        &text,
        "\n%s\nadd.u64 %%own, %%own, 0x200000000; st.global.v2.u64 [%%own], {%%rd4, %%rd5}; "
        "st.global.v2.u64 [%%own+16], {%%rd6, %%rd7}; ret; }\n",
        body);
    return buffer_str(&text);
}

static inline PtxLaunch sample_launch(uint32_t blocks, uint32_t threads)
{
    sample.bank[0] = threads;
    sample.bank[3] = blocks;
    return (PtxLaunch){ .blocks = { blocks, 1, 1 },
                        .threads = { threads, 1, 1 },
                        .constants = str_make(sample.bank, sizeof sample.bank),
                        .shared_bytes = PTX_RESERVED_SHARED + 512,
                        .seed = test_random(),
                        .memory.find = sample_find };
}

static inline const PtxKernel *sample_load(const char *body)
{
    const PtxModule *module;
    CHECK_MSG(ptx_load(test_arena(), sample_text(body), &module, &sample.err), "%s: %s", body,
              sample.err.text);
    return ptx_find(module, STR("k"));
}

static inline void sample_run_as(const char *body, const PtxLaunch *launch)
{
    CHECK_MSG(ptx_run(sample_load(body), launch, &sample.err), "%s: %s", body, sample.err.text);
}

static inline void sample_run(const char *body, uint32_t blocks, uint32_t threads)
{
    PtxLaunch launch = sample_launch(blocks, threads);
    sample_run_as(body, &launch);
}

#endif
