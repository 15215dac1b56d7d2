#include "tests/kernels/x86/traps.h"

#include <cpuid.h>
#include <signal.h>
#include <ucontext.h>

#include "tests/harness.h"
#include "tests/kernels/amx_model.h"

enum { VEX3 = 0xc4, EVEX = 0x62, MAP_0F38 = 2 };
enum { PREFIX_NONE, PREFIX_66, PREFIX_F3, PREFIX_F2 };
enum { TILE_CONTROL = 0x49, TILE_MOVE = 0x4b, QUAD_DOT = 0x50, PAIR_DOT = 0x52, TILE_DOT = 0x5e };

/* XSAVE's components, and its layout in a signal's frame. */
enum { XMM = 1, YMM_HIGH = 2, ZMM_HIGH = 6, ZMM_16_UP = 7, XMM_AT = 160, IN_USE_AT = 512 };

typedef struct {
    uint8_t opcode, prefix;
    size_t bytes;         /* of a vector */
    size_t reg, vvvv, rm; /* register numbers; rm only if not in memory */
    bool in_memory, broadcast;
    uintptr_t base, index; /* with the displacement, and scaled */
    const uint8_t *next;
} Instruction;

typedef union {
    uint32_t u32[16];
    int16_t i16[32];
    int8_t i8[64];
    uint8_t u8[64];
} Vector;

static struct {
    unsigned size, offset;
} components[ZMM_16_UP + 1];
static size_t count;

static uintptr_t general(const mcontext_t *cpu, size_t number)
{
    static const int names[] = { REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15 };
    return (uintptr_t)cpu->gregs[names[number]];
}

static uint8_t *at(uintptr_t address)
{
    return (uint8_t *)address; // NOLINT(performance-no-int-to-ptr)
}

/* `code` is at the ModRM byte. x and b are 0 or 8, and a short displacement counts `unit`s. */
static void decode_address(const mcontext_t *cpu, const uint8_t *code, size_t x, size_t b,
                           size_t unit, Instruction *in)
{
    size_t mode = *code >> 6, base = *code++ & 7;
    bool has_sib = base == 4;
    if (has_sib) {
        size_t index = (*code >> 3 & 7) + x;
        in->index = index == 4 ? 0 : general(cpu, index) << (*code >> 6);
        base = *code++ & 7;
    }
    bool no_base = mode == 0 && base == 5;
    in->base = no_base ? 0 : general(cpu, base + b);
    if (mode == 1) {
        in->base += (uintptr_t)(int8_t)*code++ * unit;
    } else if (mode == 2 || no_base) {
        int32_t displacement;
        memcpy(&displacement, code, sizeof displacement);
        code += sizeof displacement;
        in->base += (uintptr_t)displacement + (no_base && !has_sib ? (uintptr_t)code : 0);
    }
    in->next = code;
}

static Instruction decode(const mcontext_t *cpu)
{
    const uint8_t *code = at((uintptr_t)cpu->gregs[REG_RIP]);
    bool evex = code[0] == EVEX;
    CHECK_MSG((evex || code[0] == VEX3) && (code[1] & (evex ? 15 : 31)) == MAP_0F38 &&
                  code[2] < 0x80 && !(evex && code[3] & 0x87),
              "no model of the instruction at %p", (const void *)code);
    /* Register numbers' upper bits are stored inverted. */
    size_t upper = ~(size_t)code[1], r = upper >> 4 & 8, x = upper >> 3 & 8, b = upper >> 2 & 8;
    const uint8_t *modrm = code + (evex ? 5 : 4);
    Instruction in = {
        .opcode = modrm[-1],
        .prefix = code[2] & 3,
        .bytes = (size_t)16 << (evex ? code[3] >> 5 & 3 : code[2] >> 2 & 1),
        .reg = (*modrm >> 3 & 7) + r + (evex ? upper & 16 : 0),
        .vvvv = (~(size_t)code[2] >> 3 & 15) + (evex && !(code[3] & 8) ? 16 : 0),
        .rm = (*modrm & 7) + b + (evex ? 2 * x : 0),
        .in_memory = *modrm >> 6 != 3,
        .broadcast = evex && code[3] & 16,
        .next = modrm + 1,
    };
    if (in.in_memory)
        decode_address(cpu, modrm, x, b, !evex ? 1 : in.broadcast ? 4 : in.bytes, &in);
    return in;
}

/* A component that is not in use is all zero, whatever its bytes in the frame are. */
static uint8_t *component(const mcontext_t *cpu, size_t number)
{
    uint8_t *frame = (uint8_t *)cpu->fpregs, *bytes = frame + components[number].offset;
    if (!(frame[IN_USE_AT] >> number & 1))
        memset(bytes, 0, components[number].size);
    frame[IN_USE_AT] |= (uint8_t)(1 << number);
    return bytes;
}

/* Where a register's 16 bytes from `byte` on are saved. */
static uint8_t *saved(const mcontext_t *cpu, size_t reg, size_t byte)
{
    if (reg >= 16)
        return component(cpu, ZMM_16_UP) + (reg - 16) * 64 + byte;
    if (byte >= 32)
        return component(cpu, ZMM_HIGH) + reg * 32 + byte - 32;
    return component(cpu, byte ? YMM_HIGH : XMM) + reg * 16;
}

static Vector read_register(const mcontext_t *cpu, size_t reg, size_t bytes)
{
    Vector v = { 0 };
    for (size_t i = 0; i < bytes; i += 16)
        memcpy(&v.u8[i], saved(cpu, reg, i), 16);
    return v;
}

static void run_vector_dot(const mcontext_t *cpu, const Instruction *in)
{
    Vector sums = read_register(cpu, in->reg, in->bytes);
    Vector a = read_register(cpu, in->vvvv, in->bytes), b = { 0 };
    if (!in->in_memory)
        b = read_register(cpu, in->rm, in->bytes);
    for (size_t i = 0; in->in_memory && i < in->bytes; i += 4)
        memcpy(&b.u8[i], at(in->base + in->index + (in->broadcast ? 0 : i)), 4);
    for (size_t i = 0; in->opcode == QUAD_DOT && i < in->bytes; i++)
        sums.u32[i / 4] += (uint32_t)(a.u8[i] * b.i8[i]);
    for (size_t i = 0; in->opcode == PAIR_DOT && i < in->bytes / 2; i++)
        sums.u32[i / 2] += (uint32_t)(a.i16[i] * b.i16[i]);
    for (size_t i = 0; i < in->bytes; i += 16)
        memcpy(saved(cpu, in->reg, i), &sums.u8[i], 16);
}

static bool is(const Instruction *in, uint8_t prefix, uint8_t opcode, bool in_memory)
{
    return in->prefix == prefix && in->opcode == opcode && in->in_memory == in_memory;
}

static void run(const mcontext_t *cpu, const Instruction *in)
{
    if (in->prefix == PREFIX_66 && (in->opcode == QUAD_DOT || in->opcode == PAIR_DOT))
        run_vector_dot(cpu, in);
    else if (is(in, PREFIX_NONE, TILE_CONTROL, true))
        amx_model_configure(at(in->base + in->index));
    else if (is(in, PREFIX_NONE, TILE_CONTROL, false))
        amx_model_release();
    else if (is(in, PREFIX_F2, TILE_CONTROL, false))
        amx_model_zero(in->reg);
    else if (is(in, PREFIX_F2, TILE_MOVE, true))
        amx_model_load(in->reg, at(in->base), in->index);
    else if (is(in, PREFIX_F3, TILE_MOVE, true))
        amx_model_store(in->reg, at(in->base), in->index);
    else if (is(in, PREFIX_F2, TILE_DOT, false) || is(in, PREFIX_F3, TILE_DOT, false))
        amx_model_dot(in->reg, in->rm, in->vvvv, in->prefix == PREFIX_F2);
    else
        test_fail(__FILE__, __LINE__, "no model of opcode %#x", in->opcode);
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    mcontext_t *cpu = &((ucontext_t *)context)->uc_mcontext;
    Instruction in = decode(cpu);
    run(cpu, &in);
    cpu->gregs[REG_RIP] = (greg_t)in.next;
    count++;
}

void traps_install(void)
{
    for (unsigned i = YMM_HIGH, unused; i < COUNT_OF(components); i++)
        __get_cpuid_count(0xd, i, &components[i].size, &components[i].offset, &unused, &unused);
    components[XMM].size = 16 * 16;
    components[XMM].offset = XMM_AT;
    struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
    CHECK_EQ(sigaction(SIGILL, &action, NULL), 0);
}

size_t traps_count(void)
{
    return count;
}
