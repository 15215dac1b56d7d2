/* The operations live in headers, so that the vector sets can compile the plain loops again with
 * their own instructions. */
#include "kernels/scalar/attention.h"
#include "kernels/scalar/ceiling.h"
#include "kernels/scalar/delta.h"
#include "kernels/scalar/elementwise.h"
#include "kernels/scalar/head.h"
#include "kernels/scalar/norm.h"
#include "kernels/scalar/product.h"
#include "kernels/scalar/quantize.h"

const Kernels kernels_scalar = {
    .name = "scalar",
    .norm = scalar_norm,
    .add = scalar_add,
    .activate = scalar_activate,
    .multiply = scalar_multiply,
    .quantize = scalar_quantize,
    .product = scalar_product,
    .encode_head = scalar_encode_head,
    .store_head = scalar_store_head,
    .attend = scalar_attend,
    .delta_step = scalar_delta_step,
    .probe_reads = scalar_probe_reads,
    .probe_multiplies = scalar_probe_multiplies,
};
