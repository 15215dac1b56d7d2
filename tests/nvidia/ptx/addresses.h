/* From the addresses of a memory instruction to the host's bytes, with every check on the way. */
#ifndef TESTS_NVIDIA_PTX_ADDRESSES_H
#define TESTS_NVIDIA_PTX_ADDRESSES_H

#include "tests/nvidia/ptx/machine.h"

typedef struct {
    uint8_t *bytes[LANES]; /* an idle lane has an active one's */
    uint32_t shared;       /* the lanes that are in shared memory */
    bool uniform;          /* all are the same */
} Places;

/* Some lane must be active. Races are checked, but for a store's, which depend on its values. */
MUST_USE bool ptx_locate(Machine *machine, const Instruction *instruction, Access access,
                         Places *places);

static inline size_t access_bytes(const Detail *detail)
{
    return (size_t)detail->bits / 8 * detail->count;
}

#endif
