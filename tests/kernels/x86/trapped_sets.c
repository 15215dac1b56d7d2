/* For tests/kernels/shipped_test.sh: the sets that this CPU lacks, with what it lacks trapped. */
#include <cpuid.h>

#include "kernels/self_test.h"
#include "rt/cpu.h"
#include "tests/harness.h"
#include "tests/kernels/x86/traps.h"

static void passes_self_test(const Kernels *kernels, CpuFeature own, CpuFeature around)
{
    if (cpu_has(own) || !cpu_has(around))
        test_skip_unavailable("%s runs here natively, or not at all", kernels->name);
    traps_install();
    Error err;
    CHECK_OK(kernels_self_test(kernels, &err), err);
    CHECK(traps_count() > 0);
}

TEST(kernels_trapped_avxvnni_passes_its_self_test)
{
    passes_self_test(&kernels_avxvnni, CPU_AVX_VNNI, CPU_AVX2);
}

TEST(kernels_trapped_avx512_passes_its_self_test)
{
    passes_self_test(&kernels_avx512, CPU_AVX512, CPU_AVX512_BW);
}

TEST(kernels_trapped_amx_passes_its_self_test)
{
    enum { AMX_TILE_BIT = 24 };
    unsigned unused, features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
    if (features >> AMX_TILE_BIT & 1)
        test_skip_unavailable("this CPU would not trap every tile instruction");
    passes_self_test(&kernels_amx, CPU_AMX, CPU_AVX512_BW);
}
