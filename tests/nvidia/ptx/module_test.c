#include "kernels/nvidia/image.h"
#include "tests/nvidia/ptx/program.h"
#include "tests/nvidia/ptx/sample_kernel.h"

static void expect_refusal(Str text, const char *part)
{
    const PtxModule *module;
    CHECK_MSG(!ptx_load(test_arena(), text, &module, &sample.err), "nothing was refused: %s", part);
    CHECK_CONTAINS(sample.err.text, part);
}

TEST(ptx_load_refuses_what_it_does_not_know)
{
    static const char *const cases[][2] = {
        { "mul.f32 %r0, %r1, %r2;", "line 2: unknown instruction 'mul.f32'" },
        { "div.u32 %r0, %r1, %r2;", "unknown instruction 'div.u32'" },
        { "add.sat.s32 %r0, %r1, %r2;", "unknown instruction" },
        { "cvt.rn.f32.s32 %r0, %r1;", "unknown instruction" },
        { "cvt.sat.s8.s32 %r0, %r1;", "unknown instruction" },
        { "prmt.b32.f4e %r0, %r1, %r2, %r3;", "unknown instruction" },
        { "ld.local.u32 %r0, [%rd0];", "unknown instruction" },
        { "ld.global.u32.x %r0, [%rd0];", "unknown instruction" },
        { "st.param.u32 [given], 0;", "unknown instruction" },
        { "call.uni f;", "unknown instruction" },
        { "@%p0 bar.sync 0;", "unknown instruction" },
        { ".local .b8 depot[8];", "unknown instruction '.local'" },
        { ".reg .f32 %f<2>;", "no integer type" },
        { "mov.b32 %r0, 0f3F800000;", "no integer" },
        { "mov.b32 %r0, 010;", "no integer" },
        { "mov.u32 %r0, %clock;", "'%clock' is not declared" },
        { "mov.u32 %r16, 0;", "'%r16' is not declared" },
        { "{ .reg .b32 inner; } mov.u32 inner, 0;", "not declared" },
        { "mov.u32 %tid.x, 0;", "the result needs a register" },
        { "add.u32 %r0, %r1, %rd2;", "a register of 64 bits, where 32 are wanted" },
        { "ld.global.u64 %r0, [%rd0];", "the result needs a register of 64 bits" },
        { "add.u32 %r0, %r1;", "expected ','" },
        { "add.u32 %r0, %r1, %r2, %r3;", "expected ';'" },
        { "@%r0 ret;", "must be a predicate" },
        { "shfl.sync.idx.b32 %r0, %r1, 0, 31, 15;", "only the mask of all lanes" },
        { "bar.sync 1;", "only barrier 0" },
        { "bra nowhere;", "no label is named nowhere" },
        { "twice: twice:", "a second label" },
        { ".shared .b32 big[12289]; mov.u32 %r0, big;", "too much shared memory" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(sample_text(cases[i][0]), cases[i][1]);
    expect_refusal(STR(".visible .func f() { ret; }"), "unknown directive '.func'");
    expect_refusal(STR(".global .u32 x;"), "unknown directive '.global'");
    expect_refusal(STR(".entry k() { } .entry k() { }"), "a second kernel");
    expect_refusal(STR(".entry k() { ret;"), "unknown instruction ''");
}

TEST(ptx_load_takes_every_kernel_of_the_build)
{
    GpuImage image;
    Error err;
    if (!gpu_image_read(&image, &err))
        test_skip("%s", err.text);
    const PtxModule *module;
    CHECK_OK(ptx_load(test_arena(), ptx_built_text(), &module, &err), err);
    CHECK(!ptx_find(module, STR("k_")));
    for (const GpuProgram *program = image.programs; program < image.programs + image.count;
         program++) {
        const PtxKernel *kernel = ptx_find(module, str_from_c(program->name));
        CHECK_MSG(kernel, "no PTX for %s", program->name);
        /* What the build read from the cubin is what the text asks for. */
        CHECK_EQ(program->parameter_bytes, kernel->parameter_bytes);
        CHECK_EQ(program->barriers, kernel->has_barrier);
        CHECK(!kernel->shared_bytes ||
              program->shared_bytes >= PTX_RESERVED_SHARED + kernel->shared_bytes);
    }
}
