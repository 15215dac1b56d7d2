/* Runs some of a model's stages, which are its layers and then its output head, on a GPU.
 *
 * The host keeps all the weights, and gets every key and value that the GPU computes. So whenever
 * the GPU fails, the CPU can take over from the start of the failed step, with the same bits. */
#ifndef INT_MODEL_OFFLOAD_OFFLOAD_H
#define INT_MODEL_OFFLOAD_OFFLOAD_H

#include "int/model/device.h"

/* Before budget_fit: chooses the stages, and lowers info->batch to what one step can carry. */
MUST_USE bool offload_choose(const Model *model, const InstanceOptions *options, InstanceInfo *info,
                             Error *err);
/* Host memory, the pinned part included. 0 without a GPU. */
uint64_t offload_host_bytes(const Model *model, const InstanceInfo *info);
/* After budget_fit: sizes the video memory. Gives up cache that the user did not ask for. */
MUST_USE bool offload_fit(const Model *model, const InstanceOptions *options, InstanceInfo *info,
                          Error *err);

/* Uploads the loaded model, and sets pass->offload if there is work for the GPU: on failure too.
 * A GPU that fails, or has failed, is no failure here: info->gpu is then zeroed. */
MUST_USE bool offload_open(Pass *pass, InstanceInfo *info, const GpuKernels *kernels,
                           const KvCache *cache, Error *err);

/* The rest accept NULL. */

void offload_close(Offload *offload);
/* From any thread. */
bool offload_failed(const Offload *offload);
/* How many of these rows, at least one, a pass can take: logits need room on their way back,
 * and attention must end well before the deadline. */
size_t offload_rows_that_fit(const Offload *offload, const Row *rows, size_t count);

/* Queues run(pass, stage) for the GPU's consecutive stages from `first`, submits that, and waits.
 * Returns how many there were, with the results where the CPU would have put them. With 0, the pass
 * is as it was: that stage is not the GPU's, or the GPU has failed. */
MUST_USE size_t offload_step(Pass *pass, size_t first, void (*run)(Pass *pass, size_t stage));

#endif
