/* Copies between registers: conversions, splits, and the commits and guards that linking adds. */
#include "tests/nvidia/ptx/forms.h"
#include "tests/nvidia/ptx/machine.h"

/* Extends the bits of `field`, whose sign bit is `sign` or none, and keeps those of `kept`. */
#define CONVERT(name, Out, In)                                                                     \
    static void name(Out out[restrict], const In *in, uint64_t field, uint64_t sign,               \
                     uint64_t kept)                                                                \
    {                                                                                              \
        for (size_t lane = 0; lane < LANES; lane++)                                                \
            out[lane] = ((((Out)in[lane] & (Out)field) ^ (Out)sign) - (Out)sign) & (Out)kept;      \
    }

CONVERT(convert_32_32, uint32_t, uint32_t)
CONVERT(convert_32_64, uint32_t, uint64_t)
CONVERT(convert_64_32, uint64_t, uint32_t)
CONVERT(convert_64_64, uint64_t, uint64_t)

/* From `count` bits to `bits`. A register wider than the result has it extended by its own sign. */
bool ptx_convert(Machine *m, const Instruction *i)
{
    const Detail *d = &i->detail;
    bool narrows = d->bits <= d->count;
    unsigned bits = narrows ? d->bits : d->count;
    uint64_t sign = (uint64_t)(narrows ? d->is_signed : d->other_is_signed) << (bits - 1);
    uint64_t kept = low_bits(d->is_signed ? d->out_bits : d->bits);
    if (d->out_bits == 64 && d->in_bits == 64)
        convert_64_64(output(m, i, 0), input(m, i, 0), low_bits(bits), sign, kept);
    else if (d->out_bits == 64)
        convert_64_32(output(m, i, 0), input(m, i, 0), low_bits(bits), sign, kept);
    else if (d->in_bits == 64)
        convert_32_64(output(m, i, 0), input(m, i, 0), low_bits(bits), sign, kept);
    else
        convert_32_32(output(m, i, 0), input(m, i, 0), low_bits(bits), sign, kept);
    return true;
}

bool ptx_split(Machine *m, const Instruction *i)
{
    unsigned bits = i->detail.bits;
    const uint32_t *narrow = input(m, i, 0);
    const uint64_t *wide = input(m, i, 0);
    for (unsigned part = 0; part < i->detail.count; part++) {
        uint32_t *out = output(m, i, part);
        for (size_t lane = 0; lane < LANES; lane++) {
            uint64_t whole = bits * i->detail.count == 64 ? wide[lane] : narrow[lane];
            out[lane] = (uint32_t)(whole >> part * bits & low_bits(bits));
        }
    }
    return true;
}

/* Here out[0] is a home, and may be the input too. */
#define COMMIT(W)                                                                                  \
    bool ptx_commit_##W(Machine *m, const Instruction *i)                                          \
    {                                                                                              \
        uint##W##_t *home = lanes_at(m, i->out[0]), active = m->active;                            \
        const uint##W##_t *in = input(m, i, 0);                                                    \
        if (home != in)                                                                            \
            blend_##W(home, in, active);                                                           \
        return true;                                                                               \
    }

#define BLEND(W)                                                                                   \
    static void blend_##W(uint##W##_t *restrict home, const uint##W##_t *in, uint##W##_t active)   \
    {                                                                                              \
        if (active == ALL_LANES) {                                                                 \
            for (size_t lane = 0; lane < LANES; lane++)                                            \
                home[lane] = in[lane];                                                             \
        } else {                                                                                   \
            for (uint##W##_t lane = 0; lane < LANES; lane++)                                       \
                home[lane] ^= (home[lane] ^ in[lane]) & (0 - (active >> lane & 1));                \
        }                                                                                          \
    }

BLEND(32)
BLEND(64)
COMMIT(32)
COMMIT(64)

bool ptx_begin_guard(Machine *m, const Instruction *i)
{
    uint32_t holds = lanes_where(input(m, i, 0));
    m->unguarded = m->active;
    m->active &= i->detail.mode ? ~holds : holds;
    return true;
}

bool ptx_end_guard(Machine *m, const Instruction *i)
{
    (void)i;
    m->active = m->unguarded;
    return true;
}
