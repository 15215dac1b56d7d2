/* A quick comparison of a kernel set with the scalar one, made before the set is used. It guards
 * against a miscompiled set, a faulty processor or a wrong emulator. */
#ifndef KERNELS_SELF_TEST_H
#define KERNELS_SELF_TEST_H

#include "kernels/kernels.h"

/* Fails with the name of the first operation that differs. */
MUST_USE bool kernels_self_test(const Kernels *kernels, Error *err);

#endif
