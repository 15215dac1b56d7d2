/* What is asked of the GPU, and what that comes to. */
#ifndef INT_MODEL_OFFLOAD_SETTINGS_H
#define INT_MODEL_OFFLOAD_SETTINGS_H

#include "gguf/gguf.h"
#include "rt/nvidia/gpu.h"

typedef struct GpuKernels GpuKernels;

#define GPU_ALL_LAYERS   SIZE_MAX
#define GPU_PINNED_BYTES (128 * MIB)

typedef struct {
    size_t layers;             /* the last so many dense ones, and the output head; 0 for no GPU */
    uint64_t memory;           /* the most video memory that the model may take */
    size_t pinned_bytes;       /* host memory that a step's inputs and results pass through */
    const GpuKernels *kernels; /* may be NULL for a plan */
} GpuRequest;

/* All zeros if nothing is on the GPU. */
typedef struct {
    const char *name; /* of the card; NULL in a plan that was made without one */
    bool has_layer[MAX_LAYERS], has_head;
    bool batch_lowered;
    size_t layers;
    size_t expert_layers, recurrent_layers; /* which cannot go there */
    uint64_t weight_bytes, cache_bytes, scratch_bytes;
    uint64_t draft_bytes; /* in a plan that includes a draft model */
    uint64_t allowed_bytes;
    size_t pinned_bytes;
} GpuPlan;

static inline uint64_t gpu_plan_bytes(const GpuPlan *plan)
{
    return round_up(plan->weight_bytes + plan->cache_bytes + plan->scratch_bytes, GPU_PAGE) +
           plan->draft_bytes;
}

static inline bool gpu_plan_has_work(const GpuPlan *plan)
{
    return plan->layers || plan->has_head;
}

#endif
