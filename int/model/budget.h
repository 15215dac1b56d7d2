/* Shares the allowed memory out among the weights, the KV cache and scratch. */
#ifndef INT_MODEL_BUDGET_H
#define INT_MODEL_BUDGET_H

#include "int/cache/kv_cache.h"
#include "int/model/pass.h"

/* Given the batch, threads and sequences in *info, fills in the context and the sizes. small_bytes
 * is what the model's plan and its vectors take. */
MUST_USE bool budget_fit(const Model *model, uint64_t small_bytes, const InstanceOptions *options,
                         InstanceInfo *info, Error *err);

KvShape budget_cache_shape(const Model *model, const InstanceInfo *info);
PassLimits budget_pass_limits(const InstanceInfo *info);

static inline unsigned long long whole_mib(uint64_t bytes)
{
    return (bytes + MIB - 1) / MIB;
}

#endif
