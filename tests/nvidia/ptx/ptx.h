/* A strict interpreter for the integer PTX that the build emits. docs/gpu-build.md says what it
 * covers. Modules do not change once loaded, and any number of threads may run their kernels. */
#ifndef TESTS_NVIDIA_PTX_PTX_H
#define TESTS_NVIDIA_PTX_PTX_H

#include "rt/arena.h"

typedef struct PtxModule PtxModule;
typedef struct PtxKernel PtxKernel;

/* The PTX that the machine code of gpu_image_read was made from, all files end to end. It is empty
 * if the build made none. */
Str ptx_built_text(void);

/* Refuses every instruction and directive that it does not know. The text is not kept. */
MUST_USE bool ptx_load(Arena *mem, Str text, const PtxModule **out, Error *err);
/* NULL if there is none of that name. */
const PtxKernel *ptx_find(const PtxModule *module, Str name);

/* Mapped device memory. */
typedef struct {
    uint64_t address, size;
    uint8_t *bytes;
    bool read_only;
} PtxRegion;

typedef struct {
    /* Gives the whole mapping that holds the address, or false if none does. Answers are kept until
     * the launch ends, so it is seldom called. No access may straddle two regions. */
    bool (*find)(void *context, uint64_t address, PtxRegion *out);
    /* NULL, or told of every access to global memory. Adjoining lanes' come as one. */
    void (*observe)(void *context, uint64_t address, size_t size, bool is_store);
    void *context;
} PtxMemory;

enum { PTX_PARAMETERS_AT = 0x210, PTX_RESERVED_SHARED = 0x400 };

typedef struct {
    uint32_t blocks[3], threads[3]; /* what runs: the sizes in the launch descriptor */
    /* Constant bank 0. As on sm_90, %ntid is read from offset 0, %nctaid from 12, and the
     * parameters from PTX_PARAMETERS_AT. */
    Str constants;
    /* As in the descriptor: a kernel's variables begin after PTX_RESERVED_SHARED of them. */
    uint32_t shared_bytes;
    uint64_t seed; /* of the order of blocks and warps, and of the poison */
    PtxMemory memory;
    uint64_t max_steps; /* of each block, in warp instructions; 0 for 2^32 */
    uint64_t *steps;    /* NULL, or has the warp instructions that ran added to it */
    bool flip_stores; /* a faulty GPU: inverts the low bit of each value stored to global memory */
} PtxLaunch;

/* Runs every block to its end. A fault stops it, with the kernel, the line and the thread named. */
MUST_USE bool ptx_run(const PtxKernel *kernel, const PtxLaunch *launch, Error *err);

#endif
