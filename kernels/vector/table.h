/* The entries of a vector set. Operations whose scalar loops vectorize well are those same loops,
 * compiled with the set's instructions. Include the set's lanes.h and byte_dot.h first. */
#ifndef KERNELS_VECTOR_TABLE_H
#define KERNELS_VECTOR_TABLE_H

#include "kernels/scalar/head.h"
#include "kernels/scalar/norm.h"
#include "kernels/vector/activate.h"
#include "kernels/vector/attention.h"
#include "kernels/vector/ceiling.h"
#include "kernels/vector/product.h"
#include "kernels/vector/quantize.h"

#define VECTOR_KERNELS(set_name)                                                                   \
    {                                                                                              \
        .name = (set_name), .norm = scalar_norm, .add = scalar_add, .activate = vector_activate,   \
        .multiply = scalar_multiply, .quantize = vector_quantize, .product = vector_product,       \
        .encode_head = scalar_encode_head, .store_head = scalar_store_head,                        \
        .attend = vector_attend, .probe_reads = vector_probe_reads,                                \
        .probe_multiplies = vector_probe_multiplies,                                               \
    }

#endif
