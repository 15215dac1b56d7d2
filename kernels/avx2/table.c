#include "kernels/avx2/byte_dot.h"

/* Written in the vocabulary above. */
#include "kernels/vector/table.h"

const Kernels kernels_avx2 = VECTOR_KERNELS("avx2");
