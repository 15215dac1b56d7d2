/* The kernel sets of this architecture, which its folder lists. */
#ifndef KERNELS_SETS_H
#define KERNELS_SETS_H

#include "kernels/kernels.h"
#include "rt/cpu.h"

typedef struct {
    const Kernels *kernels;
    CpuFeature feature;
    const char *needs; /* the feature, in words */
} VectorSet;

/* Fastest first. */
extern const VectorSet vector_sets[];
extern const size_t vector_set_count;

/* Those and the scalar set, as "scalar|avx2". */
extern const char kernel_set_names[];

#endif
