/* Finds races on shared memory, whatever order the warps ran in. Two threads' accesses are ordered
 * only by a barrier between them, or within a warp by bar.warp.sync. */
#include "tests/nvidia/ptx/machine.h"

/* A stamp is the clock, and then a byte each for the warp and the lane. */
enum { SEVERAL = 0xFF };

static bool is_ordered(const Races *races, uint64_t stamp, uint32_t warp, uint32_t lane)
{
    uint64_t time = stamp >> 16;
    return time < races->block_synced ||
           ((uint8_t)(stamp >> 8) == warp &&
            ((uint8_t)stamp == lane || time < races->warp_synced[warp]));
}

static bool report(Machine *m, uint32_t line, uint32_t lane, Access access, Access earlier)
{
    static const char *const names[] = { "read", "write", "atomic" };
    return ptx_fault(
        m, line, lane,
        "a race on shared memory: no barrier is between this %s and another thread's %s",
        names[access], names[earlier]);
}

bool ptx_check_race(Machine *m, uint32_t line, uint32_t lane, Access access, size_t offset,
                    size_t size, bool rewrites)
{
    Races *races = &m->races;
    uint32_t grain = m->kernel->shared_grain, warp = m->warp;
    uint64_t(*stamps)[ACCESS_KINDS] = races->stamps + (offset >> grain);
    for (size_t left = size >> grain; left; left--, stamps++) {
        uint64_t stamp = races->clock << 16 | warp << 8 | lane;
        for (Access earlier = 0; earlier < ACCESS_KINDS; earlier++) {
            uint64_t other = (*stamps)[earlier];
            if (is_ordered(races, other, warp, lane))
                continue;
            if (earlier != access || (access == ACCESS_WRITE && !rewrites))
                return report(m, line, lane, access, earlier);
            stamp |= (uint8_t)(other >> 8) == warp ? SEVERAL : SEVERAL << 8 | SEVERAL;
        }
        (*stamps)[access] = stamp;
    }
    return true;
}
