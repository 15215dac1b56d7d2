#include "tests/nvidia/driver/rig.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rt/str.h"
#include "tests/nvidia/ptx/ptx.h"

typedef struct {
    GpuAddress out, in;
    uint32_t add, unused;
} Parameters;

/* Leaves the thread in %r3, in[i] in %r5, add in %r6 and the address of out[i] in %rd5. */
#define BEGIN_KERNEL(name, variables)                                                              \
    ".visible .entry " name "(.param .align 8 .b8 p[24])\n{\n"                                     \
    ".reg .b32 %r<10>;\n.reg .b64 %rd<12>;\n" variables                                            \
    "ld.param.u64 %rd1, [p];\nld.param.u64 %rd2, [p+8];\nld.param.u32 %r6, [p+16];\n"              \
    "mov.u32 %r1, %ctaid.x;\nmov.u32 %r2, %ntid.x;\nmov.u32 %r3, %tid.x;\n"                        \
    "mad.lo.s32 %r4, %r1, %r2, %r3;\nmul.wide.u32 %rd3, %r4, 4;\n"                                 \
    "add.s64 %rd4, %rd2, %rd3;\nadd.s64 %rd5, %rd1, %rd3;\nld.global.u32 %r5, [%rd4];\n"
#define END_KERNEL "st.global.u32 [%rd5], %r7;\nret;\n}\n"

/* clang-format off */
static const char ptx[] =
    ".version 7.1\n.target sm_86\n.address_size 64\n"
    BEGIN_KERNEL("k_step", "")
    "mad.lo.s32 %r7, %r5, 3, %r6;\n"
    END_KERNEL
    BEGIN_KERNEL("k_mirror", ".shared .align 4 .b8 words[256];\n")
    "mov.u64 %rd6, words;\nmul.wide.u32 %rd7, %r3, 4;\nadd.s64 %rd8, %rd6, %rd7;\n"
    "st.shared.u32 [%rd8], %r5;\nbar.sync 0;\n"
    "xor.b64 %rd9, %rd7, 252;\nadd.s64 %rd10, %rd6, %rd9;\nld.shared.u32 %r8, [%rd10];\n"
    "add.s32 %r7, %r8, %r6;\n"
    END_KERNEL;
/* clang-format on */

static const uint8_t step_code[384] = "the code of k_step", mirror_code[640] = "that of k_mirror";

static const GpuProgram programs[RIG_KERNELS] = {
    { "k_step", step_code, sizeof step_code, 12, 0, 0, sizeof(Parameters) },
    { "k_mirror", mirror_code, sizeof mirror_code, 14, 1, PTX_RESERVED_SHARED + 4 * RIG_THREADS,
      sizeof(Parameters) },
};

static void add_kernels(void)
{
    static bool done;
    for (const GpuProgram *p = programs; !done && p < programs + RIG_KERNELS; p++)
        simulator_add_kernel(&(SimulatorKernel){
            str_from_c(p->name), str_make(p->code, p->code_bytes), p->registers, p->barriers,
            p->shared_bytes, PTX_PARAMETERS_AT + p->parameter_bytes, str_from_c(ptx) });
    done = true;
}

bool rig_try_open(Rig *rig, GpuOptions options, Error *err)
{
    add_kernels();
    if (!gpu_open(&options, &rig->gpu, err))
        return false;
    rig->pinned = gpu_pinned(rig->gpu);
    if (gpu_load(rig->gpu, programs, RIG_KERNELS, rig->kernels, err) &&
        gpu_allocate(rig->gpu, GPU_PAGE, &rig->video, err))
        return true;
    gpu_close(rig->gpu);
    return false;
}

Rig rig_open(const char *settings, GpuOptions options)
{
    simulator_configure(settings);
    Rig rig;
    Error err;
    CHECK_OK(rig_try_open(&rig, options, &err), err);
    return rig;
}

void rig_close(Rig *rig)
{
    gpu_close(rig->gpu);
    Error err;
    CHECK_OK(simulator_is_empty(&err), err);
}

void rig_launch(const Rig *rig, size_t kernel, GpuAddress out, GpuAddress in, uint32_t add)
{
    Parameters parameters = { out, in, add, 0 };
    GpuGrid grid = { { RIG_WORDS / RIG_THREADS, 1, 1 }, RIG_THREADS };
    gpu_launch(rig->gpu, &rig->kernels[kernel], grid, &parameters, sizeof parameters);
}

void rig_finish(const Rig *rig)
{
    Error err;
    CHECK_OK(gpu_finish(rig->gpu, &err), err);
}

bool rig_round_trip(const Rig *rig, Error *err)
{
    uint32_t in[RIG_WORDS], out[RIG_WORDS];
    test_random_fill(in, sizeof in);
    memcpy(rig->pinned.bytes, in, sizeof in);
    GpuAddress a = rig->video.address, b = a + RIG_BYTES;
    gpu_copy(rig->gpu, a, rig->pinned.address, RIG_BYTES);
    gpu_barrier(rig->gpu);
    rig_launch(rig, RIG_STEP, b, a, 7);
    gpu_barrier(rig->gpu);
    rig_launch(rig, RIG_MIRROR, a, b, 11);
    gpu_barrier(rig->gpu);
    gpu_copy(rig->gpu, rig->pinned.address + RIG_BYTES, a, RIG_BYTES);
    if (!gpu_finish(rig->gpu, err))
        return false;
    memcpy(out, rig->pinned.bytes + RIG_BYTES, sizeof out);
    for (size_t i = 0; i < RIG_WORDS; i++)
        CHECK_EQ(out[i], 3 * in[i ^ (RIG_THREADS - 1)] + 7 + 11);
    return true;
}

void rig_expect_breach(void (*body)(void), const char *part)
{
    const char *path = test_temp_path("breach");
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        if (freopen(path, "w", stderr))
            body();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    const char *line = str_to_c(test_arena(), test_read_file(path));
    CHECK_MSG(WIFEXITED(status) && WEXITSTATUS(status) == SIMULATOR_BREACH,
              "no breach about '%s', but status 0x%x and '%s'", part, status, line);
    CHECK_CONTAINS(line, part);
    CHECK(strchr(line, '\n') == line + strlen(line) - 1);
}
