#include "kernels/kernels.h"
#include "rt/cpu.h"
#include "rt/str.h"

bool kernels_select(const char *name, const Kernels **out, Error *err)
{
    const struct {
        const Kernels *kernels;
        bool runs;
        const char *needs;
    } fastest_first[] = {
        { &kernels_avx512, cpu_has(CPU_AVX512), "AVX-512 F, BW, DQ, VL and VNNI" },
        { &kernels_avx2, cpu_has(CPU_AVX2), "AVX2 and BMI2" },
        { &kernels_scalar, true, "" },
    };
    for (size_t i = 0; i < COUNT_OF(fastest_first); i++) {
        const Kernels *kernels = fastest_first[i].kernels;
        if (name ? !str_equal_c(str_from_c(name), kernels->name) : !fastest_first[i].runs)
            continue;
        if (!fastest_first[i].runs)
            return fail(err, "the %s kernels need %s, which this CPU or its OS does not offer",
                        kernels->name, fastest_first[i].needs);
        *out = kernels;
        return true;
    }
    return fail(err, "unknown kernel set '%s': choose scalar, avx2 or avx512", name);
}
