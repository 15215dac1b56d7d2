#include "kernels/neon/product.h"

/* Written in the vocabulary above. */
#include "kernels/vector/table.h"

const Kernels kernels_neon =
    VECTOR_KERNELS_WITH("neon", neon_quantize, neon_product, neon_probe_multiplies);
