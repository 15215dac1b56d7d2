#include "rt/nvidia/descriptor.h"

#include "tests/harness.h"

static const Chip *hopper(void)
{
    const Chip *chip;
    Error err;
    CHECK_OK(chip_find((uint32_t[]){ 0xC661, 0xC86F, 0xC8B5, 0xCBC0 }, 4, "", &chip, &err), err);
    return chip;
}

/* Over a poisoned record. */
static uint32_t *record_of(GpuProgram program, GpuGrid grid, uint32_t switches, size_t *size)
{
    uint32_t *record = test_random_bytes(RECORD_MAX_BYTES);
    uint8_t parameters[GPU_MAX_PARAMETERS];
    memset(parameters, 0xAB, sizeof parameters);
    GpuKernel kernel = { &program, 0x7598fb7b9d00 };
    *size = launch_write(hopper(), switches, &(Launch){ &kernel, grid, parameters },
                         0x7598fa280000 - RECORD_BANK_OFFSET, record);
    return record;
}

/* The addresses, and their four words, are from a launch by libcuda on an H100 that
 * libcuda-research published. */
TEST(nvidia_descriptor_encodes_addresses_as_libcuda)
{
    size_t size;
    uint32_t *qmd = record_of((GpuProgram){ .registers = 8, .parameter_bytes = 12 },
                              (GpuGrid){ { 1, 1, 1 }, 1 }, 0, &size);
    CHECK_EQ(qmd[0x98 / 4], 0xfb7b9d00);
    CHECK_EQ(qmd[0x9c / 4], 0x7598);
    CHECK_EQ(qmd[0xc0 / 4], 0x63e8a000);
    CHECK_EQ(qmd[0xc4 / 4] & 0x7FFFF, 0x1d6);
}

TEST(nvidia_descriptor_fills_the_bank)
{
    size_t size;
    uint32_t *record = record_of((GpuProgram){ .registers = 8, .parameter_bytes = 512 },
                                 (GpuGrid){ { 70000, 65535, 3 }, 96 }, 0, &size);
    uint32_t expected[(RECORD_MAX_BYTES - RECORD_BANK_OFFSET) / 4] = { 96, 1, 1, 70000, 65535, 3 };
    memset(expected + 0x210 / 4, 0xAB, 512);
    CHECK_EQ(size, RECORD_MAX_BYTES);
    CHECK_BYTES(record + RECORD_BANK_OFFSET / 4, expected, sizeof expected);
    CHECK_EQ(record[0xc4 / 4] >> 19 << 4, sizeof expected);
}

TEST(nvidia_descriptor_sets_shared_memory_for_the_blocks_that_fit)
{
    static const struct {
        uint32_t shared, registers, threads, switches;
        uint32_t bytes, least_kib, target_kib;
    } cases[] = {
        { 0, 8, 1, 0, 1024, 32, 32 },
        { 1032, 32, 256, 0, 1280, 32, 32 },
        { 9216, 32, 256, 0, 9216, 32, 100 }, /* 8 blocks, by their threads */
        { 9216, 65, 256, 0, 9216, 32, 32 },  /* 3, by their registers */
        { 32768, 255, 256, 0, 32768, 32, 32 },
        { 32768, 255, 256, GPU_PADDED_SHARED, 33792, 64, 64 },
        { 50176, 32, 256, 0, 50176, 64, 228 },
        { 50176, 32, 256, GPU_SMALL_SHARED_CONFIG, 50176, 64, 64 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t size;
        uint32_t *qmd = record_of(
            (GpuProgram){ .shared_bytes = cases[i].shared, .registers = cases[i].registers },
            (GpuGrid){ { 1, 1, 1 }, cases[i].threads }, cases[i].switches, &size);
        CHECK_EQ(qmd[18] >> 8 & 0x3FFFF, cases[i].bytes);
        CHECK_EQ(qmd[19],
                 (cases[i].least_kib / 4 + 1) | 0x3A << 6 | (cases[i].target_kib / 4 + 1) << 12);
    }
}

TEST(nvidia_descriptor_refuses_a_block_that_cannot_be_resident)
{
    static const struct {
        uint32_t registers, threads, shared;
        bool fits;
    } cases[] = {
        { 64, 1024, 0, true },
        { 65, 1024, 0, false },
        { 255, 256, 0, true },
        { 255, 257, 0, false },
        { 168, 384, 0, true },
        { 200, 288, 0, false }, /* under 65,536 in all, but a bank holds only two such warps */
        { 8, 32, 50176, true },
        { 8, 32, 50177, false },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        GpuProgram program = { "k_x", .registers = cases[i].registers,
                               .shared_bytes = cases[i].shared };
        Launch launch = { &(GpuKernel){ &program, 0 }, { { 1, 1, 1 }, cases[i].threads }, NULL };
        Error err = { "k_x" };
        CHECK_EQ(launch_fits(hopper(), &launch, &err), cases[i].fits);
        CHECK_CONTAINS(err.text, "k_x");
    }
}
