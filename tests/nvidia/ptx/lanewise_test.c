/* Every lanewise instruction against the PTX ISA's definition, written a bit at a time. */
#include "rt/format.h"
#include "tests/nvidia/ptx/forms.h"
#include "tests/nvidia/ptx/sample_kernel.h"

#include <stdlib.h>
#include <string.h>

typedef __int128 Number;
typedef unsigned __int128 Bits;

/* An instruction and one thread's inputs. */
typedef struct {
    const char *name;
    unsigned width;
    bool is_signed;
    uint64_t a, b, c, e;
} Case;

static bool is(const Case *k, const char *start)
{
    return strncmp(k->name, start, strlen(start)) == 0;
}

static uint64_t bit(uint64_t x, unsigned index)
{
    return x >> index & 1;
}

static Number number(uint64_t x, unsigned width, bool is_signed)
{
    Number value = (Number)x % ((Number)1 << width);
    return is_signed && bit(x, width - 1) ? value - ((Number)1 << width) : value;
}

static uint64_t result_bit(const Case *k, unsigned i)
{
    unsigned msb = k->width - 1, at = k->b & 255, length = k->c & 255;
    uint64_t count = (uint32_t)k->b, sign = k->is_signed && bit(k->a, msb);
    if (is(k, "shl"))
        return count <= i && bit(k->a, i - (unsigned)count);
    if (is(k, "shr"))
        return i + count <= msb ? bit(k->a, i + (unsigned)count) : sign;
    if (is(k, "brev"))
        return bit(k->a, msb - i);
    if (is(k, "bfe") && i < length && at + i <= msb)
        return bit(k->a, at + i);
    if (is(k, "bfe"))
        return k->is_signed && length && bit(k->a, MIN(at + length - 1, msb));
    if (is(k, "bfi"))
        return i >= length && i - length < (k->e & 255) ? bit(k->a, i - length) : bit(k->b, i);
    if (is(k, "lop3"))
        return bit(k->e, (unsigned)(4 * bit(k->a, i) + 2 * bit(k->b, i) + bit(k->c, i)));

    uint64_t pair = k->b << 32 | (uint32_t)k->a;
    unsigned selector = k->c >> i / 8 * 4 & 15;
    if (is(k, "prmt"))
        return bit(pair, selector % 8 * 8 + (selector < 8 ? i % 8 : 7));
    unsigned moved = strstr(k->name, "wrap") ? k->c % 32 : MIN((uint32_t)k->c, 32u);
    if (!is(k, "shf"))
        test_fail(__FILE__, __LINE__, "nothing defines %s", k->name);
    return bit(pair, is(k, "shf.l") ? 32 + i - moved : i + moved);
}

static uint64_t by_bits(const Case *k)
{
    uint64_t result = 0, ones = 0, top = UINT64_MAX, sign = k->is_signed && bit(k->a, k->width - 1);
    for (unsigned i = 0; i < k->width; i++) {
        ones += bit(k->a, i);
        top = bit(k->a, i) != sign ? i : top;
    }
    if (is(k, "popc") || is(k, "clz") || is(k, "bfind"))
        return is(k, "popc") ? ones : is(k, "clz") ? k->width - 1 - top : top;
    for (unsigned i = 0; i < k->width; i++)
        result |= result_bit(k, i) << i;
    return result;
}

static uint64_t dot(const Case *k)
{
    bool a_signed = strstr(k->name, ".s32.") != NULL;
    unsigned count = is(k, "dp4a") ? 4 : 2, first = is(k, "dp2a.hi") ? 2 : 0, width = 32 / count;
    Number sum = k->c;
    for (unsigned i = 0; i < count; i++)
        sum += number(k->a >> width * i, width, a_signed) *
               number(k->b >> 8 * (first + i), 8, k->is_signed);
    return (uint64_t)sum;
}

static bool compares(const Case *k, Number a, Number b)
{
    return (a < b && (is(k, "setp.l") || is(k, "setp.ne"))) ||
           (a > b && (is(k, "setp.g") || is(k, "setp.ne"))) ||
           (a == b && (is(k, "setp.eq") || is(k, "setp.le") || is(k, "setp.ge")));
}

/* With the carry or borrow, if there is one, above its width. */
static Bits arithmetic(const Case *k, Number a, Number b)
{
    Bits all = ((Bits)1 << k->width) - 1, product = (Bits)a * (Bits)b;
    Bits carry = k->name[3] == 'c' && k->e % 2;
    if (is(k, "add"))
        return (k->a & all) + (k->b & all) + carry;
    if (is(k, "sub"))
        return (k->a & all) - (k->b & all) - carry;
    if (strstr(k->name, ".wide"))
        return product + (is(k, "mad") ? k->c : 0);
    product = (strstr(k->name, ".hi") ? product >> k->width : product) & all;
    return is(k, "mad") ? product + (k->c & all) + carry : product;
}

static Bits defined_result(const Case *k)
{
    Number a = number(k->a, k->width, k->is_signed), b = number(k->b, k->width, k->is_signed);
    if (is(k, "add") || is(k, "sub") || is(k, "mul") || is(k, "mad"))
        return arithmetic(k, a, b);
    if (is(k, "cvta.shared") || is(k, "cvta.to.shared"))
        return is(k, "cvta.to") ? k->a - SHARED_WINDOW : k->a + SHARED_WINDOW;
    if (is(k, "mov") || is(k, "cvta"))
        return k->a;
    if (is(k, "neg") || is(k, "abs"))
        return (Bits)(is(k, "neg") || a < 0 ? -a : a);
    if (is(k, "min") || is(k, "max"))
        return (Bits)(is(k, "min") ? MIN(a, b) : MAX(a, b));
    if (is(k, "and") || is(k, "or") || is(k, "xor"))
        return is(k, "and") ? k->a & k->b : is(k, "or") ? k->a | k->b : k->a ^ k->b;
    if (is(k, "not"))
        return ~k->a;
    if (is(k, "selp"))
        return k->c % 2 ? k->a : k->b;
    return is(k, "setp") ? compares(k, a, b) : is(k, "dp") ? dot(k) : by_bits(k);
}

static uint64_t edge_value(void)
{
    static const uint64_t counts[] = {
        0, 1, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 264
    };
    uint64_t power = UINT64_C(1) << ((8 << test_random() % 4) - 1), choice = test_random() % 8;
    uint64_t near = power * (test_random() % 3) + test_random() % 3 - 1;
    return choice < 2   ? counts[test_random() % COUNT_OF(counts)]
           : choice < 3 ? test_random() % 64
           : choice < 6 ? near
           : choice < 7 ? 0x8080808080808080 - test_random() % 2 * 0x0101010101010101
                        : test_random();
}

enum { BLOCKS = 8, THREADS = 128 };

static void fill_inputs(void)
{
    for (size_t n = 0; n < BLOCKS * THREADS; n++) {
        for (size_t i = 0; i < 4; i++)
            sample.in[n][i] = edge_value();
    }
}

static const char *register_name(char kind)
{
    return kind == 'p' ? "%p" : kind == 'h' ? "%h" : kind == 'r' ? "%r" : "%rd";
}

/* The carry comes from the low bit of input 3, and goes to output 1. */
static void check_instruction(const char *name, const char *operands)
{
    char kind = operands[0];
    Buffer body = buffer_make(test_arena(), SIZE_MAX);
    buffer_printf(&body, "and.b32 %%r5, %%r3, 1; add.cc.u32 %%r5, %%r5, -1; %s %s4", name,
                  register_name(kind));
    const char *inputs = strchr(operands, '=') + 1;
    for (size_t i = 0; inputs[i] && strchr("phrl", inputs[i]); i++)
        buffer_printf(&body, ", %s%zu", register_name(inputs[i]), i);
    buffer_printf(&body, "; addc.u64 %%rd5, 0, 0; %s%c",
                  kind == 'p'   ? "selp.u64 %rd4, 1, 0, %p4;"
                  : kind == 'h' ? "cvt.u64.u16 %rd4, %h4;"
                  : kind == 'r' ? "cvt.u64.u32 %rd4, %r4;"
                                : "",
                  0);
    sample_run((const char *)body.ptr, BLOCKS, THREADS);

    const char *type = strrchr(name, '.') + 1;
    unsigned width = type[0] == 'p' ? 1 : (unsigned)atoi(type + 1);
    unsigned result_width = kind == 'p' ? 1 : kind == 'h' ? 16 : kind == 'r' ? 32 : 64;
    for (size_t n = 0; n < BLOCKS * THREADS; n++) {
        const uint64_t *in = sample.in[n];
        Bits whole =
            defined_result(&(Case){ name, width, type[0] == 's', in[0], in[1], in[2], in[3] });
        uint64_t wanted = (uint64_t)number((uint64_t)whole, result_width, false);
        CHECK_MSG(sample.out[n][0] == wanted, "%s of %lx, %lx, %lx, %lx is %lx, not %lx", name,
                  in[0], in[1], in[2], in[3], wanted, sample.out[n][0]);
        CHECK_MSG(sample.out[n][1] == (strstr(name, ".cc") ? whole >> width != 0 : in[3] % 2 != 0),
                  "the carry of %s of %lx, %lx, %lx, %lx", name, in[0], in[1], in[2], in[3]);
    }
}

TEST(ptx_lanewise_instructions_match_their_definitions)
{
    fill_inputs();
    for (const LanewiseForm *form = ptx_lanewise_forms; form->name; form++) {
        if (!strchr(form->operands, '{'))
            check_instruction(form->name, form->operands);
    }
    check_instruction("dp4a.s32.s32", "r=rrr");
    check_instruction("dp4a.s32.u32", "r=rrr");
    check_instruction("dp4a.u32.s32", "r=rrr");
    check_instruction("dp4a.u32.u32", "r=rrr");
}

static void check_conversion(unsigned to, unsigned from, unsigned signs, unsigned out, unsigned in)
{
    static const char *const names[] = { [1] = "%h", [2] = "%r", [4] = "%rd" };
    char body[128];
    format_text(body, sizeof body, "cvt.%c%u.%c%u %s8, %s0; cvt.u64.u%u %%rd4, %s8;",
                "us"[signs % 2], to, "us"[signs / 2], from, names[out / 16], names[in / 16], out,
                names[out / 16]);
    sample_run(body, 1, THREADS);
    for (size_t n = 0; n < THREADS; n++) {
        Number value = number((uint64_t)number(sample.in[n][0], from, signs / 2), to, signs % 2);
        CHECK_MSG(sample.out[n][0] == number((uint64_t)value, out, false), "%s of %lx", body,
                  sample.in[n][0]);
    }
}

TEST(ptx_conversions_extend_by_the_source_and_then_by_the_result)
{
    fill_inputs();
    for (unsigned types = 0; types < 4 * 4 * 4; types++) {
        unsigned to = 8u << types % 4, from = 8u << types / 4 % 4;
        for (unsigned out = MAX(to, 16u); out <= 64; out *= 2) {
            for (unsigned in = MAX(from, 16u); in <= 64; in *= 2)
                check_conversion(to, from, types / 16, out, in);
        }
    }
}

TEST(ptx_braces_pack_and_unpack_from_the_low_end)
{
    sample.in[0][0] = 0x1111222233334444;
    sample_run(
        "mov.b64 {%r8, %r9}, %rd0; mov.b64 %rd4, {%r9, %r8};"
        "mov.b64 {%h8, %h9, %h10, %h11}, %rd0; mov.b64 %rd5, {%h9, %h11, %h8, %h10};"
        "mov.b32 {%h8, %h9}, %r0; mov.b32 %r8, {%h9, %h8}; cvt.u64.u32 %rd6, %r8;"
        "{ .reg .b32 %r0; mov.b64 {_, %r0}, %rd0; mov.b32 %r8, %r0; } mov.b64 %rd7, {%r8, %r0};",
        1, 1);
    const uint64_t wanted[] = { 0x3333444411112222, 0x2222444411113333, 0x44443333,
                                0x3333444411112222 };
    CHECK_BYTES(sample.out[0], wanted, sizeof wanted);
}

TEST(ptx_constants_take_the_width_of_their_operand)
{
    sample_run("add.s64 %rd4, %rd0, -2; mov.u32 %r8, -2; cvt.u64.u32 %rd5, %r8;"
               "mov.u16 %h8, -2; shr.u16 %h8, %h8, 4; cvt.u64.u16 %rd6, %h8;"
               "mov.pred %p8, 1; selp.b64 %rd7, 0xFFFFFFFF0U, 0, %p8;",
               1, 1);
    const uint64_t wanted[] = { UINT64_MAX - 1, UINT32_MAX - 1, 0xFFF, 0xFFFFFFFF0 };
    CHECK_BYTES(sample.out[0], wanted, sizeof wanted);
}
