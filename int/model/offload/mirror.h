/* The GPU's copy of its layers' part of the KV cache, page for page. The host's is the original:
 * each step's new keys and values are written to both, and a page that the host has changed in any
 * other way is sent again when a step next reads it. */
#ifndef INT_MODEL_OFFLOAD_MIRROR_H
#define INT_MODEL_OFFLOAD_MIRROR_H

#include "int/cache/kv_cache.h"
#include "int/model/instance.h"
#include "int/model/model.h"
#include "kernels/nvidia/parameters.h"

typedef struct {
    uint64_t generation; /* of the original, when this was true: */
    size_t positions;    /* its first so many are the same on the GPU */
} MirroredPage;

/* Pages, or annexes. Each of the GPU's has the tiles of its own layers, in order. */
typedef struct {
    size_t count, bytes;
    GpuAddress address;
    MirroredPage *pages;
} MirroredPool;

typedef struct {
    const Model *model;
    const GpuPlan *plan;
    const KvCache *cache;
    MirroredPool pages, annexes;
} Mirror;

/* Without the cache, addresses or memory. */
Mirror mirror_plan(const Model *model, const GpuPlan *plan, KvShape shape);
uint64_t mirror_video_bytes(const Mirror *mirror);
uint64_t mirror_host_bytes(const Mirror *mirror);
void mirror_attach(Mirror *mirror, const KvCache *cache, GpuAddress address, Arena *mem);

/* Before the first step of a pass over these rows, which are appended already. Overwrites the
 * pinned memory, and may make the GPU fail. */
void mirror_refresh(Mirror *mirror, Gpu *gpu, const Row *rows, size_t count);

/* Fills in each row's first_page and first_annex, and returns the number of entries. */
size_t mirror_write_tables(const Mirror *mirror, const Row *rows, size_t count, GpuRow *facts,
                           uint32_t *tables);

/* All but the rows and the tables. */
GpuCache mirror_of_layer(const Mirror *mirror, const Layer *layer);

#endif
