#include "kernels/sets.h"

extern const Kernels kernels_neon;

const VectorSet vector_sets[] = {
    { &kernels_neon, CPU_NEON_DOT, "the dot-product instructions" },
};
const size_t vector_set_count = COUNT_OF(vector_sets);

const char kernel_set_names[] = "scalar|neon";
