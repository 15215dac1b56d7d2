#include "tests/nvidia/driver/kernels.h"

#include "net/api/embed.h"
#include "rt/str.h"
#include "tests/nvidia/driver/state.h"

/* For each of the build's files: its cubin and then its PTX, each after a line with its length. */
EMBED(built_files, BUILT_FILES);

enum { INSTRUCTION_BYTES = 16 };

static Kernel *kernels;
static Str ptx_of_cubin;

static void add(const SimulatorKernel *facts)
{
    Kernel *kernel = simulator_allocate(sizeof *kernel);
    *kernel = (Kernel){ .next = kernels, .facts = *facts };
    if (!facts->ptx.len)
        kernel->facts.ptx = ptx_of_cubin;
    kernels = kernel;
}

void simulator_add_kernel(const SimulatorKernel *kernel)
{
    simulator_enter();
    add(kernel);
    simulator_leave();
}

static Str take_file(Str *files)
{
    uint64_t size;
    Str file;
    ASSERT(str_parse_u64(str_take_until(files, '\n'), &size) && str_take(files, size, &file));
    return file;
}

static void add_built_kernels(void)
{
    static bool done;
    for (Str files = built_files(); !done && files.len;) {
        Str cubin = take_file(&files);
        ptx_of_cubin = take_file(&files);
        sim_cubin_read(cubin, add);
    }
    done = true;
}

/* gpu-check may turn ptxas's `HFMA2.MMA Rd, -RZ, RZ, constant` into IMAD.MOV.U32. */
static bool is_rewritten_move(const uint8_t *original, const uint8_t *loaded)
{
    const uint64_t operands = (UINT64_C(1) << 41) - 1;
    uint64_t words[2];
    memcpy(words, original, sizeof words);
    if ((words[0] & 0xFF000FFF) != 0xFF000435 || (words[1] & operands) != 0x1FF)
        return false;
    words[0] ^= 0x435 ^ 0x424;
    words[1] ^= 0x1FF ^ 0x078E00FF;
    return memcmp(words, loaded, sizeof words) == 0;
}

static bool begins_with_code(Str bytes, Str code)
{
    if (bytes.len < code.len)
        return false;
    for (size_t at = 0; at < code.len; at += INSTRUCTION_BYTES) {
        uint64_t a[2], b[2];
        memcpy(a, code.ptr + at, sizeof a);
        memcpy(b, bytes.ptr + at, sizeof b);
        if ((a[0] != b[0] || a[1] != b[1]) && !is_rewritten_move(code.ptr + at, bytes.ptr + at))
            return false;
    }
    return true;
}

static void load_module(Str text)
{
    const PtxModule *module;
    Error err;
    REQUIRE(ptx_load(&simulator.mem, text, &module, &err), "%s", err.text);
    for (Kernel *kernel = kernels; kernel; kernel = kernel->next)
        if (kernel->facts.ptx.ptr == text.ptr) {
            kernel->ptx = ptx_find(module, kernel->facts.name);
            REQUIRE(kernel->ptx, "%.*s has no PTX", STR_ARG(kernel->facts.name));
        }
}

const Kernel *sim_kernel_match(Str bytes)
{
    add_built_kernels();
    Kernel *kernel = kernels;
    while (kernel && !begins_with_code(bytes, kernel->facts.code))
        kernel = kernel->next;
    if (kernel && !kernel->ptx)
        load_module(kernel->facts.ptx);
    return kernel;
}
