/* Instructions whose lanes never meet. Each is one expression, in a loop that compilers vectorize.
 */
#include "tests/nvidia/ptx/forms.h"
#include "tests/nvidia/ptx/machine.h"

/* By width: the unsigned and signed types, the two of twice the width, and how a lane is stored. */
typedef uint16_t U16;
typedef int16_t S16;
typedef uint32_t U32, UU16, Lane16, Lane32;
typedef int32_t S32, SS16;
typedef uint64_t U64, UU32, Lane64;
typedef int64_t S64, SS32;
typedef unsigned __int128 UU64;
typedef __int128 SS64;

/* Inputs that the expression leaves out are never loaded. Widths are D of the result, and A to E.
 */
#define LANEWISE_4(name, D, A, B, C, E, expression)                                                \
    static void name##_lanes(Lane##D *restrict out, const Lane##A *as, const Lane##B *bs,          \
                             const Lane##C *cs, const Lane##E *es)                                 \
    {                                                                                              \
        for (size_t lane = 0; lane < LANES; lane++) {                                              \
            __attribute__((unused)) Lane##A a = as[lane];                                          \
            __attribute__((unused)) Lane##B b = bs[lane];                                          \
            __attribute__((unused)) Lane##C c = cs[lane];                                          \
            __attribute__((unused)) Lane##E e = es[lane];                                          \
            out[lane] = (U##D)(expression);                                                        \
        }                                                                                          \
    }                                                                                              \
    static bool name(Machine *m, const Instruction *i)                                             \
    {                                                                                              \
        name##_lanes(output(m, i, 0), input(m, i, 0), input(m, i, 1), input(m, i, 2),              \
                     input(m, i, 3));                                                              \
        return true;                                                                               \
    }
#define LANEWISE(name, D, A, B, C, expression) LANEWISE_4(name, D, A, B, C, 32, expression)
#define PLAIN(name, W, expression)             LANEWISE(name##W, W, W, W, W, expression)
#define COMPARE(name, W, test)                 LANEWISE(name##W, 32, W, W, W, (test) ? ~0u : 0)

/* A shift by the width or more leaves only zeros or signs. */
#define HELPERS(W)                                                                                 \
    static inline Lane##W left##W(Lane##W x, Lane##W count)                                        \
    {                                                                                              \
        return (U##W)(x << count % (W)) & (count < (W) ? ~(Lane##W)0 : 0);                         \
    }                                                                                              \
    static inline Lane##W right##W(Lane##W x, Lane##W count)                                       \
    {                                                                                              \
        return x >> count % (W) & (count < (W) ? ~(Lane##W)0 : 0);                                 \
    }                                                                                              \
    static inline Lane##W signs##W(Lane##W x)                                                      \
    {                                                                                              \
        return (U##W)(0 - (x >> ((W)-1)));                                                         \
    }                                                                                              \
    static inline Lane##W right_signed##W(Lane##W x, Lane##W count)                                \
    {                                                                                              \
        return right##W(x ^ signs##W(x), count) ^ signs##W(x);                                     \
    }                                                                                              \
    static inline UU##W product_u##W(Lane##W a, Lane##W b)                                         \
    {                                                                                              \
        return (UU##W)a * b;                                                                       \
    }                                                                                              \
    static inline UU##W product_s##W(Lane##W a, Lane##W b)                                         \
    {                                                                                              \
        return (UU##W)((SS##W)(S##W)a * (S##W)b);                                                  \
    }

#define AT_EVERY_WIDTH(W)                                                                          \
    HELPERS(W)                                                                                     \
    PLAIN(mov, W, a)                                                                               \
    PLAIN(add, W, a + b)                                                                           \
    PLAIN(sub, W, a - b)                                                                           \
    PLAIN(neg, W, 0 - a)                                                                           \
    PLAIN(absolute, W, (a ^ signs##W(a)) - signs##W(a))                                            \
    PLAIN(mul, W, (a * b))                                                                         \
    PLAIN(mad, W, (a * b) + c)                                                                     \
    PLAIN(mul_hi_u, W, product_u##W(a, b) >> (W))                                                  \
    PLAIN(mul_hi_s, W, product_s##W(a, b) >> (W))                                                  \
    PLAIN(mad_hi_u, W, (product_u##W(a, b) >> (W)) + c)                                            \
    PLAIN(mad_hi_s, W, (product_s##W(a, b) >> (W)) + c)                                            \
    PLAIN(min_u, W, MIN(a, b))                                                                     \
    PLAIN(max_u, W, MAX(a, b))                                                                     \
    PLAIN(min_s, W, (S##W)a < (S##W)b ? a : b)                                                     \
    PLAIN(max_s, W, (S##W)a > (S##W)b ? a : b)                                                     \
    PLAIN(both, W, (a & b))                                                                        \
    PLAIN(either, W, a | b)                                                                        \
    PLAIN(differ, W, a ^ b)                                                                        \
    PLAIN(invert, W, ~a)                                                                           \
    LANEWISE(shl##W, W, W, 32, 32, left##W(a, b))                                                  \
    LANEWISE(shr_u##W, W, W, 32, 32, right##W(a, b))                                               \
    LANEWISE(shr_s##W, W, W, 32, 32, right_signed##W(a, b))                                        \
    LANEWISE(selp##W, W, W, W, 32, b ^ ((a ^ b) & (Lane##W)(S32)c))                                \
    COMPARE(eq, W, a == b)                                                                         \
    COMPARE(ne, W, a != b)                                                                         \
    COMPARE(lt_u, W, a < b)                                                                        \
    COMPARE(le_u, W, a <= b)                                                                       \
    COMPARE(gt_u, W, a > b)                                                                        \
    COMPARE(ge_u, W, a >= b)                                                                       \
    COMPARE(lt_s, W, (S##W)a < (S##W)b)                                                            \
    COMPARE(le_s, W, (S##W)a <= (S##W)b)                                                           \
    COMPARE(gt_s, W, (S##W)a > (S##W)b)                                                            \
    COMPARE(ge_s, W, (S##W)a >= (S##W)b)

#define WIDENING(W, D)                                                                             \
    LANEWISE(mul_wide_u##W, D, W, W, D, product_u##W(a, b))                                        \
    LANEWISE(mul_wide_s##W, D, W, W, D, product_s##W(a, b))                                        \
    LANEWISE(mad_wide_u##W, D, W, W, D, product_u##W(a, b) + c)                                    \
    LANEWISE(mad_wide_s##W, D, W, W, D, product_s##W(a, b) + c)                                    \
    LANEWISE(join##W, D, W, W, W, a | (U##D)b << (W))

/* The inputs are two factors, an addend and the carry; a sum or difference has 0 for the third. */
#define CARRYING(name, W, expression)                                                              \
    LANEWISE_4(name##_value##W, W, W, W, W, 32, expression)                                        \
    static bool name##W(Machine *m, const Instruction *i)                                          \
    {                                                                                              \
        const Lane##W *as = input(m, i, 0), *bs = input(m, i, 1), *cs = input(m, i, 2);            \
        const U32 *es = input(m, i, 3);                                                            \
        U32 *carry = output(m, i, 1);                                                              \
        for (size_t lane = 0; lane < LANES; lane++) {                                              \
            __attribute__((unused)) Lane##W a = as[lane], b = bs[lane], c = cs[lane];              \
            U32 e = es[lane];                                                                      \
            carry[lane] = (expression) >> (W) != 0;                                                \
        }                                                                                          \
        return name##_value##W(m, i);                                                              \
    }

static uint64_t reversed(uint64_t x)
{
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    return __builtin_bswap64((x & 0x0F0F0F0F0F0F0F0F) << 4 | (x >> 4 & 0x0F0F0F0F0F0F0F0F));
}

static uint32_t length_of(uint64_t x)
{
    return x ? 64 - (uint32_t)__builtin_clzll(x) : 0;
}

#define FIELD(W, length) (~left##W(~(U##W)0, (length)&255))

#define AT_WORD_WIDTHS(W)                                                                          \
    static inline U##W extend##W(U##W x, U##W length)                                              \
    {                                                                                              \
        U##W spare = (W)-MIN(length, (U##W)(W));                                                   \
        return right_signed##W(left##W(x, spare), spare);                                          \
    }                                                                                              \
    LANEWISE(popc##W, 32, W, W, W, __builtin_popcountll(a))                                        \
    LANEWISE(clz##W, 32, W, W, W, (W)-length_of(a))                                                \
    LANEWISE(bfind_u##W, 32, W, W, W, length_of(a) - 1)                                            \
    LANEWISE(bfind_s##W, 32, W, W, W, length_of(a ^ signs##W(a)) - 1)                              \
    PLAIN(brev, W, reversed(a) >> (64 - (W)))                                                      \
    LANEWISE(bfe_u##W, W, W, 32, 32, right##W(a, b & 255) & FIELD(W, c))                           \
    LANEWISE(bfe_s##W, W, W, 32, 32, extend##W(right_signed##W(a, b & 255), c & 255))              \
    LANEWISE_4(bfi##W, W, W, W, 32, 32,                                                            \
               b ^ ((b ^ left##W(a, c & 255)) & left##W(FIELD(W, e), c & 255)))                    \
    CARRYING(addc, W, (UU##W)a + b + (e & 1))                                                      \
    CARRYING(subc, W, (UU##W)a - b - (e & 1))                                                      \
    CARRYING(madc, W, (UU##W)(U##W)(a * b) + c + (e & 1))                                          \
    CARRYING(madc_hi_u, W, (product_u##W(a, b) >> (W)) + c + (e & 1))                              \
    CARRYING(madc_hi_s, W, (product_s##W(a, b) >> (W)) + c + (e & 1))

AT_EVERY_WIDTH(16)
AT_EVERY_WIDTH(32)
AT_EVERY_WIDTH(64)
WIDENING(16, 32)
WIDENING(32, 64)
AT_WORD_WIDTHS(32)
AT_WORD_WIDTHS(64)

/* Byte `place` of the result. A selector's fourth bit spreads the sign of the byte that it picks.
 */
static inline U32 picked(U32 low, U32 high, U32 selectors, U32 place)
{
    U32 selector = selectors >> 4 * place;
    U32 byte = (selector & 4 ? high : low) << (~selector & 3) * 8;
    return (selector & 8 ? signs32(byte) : byte) >> 24 << 8 * place;
}

static inline U32 by_truth_table(U32 a, U32 b, U32 c, U32 table)
{
    U32 result = 0;
    for (U32 row = 0; row < 8; row++)
        result |=
            (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) & (0 - (table >> row & 1));
    return result;
}

#define WORDS(name, expression) LANEWISE(name, 32, 32, 32, 32, expression)
#define DOT_TWO(name, Half, Byte, from)                                                            \
    WORDS(name, c + (U32)((Half)a * (Byte)(b >> (from))) +                                         \
                    (U32)((Half)(a >> 16) * (Byte)(b >> ((from) + 8))))
#define DOTS_OF_TWO(types, Half, Byte)                                                             \
    DOT_TWO(dp2a_lo_##types, Half, Byte, 0) DOT_TWO(dp2a_hi_##types, Half, Byte, 16)

WORDS(prmt, picked(a, b, c, 0) | picked(a, b, c, 1) | picked(a, b, c, 2) | picked(a, b, c, 3))
WORDS(shf_l_wrap, left32(b, c % 32) | right32(a, 32 - c % 32))
WORDS(shf_r_wrap, left32(b, 32 - c % 32) | right32(a, c % 32))
WORDS(shf_l_clamp, left32(b, MIN(c, 32u)) | right32(a, 32 - MIN(c, 32u)))
WORDS(shf_r_clamp, left32(b, 32 - MIN(c, 32u)) | right32(a, MIN(c, 32u)))
DOTS_OF_TWO(uu, U16, uint8_t)
DOTS_OF_TWO(us, U16, int8_t)
DOTS_OF_TWO(su, S16, uint8_t)
DOTS_OF_TWO(ss, S16, int8_t)
LANEWISE_4(lop3, 32, 32, 32, 32, 32, by_truth_table(a, b, c, e))
LANEWISE_4(join_four, 64, 16, 16, 16, 16, a | b << 16 | (U64)(c | e << 16) << 32)
PLAIN(from_shared, 64, a + SHARED_WINDOW)
PLAIN(to_shared, 64, a - SHARED_WINDOW)

/* clang-format off */
#define EITHER_SIGN(name, W, operands, run) \
    { name ".u" #W, operands, run##W }, { name ".s" #W, operands, run##W }
#define BY_SIGN(name, W, operands, run) \
    { name ".u" #W, operands, run##_u##W }, { name ".s" #W, operands, run##_s##W }
#define BITS(name, W, operands, run) { name ".b" #W, operands, run##W }
#define ANY_TYPE(name, W, operands, run) \
    BITS(name, W, operands, run), EITHER_SIGN(name, W, operands, run)

#define FORMS_AT_EVERY_WIDTH(W, x) \
    ANY_TYPE("mov", W, x "=" x, mov), ANY_TYPE("selp", W, x "=" x x "p", selp), \
    EITHER_SIGN("add", W, x "=" x x, add), EITHER_SIGN("sub", W, x "=" x x, sub), \
    { "neg.s" #W, x "=" x, neg##W }, { "abs.s" #W, x "=" x, absolute##W }, \
    EITHER_SIGN("mul.lo", W, x "=" x x, mul), BY_SIGN("mul.hi", W, x "=" x x, mul_hi), \
    EITHER_SIGN("mad.lo", W, x "=" x x x, mad), BY_SIGN("mad.hi", W, x "=" x x x, mad_hi), \
    BY_SIGN("min", W, x "=" x x, min), BY_SIGN("max", W, x "=" x x, max), \
    BITS("and", W, x "=" x x, both), BITS("or", W, x "=" x x, either), \
    BITS("xor", W, x "=" x x, differ), BITS("not", W, x "=" x, invert), \
    BITS("shl", W, x "=" x "r", shl), BITS("shr", W, x "=" x "r", shr_u), \
    BY_SIGN("shr", W, x "=" x "r", shr), \
    ANY_TYPE("setp.eq", W, "p=" x x, eq), ANY_TYPE("setp.ne", W, "p=" x x, ne), \
    BY_SIGN("setp.lt", W, "p=" x x, lt), BY_SIGN("setp.le", W, "p=" x x, le), \
    BY_SIGN("setp.gt", W, "p=" x x, gt), BY_SIGN("setp.ge", W, "p=" x x, ge)

#define CARRY_FORMS(SIGNS, name, half, W, x, inputs, run) \
    SIGNS(name half ".cc", W, x "c=" inputs "0", run), \
    SIGNS(name "c" half, W, x "_=" inputs "c", run), \
    SIGNS(name "c" half ".cc", W, x "c=" inputs "c", run)

#define FORMS_AT_WORD_WIDTHS(W, x) \
    BITS("popc", W, "r=" x, popc), BITS("clz", W, "r=" x, clz), BITS("brev", W, x "=" x, brev), \
    BY_SIGN("bfind", W, "r=" x, bfind), BY_SIGN("bfe", W, x "=" x "rr", bfe), \
    BITS("bfi", W, x "=" x x "rr", bfi), \
    CARRY_FORMS(EITHER_SIGN, "add", "", W, x, x x "0", addc), \
    CARRY_FORMS(EITHER_SIGN, "sub", "", W, x, x x "0", subc), \
    CARRY_FORMS(EITHER_SIGN, "mad", ".lo", W, x, x x x, madc), \
    CARRY_FORMS(BY_SIGN, "mad", ".hi", W, x, x x x, madc_hi)

#define DP2A_FORMS(types, run) \
    { "dp2a.lo" types, "r=rrr", dp2a_lo_##run }, { "dp2a.hi" types, "r=rrr", dp2a_hi_##run }

const LanewiseForm ptx_lanewise_forms[] = {
    FORMS_AT_EVERY_WIDTH(16, "h"), FORMS_AT_EVERY_WIDTH(32, "r"), FORMS_AT_EVERY_WIDTH(64, "l"),
    FORMS_AT_WORD_WIDTHS(32, "r"), FORMS_AT_WORD_WIDTHS(64, "l"),
    BY_SIGN("mul.wide", 16, "r=hh", mul_wide), BY_SIGN("mad.wide", 16, "r=hhr", mad_wide),
    BY_SIGN("mul.wide", 32, "l=rr", mul_wide), BY_SIGN("mad.wide", 32, "l=rrl", mad_wide),
    { "mov.pred", "p=p", mov32 }, { "not.pred", "p=p", invert32 }, { "and.pred", "p=pp", both32 },
    { "or.pred", "p=pp", either32 }, { "xor.pred", "p=pp", differ32 },
    { "prmt.b32", "r=rrr", prmt }, { "lop3.b32", "r=rrrr", lop3 },
    { "shf.l.wrap.b32", "r=rrr", shf_l_wrap }, { "shf.l.clamp.b32", "r=rrr", shf_l_clamp },
    { "shf.r.wrap.b32", "r=rrr", shf_r_wrap }, { "shf.r.clamp.b32", "r=rrr", shf_r_clamp },
    DP2A_FORMS(".u32.u32", uu), DP2A_FORMS(".u32.s32", us),
    DP2A_FORMS(".s32.u32", su), DP2A_FORMS(".s32.s32", ss),
    { "cvta.global.u64", "l=l", mov64 }, { "cvta.to.global.u64", "l=l", mov64 },
    { "cvta.shared.u64", "l=l", from_shared64 }, { "cvta.to.shared.u64", "l=l", to_shared64 },
    { "mov.b32", "r={hh}", join16 }, { "mov.b64", "l={rr}", join32 },
    { "mov.b64", "l={hhhh}", join_four },
    { NULL, NULL, NULL },
};
/* clang-format on */
