/* Two sets, which share all but a few functions: compiling those twice would gain nothing. */
#include "kernels/avx512/lanes.h"

/* Written in the vocabulary above. */
#include "kernels/vector/quad_byte_dot.h"
#include "kernels/vector/table.h"

/* Builds on those. */
#include "kernels/amx/table.h"

const Kernels kernels_avx512 = VECTOR_KERNELS("avx512");
const Kernels kernels_amx = AMX_KERNELS("amx");
