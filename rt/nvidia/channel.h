/* A channel is a ring of pointers to commands, which the GPU reads when a doorbell is rung. */
#ifndef RT_NVIDIA_CHANNEL_H
#define RT_NVIDIA_CHANNEL_H

#include "rt/nvidia/state.h"

/* Maps the doorbell, and makes and schedules gpu->channels. */
MUST_USE bool channels_open(Gpu *gpu, Error *err);

/* Adds a run of commands. The caller waits long before the ring's thousand entries are used. */
void channel_add(Channel *channel, GpuAddress commands, size_t words);
/* Starts what was added. */
void channel_ring(const Gpu *gpu, Channel *channel);
/* Waits until the GPU has written `value`. On a fault or at the deadline, it has failed. */
void channel_wait(Gpu *gpu, const Channel *channel, const volatile uint32_t *semaphore,
                  uint32_t value);

#endif
