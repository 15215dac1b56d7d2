/* Gathers copies, launches and barriers into submissions. */
#ifndef RT_NVIDIA_QUEUE_H
#define RT_NVIDIA_QUEUE_H

#include "rt/nvidia/state.h"

MUST_USE bool queue_allocate(Gpu *gpu, Error *err);
/* Sets the engines up, which is the first time that the GPU is waited for. */
MUST_USE bool queue_start(Gpu *gpu, Error *err);

#endif
