/* The last stages of gpu-check, which use the engine's own kernels. */
#ifndef INT_AUDIT_GPU_STAGES_H
#define INT_AUDIT_GPU_STAGES_H

#include "kernels/nvidia/check.h"

enum { ENGINE_STAGE_COUNT = 3 };

extern const CheckStage engine_stages[ENGINE_STAGE_COUNT];

#endif
