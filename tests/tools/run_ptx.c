/* run_ptx FILE THREADS INPUT: runs one block of the kernel named k, whose parameter is the address
 * of a copy of the file INPUT, and prints that copy. With no arguments, lists the lanewise forms.
 */
#include <stdio.h>
#include <stdlib.h>

#include "rt/platform.h"
#include "tests/nvidia/ptx/forms.h"

static bool find_copy(void *context, uint64_t address, PtxRegion *out)
{
    *out = *(const PtxRegion *)context;
    return address - out->address < out->size;
}

static bool run(char **arguments, Arena *mem, Error *err)
{
    Str text, input;
    const PtxModule *module;
    if (!os_read_file(arguments[0], GIB, mem, &text, err) || !ptx_load(mem, text, &module, err) ||
        !os_read_file(arguments[2], GIB, mem, &input, err))
        return false;
    const PtxKernel *kernel = ptx_find(module, STR("k"));
    if (!kernel)
        return fail(err, "no kernel is named k");

    uint32_t threads = (uint32_t)strtoul(arguments[1], NULL, 10);
    uint32_t bank[PTX_PARAMETERS_AT / 4 + 2] = { threads, 1, 1, 1, 1, 1 };
    bank[PTX_PARAMETERS_AT / 4 + 1] = 2;
    PtxRegion copy = { UINT64_C(2) << 32, input.len, (uint8_t *)input.ptr, false };
    PtxLaunch launch = { .blocks = { 1, 1, 1 },
                         .threads = { threads, 1, 1 },
                         .constants = { (const uint8_t *)bank, sizeof bank },
                         .memory = { .find = find_copy, .context = &copy } };
    return ptx_run(kernel, &launch, err) &&
           (fwrite(input.ptr, 1, input.len, stdout) == input.len || fail(err, "cannot write"));
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        for (const LanewiseForm *form = ptx_lanewise_forms; form->name; form++)
            printf("%s %s\n", form->name, form->operands);
        return 0;
    }
    Arena mem;
    Error err = { "usage: run_ptx [FILE THREADS INPUT]" };
    if (argc == 4 && arena_create(&mem, 4 * GIB, &err) && run(argv + 1, &mem, &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
