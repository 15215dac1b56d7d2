/* rewrite_half_moves CODE: prints a file of sm_90 code as gpu_image_rewrite_half_moves leaves it,
 * and on stderr how many instructions that changed. */
#include <stdio.h>

#include "kernels/nvidia/image.h"

int main(int argc, char **argv)
{
    Arena mem;
    Str code;
    size_t rewritten;
    Error err = { "usage: rewrite_half_moves CODE" };
    if (argc == 2 && arena_create(&mem, GIB, &err) &&
        os_read_file(argv[1], 64 * MIB, &mem, &code, &err)) {
        GpuImage image = { .count = 1 };
        image.programs[0] =
            (GpuProgram){ .name = argv[1], .code = code.ptr, .code_bytes = (uint32_t)code.len };
        if (gpu_image_rewrite_half_moves(&image, &mem, &rewritten, &err)) {
            fprintf(stderr, "%zu\n", rewritten);
            return fwrite(image.programs[0].code, 1, code.len, stdout) != code.len;
        }
    }
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
