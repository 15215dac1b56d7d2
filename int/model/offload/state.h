/* What the files of this folder share. */
#ifndef INT_MODEL_OFFLOAD_STATE_H
#define INT_MODEL_OFFLOAD_STATE_H

#include "int/model/offload/copies.h"
#include "int/model/offload/mirror.h"
#include "int/model/offload/offload.h"
#include "kernels/nvidia/launch.h"

/* The sizes of what one row of a batch needs on the GPU. */
typedef struct {
    size_t inner, operand; /* columns */
    size_t rank, adapted;  /* columns between an adapter's matrices, and of its product */
    size_t heads;          /* of a layer, at most */
    size_t query_channels; /* of all the layers */
    size_t most_seen;      /* keys, by any query */
    size_t stored_bytes;   /* all the layers' keys and values */
    size_t table_entries;  /* for one sequence */
    size_t turn_sets;      /* the model's rotations: 1, or 2 with local layers */
} RowNeeds;

/* Video memory for a step of `rows` rows at most. */
typedef struct {
    size_t rows;
    RowNeeds needs;
    GpuAddress inputs; /* what the step sends, in one copy */
    GpuRows picked, inner, narrow, adapted;
    GpuAddress operand, narrow_operand, queries, stored, logits;
    GpuAddress tile_turns; /* a copy of the pass's */
    uint64_t tile_turn_bytes, bytes;
} Scratch;

typedef struct {
    Row *rows; /* as the step found them */
    size_t count, most_keys;
    GpuAddress facts, tables, turns, scored; /* in scratch.inputs */
    GpuAddress chosen;                       /* `scored`, once the other rows are dropped */
    GpuRows residual;
    size_t stored_bytes; /* of scratch.stored, so far */
    size_t shown;        /* operations that the observer has seen */
} OffloadStep;

struct Offload {
    const Model *model;
    const GpuKernels *kernels;
    Gpu *gpu;
    GpuPlan plan;
    GpuMemory memory;
    Copies copies;
    Mirror mirror;
    Scratch scratch;
    OffloadStep step;
    _Atomic bool failed;
    Arena mem; /* which holds this too */
};

extern const Device device_gpu;

/* The GPU's Device.show. */
void offload_show(Pass *pass, Operation operation, const Layer *layer);
/* Says in the log that the CPU runs every stage from now on. */
void offload_retire(Offload *offload, const Error *cause);

/* From that address on. With 0, only `bytes` means anything. */
Scratch scratch_plan(const Model *model, const InstanceInfo *info, GpuAddress start);
/* The pinned memory that a step needs for its results. */
uint64_t scratch_result_bytes(const Model *model, const RowNeeds *needs, size_t rows,
                              size_t scored);
/* Whether a step of that many rows, one of them scored, fits the pinned memory. */
bool scratch_fits_pinned(const Model *model, const InstanceInfo *info);

static inline size_t stored_layer_bytes(const Model *model, const Layer *layer, size_t rows)
{
    return rows * 2 * layer->spec.kv_heads * gpu_head_bytes(model->spec.head_size);
}

/* An encoder's keys and values last for one layer, so the host has no use for them. */
static inline bool keeps_keys(const Model *model)
{
    return !model->spec.architecture->bidirectional;
}

#endif
