/* The flags that put layers on a GPU. */
#ifndef BOOT_CMD_GPU_FLAGS_H
#define BOOT_CMD_GPU_FLAGS_H

#include "boot/cmd/command.h"
#include "int/model/instance.h"

extern const Flag flag_gpu_layers, flag_gpu_memory, flag_gpu_card, flag_gpu_switches;

#define GPU_FLAGS &flag_gpu_layers, &flag_gpu_memory, &flag_gpu_card, &flag_gpu_switches

/* Opens the GPU and tests it, once for a process, if layers are asked for. A plan needs none where
 * --gpu-memory is given. */
MUST_USE bool gpu_flags_read(const Args *args, bool only_plans, Arena *mem, GpuRequest *out,
                             Error *err);

void gpu_grant(const GpuRequest *request, SandboxGrants *grants);

typedef struct {
    char text[160];
} StagesText;

/* Which stages are on the GPU, and which cannot be. */
StagesText gpu_stages_text(const InstanceInfo *info);
/* A line on stderr, if the model was offered a GPU. */
void gpu_describe(const InstanceInfo *info);

#endif
