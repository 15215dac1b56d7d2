#include "rt/nvidia/descriptor.h"

/* A field is its highest and lowest bit, as in NVCBC0_QMDV04_00_... of NVIDIA's clcbc0qmd.h. */
#define QMD_TYPE                            25, 23
#define CONSTANT_BUFFER_VALID               416, 416
#define CONSTANT_BUFFER_INVALIDATE          419, 419
#define SASS_VERSION                        543, 536
#define API_VISIBLE_CALL_LIMIT              568, 568
#define QMD_MAJOR_VERSION                   583, 580
#define SHARED_MEMORY_SIZE                  601, 584
#define INVALIDATE_TEXTURE_HEADER_CACHE     602, 602
#define INVALIDATE_TEXTURE_SAMPLER_CACHE    603, 603
#define INVALIDATE_TEXTURE_DATA_CACHE       604, 604
#define INVALIDATE_SHADER_DATA_CACHE        605, 605
#define INVALIDATE_SHADER_CONSTANT_CACHE    607, 607
#define MIN_SM_CONFIG_SHARED_MEM_SIZE       613, 608
#define MAX_SM_CONFIG_SHARED_MEM_SIZE       619, 614
#define TARGET_SM_CONFIG_SHARED_MEM_SIZE    625, 620
#define GRID_WIDTH                          1055, 1024
#define GRID_HEIGHT                         1071, 1056
#define GRID_DEPTH                          1103, 1088
#define CWD_MEMBAR_TYPE                     1137, 1136
#define CTA_THREAD_DIMENSION0               1167, 1152
#define CTA_THREAD_DIMENSION1               1183, 1168
#define CTA_THREAD_DIMENSION2               1199, 1184
#define REGISTER_COUNT                      1208, 1200
#define BARRIER_COUNT                       1215, 1211
#define PROGRAM_ADDRESS_LOWER               1247, 1216
#define PROGRAM_ADDRESS_UPPER               1272, 1248
#define CONSTANT_BUFFER_ADDR_LOWER_SHIFTED6 1567, 1536
#define CONSTANT_BUFFER_ADDR_UPPER_SHIFTED6 1586, 1568
#define CONSTANT_BUFFER_SIZE_SHIFTED4       1599, 1587

enum { TYPE_GRID = 2, VERSION = 4, NO_CALL_CHECK = 1, MEMBAR_SYSTEM = 1 };
enum { WARP_THREADS = 32, MAX_BLOCK_THREADS = 1024, REGISTER_STEP = 8, REGISTER_BANKS = 4 };
/* libcuda never sets shared memory below this. */
enum { LEAST_SHARED_CONFIG = 32 << 10, SHARED_STEP = 256 };

/* No field crosses a word. */
static inline void set(uint32_t *descriptor, uint32_t high, uint32_t low, uint64_t value)
{
    ASSERT(high / 32 == low / 32 && value >> (high - low + 1) == 0);
    descriptor[low / 32] |= (uint32_t)value << low % 32;
}

/* How many blocks a multiprocessor's threads and registers allow. A warp's registers lie in one
 * bank. */
static size_t resident_blocks(const Chip *chip, const Launch *launch)
{
    size_t warps = round_up(launch->grid.threads, WARP_THREADS) / WARP_THREADS;
    size_t each =
        WARP_THREADS * round_up(MAX(launch->kernel->program->registers, 1), REGISTER_STEP);
    size_t by_registers = chip->registers / REGISTER_BANKS / each * REGISTER_BANKS;
    size_t room = MIN(by_registers, chip->max_threads / WARP_THREADS);
    return MIN(room / warps, chip->max_blocks);
}

bool launch_fits(const Chip *chip, const Launch *launch, Error *err)
{
    const GpuProgram *program = launch->kernel->program;
    GpuGrid grid = launch->grid;
    ASSERT(grid.threads >= 1 && grid.threads <= MAX_BLOCK_THREADS);
    ASSERT(grid.blocks[0] >= 1 && grid.blocks[0] <= INT32_MAX);
    ASSERT(grid.blocks[1] >= 1 && grid.blocks[2] >= 1);
    if (program->shared_bytes > GPU_MAX_SHARED + chip->reserved_shared)
        return fail(err, "the GPU kernel %s has %u bytes of shared memory, which is too many",
                    program->name, program->shared_bytes);
    return resident_blocks(chip, launch) > 0 ||
           fail(err, "the GPU kernel %s has %u registers, too many for a block of %u threads",
                program->name, program->registers, grid.threads);
}

/* The code of the least setting that holds the bytes, or else of the largest. */
static uint32_t shared_config(const Chip *chip, size_t bytes)
{
    size_t step = 0;
    while (step + 1 < chip->shared_steps && chip->shared_kib[step] * KIB < bytes)
        step++;
    return chip->shared_kib[step] / 4u + 1;
}

static void set_shared(const Chip *chip, uint32_t switches, const Launch *launch, uint32_t *qmd)
{
    size_t bytes = launch->kernel->program->shared_bytes;
    if (!bytes && switches & GPU_MINIMAL_DESCRIPTOR)
        return;
    bytes = round_up(MAX(bytes, chip->reserved_shared), SHARED_STEP);
    bytes += switches & GPU_PADDED_SHARED ? chip->reserved_shared : 0;
    size_t blocks = switches & GPU_SMALL_SHARED_CONFIG ? 1 : resident_blocks(chip, launch);
    set(qmd, SHARED_MEMORY_SIZE, bytes);
    set(qmd, MIN_SM_CONFIG_SHARED_MEM_SIZE, shared_config(chip, MAX(bytes, LEAST_SHARED_CONFIG)));
    set(qmd, MAX_SM_CONFIG_SHARED_MEM_SIZE, shared_config(chip, SIZE_MAX));
    set(qmd, TARGET_SM_CONFIG_SHARED_MEM_SIZE,
        shared_config(chip, MAX(bytes * blocks, LEAST_SHARED_CONFIG)));
}

/* What libcuda and tinygrad set, though a launch has been seen to start without. */
static void set_precautions(const Chip *chip, uint32_t *qmd)
{
    set(qmd, SASS_VERSION, chip->sass_version);
    set(qmd, CONSTANT_BUFFER_INVALIDATE, 1);
    set(qmd, INVALIDATE_TEXTURE_HEADER_CACHE, 1);
    set(qmd, INVALIDATE_TEXTURE_SAMPLER_CACHE, 1);
    set(qmd, INVALIDATE_TEXTURE_DATA_CACHE, 1);
    set(qmd, INVALIDATE_SHADER_DATA_CACHE, 1);
    set(qmd, INVALIDATE_SHADER_CONSTANT_CACHE, 1);
    set(qmd, CWD_MEMBAR_TYPE, MEMBAR_SYSTEM);
}

/* The hardware fills in nothing: a kernel reads even its block's and grid's sizes from here. */
static void write_bank(const Chip *chip, const Launch *launch, uint32_t *bank)
{
    const uint32_t block[3] = { launch->grid.threads, 1, 1 };
    memcpy(bank, block, sizeof block);
    memcpy(bank + 3, launch->grid.blocks, sizeof launch->grid.blocks);
    copy_bytes(bank + chip->parameter_offset / 4, launch->parameters,
               launch->kernel->program->parameter_bytes);
}

size_t launch_write(const Chip *chip, uint32_t switches, const Launch *launch, GpuAddress address,
                    uint32_t record[RECORD_MAX_BYTES / 4])
{
    const GpuProgram *program = launch->kernel->program;
    size_t bank_bytes =
        round_up(chip->parameter_offset + program->parameter_bytes, RECORD_ALIGNMENT);
    size_t size = RECORD_BANK_OFFSET + bank_bytes;
    ASSERT(size <= RECORD_MAX_BYTES && address % RECORD_ALIGNMENT == 0);
    memset(record, 0, size);
    write_bank(chip, launch, record + RECORD_BANK_OFFSET / 4);

    uint32_t *qmd = record;
    set(qmd, QMD_TYPE, TYPE_GRID);
    set(qmd, QMD_MAJOR_VERSION, VERSION);
    set(qmd, API_VISIBLE_CALL_LIMIT, NO_CALL_CHECK);
    set(qmd, GRID_WIDTH, launch->grid.blocks[0]);
    set(qmd, GRID_HEIGHT, launch->grid.blocks[1]);
    set(qmd, GRID_DEPTH, launch->grid.blocks[2]);
    set(qmd, CTA_THREAD_DIMENSION0, launch->grid.threads);
    set(qmd, CTA_THREAD_DIMENSION1, 1);
    set(qmd, CTA_THREAD_DIMENSION2, 1);
    set(qmd, REGISTER_COUNT, program->registers);
    set(qmd, BARRIER_COUNT, program->barriers + !!(switches & GPU_SPARE_BARRIER));
    set(qmd, PROGRAM_ADDRESS_LOWER, (uint32_t)launch->kernel->code);
    set(qmd, PROGRAM_ADDRESS_UPPER, launch->kernel->code >> 32);

    GpuAddress bank = address + RECORD_BANK_OFFSET;
    set(qmd, CONSTANT_BUFFER_VALID, 1);
    set(qmd, CONSTANT_BUFFER_ADDR_LOWER_SHIFTED6, (uint32_t)(bank >> 6));
    set(qmd, CONSTANT_BUFFER_ADDR_UPPER_SHIFTED6, bank >> 38);
    set(qmd, CONSTANT_BUFFER_SIZE_SHIFTED4, bank_bytes >> 4);
    set_shared(chip, switches, launch, qmd);
    if (!(switches & GPU_MINIMAL_DESCRIPTOR))
        set_precautions(chip, qmd);
    return size;
}
