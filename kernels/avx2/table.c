#include "kernels/avx2/lanes.h"

/* Written in the vocabulary above. */
#include "kernels/avx2/byte_dot.h"
#include "kernels/vector/table.h"

const Kernels kernels_avx2 = VECTOR_KERNELS("avx2");
