/* The stages of gpu-check that work on an open GPU, and what they share. */
#ifndef KERNELS_NVIDIA_CHECK_PROBE_H
#define KERNELS_NVIDIA_CHECK_PROBE_H

#include "kernels/nvidia/check.h"
#include "kernels/nvidia/image.h"
#include "kernels/nvidia/probes.h"

/* The pinned memory starts with a probe's input, and then its output. So does `video`. */
enum { PROBE_WORDS = 1 << 18, PROBE_BYTES = 4 * PROBE_WORDS };

struct Probe {
    Gpu *gpu;
    bool small;
    uint32_t switches, draws;
    CheckNote *note;
    Arena mem;
    uint32_t *in, *out, *expected;
    GpuAddress host_in, host_out, video_in, video_out;
    GpuImage image; /* loaded by the first launch */
    GpuKernel kernels[MAX_GPU_PROGRAMS];
};

/* Opens the GPU, runs the probe, and closes it. */
MUST_USE bool probe_run(const CheckSettings *settings, bool (*run)(Probe *probe, Error *err),
                        CheckNote *note, Error *err);

/* Another value each time, so that a stale result is never right. */
uint32_t probe_draw(Probe *probe);
void probe_fill(Probe *probe, uint32_t *words, size_t count);
/* May use the pinned memory, so call it first. */
MUST_USE bool probe_kernel(Probe *probe, const char *name, const GpuKernel **kernel, Error *err);
/* Spoils `out`, finishes what is queued, and compares `out` with `expected`. */
MUST_USE bool probe_finish(Probe *probe, size_t words, Error *err);
/* The same, after queueing a copy from video memory. */
MUST_USE bool probe_fetch(Probe *probe, GpuAddress from, size_t words, Error *err);
MUST_USE bool probe_compare(const uint32_t *found, const uint32_t *expected, size_t words,
                            Error *err);

/* check_kernels.c */
MUST_USE bool probe_store(Probe *probe, Error *err);
MUST_USE bool probe_grid(Probe *probe, Error *err);
MUST_USE bool probe_small_shared(Probe *probe, Error *err);
MUST_USE bool probe_large_shared(Probe *probe, Error *err);
MUST_USE bool probe_atomic(Probe *probe, Error *err);
MUST_USE bool probe_shuffle(Probe *probe, Error *err);
MUST_USE bool probe_dot(Probe *probe, Error *err);
MUST_USE bool probe_tile(Probe *probe, Error *err);

/* check_traffic.c */
MUST_USE bool probe_small_copy(Probe *probe, Error *err);
MUST_USE bool probe_large_copy(Probe *probe, Error *err);
MUST_USE bool probe_chain(Probe *probe, Error *err);
MUST_USE bool probe_latency(Probe *probe, Error *err);
MUST_USE bool probe_bandwidth(Probe *probe, Error *err);

#endif
