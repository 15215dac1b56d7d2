#include "tests/harness.h"
#include "tests/kernels/twins.h"

static const Kernels *neon(void)
{
    const Kernels *kernels;
    Error err;
    if (!kernels_select("neon", &kernels, &err))
        test_skip_unavailable("%s", err.text);
    return kernels;
}

TEST(kernels_neon_rows_equal_scalar)
{
    twin_rows(neon());
}

TEST(kernels_neon_products_equal_scalar)
{
    twin_products(neon());
}

TEST(kernels_neon_heads_equal_scalar)
{
    twin_heads(neon());
}

TEST(kernels_neon_attention_equals_scalar)
{
    twin_attention(neon());
}
