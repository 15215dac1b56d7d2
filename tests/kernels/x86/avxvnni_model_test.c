/* The AVX-VNNI set's own source on AVX2, with its two other instructions in plain C. */
#include <immintrin.h>

#include "rt/base.h"

typedef union {
    __m256i whole;
    uint32_t u32[8];
    int16_t i16[16];
    int8_t i8[32];
    uint8_t u8[32];
} Register;

/* Kept apart and unchecked, since they only touch their own registers. */
#define MODEL static __attribute__((noinline, no_sanitize("address", "undefined")))

MODEL __m256i model_vpdpbusd(__m256i sums, __m256i x, __m256i y)
{
    Register a = { x }, b = { y }, r = { sums };
    for (size_t i = 0; i < COUNT_OF(a.u8); i++)
        r.u32[i / 4] += (uint32_t)(a.u8[i] * b.i8[i]);
    return r.whole;
}

MODEL __m256i model_vpdpwssd(__m256i sums, __m256i x, __m256i y)
{
    Register a = { x }, b = { y }, r = { sums };
    for (size_t i = 0; i < COUNT_OF(a.i16); i++)
        r.u32[i / 2] += (uint32_t)(a.i16[i] * b.i16[i]);
    return r.whole;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
#define _mm256_dpbusd_avx_epi32 model_vpdpbusd
#define _mm256_dpwssd_avx_epi32 model_vpdpwssd
// NOLINTEND(bugprone-reserved-identifier)

/* In the order of kernels/avxvnni/table.c. */
#include "kernels/avxvnni/lanes.h"

#include "kernels/vector/quad_byte_dot.h"
#include "kernels/vector/table.h"
#include "rt/cpu.h"
#include "tests/harness.h"
#include "tests/kernels/twins.h"

static const Kernels *modelled(void)
{
    static const Kernels kernels = VECTOR_KERNELS("modelled avxvnni");
    if (!cpu_has(CPU_AVX2))
        test_skip_unavailable("the model needs AVX2");
    return &kernels;
}

TEST(kernels_modelled_avxvnni_rows_equal_scalar)
{
    twin_rows(modelled());
}

TEST(kernels_modelled_avxvnni_products_equal_scalar)
{
    twin_products(modelled());
}

TEST(kernels_modelled_avxvnni_attention_equals_scalar)
{
    twin_attention(modelled());
}
