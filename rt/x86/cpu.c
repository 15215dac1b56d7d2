#include "rt/cpu.h"

#include <cpuid.h>
#include <stdatomic.h>

#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"

enum {
    XCR0_YMM = 0x06,      /* the OS saves XMM and the upper halves of YMM */
    XCR0_ZMM = 0xE6,      /* and the mask registers and all of ZMM */
    XCR0_TILES = 0x60000, /* the tiles and their configuration */
    FEATURES_KNOWN = 1 << 30,
};

/* The two compilers' <cpuid.h> name these differently. */
enum { LEAF_7_EDX_AMX_TILE_AND_INT8 = 3 << 24, LEAF_7_1_EAX_AVX_VNNI = 1 << 4 };

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} Leaf;

/* All zero if the CPU has no such leaf. */
static Leaf read_subleaf(uint32_t number, uint32_t subleaf)
{
    Leaf leaf = { 0 };
    __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static Leaf read_leaf(uint32_t number)
{
    return read_subleaf(number, 0);
}

static uint32_t read_xcr0(void)
{
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool has_all(uint32_t bits, uint32_t wanted)
{
    return (bits & wanted) == wanted;
}

static uint32_t detect_features(void)
{
    Leaf basic = read_leaf(1), extended = read_leaf(7);
    uint32_t saved = basic.ecx & bit_OSXSAVE ? read_xcr0() : 0;

    bool sse4 = has_all(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1);
    bool avx2 = sse4 && has_all(saved, XCR0_YMM) &&
                has_all(basic.ecx, bit_SSE4_2 | bit_POPCNT | bit_AVX) &&
                has_all(extended.ebx, bit_AVX2 | bit_BMI2);
    bool avx512_bw =
        avx2 && has_all(saved, XCR0_ZMM) &&
        has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    bool avx512 = avx512_bw && has_all(extended.ecx, bit_AVX512VNNI);
    bool avx_vnni =
        avx2 && extended.eax >= 1 && has_all(read_subleaf(7, 1).eax, LEAF_7_1_EAX_AVX_VNNI);
    bool amx = avx512 && has_all(saved, XCR0_TILES) &&
               has_all(extended.edx, LEAF_7_EDX_AMX_TILE_AND_INT8) && os_allow_tiles();
    bool sha = sse4 && has_all(extended.ebx, bit_SHA);
    return (avx2 ? CPU_AVX2 : 0U) | (avx512 ? CPU_AVX512 : 0U) | (sha ? CPU_SHA : 0U) |
           (avx_vnni ? CPU_AVX_VNNI : 0U) | (amx ? CPU_AMX : 0U) | (avx512_bw ? CPU_AVX512_BW : 0U);
}

bool cpu_has(CpuFeature feature)
{
    static _Atomic uint32_t cached; /* CPUID traps to the hypervisor in a virtual machine */
    uint32_t features = atomic_load_explicit(&cached, memory_order_relaxed);
    if (!features) {
        features = detect_features() | FEATURES_KNOWN;
        atomic_store_explicit(&cached, features, memory_order_relaxed);
    }
    return has_all(features, feature);
}

void cpu_brand(char out[CPU_BRAND_SIZE])
{
    Leaf leaves[] = { read_leaf(0x80000002), read_leaf(0x80000003), read_leaf(0x80000004) };
    uint8_t text[sizeof leaves];
    memcpy(text, leaves, sizeof leaves);
    for (size_t i = 0; i < sizeof text; i++)
        if (text[i] < ' ' || text[i] > '~')
            text[i] = ' ';
    Str brand = str_trim(str_make(text, sizeof text));
    if (brand.len == 0)
        brand = STR("x86-64");
    format_text(out, CPU_BRAND_SIZE, "%.*s", STR_ARG(brand));
}

void cpu_relax(void)
{
    __builtin_ia32_pause();
}
