/* Where the forward pass spends its time, and the least work that each step needs. */
#ifndef INT_MODEL_PROFILE_H
#define INT_MODEL_PROFILE_H

#include "int/model/pass.h"

typedef enum {
    STEP_EMBEDDING,
    STEP_INPUT, /* the norm and quantization before any product */
    STEP_QKV,
    STEP_STORE,
    STEP_ATTENTION,
    STEP_OUTPUT,
    STEP_GATE_UP, /* with their activation */
    STEP_DOWN,
    STEP_HEAD,
    STEP_COUNT,
} Step;

/* Bytes are of packed weights and of the KV cache, each counted once in a pass. Activations are
 * left out, as they stay in the processor's caches. */
typedef struct {
    uint64_t ns, bytes, multiply_adds;
} StepCost;

struct Profile {
    uint64_t since; /* when the last step ended */
    StepCost steps[STEP_COUNT];
};

void profile_record(const Pass *pass, Step step, const Layer *layer);

/* Charges the step with the time since the last one. layer is NULL outside the layers. */
static inline void profile_step(const Pass *pass, Step step, const Layer *layer)
{
    if (pass->profile)
        profile_record(pass, step, layer);
}

#endif
