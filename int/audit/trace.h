/* Hashes every operation's result for every position of one run. docs/audit.md has the format.
 * The text is the same for any kernels, threads and batch size. */
#ifndef INT_AUDIT_TRACE_H
#define INT_AUDIT_TRACE_H

#include "int/model/instance.h"
#include "rt/arena.h"
#include "rt/sha256.h"

enum { TRACE_VERSION = 1, MARGIN_DECIMALS = 5 /* enough to tell any two margins apart */ };

#define TRACE_OPENING "engine-trace"

typedef struct Tracer Tracer;

typedef struct {
    uint8_t model_sha256[SHA256_BYTES];
    Adapters adapters;
    ModelModes modes;
    int64_t threshold;  /* a margin under this is close; in a logit's units */
    bool router_scores; /* add a line for each expert of each layer */
    /* Takes the text in pieces, on any one thread at a time. */
    void (*write)(void *context, Str text);
    void *context;
} TraceOptions;

typedef struct {
    uint64_t positions, steps, close_steps, saturated;
    int64_t least_margin; /* if there are steps */
} TraceTotals;

/* Until trace_finish, the instance may run one sequence, each position once. */
MUST_USE bool trace_start(Instance *instance, const TraceOptions *options, Arena *mem, Tracer **out,
                          Error *err);
TraceTotals trace_finish(Tracer *tracer);

#endif
