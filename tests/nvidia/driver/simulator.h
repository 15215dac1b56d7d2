/* A strict stand-in for NVIDIA's driver and a Hopper GPU, behind rt/device.h. A breach of protocol
 * ends the process with SIMULATOR_BREACH and one line. docs/gpu-simulator.md has the rest. */
#ifndef TESTS_NVIDIA_DRIVER_SIMULATOR_H
#define TESTS_NVIDIA_DRIVER_SIMULATOR_H

#include "rt/base.h"

enum { SIMULATOR_BREACH = 99 };

/* Takes the place of $ENGINE_SIMULATOR, in the same form: "memory=64M,fault=3". What it does not
 * name returns to its default. The counts start again, so they number from here. */
void simulator_configure(const char *settings);

typedef struct {
    uint64_t calls; /* that can fail: opening, reserving, mapping and ioctls */
    uint64_t submissions, launches, copies, copied_bytes;
    uint64_t failures; /* that the settings asked for, and that have happened */
    uint64_t peak_video_bytes;
    /* What is held now. */
    uint64_t video_bytes, host_bytes, objects, files, reservations;
} SimulatorReport;

SimulatorReport simulator_report(void);
/* Fails, saying what, if anything is still held. */
MUST_USE bool simulator_is_empty(Error *err);

/* What ptxas recorded of a kernel. */
typedef struct {
    Str name, code;
    uint32_t registers, barriers, shared_bytes;
    uint32_t bank_bytes; /* of constant bank 0, to the end of the parameters */
    Str ptx;             /* a module that defines it */
} SimulatorKernel;

/* One more beside those of the build. Its strings are borrowed for good. */
void simulator_add_kernel(const SimulatorKernel *kernel);

typedef enum { SEEN_IOCTL, SEEN_DOORBELL, SEEN_COMMANDS, SEEN_DESCRIPTOR } SimulatorSight;

/* For planting mistakes: sees each of these first, and may change it. If it returns false, the
 * ioctl or the doorbell is dropped as though it had succeeded. */
typedef bool SimulatorTamper(SimulatorSight sight, uint32_t request, uint8_t *bytes, size_t size);
void simulator_tamper(SimulatorTamper *tamper);

#endif
