/* Seeded inputs for the self-tests. */
#ifndef KERNELS_PROBE_H
#define KERNELS_PROBE_H

#include "kernels/kernels.h"
#include "rt/arena.h"

typedef struct {
    const Kernels *kernels;
    Arena *mem; /* has room for all that is taken */
    uint64_t seed;
} Probe;

void *probe_take(Probe *p, size_t count, size_t size);
int32_t probe_random(Probe *p);
/* Within +-8, or some power of two less. */
Value *probe_values(Probe *p, size_t count);
/* The first block is large and of one sign, so that its codes' sum has a high part. */
Value *probe_lopsided_values(Probe *p, size_t count);

/* The columns are rounded down to whole blocks of the layout's type. LAYOUT_COUNT gives wide float
 * weights, which have two planes. */
Matrix probe_matrix(Probe *p, LayoutId layout, size_t rows, size_t columns);

#endif
