#include "tests/nvidia/ptx/addresses.h"

static bool holds(const PtxRegion *region, uint64_t address)
{
    return address - region->address < region->size;
}

static bool find_global(Machine *m, uint64_t address, PtxRegion *region)
{
    for (size_t r = 0; r < MIN(m->regions_found, (size_t)KEPT_REGIONS); r++) {
        if (holds(&m->regions[r], address)) {
            *region = m->regions[r];
            return true;
        }
    }
    const PtxMemory *memory = &m->launch->memory;
    *region = (PtxRegion){ 0 };
    if (!memory->find(memory->context, address, region))
        return false;
    m->regions[m->regions_found++ % KEPT_REGIONS] = *region;
    return true;
}

static bool find_shared(Machine *m, uint64_t window, uint64_t address, PtxRegion *region)
{
    uint64_t index = ((address - window) >> VARIABLE_SHIFT) - 1;
    if (index >= m->kernel->variable_count)
        return false;
    const Variable *variable = &m->kernel->variables[index];
    *region = (PtxRegion){ window + variable->address, variable->size, m->shared + variable->offset,
                           false };
    return true;
}

static Space space_of(const Instruction *i, uint64_t address)
{
    if (i->detail.space != SPACE_GENERIC)
        return i->detail.space;
    return address - SHARED_WINDOW < SHARED_WINDOW ? SPACE_SHARED : SPACE_GLOBAL;
}

static bool find_region(Machine *m, const Instruction *i, uint64_t address, PtxRegion *region)
{
    Space space = space_of(i, address);
    if (space == SPACE_GLOBAL)
        return find_global(m, address, region);
    if (space == SPACE_SHARED)
        return find_shared(m, i->detail.space == space ? 0 : SHARED_WINDOW, address, region);
    *region = (PtxRegion){ PTX_PARAMETERS_AT, m->kernel->parameter_bytes,
                           (uint8_t *)m->launch->constants.ptr + PTX_PARAMETERS_AT, true };
    return true;
}

static bool check_lane(Machine *m, const Instruction *i, Access access, uint32_t lane,
                       uint64_t address, PtxRegion *region)
{
    static const char *const outside[] = { [SPACE_GLOBAL] = "is outside mapped memory",
                                           [SPACE_SHARED] = "is outside its shared variable",
                                           [SPACE_PARAMETER] = "is outside the parameters" };
    size_t size = access_bytes(&i->detail);
    const char *fault = NULL;
    if (address & (size - 1))
        fault = "is misaligned";
    else if (!find_region(m, i, address, region) || !holds(region, address) ||
             !holds(region, address + size - 1))
        fault = outside[space_of(i, address)];
    else if (region->read_only && access != ACCESS_READ)
        fault = "is to read-only memory";
    if (fault)
        ptx_fault(m, i->line, lane, "a %s of %zu bytes at 0x%llx %s",
                  access == ACCESS_READ ? "load" : "store", size, (unsigned long long)address,
                  fault);
    return !fault;
}

static void read_addresses(const Machine *m, const Instruction *i, uint64_t *restrict addresses)
{
    uint64_t offset = (uint64_t)i->offset, active = m->active;
    if (i->detail.address_bits == 32) {
        const uint32_t *bases = input(m, i, 0);
        for (size_t lane = 0; lane < LANES; lane++)
            addresses[lane] = bases[lane] + (uint32_t)offset;
    } else {
        const uint64_t *bases = input(m, i, 0);
        for (size_t lane = 0; lane < LANES; lane++)
            addresses[lane] = bases[lane] + offset;
    }
    if (active != ALL_LANES) {
        uint64_t first = addresses[first_lane(m->active)];
        for (uint64_t lane = 0; lane < LANES; lane++)
            addresses[lane] = active >> lane & 1 ? addresses[lane] : first;
    }
}

/* The usual case, in one pass: every lane is aligned, and in the first lane's region. */
static bool place_together(const uint64_t *addresses, const PtxRegion *region, size_t size,
                           Places *restrict places)
{
    uint64_t base = region->address, last = region->size - size, host = (uintptr_t)region->bytes;
    uint64_t differences = 0, outside = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        uint64_t at = addresses[lane] - base;
        differences |= addresses[lane] ^ addresses[0];
        outside |= at | (last - at); /* the sign of either */
        places->bytes[lane] = (uint8_t *)(uintptr_t)(host + at);
    }
    places->uniform = !differences;
    return !(differences & (size - 1)) && !(outside >> 63);
}

static void observe(const Machine *m, const uint64_t *addresses, uint32_t lanes, size_t size,
                    bool is_store)
{
    const PtxMemory *memory = &m->launch->memory;
    uint64_t begin = addresses[first_lane(lanes)], end = begin;
    for (; lanes; lanes &= lanes - 1) {
        uint64_t address = addresses[first_lane(lanes)];
        if (address < begin || address > end) {
            memory->observe(memory->context, begin, end - begin, is_store);
            begin = end = address;
        }
        end = MAX(end, address + size);
    }
    memory->observe(memory->context, begin, end - begin, is_store);
}

bool ptx_locate(Machine *m, const Instruction *i, Access access, Places *places)
{
    _Alignas(CACHE_LINE) uint64_t addresses[LANES];
    read_addresses(m, i, addresses);
    size_t size = access_bytes(&i->detail);
    PtxRegion region;
    if (!check_lane(m, i, access, first_lane(m->active), addresses[first_lane(m->active)], &region))
        return false;
    places->shared = space_of(i, region.address) == SPACE_SHARED ? m->active : 0;
    if (!place_together(addresses, &region, size, places)) {
        places->shared = 0;
        for (uint32_t lane = 0; lane < LANES; lane++) {
            if (!check_lane(m, i, access, lane, addresses[lane], &region))
                return false;
            places->bytes[lane] = region.bytes + (addresses[lane] - region.address);
            if (space_of(i, addresses[lane]) == SPACE_SHARED)
                places->shared |= m->active & 1u << lane;
        }
    }

    uint32_t global = i->detail.space == SPACE_PARAMETER ? 0 : m->active & ~places->shared;
    if (global && m->launch->memory.observe)
        observe(m, addresses, places->uniform ? global & -global : global, size,
                access != ACCESS_READ);

    uint32_t unchecked = access == ACCESS_WRITE ? 0 : places->shared;
    /* Two lanes at one address leave the same record as all of them. */
    for (size_t left = places->uniform ? 2 : LANES; unchecked && left; left--) {
        uint32_t lane = first_lane(unchecked);
        if (!ptx_check_race(m, i->line, lane, access, (size_t)(places->bytes[lane] - m->shared),
                            size, false))
            return false;
        unchecked &= unchecked - 1;
    }
    return true;
}
