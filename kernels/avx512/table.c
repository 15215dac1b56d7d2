#include "kernels/avx512/lanes.h"

/* Written in the vocabulary above. */
#include "kernels/vector/quad_byte_dot.h"
#include "kernels/vector/table.h"

const Kernels kernels_avx512 = VECTOR_KERNELS("avx512");
