/* The GPU's copies of the arrays that its stages read: matrices, biases, gains and tables. */
#ifndef INT_MODEL_OFFLOAD_COPIES_H
#define INT_MODEL_OFFLOAD_COPIES_H

#include "int/model/model.h"
#include "int/model/offload/settings.h"
#include "rt/nvidia/gpu.h"

/* Of each array in video memory. */
enum { GPU_ALIGNMENT = 256 };

typedef struct {
    const void *original;
    GpuAddress address;
} Copy;

/* A hash table, at most half full. */
typedef struct {
    Copy *slots;
    size_t slot_count; /* a power of two */
} Copies;

typedef struct {
    uint64_t video_bytes, host_bytes;
} CopySizes;

/* The model need not be loaded. */
CopySizes copies_plan(const Model *model, const GpuPlan *plan);
/* mem has room for the host's bytes. */
MUST_USE bool copies_upload(const Model *model, const GpuPlan *plan, Gpu *gpu, GpuAddress to,
                            Arena *mem, Copies *out, Error *err);

/* gpu_upload, under the lock: other models take their steps between the arrays of one that loads.
 */
MUST_USE bool upload_in_turn(Gpu *gpu, GpuAddress to, const void *from, size_t bytes, Error *err);

/* 0 for NULL. A matrix goes by its panels, and a layer's conditioning by its first KV head's. */
GpuAddress copy_of(const Copies *copies, const void *original);

#endif
