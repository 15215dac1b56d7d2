/* The kernels that a launch may run: those of the build's cubins, and any that a test added. */
#ifndef TESTS_NVIDIA_DRIVER_KERNELS_H
#define TESTS_NVIDIA_DRIVER_KERNELS_H

#include "tests/nvidia/driver/simulator.h"
#include "tests/nvidia/ptx/ptx.h"

typedef struct Kernel {
    struct Kernel *next;
    SimulatorKernel facts;
    const PtxKernel *ptx; /* loaded on first use */
} Kernel;

/* The one whose machine code these bytes begin with, or NULL. */
const Kernel *sim_kernel_match(Str bytes);

/* Calls `found` for each kernel, leaving its ptx empty. This reader is apart from the build's, so
 * that each checks the other. It trusts ptxas, and asserts. */
void sim_cubin_read(Str cubin, void (*found)(const SimulatorKernel *kernel));

#endif
