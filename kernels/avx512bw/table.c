#include "kernels/avx512bw/lanes.h"

/* Written in the vocabulary above. */
#include "kernels/avx2/byte_dot.h"
#include "kernels/vector/table.h"

const Kernels kernels_avx512bw = VECTOR_KERNELS("avx512bw");
