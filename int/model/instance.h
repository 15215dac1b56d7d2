/* A model ready to run: its weights, KV cache, scratch and threads, all sized at start-up.
 * One thread at a time may use an instance; the const accessors are safe from any. */
#ifndef INT_MODEL_INSTANCE_H
#define INT_MODEL_INSTANCE_H

#include "gguf/gguf.h"
#include "rt/pool.h"

/* Logits are int32 natural logarithms with this many fraction bits, within -INT32_MAX..INT32_MAX.
 */
enum { LOGIT_FRACTION_BITS = 16 };

typedef struct Instance Instance;
typedef struct KvSequence KvSequence;
typedef struct Profile Profile;

typedef struct {
    size_t threads;      /* at least 1 */
    size_t context;      /* positions per sequence; 0 picks the trained length, within bounds */
    size_t batch;        /* rows per pass; 0 picks a default */
    size_t sequences;    /* 0 means 1 */
    const char *kernels; /* NULL for the best that the CPU has */
    uint64_t memory;     /* bytes allowed; 0 for the machine's limit */
} InstanceOptions;

typedef struct {
    const char *architecture, *kernels;
    size_t vocabulary; /* logits per row, padding included */
    size_t context, trained_context;
    size_t batch, threads, sequences;
    uint64_t parameters;
    uint64_t weight_bytes, cache_bytes, scratch_bytes;
} InstanceInfo;

/* Refuses, by name, any file that it cannot run exactly as written. The file must outlive the
 * instance, though only loading reads it. Loading fails early once os_stop_requested(). */
MUST_USE bool instance_open(const Gguf *gguf, const InstanceOptions *options, Instance **out,
                            Error *err);
/* Accepts NULL. */
void instance_close(Instance *instance);

const InstanceInfo *instance_info(const Instance *instance);
const Gguf *instance_gguf(const Instance *instance);
/* Free for the caller's own loops between passes. */
Pool *instance_pool(Instance *instance);
/* From now on, passes add their steps to the profile. NULL ends that. */
void instance_profile(Instance *instance, Profile *profile);

/* index < info->sequences. Each starts empty. */
KvSequence *instance_sequence(Instance *instance, size_t index);
/* Positions that the sequence has cached. */
size_t instance_length(const KvSequence *sequence);
/* Forgets every position from `length` on; at most the present length. */
void instance_truncate(Instance *instance, KvSequence *sequence, size_t length);

typedef struct {
    KvSequence *sequence;
    uint32_t position; /* under info->context, and the sequence's length after the earlier rows */
    int32_t token;     /* under info->vocabulary */
    int32_t *logits;   /* room for info->vocabulary scores of the next token, or NULL */
} Row;

/* Appends each row to its sequence. Any number of rows, from any mix of sequences: a row's logits
 * depend only on the tokens of its sequence up to it. Allocates nothing and cannot fail. */
void instance_forward(Instance *instance, const Row *rows, size_t count);

#endif
