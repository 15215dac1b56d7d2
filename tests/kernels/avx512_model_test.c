/* The AVX-512 and AMX sets' own source, on models of their instructions. */
#include "tests/kernels/avx512_model.h"

#include "tests/kernels/amx_model.h"

/* In the order of kernels/avx512/table.c. */
#include "kernels/avx512/lanes.h"

#include "kernels/vector/quad_byte_dot.h"
#include "kernels/vector/table.h"

/* Builds on those. */
#include "kernels/amx/table.h"
#include "kernels/self_test.h"
#include "tests/harness.h"
#include "tests/kernels/twins.h"

static const Kernels modelled = VECTOR_KERNELS("modelled avx512");
static const Kernels modelled_amx = AMX_KERNELS("modelled amx");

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
    twin_delta(&modelled);
}

TEST(kernels_modelled_amx_products_equal_scalar)
{
    twin_products(&modelled_amx);
    CHECK(amx_model_dot_count() > 0);
    CHECK(!amx_model_is_configured());
}

static unsigned tiled_layouts, tile_heights;

static void noted_product(const Matrix *matrix, size_t strip, const Operand *operand,
                          StripValues *out)
{
    size_t before = amx_model_dot_count();
    amx_product(matrix, strip, operand, out);
    if (amx_model_dot_count() == before)
        return;
    tiled_layouts |= 1u << matrix->layout;
    if (!layouts[matrix->layout].block_scales)
        tile_heights |= 1u << even_height(operand->tokens);
}

TEST(kernels_modelled_amx_self_test_reaches_full_and_partial_tiles)
{
    Kernels noted = modelled_amx;
    noted.product = noted_product;
    Error err;
    CHECK_OK(kernels_self_test(&noted, &err), err);
    CHECK_EQ(tiled_layouts, (1u << LAYOUT_COUNT) - 1);
    CHECK(tile_heights > 1u << TILE_HEIGHT);
}

TEST(kernels_modelled_amx_probe_counts_what_it_multiplies)
{
    uint64_t counted = modelled_amx.probe_multiplies(3);
    CHECK_EQ(4 * counted, amx_model_dot_count() * 16 * 16 * 64);
}
