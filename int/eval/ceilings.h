/* Measures what the machine can do at best, with all of a pool's threads at once. */
#ifndef INT_EVAL_CEILINGS_H
#define INT_EVAL_CEILINGS_H

#include "kernels/kernels.h"
#include "rt/pool.h"

typedef struct {
    uint64_t bytes_per_second, multiply_adds_per_second; /* at least 1 */
    ReadPattern pattern;                                 /* the fastest */
    uint64_t buffer_bytes;
} Ceilings;

/* Whether the probe will fit in `allowed` bytes once the process has grown by more_bytes. */
MUST_USE bool ceilings_check_room(uint64_t more_bytes, uint64_t allowed, Error *err);

/* Takes under a second and, meanwhile, up to 1 GiB: read os_peak_memory() first. */
MUST_USE bool ceilings_measure(const Kernels *kernels, Pool *pool, uint64_t allowed, Ceilings *out,
                               Error *err);

/* The least nanoseconds that the work can take: its reads or its multiply-adds, if slower. */
uint64_t ceilings_least_ns(const Ceilings *ceilings, uint64_t bytes, uint64_t multiply_adds);

#endif
