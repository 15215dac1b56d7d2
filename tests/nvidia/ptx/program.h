/* A kernel as it runs: basic blocks of decoded instructions, each of which does 32 lanes at once.
 *
 * An instruction writes every lane of a temporary that is none of its inputs, so it needs no mask.
 * Temporaries die with their block. What outlives a block is then copied, for the active lanes
 * only, to its home among the warp's registers. */
#ifndef TESTS_NVIDIA_PTX_PROGRAM_H
#define TESTS_NVIDIA_PTX_PROGRAM_H

#include "tests/nvidia/ptx/ptx.h"

enum { LANES = 32, MAX_WARPS = 32, MAX_OUTPUTS = 4, MAX_INPUTS = 10 };
enum { MAX_VARIABLES = 64, MAX_SHARED_BYTES = 48 << 10, MAX_FILE_BYTES = 4 << 20 };

#define ALL_LANES UINT32_MAX

/* A lane takes 64 bits for a 64-bit register, and otherwise 32: zero-extended from 16, or for a
 * predicate all ones or none. */
static inline uint32_t register_bytes(unsigned bits)
{
    return bits == 64 ? LANES * 8 : LANES * 4;
}

/* A byte offset, with the area that it is in as its low bits. */
typedef uint32_t Slot;
enum { AREA_TEMPORARY, AREA_CONSTANT, AREA_WARP, AREA_MASK = 3 };

typedef enum { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_PARAMETER } Space;

/* Each shared variable has a range of addresses to itself, so that no overrun reaches another. */
enum { VARIABLE_SHIFT = 20 };
#define SHARED_WINDOW (UINT64_C(1) << 32) /* where generic addresses find them; as long again */

typedef struct Machine Machine;
typedef struct Instruction Instruction;

/* False after a fault. */
typedef bool Step(Machine *machine, const Instruction *instruction);

/* What an instruction's suffixes say, where its Step does not. */
typedef struct {
    uint8_t mode, space;
    uint8_t bits, count; /* of each element, and how many */
    bool is_signed, other_is_signed;
    uint8_t out_bits, in_bits; /* of the registers, where they may be wider than the type */
    uint8_t address_bits;
} Detail;

struct Instruction {
    Step *run;
    Slot out[MAX_OUTPUTS], in[MAX_INPUTS];
    int32_t offset; /* added to the address in in[0] */
    uint32_t line;
    Detail detail;
};

typedef enum { FLOW_ON, FLOW_BRANCH, FLOW_EXIT, FLOW_BARRIER, FLOW_TRAP } Flow;

typedef struct {
    bool present, negated;
    Slot predicate;
} Guard;

typedef struct {
    uint32_t first, end; /* of its instructions */
    uint32_t steps;      /* how many the text has */
    Flow flow;           /* of the lanes that pass the guard; the rest go on to the next block */
    Guard guard;
    uint32_t target, line;
    uint32_t rank;      /* lanes that have parted run the lowest first, and so meet again */
    uint32_t sync_line; /* of an instruction that the whole warp must reach together, or 0 */
} Block;

/* The special registers are numbered first: x, y and z of each, and then the lane. */
enum {
    SPECIAL_TID = 0,
    SPECIAL_NTID = 3,
    SPECIAL_CTAID = 6,
    SPECIAL_NCTAID = 9,
    SPECIAL_LANE = 12
};
enum { SPECIAL_COUNT = 13 };

/* A register that may be read before it is written. */
typedef struct {
    Slot home;
    uint32_t number, bits;
} Unset;

typedef struct {
    uint32_t address, size;
    uint32_t offset; /* in the block's shared bytes */
} Variable;

struct PtxKernel {
    Str name;
    const PtxKernel *next;
    const Instruction *instructions;
    const Block *blocks;
    uint8_t *constants;
    const Unset *unset;
    uint32_t unset_count, file_bytes, parameter_bytes;
    bool has_barrier;
    Variable variables[MAX_VARIABLES];
    uint32_t variable_count, shared_bytes;
    uint32_t shared_grain; /* log2 of its narrowest access that may be to shared memory */
};

#endif
