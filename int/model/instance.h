/* A model ready to run: its weights, KV cache, scratch and threads, all sized at start-up.
 * One thread at a time may use an instance; the const accessors are safe from any. */
#ifndef INT_MODEL_INSTANCE_H
#define INT_MODEL_INSTANCE_H

#include "int/model/adapters.h"
#include "int/model/modes.h"
#include "int/model/offload/settings.h"
#include "int/model/passage.h"
#include "kernels/value.h"
#include "rt/pool.h"

typedef struct Instance Instance;
typedef struct KvCache KvCache;
typedef struct KvSequence KvSequence;
typedef struct Profile Profile;
typedef struct Observer Observer;

#define CACHE_FOR_ALL   ((size_t)0) /* room for every sequence's whole context */
#define CACHE_BY_MEMORY SIZE_MAX    /* one context, and a few more if memory is ample */

typedef struct {
    size_t threads;      /* at least 1 */
    size_t context;      /* positions per sequence; 0 picks the trained length, within bounds */
    size_t batch;        /* rows per pass; 0 picks a default */
    size_t sequences;    /* 0 means 1 */
    const char *kernels; /* NULL for the best that the CPU has */
    size_t cache_tokens; /* for all sequences: CACHE_FOR_ALL, CACHE_BY_MEMORY or a count */
    bool poison;         /* as in KvShape */
    Pool *pool;          /* to borrow in place of starting threads; may be NULL */
    uint64_t memory;     /* bytes allowed; 0 for the machine's limit */
    uint64_t own_bytes;  /* that the caller needs beside it, which count as scratch */
    uint64_t own_bytes_per_token; /* the same, for each token of the context */
    uint64_t expert_cache;    /* the most bytes for routed experts; 0 for all that memory allows */
    bool never_stream;        /* refuse the model unless all of its experts fit */
    bool context_is_cap;      /* an encoder gets no more than its trained length */
    const Adapters *adapters; /* with their files, which only loading reads; may be NULL */
    ModelModes modes;
    GpuRequest gpu;
} InstanceOptions;

typedef struct {
    const char *architecture, *kernels;
    size_t vocabulary; /* logits per row, padding included */
    size_t layers, experts, context, trained_context;
    size_t stretched_context; /* by --rope-scale; or 0 */
    size_t rolling_window;    /* the most of the context that a token sees; 0 for all */
    Pooling pooling;
    size_t width;
    bool bidirectional;
    bool short_of_memory; /* the default context was halved to fit */
    size_t batch, threads, sequences, cache_tokens;
    uint64_t parameters;
    uint64_t weight_bytes, cache_bytes, scratch_bytes; /* in memory */
    /* Routed experts: all of them; their cache, in weight_bytes, or 0 if they do not stream; and
     * the least cache that would work. */
    uint64_t expert_bytes, expert_cache_bytes, least_expert_cache_bytes;
    /* What decoding one token reads: weights, the experts among those, and a full context's KV. */
    uint64_t token_weight_bytes, token_expert_bytes, token_cache_bytes;
    uint64_t allowed_bytes, spare_bytes; /* the latter are left free by streamed experts */
    bool too_large;                      /* set with a failure: the sizes are the least there are */
    GpuPlan gpu;
} InstanceInfo;

static inline uint64_t instance_bytes(const InstanceInfo *info)
{
    return info->weight_bytes + info->cache_bytes + info->scratch_bytes;
}

/* Refuses, by name, any file that it cannot run exactly as written. The file must outlive the
 * instance. Loading fails early once os_stop_requested(). */
MUST_USE bool instance_open(const Gguf *gguf, const InstanceOptions *options, Instance **out,
                            Error *err);
/* What instance_open would come to, without loading. *out is set on failure too, for too_large. */
MUST_USE bool instance_plan(const Gguf *gguf, const InstanceOptions *options, InstanceInfo *out,
                            Error *err);
/* Accepts NULL. */
void instance_close(Instance *instance);

const InstanceInfo *instance_info(const Instance *instance);
const Gguf *instance_gguf(const Instance *instance);
/* Free for the caller's own loops between passes. */
Pool *instance_pool(Instance *instance);
/* From now on, passes add their steps to the profile. NULL ends that. */
void instance_profile(Instance *instance, Profile *profile);

/* From now on, passes show it their results. NULL ends that. */
void instance_observe(Instance *instance, const Observer *observer);

KvCache *instance_cache(Instance *instance);
/* index < info->sequences. Each starts empty. */
KvSequence *instance_sequence(Instance *instance, size_t index);
/* Positions that the sequence has cached. */
size_t instance_length(const KvSequence *sequence);
/* Forgets every position from `length` on; at most the present length. If not all of those are
 * guesses, a model with windows or recurrent layers may have to forget the others too. */
void instance_truncate(Instance *instance, KvSequence *sequence, size_t length);

typedef struct {
    KvSequence *sequence;
    uint32_t position; /* under info->context, and the sequence's length after the earlier rows */
    int32_t token;     /* under info->vocabulary */
    int32_t *logits;   /* room for info->vocabulary scores of the next token, or NULL */
    bool guess;        /* it may be taken back, until a later row is not a guess */
} Row;

/* Appends each row to its sequence. Any number of rows, from any mix of sequences: a row's logits
 * depend only on the tokens of its sequence up to it. Allocates nothing: unless the cache has
 * room for all, the caller has reserved the positions. Check instance_failure afterwards. */
void instance_forward(Instance *instance, const Row *rows, size_t count);

/* NULL, unless streamed experts could not be read. Then the results of that pass and of all later
 * ones are worthless, in the cache too, until the caller empties it and calls instance_retry. */
const Error *instance_failure(const Instance *instance);
void instance_retry(Instance *instance);

/* Whether the CPU has had to take over from the GPU. No result is the worse for that. */
bool instance_gpu_failed(const Instance *instance);

/* Bytes of streamed experts that passes have needed, and of those the ones that were read. */
typedef struct {
    uint64_t used_bytes, read_bytes;
} ExpertTraffic;

ExpertTraffic instance_traffic(const Instance *instance);

/* For an encoder, in place of instance_forward: runs one pass, with as many passages from the front
 * of the list as fit, and returns how many now have their output. That depends on nothing but the
 * passage. One that is left partly done is either first in the next call, or never comes again. */
size_t instance_encode(Instance *instance, Passage *const *passages, size_t count);

#endif
