#include "kernels/neon/byte_dot.h"

/* Written in the vocabulary above. */
#include "kernels/vector/table.h"

const Kernels kernels_neon = VECTOR_KERNELS("neon");
