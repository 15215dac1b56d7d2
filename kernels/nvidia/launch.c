#include "kernels/nvidia/launch.h"

#include "rt/str.h"

/* A block's registers come from one file of this many, and a thread's in eights. */
enum { BLOCK_REGISTERS = 1 << 16, REGISTER_STEP = 8 };

static const GpuKernel *find(const GpuKernels *kernels, const char *name)
{
    const GpuKernel *kernel = kernels->all;
    while (!str_equal_c(str_from_c(kernel->program->name), name)) {
        kernel++;
        ASSERT(kernel < kernels->all + MAX_GPU_PROGRAMS && kernel->program);
    }
    return kernel;
}

bool gpu_kernels_load(Gpu *gpu, const GpuImage *image, GpuKernels *out, Error *err)
{
    const GpuInfo *info = gpu_info(gpu);
    if (!str_equal_c(str_from_c(info->architecture), image->architecture))
        return fail(err, "the %s needs %s kernels, and this build has %s", info->name,
                    info->architecture, image->architecture);
    *out = (GpuKernels){ .gpu = gpu };
    if (!gpu_load(gpu, image->programs, image->count, out->all, err))
        return false;
#define FIND_PRODUCTS(name, ...)                                                                   \
    out->few[LAYOUT_##name] = find(out, "k_few_" #name);                                           \
    out->many[LAYOUT_##name] = find(out, "k_many_" #name);
    EACH_LAYOUT(FIND_PRODUCTS)
    out->quantize = find(out, "k_quantize");
    out->norm = find(out, "k_norm");
    out->pick = find(out, "k_pick");
    out->gate = find(out, "k_gate");
    out->heads = find(out, "k_heads");
    out->attend = find(out, "k_attend");
    return true;
}

/* Blocks have as many of the wanted warps as their registers allow, which is at least eight. */
static GpuGrid grid_of(const GpuKernel *kernel, size_t x, size_t y, size_t z, size_t warps)
{
    size_t room =
        BLOCK_REGISTERS / WARP_LANES / round_up(kernel->program->registers, REGISTER_STEP);
    room = MIN(room / 4 * 4, (size_t)MOST_WARPS); /* the file is in four equal parts */
    return (GpuGrid){ { (uint32_t)x, (uint32_t)y, (uint32_t)z },
                      (uint32_t)(MIN(warps, room) * WARP_LANES) };
}

/* The fewest warps that take the tasks in as few rounds as the most would. */
static size_t warps_for(size_t tasks, size_t most)
{
    size_t rounds = (tasks + most - 1) / most;
    return (tasks + rounds - 1) / rounds;
}

ProductParameters gpu_matrix(const Matrix *matrix, GpuAddress copy)
{
    return (ProductParameters){
        .panels = copy,
        .row_shifts = copy + (size_t)((const uint8_t *)matrix->row_shifts - matrix->panels),
        .panel_distance = panel_distance(matrix),
        .plane_bytes = matrix->plane_bytes,
        .planes = (uint32_t)matrix->planes,
        .rows = (uint32_t)matrix->rows,
        .columns = (uint32_t)matrix->columns,
    };
}

void gpu_product(const GpuKernels *kernels, LayoutId layout, const ProductParameters *parameters)
{
    size_t tokens = parameters->tokens, strips = (parameters->rows + STRIP_ROWS - 1) / STRIP_ROWS;
    bool few = tokens <= FEW_TOKENS;
    const GpuKernel *kernel = (few ? kernels->few : kernels->many)[layout];
    size_t warps = warps_for(column_groups(parameters->columns), few ? FEW_WARPS : MANY_WARPS);
    size_t runs = few ? tokens : (tokens + RUN_TOKENS - 1) / RUN_TOKENS;
    gpu_launch(kernels->gpu, kernel, grid_of(kernel, runs, strips, 1, warps), parameters,
               sizeof *parameters);
}

static void launch_rows(Gpu *gpu, const GpuKernel *kernel, size_t rows, size_t columns,
                        const void *parameters, size_t size)
{
    size_t warps = warps_for(column_groups(columns), MOST_WARPS);
    gpu_launch(gpu, kernel, grid_of(kernel, rows, 1, 1, warps), parameters, size);
}

void gpu_quantize(const GpuKernels *kernels, size_t rows, const RowParameters *parameters)
{
    launch_rows(kernels->gpu, kernels->quantize, rows, parameters->columns, parameters,
                sizeof *parameters);
}

void gpu_norm(const GpuKernels *kernels, size_t rows, const RowParameters *parameters)
{
    launch_rows(kernels->gpu, kernels->norm, rows, parameters->columns, parameters,
                sizeof *parameters);
}

void gpu_pick(const GpuKernels *kernels, size_t rows, const PickParameters *parameters)
{
    launch_rows(kernels->gpu, kernels->pick, rows, parameters->columns, parameters,
                sizeof *parameters);
}

void gpu_gate(const GpuKernels *kernels, size_t rows, const PickParameters *parameters)
{
    launch_rows(kernels->gpu, kernels->gate, rows, parameters->columns, parameters,
                sizeof *parameters);
}

_Static_assert(MAX_HEAD_SIZE / 2 <= 8 * WARP_LANES, "any block has a thread for each pair");

void gpu_heads(const GpuKernels *kernels, size_t rows, const HeadParameters *parameters)
{
    const GpuCache *cache = &parameters->cache;
    size_t warps = (cache->head_size / 2 + WARP_LANES - 1) / WARP_LANES;
    gpu_launch(kernels->gpu, kernels->heads,
               grid_of(kernels->heads, cache->group + 2, cache->kv_heads, rows, warps), parameters,
               sizeof *parameters);
}

/* Many rows fill the GPU with small blocks, of which more fit at once. */
void gpu_attend(const GpuKernels *kernels, size_t rows, size_t most_keys,
                const AttendParameters *parameters)
{
    const GpuCache *cache = &parameters->cache;
    size_t warps = warps_for((most_keys + TILE_KEYS - 1) / TILE_KEYS,
                             rows < RUN_TOKENS ? ATTENDING_WARPS : MANY_WARPS);
    gpu_launch(kernels->gpu, kernels->attend,
               grid_of(kernels->attend, cache->group, cache->kv_heads, rows, warps), parameters,
               sizeof *parameters);
}

void gpu_read_group(const GpuGroup *from, const Operand *operand, size_t group, size_t token)
{
    OperandGroup *to = &operand->groups[operand_index(operand, group, token)];
    for (size_t i = 0; i < GROUP_COLUMNS; i++) {
        const uint32_t *part = from->bytes[i / BLOCK_COLUMNS][i / 4 % 4];
        size_t half = i / HALF_COLUMNS % 2, shift = i % 4 * 8;
        to->code[i] =
            (int16_t)((int8_t)(part[half] >> shift) + 256 * (int8_t)(part[2 + half] >> shift));
    }
    to->shift = from->shift;
    operand->lowest_steps[token] = from->lowest_step;
}
