/* The entries of a vector set. Operations whose scalar loops vectorize well are those same loops,
 * compiled with the set's instructions. Include the set's lanes.h and byte_dot.h first. */
#ifndef KERNELS_VECTOR_TABLE_H
#define KERNELS_VECTOR_TABLE_H

#include "kernels/scalar/head.h"
#include "kernels/vector/activate.h"
#include "kernels/vector/attention.h"
#include "kernels/vector/ceiling.h"
#include "kernels/vector/delta.h"
#include "kernels/vector/multiply.h"
#include "kernels/vector/norm.h"
#include "kernels/vector/product.h"
#include "kernels/vector/quantize.h"

#define VECTOR_KERNELS(set_name)                                                                   \
    VECTOR_KERNELS_WITH(set_name, vector_quantize, vector_product, vector_probe_multiplies)

/* For a set that multiplies matrices in its own way. */
#define VECTOR_KERNELS_WITH(set_name, own_quantize, own_product, own_probe)                        \
    {                                                                                              \
        .name = (set_name), .norm = vector_norm, .add = scalar_add, .activate = vector_activate,   \
        .multiply = vector_multiply, .quantize = (own_quantize), .product = (own_product),         \
        .encode_head = scalar_encode_head, .store_head = scalar_store_head,                        \
        .attend = vector_attend, .delta_step = vector_delta_step,                                  \
        .probe_reads = vector_probe_reads, .probe_multiplies = (own_probe),                        \
    }

#endif
