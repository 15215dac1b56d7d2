/* The GPU's table of operations: each call queues one kernel, in blocks of a size that suits it. */
#ifndef KERNELS_NVIDIA_LAUNCH_H
#define KERNELS_NVIDIA_LAUNCH_H

#include "kernels/nvidia/image.h"
#include "kernels/nvidia/parameters.h"

/* A grid's second and third sizes count strips and rows. */
enum { GPU_MOST_ROWS = 65535, GPU_MOST_STRIPS = 65535 };

typedef struct GpuKernels {
    Gpu *gpu;
    GpuKernel all[MAX_GPU_PROGRAMS];
    const GpuKernel *few[LAYOUT_COUNT], *many[LAYOUT_COUNT];
    const GpuKernel *quantize, *norm, *pick, *gate, *heads, *attend;
} GpuKernels;

/* The image must outlive them, and *out must stay where it is. Refuses another chip's code. */
MUST_USE bool gpu_kernels_load(Gpu *gpu, const GpuImage *image, GpuKernels *out, Error *err);

/* Fills in the matrix's part, for a copy of its memory at that address. */
ProductParameters gpu_matrix(const Matrix *matrix, GpuAddress copy);
void gpu_product(const GpuKernels *kernels, LayoutId layout, const ProductParameters *parameters);

void gpu_quantize(const GpuKernels *kernels, size_t rows, const RowParameters *parameters);
void gpu_norm(const GpuKernels *kernels, size_t rows, const RowParameters *parameters);
void gpu_pick(const GpuKernels *kernels, size_t rows, const PickParameters *parameters);
void gpu_gate(const GpuKernels *kernels, size_t rows, const PickParameters *parameters);
void gpu_heads(const GpuKernels *kernels, size_t rows, const HeadParameters *parameters);
/* most_keys, of any row, only sizes the blocks. */
void gpu_attend(const GpuKernels *kernels, size_t rows, size_t most_keys,
                const AttendParameters *parameters);

/* Gives a token's group the codes and steps of one that the GPU made. No product can use it. */
void gpu_read_group(const GpuGroup *from, const Operand *operand, size_t group, size_t token);

#endif
