/* The AVX-512 set's own source, on a model of its instructions. */
#include "tests/kernels/avx512_model.h"

/* In the order of kernels/avx512/table.c. */
#include "kernels/avx512/lanes.h"

#include "kernels/vector/quad_byte_dot.h"
#include "kernels/vector/table.h"
#include "tests/harness.h"
#include "tests/kernels/twins.h"

static const Kernels modelled = VECTOR_KERNELS("modelled avx512");

TEST(kernels_modelled_avx512_rows_equal_scalar)
{
    twin_rows(&modelled);
}

TEST(kernels_modelled_avx512_products_equal_scalar)
{
    twin_products(&modelled);
}

TEST(kernels_modelled_avx512_attention_equals_scalar)
{
    twin_attention(&modelled);
}
