#include "gguf/mxfp4.h"

#include "rt/fixed/ieee.h"

enum {
    SIGN_CODE = 8,
    PEAK_LEVEL = 14,          /* 7, doubled as the levels are */
    F32_LARGEST = 0x7f600000, /* 7 * 2^125: anything above it rounds to 2^128 */
};

/* size / 2^unit, which is under 16, in quarters. The last bit is set if any lower one was lost, so
 * the result compares with any even number as the exact one does. */
static uint32_t quarters(Dyadic size, int unit)
{
    int shift = unit - 2 - size.exponent;
    uint32_t mantissa = (uint32_t)size.mantissa;
    if (shift <= 0)
        return mantissa << -shift;
    shift = MIN(shift, 31);
    return mantissa >> shift | (mantissa >> shift << shift != mantissa);
}

static uint8_t choose_scale(Dyadic peak)
{
    if (!peak.mantissa)
        return 0;
    int unit = peak.exponent + bit_length(magnitude(peak.mantissa)) - 4; /* from 8 to under 16 */
    unit += quarters(peak, unit) > 4 * PEAK_LEVEL;
    return (uint8_t)MAX(unit + MX_BIAS, 0);
}

static uint8_t nearest_code(uint32_t bits, int unit)
{
    uint32_t size_bits = ieee_abs(IEEE_F32, bits);
    int size = (int)quarters(ieee_decode(IEEE_F32, size_bits), unit);
    unsigned code = 0;
    for (unsigned above = 1; above < SIGN_CODE; above++) {
        int middle =
            2 * (code_level(TABLE_FP4, above - 1) + code_level(TABLE_FP4, above) - 2 * FP4_ZERO);
        code += size >= middle + (int)(above % 2);
    }
    return (uint8_t)(code && size_bits != bits ? code | SIGN_CODE : code);
}

bool mxfp4_quantize(const uint32_t f32_bits[MX_VALUES], uint8_t *dst)
{
    uint32_t peak = 0;
    for (size_t i = 0; i < MX_VALUES; i++)
        peak = MAX(peak, ieee_abs(IEEE_F32, f32_bits[i]));
    if (peak > F32_LARGEST)
        return false;
    Block block;
    block.scale_e8m0 = choose_scale(ieee_decode(IEEE_F32, peak));
    for (size_t i = 0; i < MX_VALUES; i++)
        block.code[i] = nearest_code(f32_bits[i], block.scale_e8m0 - MX_BIAS);
    block_pack(GGUF_MXFP4, &block, dst);
    return true;
}

void mxfp4_from_pairs(uint8_t scale_e8m0, const uint8_t pairs[MX_VALUES / 2], uint8_t *dst)
{
    Block block;
    block.scale_e8m0 = scale_e8m0;
    for (size_t i = 0; i < MX_VALUES; i++)
        block.code[i] = pairs[i / 2] >> i % 2 * 4 & 15;
    block_pack(GGUF_MXFP4, &block, dst);
}
