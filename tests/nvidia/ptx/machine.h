/* The state of a launch, which runs one block, and in it one warp, at a time. */
#ifndef TESTS_NVIDIA_PTX_MACHINE_H
#define TESTS_NVIDIA_PTX_MACHINE_H

#include "tests/nvidia/ptx/program.h"

enum { KEPT_REGIONS = 16 };
/* Variables start on 16 bytes. */
enum { SHARED_ROOM = MAX_SHARED_BYTES + 16 * MAX_VARIABLES };

typedef enum { ACCESS_READ, ACCESS_WRITE, ACCESS_ATOMIC, ACCESS_KINDS } Access;

/* Who last touched each grain of shared memory. The clock runs on from launch to launch, so nothing
 * is ever cleared. */
typedef struct {
    uint64_t clock, block_synced, warp_synced[MAX_WARPS];
    uint64_t stamps[SHARED_ROOM][ACCESS_KINDS];
} Races;

struct Machine {
    uint8_t *areas[AREA_MASK + 1];
    uint32_t active, unguarded; /* lanes */
    uint32_t warp, block[3];
    uint32_t twist; /* lanes that store do so in the order of lane ^ twist */
    uint64_t random, steps;
    const PtxKernel *kernel;
    const PtxLaunch *launch;
    Error *err;
    PtxRegion regions[KEPT_REGIONS];
    size_t regions_found;
    _Alignas(CACHE_LINE) uint8_t shared[SHARED_ROOM];
    Races races;
    _Alignas(CACHE_LINE) uint8_t temporaries[MAX_FILE_BYTES];
    uint8_t files[MAX_WARPS * (size_t)MAX_FILE_BYTES];
};

static inline void *lanes_at(const Machine *machine, Slot slot)
{
    return __builtin_assume_aligned(machine->areas[slot & AREA_MASK] + (slot & ~(Slot)AREA_MASK),
                                    CACHE_LINE);
}

static inline void *output(Machine *machine, const Instruction *instruction, size_t index)
{
    return __builtin_assume_aligned(machine->temporaries + instruction->out[index], CACHE_LINE);
}

static inline const void *input(const Machine *machine, const Instruction *instruction,
                                size_t index)
{
    return lanes_at(machine, instruction->in[index]);
}

/* The lanes in which a predicate holds. */
static inline uint32_t lanes_where(const uint32_t *predicate)
{
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        lanes |= predicate[lane] & 1u << lane;
    return lanes;
}

static inline uint32_t first_lane(uint32_t lanes)
{
    return (uint32_t)__builtin_ctz(lanes);
}

static inline uint64_t low_bits(unsigned count)
{
    return UINT64_MAX >> (64 - count);
}

/* Says where the fault is, and returns false. */
PRINTF_LIKE(4, 5)
bool ptx_fault(Machine *machine, uint32_t line, uint32_t lane, const char *format, ...);

/* A guard may turn off every lane of such an instruction, but not some. */
MUST_USE bool ptx_check_whole_warp(Machine *machine, const Instruction *instruction);

/* Notes the lane's access to shared bytes, and faults if another thread's is not ordered with it.
 * `rewrites` excuses a store of what a racing store has already put there. */
MUST_USE bool ptx_check_race(Machine *machine, uint32_t line, uint32_t lane, Access access,
                             size_t offset, size_t size, bool rewrites);

static inline void races_sync_block(Races *races)
{
    races->block_synced = ++races->clock;
}

#endif
