#include "kernels/avxvnni/lanes.h"

/* Written in the vocabulary above. */
#include "kernels/vector/quad_byte_dot.h"
#include "kernels/vector/table.h"

const Kernels kernels_avxvnni = VECTOR_KERNELS("avxvnni");
