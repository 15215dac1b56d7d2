/* The faults that the driver reports in a channel's notifier. */
#ifndef RT_NVIDIA_FAULT_H
#define RT_NVIDIA_FAULT_H

#include "rt/nvidia/gpu.h"

/* If there is one, the GPU has failed. */
bool fault_noticed(Gpu *gpu);
/* An Xid is the number that the kernel's log gives too. */
const char *fault_meaning(uint32_t xid);

#endif
