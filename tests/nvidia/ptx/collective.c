/* Instructions that the lanes of a warp run together. */
#include "tests/nvidia/ptx/forms.h"
#include "tests/nvidia/ptx/machine.h"

bool ptx_check_whole_warp(Machine *m, const Instruction *i)
{
    if (m->active == ALL_LANES || !m->active)
        return true;
    return ptx_fault(m, i->line, first_lane(~m->active), "takes no part in a warp's instruction");
}

bool ptx_shuffle(Machine *m, const Instruction *i)
{
    const uint32_t *values = input(m, i, 0);
    const int32_t *operands = input(m, i, 1), *bounds = input(m, i, 2);
    uint32_t *restrict out = output(m, i, 0), *restrict in_range = output(m, i, 1);
    int32_t sources[LANES], mode = i->detail.mode;
    for (int32_t lane = 0; lane < LANES; lane++) {
        int32_t b = operands[lane] & 31, segment = bounds[lane] >> 8 & 31;
        int32_t bound = (lane & segment) | (bounds[lane] & 31 & ~segment);
        int32_t source = mode == SHUFFLE_UP          ? lane - b
                         : mode == SHUFFLE_DOWN      ? lane + b
                         : mode == SHUFFLE_BUTTERFLY ? lane ^ b
                                                     : (lane & segment) | (b & ~segment);
        int32_t beyond = mode == SHUFFLE_UP ? bound - source : source - bound;
        sources[lane] = beyond > 0 ? lane : source;
        in_range[lane] = beyond > 0 ? 0 : ~0u;
    }
    for (size_t lane = 0; lane < LANES; lane++)
        out[lane] = values[sources[lane]];
    return ptx_check_whole_warp(m, i);
}

static bool give_all(Machine *m, const Instruction *i, uint32_t value)
{
    uint32_t *out = output(m, i, 0);
    for (size_t lane = 0; lane < LANES; lane++)
        out[lane] = value;
    return ptx_check_whole_warp(m, i);
}

bool ptx_vote(Machine *m, const Instruction *i)
{
    uint32_t ballot = lanes_where(input(m, i, 0));
    bool all = ballot == ALL_LANES, any = ballot != 0;
    bool holds = i->detail.mode == VOTE_ALL ? all : i->detail.mode == VOTE_ANY ? any : all == any;
    return give_all(m, i, i->detail.mode == VOTE_BALLOT ? ballot : holds ? ~0u : 0);
}

uint64_t ptx_combine(const Detail *detail, uint64_t old, uint64_t value)
{
    uint64_t sign = (uint64_t)detail->is_signed << (detail->bits - 1);
    switch (detail->mode) {
    case COMBINE_ADD:
        return (old + value) & low_bits(detail->bits);
    case COMBINE_MIN:
        return (old ^ sign) < (value ^ sign) ? old : value;
    case COMBINE_MAX:
        return (old ^ sign) > (value ^ sign) ? old : value;
    case COMBINE_AND:
        return old & value;
    case COMBINE_OR:
        return old | value;
    case COMBINE_XOR:
        return old ^ value;
    default:
        return value;
    }
}

bool ptx_reduce(Machine *m, const Instruction *i)
{
    const uint32_t *values = input(m, i, 0);
    uint64_t result = values[0];
    for (size_t lane = 1; lane < LANES; lane++)
        result = ptx_combine(&i->detail, result, values[lane]);
    return give_all(m, i, (uint32_t)result);
}

bool ptx_sync_warp(Machine *m, const Instruction *i)
{
    if (m->active)
        m->races.warp_synced[m->warp] = ++m->races.clock;
    return ptx_check_whole_warp(m, i);
}
