#include "kernels/sets.h"

const VectorSet vector_sets[] = {
    { &kernels_amx, CPU_AMX, "AMX-INT8 and AVX-512 VNNI" },
    { &kernels_avx512, CPU_AVX512, "AVX-512 F, BW, DQ, VL and VNNI" },
    { &kernels_avx512bw, CPU_AVX512_BW, "AVX-512 F, BW, DQ and VL" },
    { &kernels_avxvnni, CPU_AVX_VNNI, "AVX-VNNI, AVX2 and BMI2" },
    { &kernels_avx2, CPU_AVX2, "AVX2 and BMI2" },
};
const size_t vector_set_count = COUNT_OF(vector_sets);

const char kernel_set_names[] = "scalar|avx2|avxvnni|avx512bw|avx512|amx";
