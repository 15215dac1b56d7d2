#include "tests/kernels/twins.h"

#include "tests/harness.h"

static const Kernels *native(const char *name)
{
    const Kernels *kernels;
    Error err;
    if (!kernels_select(name, &kernels, &err))
        test_skip_unavailable("%s", err.text);
    return kernels;
}

#define TWIN_TESTS(operation)                                                                      \
    TEST(kernels_avx2_##operation##_equal_scalar)                                                  \
    {                                                                                              \
        twin_##operation(native("avx2"));                                                          \
    }                                                                                              \
    TEST(kernels_avx512_##operation##_equal_scalar)                                                \
    {                                                                                              \
        twin_##operation(native("avx512"));                                                        \
    }

TWIN_TESTS(rows)
TWIN_TESTS(products)
TWIN_TESTS(heads)
TWIN_TESTS(attention)

TEST(kernels_select_refuses_an_unknown_name)
{
    const Kernels *kernels;
    Error err;
    CHECK(!kernels_select("sse9", &kernels, &err));
    CHECK_CONTAINS(err.text, "unknown kernel set 'sse9'");
    CHECK(native("scalar") == &kernels_scalar);
}
