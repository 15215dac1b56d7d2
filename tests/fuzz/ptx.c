/* PTX text: a refusal is one line, and a kernel named k that loads runs within its memory. */
#include "tests/nvidia/ptx/ptx.h"

#include "rt/str.h"

static bool find_page(void *context, uint64_t address, PtxRegion *out)
{
    *out = *(const PtxRegion *)context;
    return address < out->size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena mem;
    Error err;
    if (!arena_create(&mem, 256 * MIB, &err))
        return 0;
    const PtxModule *module;
    bool fine = ptx_load(&mem, str_make(data, size), &module, &err);
    const PtxKernel *kernel = fine ? ptx_find(module, STR("k")) : NULL;
    if (kernel) {
        uint8_t bank[PTX_PARAMETERS_AT + 64] = { 0 }, page[1024] = { 0 };
        PtxRegion region = { .size = sizeof page, .bytes = page };
        PtxLaunch launch = { .blocks = { 2, 1, 1 },
                             .threads = { 64, 1, 1 },
                             .constants = str_make(bank, sizeof bank),
                             .shared_bytes = 4096,
                             .memory = { .find = find_page, .context = &region },
                             .max_steps = 2000 };
        fine = ptx_run(kernel, &launch, &err);
    }
    ASSERT(fine || str_starts_with(str_from_c(err.text), STR("ptx: ")));
    arena_destroy(&mem);
    return 0;
}
