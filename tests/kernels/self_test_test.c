/* The self-test passes a right set, and names each operation of a set that is off by one. */
#include "kernels/self_test.h"

#include "tests/harness.h"

static void wrong_add(Value *x, const Value *y, size_t count)
{
    kernels_scalar.add(x, y, count);
    x[count - 1]++;
}

static LayoutId wrong_layout;
static bool wrong_for_many;

static void wrong_product(const Matrix *matrix, size_t strip, const Operand *operand,
                          StripValues *out)
{
    kernels_scalar.product(matrix, strip, operand, out);
    if (matrix->layout == wrong_layout && (operand->tokens > FEW_TOKENS) == wrong_for_many)
        out[operand->tokens - 1].row[STRIP_ROWS - 1]++;
}

static void wrong_store(KvTile *tile, size_t slot, size_t head_size, KvType type,
                        const int16_t *key, int key_step, const Value *value)
{
    kernels_scalar.store_head(tile, slot, head_size, type, key, key_step + (slot == TILE_KEYS - 1),
                              value);
}

static size_t wrong_queries;

static void wrong_attend(const Attention *attention)
{
    kernels_scalar.attend(attention);
    attention->queries[0].out[0] += attention->count == wrong_queries;
}

static void check_refused(const Kernels *kernels, const char *operation)
{
    Error err;
    CHECK(!kernels_self_test(kernels, &err));
    CHECK_CONTAINS(err.text, operation);
}

TEST(kernels_self_test_catches_planted_faults)
{
    Kernels kernels = kernels_scalar;
    Error err;
    CHECK_OK(kernels_self_test(&kernels, &err), err);
    kernels.attend = wrong_attend;
    for (wrong_queries = 1; wrong_queries <= 7; wrong_queries++)
        check_refused(&kernels, "in attention");
    kernels.attend = kernels_scalar.attend;
    kernels.store_head = wrong_store;
    check_refused(&kernels, "in attention");
    kernels.product = wrong_product;
    for (size_t i = 0; i < 2 * (size_t)LAYOUT_COUNT; i++) {
        wrong_layout = (LayoutId)(i / 2);
        wrong_for_many = i % 2;
        check_refused(&kernels, "in products");
    }
    kernels.add = wrong_add;
    check_refused(&kernels, "in norms and activations");
}
