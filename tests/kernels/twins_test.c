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

#define TWIN_TEST(set, operation)                                                                  \
    TEST(kernels_##set##_##operation##_equal_scalar)                                               \
    {                                                                                              \
        twin_##operation(native(#set));                                                            \
    }

#define TWIN_TESTS(set)                                                                            \
    TWIN_TEST(set, rows)                                                                           \
    TWIN_TEST(set, products) TWIN_TEST(set, heads) TWIN_TEST(set, attention) TWIN_TEST(set, delta)

#ifdef __aarch64__
TWIN_TESTS(neon)
#else
TWIN_TESTS(avx2)
TWIN_TESTS(avxvnni)
TWIN_TESTS(avx512bw)
TWIN_TESTS(avx512)
TWIN_TEST(amx, products) /* the rest is avx512's */
#endif

TEST(kernels_select_refuses_an_unknown_name)
{
    const Kernels *kernels;
    Error err;
    CHECK(!kernels_select("sse9", &kernels, &err));
    CHECK_CONTAINS(err.text, "unknown kernel set 'sse9'");
    CHECK(native("scalar") == &kernels_scalar);
}
