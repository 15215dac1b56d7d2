/* The ways of running a suite, none of which may change a bit. */
#ifndef INT_AUDIT_TRIALS_H
#define INT_AUDIT_TRIALS_H

#include "rt/base.h"

enum { MAX_TRIALS = 40 };

/* What must be seen to happen for a trial to mean anything. */
typedef enum { SIGN_NONE, SIGN_CACHED, SIGN_PREEMPTED, SIGN_GUESSED, SIGN_STREAMED } Sign;

/* Zero means as in the reference: one request at a time, with nothing cached or guessed. */
typedef struct {
    char name[32];
    char skipped[96]; /* why it cannot run here; empty if it can */
    const char *kernels;
    size_t threads, chunk;
    bool slow;        /* a real model gets only the last request */
    bool together;    /* all requests in one batch */
    bool warm;        /* each request twice, and the cache is never emptied */
    bool small_cache; /* it holds one context */
    size_t guesses;
    bool draft;        /* the model guesses for itself */
    bool streamed;     /* two thirds of the experts stay on disk; other models are left out */
    bool replay;       /* as `verify` does */
    size_t gpu_layers; /* the most, of those that the user allows */
    Sign sign;
} Trial;

/* The first is the reference. `kernels` is its set. Returns the count. */
size_t trials_list(const char *kernels, size_t threads, bool has_gpu, Trial out[MAX_TRIALS]);

#endif
