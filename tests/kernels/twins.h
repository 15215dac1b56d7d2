/* Checks that a kernel set gives the scalar set's bits, on random and extreme inputs. */
#ifndef TESTS_KERNELS_TWINS_H
#define TESTS_KERNELS_TWINS_H

#include "kernels/kernels.h"

void twin_rows(const Kernels *kernels);
void twin_products(const Kernels *kernels);
void twin_heads(const Kernels *kernels);
void twin_attention(const Kernels *kernels);
void twin_delta(const Kernels *kernels);

#endif
